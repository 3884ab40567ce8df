import { create } from 'zustand';
import { send } from '../api/client';
import type { Bulletin, ComponentStatus, Run, Status } from '../api/types';
import { loadDeclarations, reloadFlow, useFlow } from './flow';

/** What the event stream says. It lives outside the graph, so that a new number redraws one badge. */
interface Live {
  lost: boolean;
  /** The server's clock less ours, in milliseconds. */
  skew: number;
  components: Record<string, ComponentStatus>;
  unfinished: Run[];
  bulletins: Bulletin[];
  /** The names of the nodes that the numbers do not cover. */
  leftOut?: string;
  /** Counts run events, for lists that follow them. */
  runEvents: number;
}

export const useLive = create<Live>(() => ({
  lost: false,
  skew: 0,
  components: {},
  unfinished: [],
  bulletins: [],
  runEvents: 0,
}));

const idle: ComponentStatus = {};
export const useStatus = (id: string) => useLive(({ components }) => components[id] ?? idle);

const keptBulletins = 200;
const retryMillis = 1000;

function receive(event: string, data: unknown) {
  if (event === 'flow') {
    // A failed read ends the stream too, and the next stream starts with this event.
    Promise.all([reloadFlow(), useFlow.getState().declarations.length || loadDeclarations()]).catch(() => undefined);
  } else if (event === 'status') {
    const { time, components, runs, leftOut } = data as Status;
    useLive.setState((live) => ({
      components: { ...live.components, ...components },
      unfinished: runs,
      leftOut: leftOut?.join(', '),
      skew: Date.parse(time) - Date.now(),
    }));
  } else if (event === 'bulletin') {
    useLive.setState(({ bulletins }) => ({ bulletins: [data as Bulletin, ...bulletins].slice(0, keptBulletins) }));
  } else if (event === 'run') {
    useLive.setState(({ runEvents }) => ({ runEvents: runEvents + 1 }));
  }
}

// EventSource cannot send the token.
async function readStream(group: string, signal: AbortSignal) {
  const response = await send(`events?group=${encodeURIComponent(group)}`, { signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  useLive.setState(({ runEvents }) => ({ lost: false, bulletins: [], runEvents: runEvents + 1 }));
  let rest = '';
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const messages = (rest + chunk.value).split('\n\n');
    rest = messages.pop() ?? '';
    for (const message of messages) {
      const [, event, data] = /event: (\w+)\ndata: ([^\n]*)/.exec(message) ?? [];
      if (event && data) receive(event, JSON.parse(data));
    }
  }
}

/** Follows a group, through lost connections, until the returned function is called. */
export function followGroup(group: string) {
  const control = new AbortController();
  void (async () => {
    while (!control.signal.aborted) {
      await readStream(group, control.signal).catch(() => control.signal.aborted || useLive.setState({ lost: true }));
      await new Promise((resolve) => setTimeout(resolve, retryMillis));
    }
  })();
  return () => control.abort();
}
