import { BackupStory } from '../support/backup-story.js';
import { Cluster } from '../support/cluster.js';
import { BACKUP_KINDS, installCrds } from '../support/crds.js';
import { Flux } from '../support/flux.js';
import { Controller } from '../support/rendergate.js';
import { backupActs } from './backup-acts.js';
import { act, say } from './narration.js';
import { traceAct } from './trace-act.js';

const keep = ['1', 'true'].includes(process.env.KEEP ?? '');

// The janitor of tests/support ends the servers when this process goes.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(keep ? 0 : 130));

act('A throwaway cluster');
const cluster = await Cluster.start();
await installCrds(cluster.api, BACKUP_KINDS);
const flux = await Flux.start(cluster);
say(`A real etcd and kube-apiserver are up at ${cluster.url}. Your own kubeconfig is not used.`);
say(
  flux.isReal
    ? 'Flux is the real helm-controller that RENDERGATE_TEST_HELM_CONTROLLER names.'
    : "Flux is a stand-in: it follows helm-controller's protocol, and runs the real helm.",
);

const story = new BackupStory(flux);
const controller = await backupActs(flux, story, () =>
  Controller.start({ kubeconfig: cluster.kubeconfig, args: ['--cozystack', '--trace'] }),
);

await traceAct(flux, controller, cluster.kubeconfig);

if (keep) {
  const { namespace, name } = story.objectsRelease.metadata;
  const strategy = story.strategies[1].metadata.name;
  act('Your turn');
  say(`The status page is at ${await controller.url('metrics')}/. In another terminal:`);
  say('');
  say(`  export KUBECONFIG=${cluster.kubeconfig}`);
  say(`  kubectl delete mariadb ${strategy}   # it comes back; do it often, and the throttle steps in`);
  say(
    `  kubectl -n ${namespace} annotate helmrelease ${name} --field-manager=flux-client-side-apply rendergate.dev/pause=true`,
  );
  say(`  kubectl -n ${namespace} get events`);
  say('  PATH=$PWD/.tools/bin:$PATH dist/rendergate.cjs check --cozystack --trace');
  say('');
  say('Ctrl-C ends it all.');
  setInterval(() => {}, 60_000);
} else {
  await controller.stop();
  await flux.stop();
  await cluster.stop();
  console.log('\nDone, and all is cleaned up. `make demo KEEP=1` leaves it running to play with.');
}
