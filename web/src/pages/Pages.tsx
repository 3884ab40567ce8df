import { IconMapOff } from '@tabler/icons-react';
import type { ComponentType } from 'react';
import { Empty } from '../ui/states';
import { Access } from './Access';
import { Cluster } from './Cluster';
import { Parameters } from './Parameters';
import { Provenance } from './Provenance';
import { Revisions } from './Revisions';
import { Runs } from './Runs';
import { Services } from './Services';
import { State } from './State';

const pages = new Map<string, ComponentType>(
  Object.entries({
    runs: Runs,
    services: Services,
    parameters: Parameters,
    provenance: Provenance,
    state: State,
    revisions: Revisions,
    cluster: Cluster,
    access: Access,
  }),
);

export default function Pages({ page }: { page: string }) {
  const Shown = pages.get(page);
  return Shown ? (
    <Shown />
  ) : (
    <Empty icon={IconMapOff} title="There is no such page">
      Choose one on the left.
    </Empty>
  );
}
