import { Anchor, Group, SimpleGrid, Stack, Text, Title } from '@mantine/core';
import { IconBan, IconRepeat } from '@tabler/icons-react';
import { get } from '../api/client';
import { useMay } from '../api/session';
import type { Run } from '../api/types';
import { FileBrowser } from '../data/FileBrowser';
import { listQueue } from '../data/files';
import { linkTo, useIndex } from '../state/flow';
import { useLive } from '../state/live';
import { cancelRun, hasEnded, retryRun } from '../state/operations';
import { go, link } from '../state/route';
import { Action } from '../ui/buttons';
import { count, duration, moment, number } from '../ui/format';
import { List } from '../ui/List';
import { Pill } from '../ui/Pill';
import { Loaded, Notice } from '../ui/states';
import { useLoad } from '../ui/useLoad';

const triggers: Record<string, string> = {
  command: 'the command line',
  api: 'a request',
  cron: 'its schedule',
  timer: 'its schedule',
  listener: 'a listener',
  once: 'Run once',
  replay: 'a replay',
};

export const timeTaken = ({ started, ended }: Run) =>
  started && ended ? duration(Date.parse(ended) - Date.parse(started)) : '–';

export function RunDetail({ id }: { id: string }) {
  const follow = useLive(
    ({ runEvents, unfinished }) => `${runEvents} ${JSON.stringify(unfinished.find((run) => run.id === id))}`,
  );
  const load = useLoad(id, () => get<Run>(`runs/${encodeURIComponent(id)}`), { follow, debounce: 1 });
  const index = useIndex(),
    operator = useMay('operator');
  return (
    <Stack className="card" p="md" role="region" aria-label="Run">
      <Loaded load={load}>
        {(run) => (
          <>
            <Group gap="xs">
              <div style={{ flex: 1 }}>
                <Title order={2} size={16}>
                  {run.group}
                </Title>
                <Text size="xs" c="dimmed">
                  Started by {triggers[run.trigger]}, {moment(run.created)}
                </Text>
              </div>
              <Pill state={run.state} />
              {operator && (!hasEnded(run) || run.inMotion > 0) && (
                <Action icon={IconBan} run={() => cancelRun(run)}>
                  Cancel
                </Action>
              )}
              {operator && run.retryable && (
                <Action variant="filled" icon={IconRepeat} run={async () => go(link('runs', (await retryRun(run)).id))}>
                  Retry
                </Action>
              )}
            </Group>
            <SimpleGrid cols={4}>
              {Object.entries({
                'Rows read': number(run.rowsRead),
                'Rows written': number(run.rowsWritten),
                'Failed FlowFiles': number(run.failed),
                Took: timeTaken(run),
              }).map(([label, value]) => (
                <div key={label}>
                  <Text size="xs" c="dimmed">
                    {label}
                  </Text>
                  <Text size="xl" fw={600}>
                    {value}
                  </Text>
                </div>
              ))}
            </SimpleGrid>
            {run.reason && !run.failures && <Notice tone={run.state === 'failed' ? 'bad' : 'warn'}>{run.reason}</Notice>}
            {run.failures?.map(({ componentId, component, reason, count: times }, i) => {
              const culprit = index.get(componentId);
              return (
                <Notice key={i} tone="bad">
                  {culprit ? (
                    <Anchor inherit underline="always" href={linkTo(culprit, 'problems')}>
                      {component}
                    </Anchor>
                  ) : (
                    component
                  )}
                  : {reason}
                  {times > 1 && ` (${count(times, 'FlowFile')})`}
                </Notice>
              );
            })}
            <Timeline run={run} />
            {run.nodes && (
              <List
                dense
                items={run.nodes}
                columns={{
                  Node: ({ name, away }) => (
                    <Group gap="xs">
                      {name}
                      {away && <Pill state="away" />}
                    </Group>
                  ),
                  'In motion': ({ inMotion }) => number(inMotion),
                  Failed: ({ failed }) => number(failed),
                  Kept: ({ kept }) => number(kept),
                }}
              />
            )}
            {operator && run.kept > 0 && (
              <>
                <Title order={3} size={14}>
                  Kept FlowFiles
                </Title>
                <FileBrowser
                  key={run.id}
                  id={run.id}
                  list={(offset, limit) => listQueue(`runs/${run.id}`, offset, limit)}
                  empty={null}
                />
              </>
            )}
          </>
        )}
      </Loaded>
    </Stack>
  );
}

function Timeline({ run: { steps = [], started, created } }: { run: Run }) {
  if (!steps.length) return null;
  const start = Date.parse(started ?? created),
    span = Math.max(1, ...steps.map(({ last }) => Date.parse(last) - start));
  const share = (millis: number) => `${Math.max(0, (98 * millis) / span)}%`;
  return (
    <List
      dense
      items={steps.toSorted((a, b) => Date.parse(a.first) - Date.parse(b.first))}
      columns={{
        Step: (step) => step.name,
        In: (step) => number(step.in),
        Out: (step) => number(step.out),
        Failed: (step) => number(step.failed),
        Timeline: ({ first, last, failed }) => {
          const from = Date.parse(first) - start,
            length = Date.parse(last) - Date.parse(first);
          return (
            <div style={{ minWidth: 180 }}>
              <div
                className={`bar tone-${failed ? 'bad' : 'busy'}`}
                role="img"
                aria-label={`From ${duration(from)}, for ${duration(length)}`}
                title={duration(length)}
                style={{ marginLeft: share(from), width: share(length) }}
              />
            </div>
          );
        },
      }}
    />
  );
}
