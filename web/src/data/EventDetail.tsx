import { Anchor, Group, Stack, Tabs, Text, Title } from '@mantine/core';
import { IconRepeat } from '@tabler/icons-react';
import { getEvent } from '../api/provenance';
import { useMay } from '../api/session';
import { linkTo, useIndex } from '../state/flow';
import { replay } from '../state/operations';
import { Action } from '../ui/buttons';
import { moment, words } from '../ui/format';
import { Loaded, Notice } from '../ui/states';
import { useLoad } from '../ui/useLoad';
import { fileOfEvent } from './files';
import { FileViewer, LineageButton } from './FileViewer';

export function EventDetail({ id, traceable }: { id: string; traceable?: boolean }) {
  const load = useLoad(id, () => getEvent(id)),
    index = useIndex(),
    operator = useMay('operator');
  return (
    <Loaded load={load}>
      {(event) => {
        const processor = index.get(event.componentId);
        return (
          <Stack gap="sm">
            <Group gap="xs">
              <Title order={2} size={15} mr="auto">
                {words(event.eventType)}
              </Title>
              {traceable && <LineageButton uuid={event.flowFileUuid} />}
              {operator && (
                <Action icon={IconRepeat} disabled={!event.replayAvailable} run={() => replay(id)}>
                  Replay
                </Action>
              )}
            </Group>
            <Text size="sm" c="dimmed">
              {processor ? (
                <Anchor inherit underline="always" href={linkTo(processor)}>
                  {event.componentName}
                </Anchor>
              ) : (
                'A deleted processor'
              )}
              {event.relationship && ` to ${event.relationship}`}, {moment(event.eventTimestamp)}
              {event.clusterNodeAddress && ` on ${event.clusterNodeAddress}`}.{' '}
              {event.replayExplanation && `No replay: ${event.replayExplanation}`}
            </Text>
            {(event.details ?? event.transitUri) && (
              <Notice tone="plain">{[event.details, event.transitUri].filter(Boolean).join(' · ')}</Notice>
            )}
            <Tabs defaultValue="output">
              <Tabs.List mb="sm">
                <Tabs.Tab value="input" disabled={!event.inputContentAvailable}>
                  Before
                </Tabs.Tab>
                <Tabs.Tab value="output">After</Tabs.Tab>
              </Tabs.List>
              <Tabs.Panel value="input">
                <FileViewer file={fileOfEvent(event, 'input')} pinTo={processor} traceable={false} />
              </Tabs.Panel>
              <Tabs.Panel value="output">
                <FileViewer file={fileOfEvent(event, 'output')} traceable={false} />
              </Tabs.Panel>
            </Tabs>
          </Stack>
        );
      }}
    </Loaded>
  );
}
