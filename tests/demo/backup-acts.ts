import type { BackupStory } from '../support/backup-story.js';
import { eventually, found, sleep } from '../support/eventually.js';
import type { Flux } from '../support/flux.js';
import { conditionOf, idOf } from '../support/releases.js';
import type { Controller } from '../support/rendergate.js';
import { act, elapsed, say } from './narration.js';

/** The lookup trap, its repair, and a deletion. Gives the controller, still running. */
export async function backupActs(
  flux: Flux,
  story: BackupStory,
  start: () => Promise<Controller>,
): Promise<Controller> {
  const releases = [story.credentialsRelease, story.objectsRelease];

  act('The charts install before their bucket exists');
  await story.install();
  for (const release of releases) {
    say(`HelmRelease ${idOf(release)}: Ready=${conditionOf(await flux.api.get(release), 'Ready').status}`);
  }
  const missing = await story.missing();
  say(`Yet their lookups found nothing, and ${missing.length} objects are missing:`);
  for (const name of missing) say(`  ${name}`);

  act('rendergate starts, with `run --cozystack --trace`');
  const controller = await start();
  const { msg } = await controller.logged({ reason: 'InputMissing', target: /bucket-cozy-backups-system$/ });
  say(`A force would be useless now, so it is ${msg}.`);
  const repairs = (count: number) =>
    eventually(
      async () =>
        (await controller.metric('rendergate_force_outcomes_total', { outcome: 'repaired' })) === count,
    );

  act('The bucket arrives. Flux alone would never render these releases again');
  await story.provisionBucket();
  const arrival = performance.now();
  for (const release of releases) {
    const { at } = await found(() => flux.forces(release)[0]);
    say(`${elapsed(arrival, at).padStart(8)}  ${idOf(release)} is forced`);
  }
  await eventually(async () => (await story.missing()).length === 0);
  say(`${elapsed(arrival).padStart(8)}  all ${missing.length} objects exist`);
  await repairs(2);

  const [strategy] = story.strategies;
  act(`Someone deletes ${strategy.kind}/${strategy.metadata.name}`);
  // Let the last repair's writes pass, so that the clock starts on a cluster at rest.
  await sleep(1000);
  const deletion = performance.now();
  await flux.api.delete(strategy);
  const { at } = await found(() => flux.forces(story.objectsRelease)[1]);
  say(`${elapsed(deletion, at).padStart(8)}  from deletion to force`);
  await eventually(() => flux.api.exists(strategy), { interval: 20 });
  say(`${elapsed(deletion).padStart(8)}  from deletion until it is back`);
  await repairs(3);
  say(`${await controller.metric('rendergate_forces_total')} forces in all, one for each repair.`);
  return controller;
}
