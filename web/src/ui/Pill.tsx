import {
  IconAlertTriangle,
  IconArrowRight,
  IconBan,
  IconCheck,
  IconClock,
  IconCrown,
  IconHandStop,
  IconPlayerPlayFilled,
  IconPlayerStopFilled,
  IconPlugOff,
  IconPuzzleOff,
  IconX,
  type Icon,
} from '@tabler/icons-react';
import { faultsOf, type Entry } from '../state/entries';
import { words } from './format';
import type { Tone } from './states';

// Every state has its own shape and word, so that none depends on colour.
const looks = {
  RUNNING: ['good', IconPlayerPlayFilled],
  STOPPED: ['plain', IconPlayerStopFilled],
  DISABLED: ['plain', IconBan],
  ENABLED: ['good', IconCheck],
  INVALID: ['warn', IconAlertTriangle],
  UNSUPPORTED: ['bad', IconPuzzleOff],
  queued: ['plain', IconClock],
  running: ['busy', IconPlayerPlayFilled],
  blocked: ['warn', IconHandStop],
  succeeded: ['good', IconCheck],
  failed: ['bad', IconX],
  cancelled: ['plain', IconBan],
  primary: ['busy', IconCrown],
  active: ['good', IconCheck],
  withdrawn: ['warn', IconHandStop],
  offloading: ['busy', IconArrowRight],
  offloaded: ['plain', IconBan],
  away: ['bad', IconPlugOff],
} satisfies Record<string, [Tone, Icon]>;

export function Pill({ state }: { state: keyof typeof looks }) {
  const [tone, Symbol] = looks[state];
  return (
    <span className={`pill tone-${tone}`}>
      <Symbol size={12} stroke={2.4} />
      {words(state)}
    </span>
  );
}

export function stateOf({ kind, component, facts }: Entry): keyof typeof looks {
  const faults = faultsOf(facts);
  if (faults.some((fault) => fault.unsupported)) return 'UNSUPPORTED';
  if (component.scheduledState === 'DISABLED') return 'DISABLED';
  if (faults.length) return 'INVALID';
  if (kind === 'CONTROLLER_SERVICE') return 'ENABLED';
  return component.scheduledState === 'RUNNING' ? 'RUNNING' : 'STOPPED';
}
