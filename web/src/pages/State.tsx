import { Group, Stack, Text, Title } from '@mantine/core';
import { IconBookmark, IconEraser } from '@tabler/icons-react';
import { get, post } from '../api/client';
import { useMay } from '../api/session';
import { Pairs } from '../data/FileViewer';
import { titleOf, typeOf, type Entry } from '../state/entries';
import { useFlow } from '../state/flow';
import { useLive } from '../state/live';
import { Action } from '../ui/buttons';
import { confirm } from '../ui/Confirmation';
import { number } from '../ui/format';
import { List } from '../ui/List';
import { Empty, Loaded } from '../ui/states';
import { useLoad } from '../ui/useLoad';
import { Page, useChoice } from './Page';

interface StateMap {
  totalEntryCount: number;
  state: { key: string; value: string; clusterNodeAddress?: string }[];
}

async function loadState(path: string) {
  const { componentState } = await get<{
    componentState: { stateDescription?: string; localState: StateMap; clusterState?: StateMap };
  }>(path);
  return { ...componentState, ...(componentState.clusterState ?? componentState.localState) };
}

export function State() {
  const { index, declarations } = useFlow();
  const stateful = new Set(declarations.filter((declaration) => declaration.stateful).map(({ type }) => type));
  const { chosen, choosing } = useChoice(
    [...index.values()].filter(({ facts }) => stateful.has(facts.type ?? '')),
    ({ id }) => id,
  );
  return (
    <Page title="State" about="What components remember between runs, such as the last row that they read.">
      {!chosen ? (
        <Empty icon={IconBookmark} title="Nothing keeps state">
          Processors such as ListFile and UpdateAttribute will show here.
        </Empty>
      ) : (
        <div className="split">
          <div className="card">
            <List
              {...choosing}
              columns={{ Name: titleOf, Type: typeOf, Group: ({ parent = '' }) => titleOf(index.get(parent)) }}
            />
          </div>
          <Values entry={chosen} />
        </div>
      )}
    </Page>
  );
}

function Values({ entry }: { entry: Entry }) {
  const path = `nifi-api/${entry.kind === 'PROCESSOR' ? 'processors' : 'controller-services'}/${encodeURIComponent(entry.id)}/state`,
    operator = useMay('operator');
  const load = useLoad(path, () => loadState(path), { follow: useLive(({ runEvents }) => runEvents) });
  const clear = async () => {
    if (
      !(await confirm({
        title: `Clear the state of ${titleOf(entry)}?`,
        text: 'It starts from the beginning, and may load the same data again. This cannot be undone.',
        action: 'Clear',
      }))
    )
      return;
    await post(`${path}/clear-requests`);
    load.reload();
  };
  return (
    <Stack className="card" p="md" gap="xs">
      <Group justify="space-between">
        <Title order={2} size={16}>
          {titleOf(entry)}
        </Title>
        {operator && (
          <Action icon={IconEraser} disabled={!load.data?.totalEntryCount} run={clear}>
            Clear
          </Action>
        )}
      </Group>
      <Loaded load={load}>
        {({ stateDescription, clusterState, state, totalEntryCount }) => (
          <>
            <Text size="sm" c="dimmed">
              {stateDescription}
              {clusterState && ' All nodes share it.'}
            </Text>
            {!state.length && <Empty icon={IconBookmark} title="Nothing is stored" />}
            <Pairs
              heading="Key"
              pairs={Object.fromEntries(
                state.map(({ key, value, clusterNodeAddress: node }) => [node ? `${key} (${node})` : key, value]),
              )}
            />
            {totalEntryCount > state.length && (
              <Text size="xs" c="dimmed">
                The first {state.length} of {number(totalEntryCount)}
              </Text>
            )}
          </>
        )}
      </Loaded>
    </Stack>
  );
}
