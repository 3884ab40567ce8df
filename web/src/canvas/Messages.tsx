import { Anchor, Modal, Stack, Text } from '@mantine/core';
import { IconBell, IconBellExclamation } from '@tabler/icons-react';
import { useState } from 'react';
import { linkTo, useIndex } from '../state/flow';
import { useLive } from '../state/live';
import { IconAction } from '../ui/buttons';
import { moment } from '../ui/format';
import { Empty, Notice } from '../ui/states';

/** The warnings and errors of the whole server, which NiFi calls bulletins. */
export function Messages() {
  const any = useLive(({ bulletins }) => bulletins.length > 0),
    [opened, setOpened] = useState(false);
  return (
    <>
      <IconAction label="Messages" icon={any ? IconBellExclamation : IconBell} run={() => setOpened(true)} />
      <Modal opened={opened} onClose={() => setOpened(false)} title="Messages" size="lg">
        <Bulletins onLeave={() => setOpened(false)} />
      </Modal>
    </>
  );
}

function Bulletins({ onLeave }: { onLeave(): void }) {
  const bulletins = useLive((live) => live.bulletins),
    index = useIndex();
  if (!bulletins.length)
    return (
      <Empty icon={IconBell} title="All is quiet">
        Warnings and errors show here as they happen.
      </Empty>
    );
  return (
    <Stack gap="xs">
      {bulletins.map(({ id, time, level, message, componentId = '', component, node }) => {
        const source = index.get(componentId);
        return (
          <Notice key={id} tone={level === 'ERROR' ? 'bad' : level === 'WARN' ? 'warn' : 'plain'}>
            <Text size="xs" c="dimmed">
              {moment(time)}{' '}
              {source && (
                <Anchor inherit underline="always" href={linkTo(source, 'problems')} onClick={onLeave}>
                  {component}
                </Anchor>
              )}
            </Text>
            {node && `On ${node}: `}
            {message}
          </Notice>
        );
      })}
    </Stack>
  );
}
