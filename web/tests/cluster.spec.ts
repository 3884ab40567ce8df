import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { ClusterView, Run } from '../src/api/types';
import { check } from './accessibility';
import { expect, smallFlow, test as alone } from './fixtures';
import { binary, Server } from './server';

/** Three nodes on a real NATS server. The canvas is that of the first. */
const test = alone.extend<{ nodes: [Server, Server, Server] }>({
  nodes: async ({}, use) => {
    const store = mkdtempSync(join(tmpdir(), 'millrace-nats-'));
    const nats = spawn(join(binary, '../nats-server'), ['-js', '-a', '127.0.0.1', '-p', '-1', '-sd', store]);
    const address = await new Promise<string>((resolve, reject) => {
      nats.on('error', reject).stderr.on('data', (chunk: Buffer) => {
        const found = /client connections on (\S+)/.exec(chunk.toString());
        if (found?.[1]) resolve(found[1]);
      });
    });
    const node = (name: string) =>
      new Server(['--cluster', `nats://${address}`, '--node-name', name], { MILLRACE_KEY: 'a key that all nodes share' });
    const nodes: [Server, Server, Server] = [node('north'), node('south'), node('west')];
    try {
      for (const server of nodes) await server.start();
      const ready = ({ nodes: all }: ClusterView) =>
        all.filter(({ load }) => load).length === 3 && all.some(({ primary }) => primary);
      for (const server of nodes) await expect.poll(() => server.call<ClusterView>('GET', 'cluster').then(ready)).toBe(true);
      await use(nodes);
    } finally {
      await Promise.all(nodes.map((server) => server.remove()));
      if (nats.kill()) await once(nats, 'exit');
      rmSync(store, { recursive: true });
    }
  },
  server: ({ nodes }, use) => use(nodes[0]),
});

alone('a lone server shows nothing of clusters', async ({ canvas, page }) => {
  await canvas.open();
  await expect(page.getByRole('link', { name: 'Access' })).toBeVisible();
  await expect(page.getByRole('link', { name: 'Cluster' })).toHaveCount(0);
});

test('spread a flow over a cluster, and take nodes out', async ({ canvas, page, nodes: [north, south, west] }) => {
  await south.load(smallFlow('hello', { 'Batch Size': '6' }));
  await canvas.open();
  await canvas.edit('make');
  await canvas.panel.getByRole('tab', { name: 'Schedule' }).click();
  await canvas.choose('Runs on', 'The primary node only');
  await canvas.apply();
  await expect(canvas.box('make')).toContainText('Primary');
  await canvas.closePanel();

  await canvas.wire('success').click();
  await canvas.panel.getByRole('tab', { name: 'Settings' }).click();
  await canvas.choose('Load balancing', 'Go to a node by an attribute');
  await canvas.field('Attribute').fill('customer');
  await canvas.choose('Compress on the way', 'Attributes and content');
  await canvas.apply();
  await expect(canvas.wire('By attribute')).toBeVisible();
  expect((await west.flow()).flowContents.connections?.[0]).toMatchObject({
    partitioningAttribute: 'customer',
    loadBalanceCompression: 'COMPRESS_ATTRIBUTES_AND_CONTENT',
  });
  await canvas.choose('Load balancing', 'Go to the nodes in turn');
  await canvas.apply();

  const run = await west.call<Run>('POST', 'runs', {});
  await expect(canvas.wire('Round robin')).toContainText('6 queued');
  await canvas.panel.getByRole('tab', { name: 'Data' }).click();
  await canvas.panel.getByRole('row', { name: /west/ }).first().click();
  await expect(canvas.panel.getByText('hello').first()).toBeVisible();
  await check(canvas, 'cluster-flow');

  await page.goto(`${north.url}/#/runs/${run.id}`);
  await expect(page.getByRole('region', { name: 'Run' }).getByRole('row', { name: 'south 2 0 0' })).toBeVisible();

  await page.getByRole('link', { name: 'Cluster' }).click();
  const row = (name: string) => page.getByRole('row', { name });
  const take = async (action: string, name: string) => {
    await canvas.button(action, row(name)).click();
    await canvas.button(action, page.getByRole('dialog')).click();
  };
  await expect(row('south')).toContainText('2 (10 B)');
  await take('Withdraw', 'south');
  await expect(row('south')).toContainText('Withdrawn');
  await take('Reactivate', 'south');
  await expect(row('south')).toContainText('Active');

  await west.stop();
  await expect(row('west')).toContainText('Away');
  await expect(page.getByText('No answer from west')).toBeVisible();
  await take('Offload', 'south');
  await expect(row('south')).toContainText('Offloaded');
  await expect(row('north')).toContainText('4 (20 B)');
  await expect(row('north')).toContainText('Primary'); // only now is it certain, since a busy machine can cost a lease
  await check(canvas, 'cluster');
  await take('Remove by force', 'west');
  await expect(row('west')).toHaveCount(0);
  await expect(page.getByText('No answer from west')).toBeHidden();
  await take('Remove', 'south');
  await expect(row('south')).toHaveCount(0);
});
