import { Anchor, Group, Stack, Text } from '@mantine/core';
import { IconCircleCheck, IconRepeat } from '@tabler/icons-react';
import { get } from '../api/client';
import { useMay } from '../api/session';
import type { Run } from '../api/types';
import { listQueue } from '../data/files';
import { FileViewer, LineageButton } from '../data/FileViewer';
import type { Entry } from '../state/entries';
import { useLive, useStatus } from '../state/live';
import { retryRun } from '../state/operations';
import { link } from '../state/route';
import { Action } from '../ui/buttons';
import { count, moment } from '../ui/format';
import { Empty, Loaded, Notice } from '../ui/states';
import { useLoad } from '../ui/useLoad';

const mostShown = 5;

/** Why a processor failed, on which FlowFile, and the way to replay it. */
export function Problems({ entry }: { entry: Entry }) {
  const { trouble, recent } = useStatus(entry.id),
    runEvents = useLive((live) => live.runEvents);
  const bulletins = useLive((live) => live.bulletins)
    .filter(({ componentId }) => componentId === entry.id)
    .slice(0, mostShown);
  const load = useLoad(entry.id, () => get<{ runs: Run[] }>('runs?limit=200'), { follow: `${runEvents} ${recent?.failed}` });
  return (
    <Loaded load={load}>
      {({ runs }) => {
        const retried = new Set(runs.map(({ retryOf }) => retryOf));
        const failed = runs
          .filter(({ id, failures }) => !retried.has(id) && failures?.some(({ componentId }) => componentId === entry.id))
          .slice(0, mostShown);
        return (
          <Stack>
            {trouble && <Notice tone="bad">{trouble}</Notice>}
            {failed.map((run, i) => (
              <Failure key={run.id} run={run} processor={entry} withFile={i === 0} />
            ))}
            {!trouble && !failed.length && (
              <Empty icon={IconCircleCheck} title="Nothing to fix">
                No recent run has a failure here that waits for a replay.
              </Empty>
            )}
            {bulletins.length > 0 && (
              <Text size="sm" fw={550}>
                Recent messages
              </Text>
            )}
            {bulletins.map(({ id, time, message, node }) => (
              <div key={id}>
                <Text size="xs" c="dimmed">
                  {moment(time)}
                </Text>
                <div className="mono">
                  {node && `On ${node}: `}
                  {message}
                </div>
              </div>
            ))}
          </Stack>
        );
      }}
    </Loaded>
  );
}

function Failure({ run, processor, withFile }: { run: Run; processor: Entry; withFile: boolean }) {
  const operator = useMay('operator'),
    failures = run.failures?.filter(({ componentId }) => componentId === processor.id) ?? [];
  const kept = useLoad(withFile && operator && run.kept ? run.id : null, () => listQueue(`runs/${run.id}`, 0, 100));
  const file = kept.data?.files.find(({ uuid }) => failures.some(({ flowFile }) => flowFile === uuid));
  return (
    <Stack gap="xs">
      <Group gap="xs">
        <Anchor size="sm" fw={550} mr="auto" href={link('runs', run.id)}>
          Run of {moment(run.created)}
        </Anchor>
        {!file && failures[0] && <LineageButton uuid={failures[0].flowFile} />}
        {operator && run.retryable && (
          <Action variant="filled" icon={IconRepeat} run={() => retryRun(run)}>
            Replay {count(run.kept, 'FlowFile')}
          </Action>
        )}
      </Group>
      {failures.map(({ reason, count: times }) => (
        <Notice key={reason} tone="bad">
          {reason}
          {times > 1 && ` (${count(times, 'FlowFile')})`}
        </Notice>
      ))}
      {file && <FileViewer file={{ ...file, reason: undefined }} pinTo={processor} />}
    </Stack>
  );
}
