import { create } from 'zustand';
import type { Role, User } from './types';

// Servers under different path prefixes share an origin.
const storageKey = `millrace.token:${location.pathname}`;

interface Session {
  token: string | null;
  user?: User;
  expired: boolean;
  clustered?: boolean;
}

export const useSession = create<Session>(() => ({ token: localStorage.getItem(storageKey), expired: false }));

export function setToken(token: string) {
  localStorage.setItem(storageKey, token);
  useSession.setState({ token, expired: false });
}

export function forgetToken() {
  localStorage.removeItem(storageKey);
}

/** Asks for a new login in place of a refused token, and resolves once there is one. */
export function renewLogin(refused: string | null): Promise<void> {
  if (useSession.getState().token !== refused) return Promise.resolve();
  useSession.setState({ expired: true });
  return new Promise((resolve) => {
    const stop = useSession.subscribe(({ expired }) => {
      if (expired) return;
      stop();
      resolve();
    });
  });
}

const roles: Role[] = ['viewer', 'operator', 'admin'];
const reaches = (user: User | undefined, role: Role) => roles.indexOf(user?.role ?? 'viewer') >= roles.indexOf(role);

export const may = (role: Role) => reaches(useSession.getState().user, role);
export const useMay = (role: Role) => useSession(({ user }) => reaches(user, role));
export const useClustered = () => useSession(({ clustered }) => Boolean(clustered));
