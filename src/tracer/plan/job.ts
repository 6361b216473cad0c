/** Hands a release to the assessment that fits its state. */
import { LEDGER_ANNOTATION, parseLedger } from '../../domain/force/ledger.js';
import { reasonOf } from '../../domain/helm-release.js';
import { numberAt } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import { describeRef } from '../../domain/refs.js';
import { readAttemptedRelease } from '../../flux/attempted-release.js';
import type { StoredRelease } from '../../flux/stored-release.js';
import { gather, type Context } from '../upgrade/open-subject.js';
import { assess, waiting, type Assessment } from './assessment.js';
import { assessFailed } from './failed.js';
import { assessUnstored } from './unstored.js';

const NOT_TRIED = waiting(
  'TargetBusy',
  'the release is traced once Flux has deployed the chart and the values that it has now',
);

export async function conclude(object: KubeObject, context: Context): Promise<Assessment> {
  const { settings, storage, options, evidence } = context;
  options.observer.step?.('reading the stored release');
  const revisions = await storage.revisions(evidence.dependOn);
  switch (revisions.type) {
    case 'deployed': {
      const { deployed } = revisions;
      const subject = await gather(context, { rendered: deployed, stored: deployed, newest: deployed });
      return subject ? assess(subject) : NOT_TRIED;
    }
    case 'failed':
      return concludeFailed(object, context, revisions.failed, revisions.deployed);
    case 'unstored':
      return concludeUnstored(context, revisions.deployed);
    case 'changed-by-hand': {
      // Helm's storage goes with its namespace, too.
      const [namespace] = await evidence.terminating([settings.storageNamespace ?? '']);
      return namespace
        ? waiting('ObjectTerminating', `${describeRef(namespace)} is still being deleted`)
        : waiting('ChangedByHand', revisions.message);
    }
  }
}

async function concludeFailed(
  object: KubeObject,
  context: Context,
  failed: StoredRelease,
  deployed: StoredRelease | undefined,
): Promise<Assessment> {
  const { release } = context;
  const isRolledBack = deployed !== undefined && deployed.revision > failed.revision;
  const subject = await gather(context, {
    rendered: failed,
    stored: failed,
    newest: isRolledBack ? deployed : failed,
  });
  if (subject === undefined) return NOT_TRIED;
  const ledger = parseLedger(object.metadata.annotations?.[LEDGER_ANNOTATION] ?? '');
  const isOurs =
    ledger?.generation === release.generation &&
    (ledger.end?.outcome ?? 'failed') === 'failed' &&
    (numberAt(ledger.baseline, 'revision') ?? 0) < failed.revision;
  return assessFailed(subject, {
    failed: await subject.renderer.stored(failed),
    deployed: deployed && (await subject.renderer.stored(deployed)).objects,
    description: failed.description,
    isRolledBack,
    mayRetry: isOurs && reasonOf(release, 'Reconciling', 'True') === undefined,
  });
}

async function concludeUnstored(context: Context, deployed: StoredRelease | undefined): Promise<Assessment> {
  const { release, settings, options, evidence } = context;
  const attempted = await readAttemptedRelease(release, settings, options.ports, evidence.dependOnHub);
  if (attempted === undefined) return NOT_TRIED;
  const asUpgrade = deployed && {
    mode: { upgradeTo: deployed.revision + 1 },
    chart: { ...attempted.chart, name: deployed.chart.name },
    defaults: deployed.defaults,
  };
  const subject = await gather(context, { rendered: { ...attempted, ...asUpgrade }, newest: deployed });
  return subject ? assessUnstored(subject, release.newest?.status === 'uninstalled') : NOT_TRIED;
}
