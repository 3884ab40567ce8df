import { Button, CopyButton, Group, Select, Stack, Tabs, TextInput } from '@mantine/core';
import { IconKey, IconTrash } from '@tabler/icons-react';
import { useState, type FormEvent, type ReactNode } from 'react';
import { call, get, post } from '../api/client';
import { useMay } from '../api/session';
import type { AuditEntry, Key, Texts, User } from '../api/types';
import { IconAction } from '../ui/buttons';
import { confirm } from '../ui/Confirmation';
import { attempt, tell } from '../ui/feedback';
import { moment } from '../ui/format';
import { List } from '../ui/List';
import { Empty, Loaded, Notice } from '../ui/states';
import { useLoad } from '../ui/useLoad';
import { Page } from './Page';

const roles = [
  { value: 'viewer', label: 'Viewer' },
  { value: 'operator', label: 'Operator' },
  { value: 'admin', label: 'Admin' },
];
const newPassword = {
  name: 'password',
  type: 'password',
  autoComplete: 'new-password',
  minLength: 12,
  placeholder: '12 characters or more',
  required: true,
  withAsterisk: false,
};

export function Access() {
  const tabs = {
    ...(useMay('admin') && { Users: <Users />, 'API keys': <Keys />, 'Audit trail': <Audit /> }),
    'Your password': <OwnPassword />,
  };
  return (
    <Page title="Access" about="A viewer sees the flow. An operator also runs it and sees its data. An admin also edits it.">
      <Tabs defaultValue={Object.keys(tabs)[0]?.replace(' ', '-')}>
        <Tabs.List mb="md">
          {Object.keys(tabs).map((name) => (
            <Tabs.Tab key={name} value={name.replace(' ', '-')}>
              {name}
            </Tabs.Tab>
          ))}
        </Tabs.List>
        {Object.entries(tabs).map(([name, panel]) => (
          <Tabs.Panel key={name} value={name.replace(' ', '-')}>
            <Stack>{panel}</Stack>
          </Tabs.Panel>
        ))}
      </Tabs>
    </Page>
  );
}

function Form({ action, submit, children }: { action: string; submit(values: Texts): Promise<unknown>; children: ReactNode }) {
  const onSubmit = (event: FormEvent<HTMLFormElement>) => {
    const form = event.currentTarget;
    event.preventDefault();
    void attempt(() => submit(Object.fromEntries(new FormData(form)) as Texts).then(() => form.reset()));
  };
  return (
    <form onSubmit={onSubmit}>
      <Group className="card" p="md" align="end" gap="sm">
        {children}
        <Button type="submit">{action}</Button>
      </Group>
    </form>
  );
}

const NameAndRole = () => (
  <>
    <TextInput label="Name" name="name" autoComplete="off" required withAsterisk={false} />
    <Select label="Role" name="role" data={roles} defaultValue="operator" w={140} />
  </>
);

function Remove({ list, name, done }: { list: string; name: string; done(): void }) {
  const run = async () =>
    (await confirm({ title: `Delete ${name}?`, text: 'Its access ends at once. This cannot be undone.', action: 'Delete' })) &&
    call('DELETE', `${list}/${encodeURIComponent(name)}`).then(done);
  return <IconAction label={`Delete ${name}`} icon={IconTrash} run={run} />;
}

function Users() {
  const load = useLoad('users', () => get<{ users: User[] }>('users'));
  const put = (name: string, settings: object) => call('PUT', `users/${encodeURIComponent(name)}`, settings).then(load.reload);
  return (
    <>
      <Form action="Save the user" submit={({ name = '', ...settings }) => put(name, settings)}>
        <NameAndRole />
        <TextInput label="Password" {...newPassword} />
      </Form>
      <Loaded load={load}>
        {({ users }) => (
          <div className="card">
            <List
              items={users}
              columns={{
                Name: (user) => user.name,
                Role: (user) =>
                  user.fixed ? (
                    'Admin'
                  ) : (
                    <Select
                      aria-label={`Role of ${user.name}`}
                      size="xs"
                      w={130}
                      data={roles}
                      value={user.role}

                      onChange={(role) => void attempt(() => put(user.name, { role }))}
                    />
                  ),
                Added: (user) => (user.fixed ? 'When the server was started' : moment(user.created)),
                Delete: (user) => !user.fixed && <Remove list="users" name={user.name} done={load.reload} />,
              }}
            />
          </div>
        )}
      </Loaded>
    </>
  );
}

function Keys() {
  const load = useLoad('keys', () => get<{ keys: Key[] }>('keys')),
    [made, setMade] = useState<Key>();
  return (
    <>
      <Form action="Make a key" submit={(values) => post<Key>('keys', values).then(setMade).then(load.reload)}>
        <NameAndRole />
      </Form>
      {made?.secret && (
        <Notice tone="good">
          Copy the key for {made.name} now. It is shown only this once.
          <Group gap="xs" mt={4}>
            <code className="mono">{made.secret}</code>
            <CopyButton value={made.secret}>
              {({ copied, copy }) => (
                <Button size="compact-xs" variant="default" onClick={copy}>
                  {copied ? 'Copied' : 'Copy'}
                </Button>
              )}
            </CopyButton>
          </Group>
        </Notice>
      )}
      <Loaded load={load}>
        {({ keys }) =>
          !keys.length ? (
            <Empty icon={IconKey} title="No API keys">
              A key lets a scheduler or a script call the API.
            </Empty>
          ) : (
            <div className="card">
              <List
                items={keys}
                columns={{
                  Name: (key) => key.name,
                  Role: (key) => key.role,
                  Made: (key) => `${moment(key.created)} by ${key.createdBy}`,
                  Delete: (key) => <Remove list="keys" name={key.name} done={load.reload} />,
                }}
              />
            </div>
          )
        }
      </Loaded>
    </>
  );
}

function Audit() {
  const load = useLoad('audit', () => get<{ entries: AuditEntry[] }>('audit?limit=200'));
  return (
    <Loaded load={load}>
      {({ entries }) => (
        <div className="card">
          <List
            items={entries}
            columns={{
              Time: ({ time }) => moment(time),
              Who: ({ who }) => who,
              Call: ({ method, path }) => (
                <span className="mono">
                  {method} {path}
                </span>
              ),
              Summary: ({ summary }) => summary,
              Status: ({ status }) => status,
              ...(entries[0]?.node && { Node: ({ node }: AuditEntry) => node }),
            }}
          />
        </div>
      )}
    </Loaded>
  );
}

function OwnPassword() {
  return (
    <Form
      action="Change it"
      submit={(values) => call('PUT', 'me/password', values).then(() => tell('Changed. Log in with the new password.'))}
    >
      <TextInput
        label="Current password"
        name="current"
        type="password"
        autoComplete="current-password"
        required
        withAsterisk={false}
      />
      <TextInput label="New password" {...newPassword} />
    </Form>
  );
}
