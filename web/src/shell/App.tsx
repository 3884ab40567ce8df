import { useDocumentVisibility } from '@mantine/hooks';
import { lazy, useEffect, type ComponentType } from 'react';
import { get, logInWithCode } from '../api/client';
import { useSession } from '../api/session';
import type { ClusterView, User } from '../api/types';
import { CanvasPage } from '../canvas/CanvasPage';
import { reloadFlow, useGroupId } from '../state/flow';
import { followGroup, useLive } from '../state/live';
import { go, link, useRoute } from '../state/route';
import { Confirmation } from '../ui/Confirmation';
import { Deferred, Loaded, Notice, Waiting } from '../ui/states';
import { useLoad } from '../ui/useLoad';
import { LoginAgain, LoginPage } from './Login';
import { Rail } from './Rail';

const OtherPages: ComponentType<{ page: string }> = lazy(() => import('../pages/Pages'));

export function App() {
  const { token, user, expired } = useSession();
  const code = useRoute(({ page, query }) => (page === 'login' ? query.get('code') : null));
  const byLink = useLoad(code, async () => {
    await logInWithCode(code ?? '');
    go(link('flow'), { replace: true });
  });
  if (byLink.loading) return <Waiting />;
  if (!token || (expired && !user)) return <LoginPage problem={byLink.error} />;
  return (
    <>
      <Workspace token={token} />
      {expired && <LoginAgain />}
    </>
  );
}

function Workspace({ token }: { token: string }) {
  const start = useLoad(token, async () => {
    const [user, { clustered }] = await Promise.all([get<User>('me'), get<ClusterView>('cluster'), reloadFlow()]);
    useSession.setState({ user, clustered });
  });
  const group = useGroupId();
  const known = useSession(({ user }) => Boolean(user));
  const page = useRoute((route) => route.page);
  const lost = useLive((live) => live.lost);
  const leftOut = useLive((live) => live.leftOut);
  // A browser opens only six connections to a server, so tabs out of sight must not each hold one.
  const visible = useDocumentVisibility() === 'visible';
  useEffect(() => (group && visible ? followGroup(group) : undefined), [group, visible]);
  if (!group || !known) return <Loaded load={start}>{() => null}</Loaded>;
  return (
    <div className="shell">
      <Rail />
      <main>
        {lost && <Notice tone="warn">The connection to the server is lost. Reconnecting; what you have typed is kept.</Notice>}
        {leftOut && !lost && <Notice tone="warn">No answer from {leftOut}. Numbers and lists cover the other nodes.</Notice>}
        <Deferred key={page}>
          {page === 'flow' || page === 'login' ? <CanvasPage key={group} group={group} /> : <OtherPages page={page} />}
        </Deferred>
      </main>
      <Confirmation />
    </div>
  );
}
