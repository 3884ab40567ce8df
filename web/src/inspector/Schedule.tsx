import { Stack, Text } from '@mantine/core';
import { post } from '../api/client';
import { useClustered } from '../api/session';
import { Settings } from '../forms/Settings';
import type { Draft } from '../state/drafts';
import { useLive } from '../state/live';
import { Notice } from '../ui/states';
import { useLoad } from '../ui/useLoad';
import { comments, cron, executionNode, interval, pace, strategy } from './fields';

interface Described {
  description?: string;
  timeZone?: string;
  next?: string[];
  error?: string;
}

/** A firing as the clock shows it in the schedule's own zone. */
const wallClock = (time: string) =>
  new Date(`${time.slice(0, 19)}Z`).toLocaleString('en-GB', { dateStyle: 'full', timeStyle: 'medium', timeZone: 'UTC' });

export function Schedule({ draft, refusal }: { draft: Draft; refusal?: string }) {
  const { schedulingStrategy, schedulingPeriod = '0 sec', schedulingTimeZone } = draft.value;
  const request = { schedulingStrategy, schedulingPeriod, schedulingTimeZone, component: draft.entry.id };
  const { data } = useLoad(JSON.stringify(request), () => post<Described>('schedules/describe', request), { debounce: 150 });
  const clustered = useClustered();
  const { id, component } = draft.entry;
  const primaryOnly = useLive(({ components }) => components[id]?.onPrimary) && component.executionNode !== 'PRIMARY';
  return (
    <Stack>
      <Settings draft={draft} fields={[strategy, ...(schedulingStrategy === 'CRON_DRIVEN' ? cron : interval)]} />
      {data && (
        <Notice tone={data.error ? 'bad' : 'busy'}>
          <Text inherit fw={550}>
            {data.error ?? data.description}
            {data.next && data.timeZone && ` (${data.timeZone})`}
          </Text>
          {data.next?.map((time) => (
            <div key={time}>{wallClock(time)}</div>
          ))}
        </Notice>
      )}
      {clustered &&
        (primaryOnly ? (
          <Notice tone="plain">Its type or its settings keep it to the primary node.</Notice>
        ) : (
          <Settings draft={draft} fields={[executionNode]} refusal={refusal} />
        ))}
      <Settings draft={draft} fields={[...pace, comments]} refusal={refusal} />
    </Stack>
  );
}
