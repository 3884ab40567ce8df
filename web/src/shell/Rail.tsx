import { Menu, Text, UnstyledButton, useComputedColorScheme, useMantineColorScheme } from '@mantine/core';
import {
  IconBookmark,
  IconHistory,
  IconListCheck,
  IconLogout,
  IconMoon,
  IconPlug,
  IconRoute,
  IconServer2,
  IconSitemap,
  IconSun,
  IconUserCircle,
  IconUsers,
  IconVariable,
} from '@tabler/icons-react';
import { send } from '../api/client';
import { forgetToken, useClustered, useSession } from '../api/session';
import { link, useRoute } from '../state/route';
import { attempt } from '../ui/feedback';
import { words } from '../ui/format';
import logo from './logo.svg';

const pages = {
  flow: IconSitemap,
  runs: IconListCheck,
  services: IconPlug,
  parameters: IconVariable,
  provenance: IconRoute,
  state: IconBookmark,
  revisions: IconHistory,
  cluster: IconServer2,
  access: IconUsers,
};

async function logOut() {
  forgetToken();
  await send('nifi-api/access/logout', { method: 'DELETE' });
  location.reload();
}

export function Rail() {
  const current = useRoute(({ page }) => page);
  const user = useSession((session) => session.user);
  const clustered = useClustered();
  const { setColorScheme } = useMantineColorScheme();
  const dark = useComputedColorScheme() === 'dark';
  return (
    <nav className="rail" aria-label="Pages">
      <img src={logo} alt="Millrace" width={30} style={{ marginBottom: 12 }} />
      {Object.entries(pages)
        .filter(([page]) => clustered || page !== 'cluster')
        .map(([page, Symbol]) => (
          <a key={page} className="rail-item" href={link(page)} aria-current={page === current ? 'page' : undefined}>
            <Symbol size={20} stroke={1.6} />
            {words(page)}
          </a>
        ))}
      <UnstyledButton className="rail-item" mt="auto" onClick={() => setColorScheme(dark ? 'light' : 'dark')}>
        {dark ? <IconSun size={20} stroke={1.6} /> : <IconMoon size={20} stroke={1.6} />}
        {dark ? 'Light' : 'Dark'}
      </UnstyledButton>
      <Menu position="right-end">
        <Menu.Target>
          <UnstyledButton className="rail-item">
            <IconUserCircle size={20} stroke={1.6} />
            <Text inherit truncate maw={68} span>
              {user?.name}
            </Text>
          </UnstyledButton>
        </Menu.Target>
        <Menu.Dropdown>
          <Menu.Label>Logged in with the {user?.role} role</Menu.Label>
          <Menu.Item leftSection={<IconLogout size={16} />} onClick={() => attempt(logOut)}>
            Log out
          </Menu.Item>
        </Menu.Dropdown>
      </Menu>
    </nav>
  );
}
