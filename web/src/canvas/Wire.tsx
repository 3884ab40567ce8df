import { BaseEdge, EdgeLabelRenderer, useInternalNode, type EdgeProps, type InternalNode } from '@xyflow/react';
import { memo, useEffect, useState, type CSSProperties } from 'react';
import { useClustered } from '../api/session';
import type { Entry } from '../state/entries';

import { useLive, useStatus } from '../state/live';

import { compact, duration } from '../ui/format';
import { wireBetween, withLabelAt } from './geometry';
import { useBend } from './useBend';
import type { WireEdge } from './elements';
import { useIsFar } from './view';

const rectOfNode = (node: InternalNode) => ({
  ...node.internals.positionAbsolute,
  width: node.width ?? 0,
  height: node.height ?? 0,
});

export function Wire({ id, source, target, data, selected, markerEnd }: EdgeProps<WireEdge>) {
  const from = useInternalNode(source),
    to = useInternalNode(target),
    far = useIsFar();
  const { dragged, handlers } = useBend(id);
  if (!from || !to || !data) return null;
  const { path, label } = wireBetween(
    rectOfNode(from),
    rectOfNode(to),
    withLabelAt(data.entry.component.bends, dragged),
    data.lane,
  );
  return (
    <>
      <BaseEdge
        path={path}
        markerEnd={far ? undefined : markerEnd}
        strokeDasharray={data.fails ? '6 5' : undefined}
        strokeLinejoin="round"
      />
      {!far && (
        <EdgeLabelRenderer>
          <button
            className="wire nopan"
            data-id={id}
            data-selected={selected}
            style={{ transform: `translate(-50%, -50%) translate(${label.x}px, ${label.y}px)` }}
            {...handlers}
          >
            <Traffic entry={data.entry} />
          </button>
        </EdgeLabelRenderer>
      )}
    </>
  );
}

const balanceMarks: Record<string, string> = {
  ROUND_ROBIN: 'Round robin',
  PARTITION_BY_ATTRIBUTE: 'By attribute',
  SINGLE_NODE: 'To one node',
};

const Traffic = memo(function Traffic({ entry: { id, component } }: { entry: Entry }) {
  const { queued = 0, deepest = queued, balancing, full, oldest, rate, recent } = useStatus(id);
  const balance = useClustered() && balanceMarks[component.loadBalanceStrategy ?? ''];
  const limit = component.backPressureObjectThreshold;
  const fill = full ? 100 : limit ? Math.max(3, (100 * deepest) / limit) : 0;
  const name = component.name || component.selectedRelationships?.join(', ');
  return (
    <>
      {name && <span className="wire-name">{name}</span>}
      {balance && (
        <span className="wire-numbers">
          ⇉ {balance}
          {balancing && ` · ${compact(balancing)} on the way`}
        </span>
      )}
      {queued > 0 && (
        <span className="wire-numbers">
          {full && <b>Full · </b>}
          {compact(queued)} queued{oldest && <Age since={oldest} />}
        </span>
      )}
      {queued > 0 && (
        <span className={`wire-fill tone-${full ? 'bad' : 'busy'}`} style={{ '--fill': `${fill}%` } as CSSProperties} />
      )}
      {(!queued || Boolean(rate?.out)) && (
        <span className="wire-numbers">
          {rate?.out ? `${compact(rate.out)}/s` : recent?.out ? `${compact(recent.out)} in 5 min` : 'Empty'}
        </span>
      )}
    </>
  );
});

function Age({ since }: { since: string }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const seconds = Math.round((now + useLive.getState().skew - Date.parse(since)) / 1000);
  return seconds > 0 && <span title="How long the oldest has waited"> · {duration(seconds * 1000)}</span>;
}
