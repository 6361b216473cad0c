import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { Api, object } from '../support/api.js';
import { BackupStory } from '../support/backup-story.js';
import { CHART } from '../support/chart.js';
import { BACKUP_KINDS, HELM_RELEASE, installCrds } from '../support/crds.js';
import { eventually } from '../support/eventually.js';
import type { ReleaseOptions } from '../support/flux.js';
import { output } from '../support/processes.js';
import { conditionOf, isIdle, revisionOf } from '../support/releases.js';

const name = process.argv[2];
assert(name, 'Start this with `make e2e`.');
const tool = (command: string, ...args: string[]) =>
  output(command, args, { env: { KUBECONFIG: process.env.KUBECONFIG } });
const soon = (probe: () => Promise<unknown>) => eventually(probe, { timeout: 180_000, interval: 500 });

const config = JSON.parse(await tool('kubectl', 'config', 'view', '--raw', '--minify', '--output=json'));
assert.equal(config['current-context'], `kind-${name}`, 'This is not the cluster that run.sh made.');
const { server, 'certificate-authority-data': ca } = config.clusters[0].cluster;
const token = (await tool('kubectl', 'create', 'token', 'story')).trim();
const api = new Api({ url: server, ca: atob(ca), token });

async function install({ id, chart, values }: ReleaseOptions) {
  const sourceRef = { kind: 'HelmRepository', namespace: 'default', name: 'charts' };
  const spec = {
    interval: '1h',
    chart: { spec: { chart: basename(chart), sourceRef } },
    values,
    // helm-controller 1.5.0 keeps waiting for a release that has no objects at all.
    install: { disableWait: true },
  };
  const release = await api.apply(object(HELM_RELEASE, id, { spec }));
  await soon(async () => conditionOf(await api.get(release), 'Ready')?.status === 'True');
  return release;
}

const story = new BackupStory({ api, install });

/** Waits until nothing is missing, and Flux rests at these revisions of the two releases. */
function repaired(...revisions: number[]) {
  return soon(async () => {
    assert.deepEqual(await story.missing(), []);
    const releases = [await api.get(story.credentialsRelease), await api.get(story.objectsRelease)];
    assert(releases.every(isIdle));
    assert.deepEqual(releases.map(revisionOf), revisions);
  });
}

await installCrds(api, BACKUP_KINDS);
await story.createNamespaces();
await story.install();
assert.equal((await story.missing()).length, story.objects.length + 1);
console.log('Both releases are Ready, with their objects missing.');

await tool(
  'helm',
  ...['install', 'rendergate', CHART, '--namespace=rendergate', '--create-namespace', '--wait'],
  `--set=cozystack.enabled=true,image.tag=${name}`,
);
await story.provisionBucket();
await repaired(2, 2);
console.log('The bucket arrived, and one force repaired each release.');

await api.delete(story.strategies[0]);
await repaired(2, 3);
console.log('A deleted strategy came back, after one more force.');
api.close();
