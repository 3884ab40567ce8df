import { ActionIcon, Group, Menu, Stack, Tabs, Text, Title } from '@mantine/core';
import { IconDots, IconFlask, IconX } from '@tabler/icons-react';
import { useState, type ReactNode } from 'react';
import { useClustered, useMay } from '../api/session';
import { isRunnable, selectionCommands } from '../canvas/commands';
import { RelationshipChoice } from '../canvas/ConnectDialog';
import { CommandItems } from '../canvas/Overlays';
import type { View } from '../canvas/view';
import { ApplyBar, usePreview, type Preview } from '../forms/ApplyBar';
import { Properties } from '../forms/Properties';
import { Settings } from '../forms/Settings';
import { useDraft, type Draft } from '../state/drafts';
import { titleOf, typeOf, type Entry } from '../state/entries';
import { useDeclaration, useIndex } from '../state/flow';
import { go, link, useRoute } from '../state/route';
import { Action, IconAction } from '../ui/buttons';
import { words } from '../ui/format';
import { iconOf } from '../ui/icons';
import { Pill, stateOf } from '../ui/Pill';
import { Notice } from '../ui/states';
import { About } from './About';
import { Charts } from './Charts';
import { balancing, fieldsOf, name } from './fields';
import { Problems } from './Problems';
import { Routing } from './Routing';
import { Schedule } from './Schedule';
import { Traffic } from './Traffic';
import { Workbench } from './Workbench';

const everyday = ['Start', 'Stop', 'Run once', 'Enable', 'Insert a step', 'Open the group'];

function useTabs(draft: Draft, { facts, error }: Preview): Record<string, ReactNode> {
  const { entry } = draft,
    index = useIndex(),
    clustered = useClustered(),
    declaration = useDeclaration(entry);
  if (entry.kind === 'PROCESSOR') {
    return {
      settings: (
        <Stack>
          <Settings draft={draft} fields={[name]} />
          <Properties draft={draft} findings={facts.findings} />
        </Stack>
      ),
      schedule: <Schedule draft={draft} refusal={error} />,
      routing: <Routing draft={draft} facts={facts} />,
      problems: <Problems entry={entry} />,
      charts: <Charts entry={entry} />,
      ...(declaration && { help: <About declaration={declaration} /> }),
    };
  }
  const settings = (
    <Stack>
      {facts.findings?.map(({ reason, warning }) => (
        <Notice key={reason} tone={warning ? 'warn' : 'bad'}>
          {reason}
        </Notice>
      ))}
      <RelationshipChoice
        source={index.get(entry.component.source ?? '')}
        value={draft.value.selectedRelationships ?? []}
        onChange={(names) => draft.set(['selectedRelationships'], names)}
      />
      <Settings draft={draft} fields={fieldsOf(index, entry)} refusal={error} />
      {clustered && entry.kind === 'CONNECTION' && <Settings draft={draft} fields={balancing(draft.value)} refusal={error} />}
    </Stack>
  );
  return entry.kind === 'CONNECTION'
    ? { data: <Traffic entry={entry} />, settings, charts: <Charts entry={entry} /> }
    : { settings };
}

export default function Inspector({ entry, view }: { entry: Entry; view: View }) {
  const draft = useDraft(entry),
    preview = usePreview(draft),
    tabs = useTabs(draft, preview),
    index = useIndex(),
    admin = useMay('admin');
  const wanted = useRoute(({ query }) => query.get('tab')),
    [trying, setTrying] = useState(false);
  const names = Object.keys(tabs),
    tab = names.find((one) => one === wanted) ?? names[0] ?? '';
  const Symbol = iconOf(entry.kind, entry.component.type),
    { source = '', destination = '' } = entry.component;
  const commands = () =>
    entry.id === view.group ? [] : selectionCommands(view, [entry.id]).filter(({ keys }) => keys?.[0] !== 'Enter');
  return (
    <>
      <Stack p="md" pb={4} gap="sm">
        <Group gap={10} wrap="nowrap">
          <span className="box-icon">
            <Symbol size={20} stroke={1.7} />
          </span>
          <div style={{ flex: 1, minWidth: 0 }}>
            <Title order={2} size={16} lineClamp={1}>
              {titleOf(entry)}
            </Title>
            <Text size="xs" c="dimmed" truncate>
              {source ? `From ${titleOf(index.get(source))} to ${titleOf(index.get(destination))}` : typeOf(entry)}
            </Text>
          </div>
          {isRunnable(entry) && <Pill state={stateOf(entry)} />}
          <IconAction label="Close" hint="Esc" icon={IconX} run={() => go(link('flow', view.group), { replace: true })} />
        </Group>
        {commands().length > 0 && (
          <Group gap={6}>
            {commands()
              .filter(({ title }) => everyday.includes(title))
              .map(({ title, icon, run }) => (
                <Action key={title} icon={icon} run={run}>
                  {title}
                </Action>
              ))}
            {admin && entry.facts.type && (
              <Action icon={IconFlask} run={() => setTrying(true)}>
                Try
              </Action>
            )}
            <Menu position="bottom-start">
              <Menu.Target>
                <ActionIcon variant="default" size={30} aria-label="More actions">
                  <IconDots size={16} />
                </ActionIcon>
              </Menu.Target>
              <Menu.Dropdown>
                <CommandItems commands={commands} />
              </Menu.Dropdown>
            </Menu>
          </Group>
        )}
      </Stack>
      <Tabs
        value={tab}
        onChange={(next) => go(link('flow', view.group, { open: entry.id, tab: next ?? undefined }), { replace: true })}
        display="contents"
      >
        <Tabs.List px={6} style={{ flexWrap: 'nowrap' }}>
          {names.map((one) => (
            <Tabs.Tab key={one} value={one} px={10}>
              {words(one)}
            </Tabs.Tab>
          ))}
        </Tabs.List>
        <Tabs.Panel key={tab} value={tab} className="inspector-body" tabIndex={0}>
          {!trying && tabs[tab]}
        </Tabs.Panel>
      </Tabs>
      {trying ? (
        <Workbench draft={draft} preview={preview} onClose={() => setTrying(false)} />
      ) : (
        <ApplyBar draft={draft} preview={preview} />
      )}
    </>
  );
}
