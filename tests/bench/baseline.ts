/** The two baselines, as a process of their own: `baseline.ts floor|poller`, with its orders on stdin. */
import { json } from 'node:stream/consumers';
import { Api, object, type Manifest } from '../support/api.js';
import type { BackupStory } from '../support/backup-story.js';
import { FORCE_AT, REQUESTED_AT } from '../support/releases.js';

export type Subject = Pick<
  BackupStory,
  'sourceSecret' | 'backupClass' | 'strategies' | 'storageLocation' | 'objectsRelease'
>;

export interface Orders {
  server: { url: string; ca: string; token: string };
  subjects: Subject[];
  intervalMs: number;
}

const { server, subjects, intervalMs } = (await json(process.stdin)) as Orders;
const api = new Api(server, 'baseline');

async function force(release: Manifest): Promise<void> {
  const { resourceVersion } = (await api.get(release)).metadata;
  const token = new Date().toISOString();
  await api.patch(release, {
    metadata: { resourceVersion, annotations: { [FORCE_AT]: token, [REQUESTED_AT]: token } },
  });
}

/** The least that can be done: one watch, and on a deletion one read and one patch over a warm connection. */
async function floor({ strategies: [strategy], objectsRelease }: Subject): Promise<void> {
  await api.get(objectsRelease);
  await api.watch(strategy, { fieldSelector: `metadata.name=${strategy.metadata.name}` }, (event) => {
    if (event === 'DELETED') void force(objectsRelease);
  });
}

/** The checks of Cozystack's own gate, at its pace. */
async function poller({
  sourceSecret,
  backupClass,
  storageLocation,
  objectsRelease,
}: Subject): Promise<void> {
  const poll = async () => {
    await api.get(sourceSecret);
    let whole = await api.exists(storageLocation);
    for (const { strategyRef } of (await api.get(backupClass)).spec.strategies) {
      const { apiGroup, kind, name } = strategyRef;
      if (!(await api.exists(object({ apiVersion: `${apiGroup}/v1alpha1`, kind }, name)))) whole = false;
    }
    if (!whole) await force(objectsRelease);
  };
  await poll();
  setInterval(poll, intervalMs);
}

await Promise.all(subjects.map(process.argv[2] === 'floor' ? floor : poller));
console.log('ready');
