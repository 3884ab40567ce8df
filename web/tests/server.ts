import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { GroupView } from '../src/api/types';

export const binary = join(import.meta.dirname, '../../bin/millrace');
export const login = { username: 'admin', password: 'a password for tests' };

/** The real binary, on a free port and a data directory of its own. */
export class Server {
  readonly dir = mkdtempSync(join(tmpdir(), 'millrace-canvas-'));
  url = '';
  /** What demo prints. */
  link = '';
  private process?: ChildProcess;
  private token = '';

  /** Flags and variables are those of serve. */
  constructor(
    private readonly flags: string[] = [],
    private readonly env = {},
  ) {}

  async start(command: 'serve' | 'demo' = 'serve') {
    const args = [
      command,
      '--listen',
      this.url ? new URL(this.url).host : '127.0.0.1:0',
      ...(command === 'serve' ? ['--data', join(this.dir, 'data'), ...this.flags] : []),
    ];
    const child = (this.process = spawn(binary, args, {
      cwd: this.dir,
      env: { ...process.env, ...this.env, MILLRACE_USERNAME: login.username, MILLRACE_PASSWORD: login.password },
    }));
    const ready = command === 'demo' ? /http:\/\/127\S+code=\S+(?=\n)/ : /http:\/\/127\.0\.0\.1:\d+(?=\D)/;
    let output = '';
    this.link = await new Promise<string>((resolve, reject) => {
      const read = (chunk: Buffer) => {
        const found = ready.exec((output = output.slice(-4000) + chunk.toString()));
        if (found) resolve(found[0]);
      };
      child.stdout.on('data', read);
      child.stderr.on('data', read);
      child.on('error', reject).on('exit', () => reject(new Error(output)));
    });
    this.url = new URL(this.link).origin;
    this.token = await this.newToken();
  }

  async stop() {
    if (this.process?.kill()) await once(this.process, 'exit');
  }

  async remove() {
    await this.stop();
    rmSync(this.dir, { recursive: true });
  }

  async newToken() {
    return (await fetch(`${this.url}/nifi-api/access/token`, { method: 'POST', body: new URLSearchParams(login) })).text();
  }

  async call<T>(method: string, path: string, body?: unknown): Promise<T> {
    const response = await fetch(`${this.url}/api/v1/${path}`, {
      method,
      body: JSON.stringify(body),
      headers: { Authorization: `Bearer ${this.token}`, 'Content-Type': 'application/json' },
    });
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return (await response.json()) as T;
  }

  /** Adds components, written as in a hand-made flow, to the root group. */
  load(flowContents: object) {
    return this.call('POST', 'groups/root/paste?unwrap=true&name=flow.json', { flowContents });
  }

  flow() {
    return this.call<GroupView>('GET', 'groups/root');
  }

  async processor(name: string) {
    return (await this.flow()).flowContents.processors?.find((processor) => processor.name === name);
  }
}
