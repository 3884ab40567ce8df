import { Group, Text } from '@mantine/core';
import { useInterval } from '@mantine/hooks';
import { IconServer2 } from '@tabler/icons-react';
import { useState } from 'react';
import { call, get } from '../api/client';
import { useMay } from '../api/session';
import type { ClusterNode, ClusterView, Standing } from '../api/types';
import { Action } from '../ui/buttons';
import { confirm } from '../ui/Confirmation';
import { moment, number, size } from '../ui/format';
import { List } from '../ui/List';
import { Pill } from '../ui/Pill';
import { Empty, Loaded, Notice } from '../ui/states';
import { useLoad } from '../ui/useLoad';
import { Page } from './Page';

interface Step {
  action: string;
  text: string;
  applies(node: ClusterNode): boolean;
  take(path: string): Promise<unknown>;
}

const moveTo = (standing: Standing) => (path: string) => call('PUT', path, { standing });

const steps: Step[] = [
  {
    action: 'Reactivate',
    text: 'It takes a share of the work again, and may become the primary.',
    applies: ({ standing }) => standing !== 'active',
    take: moveTo('active'),
  },
  {
    action: 'Withdraw',
    text: 'It goes on with the FlowFiles that it holds, gets no more by round robin, and cannot be the primary.',
    applies: ({ standing }) => standing === 'active',
    take: moveTo('withdrawn'),
  },
  {
    action: 'Offload',
    text: 'It stops its processors and hands its FlowFiles to the other nodes. Then it can be removed.',
    applies: ({ standing, present }) => present && (standing === 'active' || standing === 'withdrawn'),
    take: moveTo('offloading'),
  },
  {
    action: 'Remove',
    text: 'It holds no FlowFiles. It stops, and can join again only with an empty data directory.',
    applies: ({ standing, self }) => standing === 'offloaded' && !self,
    take: (path) => call('DELETE', path),
  },
  {
    action: 'Remove by force',
    text: 'The FlowFiles that it holds are lost, and their runs fail. This cannot be undone. If it can come back, start it and offload it instead.',
    applies: ({ standing, present }) => !present && standing !== 'offloaded',
    take: (path) => call('DELETE', `${path}?force=true`),
  },
];

export function Cluster() {
  const [tick, setTick] = useState(0);
  useInterval(() => setTick((last) => last + 1), 1000, { autoInvoke: true });
  const load = useLoad('cluster', () => get<ClusterView>('cluster'), { follow: tick });
  const admin = useMay('admin');
  const take = async (step: Step, { id, name }: ClusterNode) => {
    if (!(await confirm({ title: `${step.action}: ${name}?`, text: step.text, action: step.action }))) return;
    await step.take(`cluster/nodes/${id}`);
    load.reload();
  };
  const actions = (node: ClusterNode) => (
    <Group gap="xs">
      {steps
        .filter((step) => step.applies(node))
        .map((step) => (
          <Action key={step.action} run={() => take(step, node)}>
            {step.action}
          </Action>
        ))}
    </Group>
  );
  return (
    <Page title="Cluster" about="The nodes that run this flow, and what each holds.">
      <Loaded load={load}>
        {({ clustered, nodes, trouble }) =>
          !clustered ? (
            <Empty icon={IconServer2} title="This server runs alone">
              Servers that are started with --cluster share one flow.
            </Empty>
          ) : (
            <>
              {trouble && <Notice tone="bad">This node is cut off from the others: {trouble}</Notice>}
              <div className="card">
                <List
                  items={nodes}
                  columns={{
                    Node: ({ name, address, self }) => (
                      <>
                        {name}
                        <Text size="xs" c="dimmed">
                          {address}
                          {self && ' · serves this page'}
                        </Text>
                      </>
                    ),
                    State: ({ standing, present, primary }) => (
                      <Group gap={4}>
                        {(present || standing !== 'active') && <Pill state={standing} />}
                        {!present && <Pill state="away" />}
                        {primary && <Pill state="primary" />}
                      </Group>
                    ),
                    Queued: ({ load: held }) => (held ? `${number(held.queued)} (${size(held.queuedBytes)})` : 'No answer'),
                    Tasks: (node) => node.load && number(node.load.tasks),
                    Started: (node) => moment(node.load?.started),
                    ...(admin && { Actions: actions }),
                  }}
                />
              </div>
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
