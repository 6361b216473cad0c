import { inventoryOf } from '../../domain/inventory.js';
import { arrayAt, field, stringAt } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import { unknown, type Reader, type Unknown } from '../../domain/reads.js';
import { describeRef, isValidKind, isValidName, refId, type Ref } from '../../domain/refs.js';
import { VerdictBuilder } from '../../domain/verdict-builder.js';
import type { Gate, Missing, Verdict, Waiting } from '../../domain/verdicts.js';
import type { BackupSettings } from './settings.js';
import { readSourceSecret } from './source-secret.js';

/** No ClusterGate can have this name, as it has a colon. */
export const BACKUP_GATE = 'cozystack:backup';

const STRATEGY_GROUP = 'strategy.backups.cozystack.io';
const STORAGE_LOCATION = { apiGroup: 'velero.io', kind: 'BackupStorageLocation', name: 'cozy-default' };
const MAX_STRATEGIES = 200;

type SourceSecretState =
  | { readonly state: 'ready'; readonly secret: KubeObject }
  | { readonly state: 'missing'; readonly missing: Missing }
  | Unknown;

/**
 * Two releases fall into the lookup trap, one after the other:
 * ```
 * COSI Secret ── credentials release ── source Secret
 * BucketClaim ── objects release ────── strategies, BackupStorageLocation
 * ```
 */
export function backupGate(settings: BackupSettings): Gate {
  const { credentialsRelease, objectsRelease } = settings;
  const isCredentials = (ref: Ref): boolean =>
    credentialsRelease !== undefined && refId(ref) === refId(credentialsRelease);
  const items = releasesOf(settings);
  return {
    name: BACKUP_GATE,
    mode: 'Force',
    watchByName: true,
    candidates: () => ({ state: 'present', items }),
    check: (target, reader) => {
      const source = readSource(settings, reader);
      if (source.state === 'unknown') return source;
      // One release may play both parts.
      if (isCredentials(target) && (source.state === 'missing' || refId(target) !== refId(objectsRelease))) {
        return checkCredentials(settings, source, reader);
      }
      if (source.state === 'ready') return checkObjects(settings, source.secret, reader);
      // The Secret counts as missing once: for the release that renders it or, with external S3, here.
      return waiting(settings.secret, 'to name a bucket', credentialsRelease ? [] : [source.missing]);
    },
  };
}

export function releasesOf({ credentialsRelease, objectsRelease }: BackupSettings): Ref[] {
  const isApart = credentialsRelease !== undefined && refId(credentialsRelease) !== refId(objectsRelease);
  return isApart ? [credentialsRelease, objectsRelease] : [objectsRelease];
}

function readSource({ secret: ref }: BackupSettings, reader: Reader): SourceSecretState {
  const read = reader.get(ref, 'full');
  switch (read.state) {
    case 'unknown':
      return read;
    case 'unserved':
      return unknown('ApiError', 'the API server does not serve Secrets');
    case 'absent':
      return { state: 'missing', missing: ref };
    case 'present': {
      const content = readSourceSecret(read.object);
      if (!content.usable) return unknown('InvalidInput', `${describeRef(ref)} ${content.problem}`);
      return content.hasBucket
        ? { state: 'ready', secret: read.object }
        : { state: 'missing', missing: { ...ref, detail: 'has no bucket name' } };
    }
  }
}

function checkCredentials(
  { secret, cosiSecret }: BackupSettings,
  source: Exclude<SourceSecretState, Unknown>,
  reader: Reader,
): Verdict {
  const builder = new VerdictBuilder();
  if (source.state === 'missing')
    builder.expect(secret, reader.get(secret, 'full'), () => source.missing.detail);
  return given(builder, reader, cosiSecret, ['data', 'BucketInfo']);
}

function checkObjects(settings: BackupSettings, secret: KubeObject, reader: Reader): Verdict {
  const { backupClass, objectsRelease, bucketClaim } = settings;
  const builder = new VerdictBuilder();
  builder.input(settings.secret, secret);
  const read = reader.get(backupClass, 'full');
  switch (read.state) {
    case 'unknown':
      return read;
    case 'unserved':
      return unknown('InvalidInput', `the cluster does not serve ${backupClass.kind}`);
    case 'absent': {
      const release = reader.get(objectsRelease, 'full');
      if (release.state === 'unknown') return release;
      const inventory = release.state === 'present' ? inventoryOf(release.object) : [];
      if (!inventory.map(refId).includes(refId(backupClass))) {
        return unknown(
          'InvalidInput',
          `${describeRef(backupClass)} does not exist, and is not in the inventory of ${describeRef(objectsRelease)}`,
        );
      }
      builder.miss(backupClass);
      break;
    }
    case 'present': {
      const expected = expectedObjects(settings, read.object);
      if (!Array.isArray(expected)) return expected;
      builder.expect(backupClass, read);
      for (const ref of expected) builder.expect(ref, reader.get(ref, 'metadata'));
    }
  }
  return given(builder, reader, bucketClaim, ['status', 'bucketName']);
}

function expectedObjects(
  { backupClass, veleroNamespace }: BackupSettings,
  object: KubeObject,
): Ref[] | Unknown {
  const invalid = (problem: string): Unknown =>
    unknown('InvalidInput', `${describeRef(backupClass)}: ${problem}`);
  if (!Array.isArray(field(object, 'spec', 'strategies') ?? []))
    return invalid('spec.strategies is not a list');
  const refs = new Map<string, Ref>();
  for (const [index, route] of arrayAt(object, 'spec', 'strategies').entries()) {
    const apiGroup = stringAt(route, 'strategyRef', 'apiGroup') ?? STRATEGY_GROUP;
    const kind = stringAt(route, 'strategyRef', 'kind');
    const name = stringAt(route, 'strategyRef', 'name');
    if (kind === undefined || name === undefined) continue;
    if (veleroNamespace === undefined && apiGroup === STRATEGY_GROUP && kind === 'Velero') continue;
    const ref = { apiGroup, kind, name };
    if (!isValidKind(ref) || !isValidName(name))
      return invalid(`spec.strategies[${index}].strategyRef has an invalid apiGroup, kind or name`);
    refs.set(refId(ref), ref);
    if (refs.size > MAX_STRATEGIES)
      return unknown('LimitExceeded', `${describeRef(backupClass)} names over ${MAX_STRATEGIES} strategies`);
  }
  return [
    ...refs.values(),
    ...(veleroNamespace === undefined ? [] : [{ ...STORAGE_LOCATION, namespace: veleroNamespace }]),
  ];
}

/**
 * Makes a force wait until what the chart looks up is there: without it, an upgrade would bring nothing, and delete
 * what is left. The input is read even when nothing is missing, so that its watch is ready for the day.
 */
function given(
  builder: VerdictBuilder,
  reader: Reader,
  input: Ref | undefined,
  path: readonly string[],
): Verdict {
  if (input === undefined) return builder.verdict();
  const read = reader.get(input, 'full');
  const arrived = read.state === 'present' && stringAt(read.object, ...path) !== undefined;
  if (arrived) builder.input(input, read.object);
  const verdict = builder.verdict();
  if (arrived || verdict.state !== 'unsatisfied') return verdict;
  if (read.state === 'unknown') return read;
  return { ...waiting(input, `to have ${path.join('.')}`, verdict.missing), unserved: verdict.unserved };
}

function waiting(input: Ref, purpose: string, missing: readonly Missing[]): Waiting {
  return {
    state: 'waiting',
    reason: 'InputMissing',
    message: `waiting for ${describeRef(input)} ${purpose}`,
    missing,
    unserved: [],
  };
}
