import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { describeRef } from '../../../../src/domain/refs.js';
import { backupGate } from '../../../../src/gates/cozystack/backup-gate.js';
import { readBackupSettings, STOCK } from '../../../../src/gates/cozystack/settings.js';
import { readSourceSecret } from '../../../../src/gates/cozystack/source-secret.js';
import type { Json } from '../../../support/api.js';

const encoded = (data) => ({
  data: Object.fromEntries(
    Object.entries(data).map(([key, value]) => [key, Buffer.from(value).toString('base64')]),
  ),
});
const FLAT = { accessKey: 'canary', secretKey: 'canary', bucketName: 'bucket' };
const INFO = JSON.stringify({
  spec: { bucketName: 'bucket', secretS3: { accessKeyID: 'canary', accessSecretKey: 'canary' } },
});
const routes = (...refs) => ({ spec: { strategies: refs.map((strategyRef) => ({ strategyRef })) } });

const SECRET = 'Secret/tenant-root/bucket-cozy-backups-system-credentials';
const COSI = 'Secret/tenant-root/bucket-cozy-backups-system';
const CLAIM = 'BucketClaim/tenant-root/bucket-cozy-backups';
const CLASS = 'BackupClass/cozy-default';
const LOCATION = 'BackupStorageLocation/cozy-velero/cozy-default';
const RELEASE = 'HelmRelease/cozy-backup-controller/backupstrategy-controller';
const HEALTHY = {
  [SECRET]: encoded(FLAT),
  [COSI]: encoded({ BucketInfo: INFO }),
  [CLAIM]: { status: { bucketName: 'bucket' } },
  [CLASS]: routes({ kind: 'Velero', name: 'vm' }, { kind: 'CNPG', name: 'db' }),
  [LOCATION]: {},
  'CNPG/db': {},
  'Velero/vm': {},
};
const UNSERVED = { state: 'unserved' };
const FORBIDDEN = { state: 'unknown', reason: 'Forbidden', message: 'no' };
const EXTERNAL_S3 = { BACKUP_CREDENTIALS_HELMRELEASE_NAME: '' };

/** Each release's verdict, credentials first. An entry of the cluster is an object's fields, a read, or null. */
function verdicts(changes: Json, env = {}, reads: Json[] = []) {
  const cluster = { ...HEALTHY, ...changes };
  const get = (ref) => {
    reads.push(ref);
    const entry = cluster[describeRef(ref)];
    if (entry?.state) return entry;
    const metadata = { namespace: ref.namespace, name: ref.name, uid: ref.name, ...entry?.metadata };
    return entry ? { state: 'present', object: { ...entry, metadata } } : { state: 'absent', ref };
  };
  const gate = backupGate(readBackupSettings(env, true));
  return gate.candidates({ get }).items.map((ref) => gate.check(ref, { get }));
}

const gist = ({ state, missing = [], hold, reason }) =>
  [state, hold?.code, state === 'unknown' && reason, ...missing.map(describeRef)].filter(Boolean).join(' ');

test.each([
  ['all is there', {}, {}, ['satisfied', 'satisfied']],
  [
    'no Secret: nothing else is checked',
    { [SECRET]: null, [CLASS]: FORBIDDEN },
    {},
    [`unsatisfied ${SECRET}`, 'waiting'],
  ],
  [
    'a Secret without a bucket',
    { [SECRET]: encoded({ ...FLAT, bucketName: '' }) },
    {},
    [`unsatisfied ${SECRET}`, 'waiting'],
  ],
  [
    'a Secret without a key',
    { [SECRET]: encoded({ ...FLAT, secretKey: '' }) },
    {},
    ['unknown InvalidInput', 'unknown InvalidInput'],
  ],
  ['no Secret with external S3', { [SECRET]: null }, EXTERNAL_S3, [`waiting ${SECRET}`]],
  ['no COSI Secret', { [SECRET]: null, [COSI]: null }, {}, [`waiting ${SECRET}`, 'waiting']],
  ['an empty COSI Secret', { [SECRET]: null, [COSI]: {} }, {}, [`waiting ${SECRET}`, 'waiting']],
  [
    'a COSI Secret that is not awaited',
    { [SECRET]: null, [COSI]: null },
    { BACKUP_COSI_SECRET_NAME: '' },
    [`unsatisfied ${SECRET}`, 'waiting'],
  ],
  [
    'one release in both parts',
    { [SECRET]: null },
    {
      BACKUP_CREDENTIALS_HELMRELEASE_NAMESPACE: 'cozy-backup-controller',
      BACKUP_CREDENTIALS_HELMRELEASE_NAME: 'backupstrategy-controller',
    },
    [`unsatisfied ${SECRET}`],
  ],
])('%s', (_, changes, env, expected) => {
  expect(verdicts(changes, env).map(gist)).toEqual(expected);
});

describe('the objects release', () => {
  const inventory = {
    status: { inventory: { entries: [{ id: '_cozy-default_backups.cozystack.io_BackupClass' }] } },
  };
  const terminating = { metadata: { deletionTimestamp: '2026-01-01T00:00:00Z' } };
  const gone = { 'CNPG/db': null };
  test.each([
    [
      'lists what is missing, sorted',
      { ...gone, 'Velero/vm': null, [LOCATION]: null },
      {},
      `unsatisfied ${LOCATION} CNPG/db Velero/vm`,
    ],
    [
      'counts a duplicate once',
      { ...gone, [CLASS]: routes({ kind: 'CNPG', name: 'db' }, { apiGroup: '', kind: 'CNPG', name: 'db' }) },
      {},
      'unsatisfied CNPG/db',
    ],
    [
      'skips a ref without a name or a kind',
      { [CLASS]: routes({ kind: 'CNPG' }, { name: 'x' }, null) },
      {},
      'satisfied',
    ],
    [
      'skips Velero without its namespace',
      { 'Velero/vm': null, [LOCATION]: null },
      { BACKUP_DEFAULT_OBJECTS_VELERO_NAMESPACE: '' },
      'satisfied',
    ],
    [
      "checks another group's Velero all the same",
      { [CLASS]: routes({ apiGroup: 'example.com', kind: 'Velero', name: 'x' }) },
      { BACKUP_DEFAULT_OBJECTS_VELERO_NAMESPACE: '' },
      'unsatisfied Velero/x',
    ],
    ['does not miss an unserved kind', { 'CNPG/db': UNSERVED }, {}, 'satisfied'],
    ['cannot conclude while one read fails', { ...gone, 'Velero/vm': FORBIDDEN }, {}, 'unknown Forbidden'],
    ['waits for the claim, and still counts', { ...gone, [CLAIM]: null }, {}, 'waiting CNPG/db'],
    ["waits for the claim's bucket", { ...gone, [CLAIM]: {} }, {}, 'waiting CNPG/db'],
    ["waits for the claim's API", { ...gone, [CLAIM]: UNSERVED }, {}, 'waiting CNPG/db'],
    ['cannot conclude without the claim', { ...gone, [CLAIM]: FORBIDDEN }, {}, 'unknown Forbidden'],
    ['needs no claim while whole', { [CLAIM]: null }, {}, 'satisfied'],
    ['needs no claim with external S3', { ...gone, [CLAIM]: null }, EXTERNAL_S3, 'unsatisfied CNPG/db'],
    [
      'holds for a terminating object',
      { ...gone, 'Velero/vm': terminating },
      {},
      'unsatisfied ObjectTerminating CNPG/db',
    ],
    [
      'holds for a terminating claim',
      { ...gone, [CLAIM]: { ...HEALTHY[CLAIM], ...terminating } },
      {},
      'unsatisfied ObjectTerminating CNPG/db',
    ],
    [
      'misses a BackupClass of its inventory',
      { [CLASS]: null, [RELEASE]: inventory, [LOCATION]: null },
      {},
      `unsatisfied ${CLASS}`,
    ],
    [
      'cannot conclude without any other BackupClass',
      { [CLASS]: null, [RELEASE]: {} },
      {},
      'unknown InvalidInput',
    ],
    [
      'cannot conclude on malformed routes',
      { [CLASS]: { spec: { strategies: 'x' } } },
      {},
      'unknown InvalidInput',
    ],
    [
      'cannot conclude on a name that no object can have',
      { [CLASS]: routes({ kind: 'CNPG', name: '../x' }) },
      {},
      'unknown InvalidInput',
    ],
    [
      'refuses too many strategies',
      { [CLASS]: routes(...Array.from({ length: 201 }, (_, name) => ({ kind: 'CNPG', name: `n${name}` }))) },
      {},
      'unknown LimitExceeded',
    ],
  ])('%s', (_, changes, env, expected) => {
    expect(gist(verdicts(changes, env).at(-1))).toBe(expected);
  });

  test('reports an unserved kind apart, in the default group', () => {
    expect(verdicts({ 'CNPG/db': UNSERVED })[1].unserved).toEqual([
      { apiGroup: 'strategy.backups.cozystack.io', kind: 'CNPG' },
    ]);
  });

  test('reads its inputs while all is well, so that their watches are ready', () => {
    const reads = [];
    verdicts({}, {}, reads);
    expect(reads.map(describeRef)).toEqual(expect.arrayContaining([COSI, CLAIM]));
  });
});

describe('the source Secret', () => {
  test.each([
    ['flat keys', FLAT, { usable: true, hasBucket: true }],
    ['BucketInfo alone', { BucketInfo: INFO }, { usable: true, hasBucket: true }],
    [
      'a mix',
      { ...FLAT, secretKey: '', bucketName: '', BucketInfo: INFO },
      { usable: true, hasBucket: true },
    ],
    [
      'garbled JSON beside flat credentials',
      { ...FLAT, bucketName: '', BucketInfo: '{' },
      { usable: true, hasBucket: false },
    ],
    [
      'garbled JSON alone',
      { accessKey: 'a', BucketInfo: '{' },
      { usable: false, problem: 'has no secret key, and its BucketInfo is not JSON' },
    ],
    ['nothing', {}, { usable: false, problem: 'has no access key and no secret key' }],
  ])('with %s', (_, data, expected) => {
    expect(readSourceSecret(encoded(data))).toEqual(expected);
  });

  test('no BucketInfo makes it throw, or quote a value', () => {
    const cut = fc.tuple(fc.nat(INFO.length), fc.string()).map(([end, rest]) => INFO.slice(0, end) + rest);
    const property = fc.property(fc.oneof(cut, fc.json(), fc.uint8Array()), (BucketInfo) => {
      expect(JSON.stringify(readSourceSecret(encoded({ BucketInfo })))).not.toContain('canary');
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe('settings', () => {
  test('without variables the gate is off, and with all of them it needs no flag', () => {
    expect(readBackupSettings({}, false)).toBeUndefined();
    expect(readBackupSettings(STOCK, false)).toEqual(readBackupSettings({}, true));
  });

  test('external S3 awaits an input only if it is named', () => {
    const settings = readBackupSettings({ ...EXTERNAL_S3, BACKUP_BUCKETCLAIM_NAME: 'claim' }, true);
    expect([settings.cosiSecret, settings.bucketClaim.name]).toEqual([undefined, 'claim']);
  });

  test.each([
    [
      { BACKUP_STORAGE_SECRET_NAME: 'x' },
      false,
      'needs BACKUP_STORAGE_SECRET_NAMESPACE, BACKUP_DEFAULT_OBJECTS_BACKUPCLASS',
    ],
    [{ BACKUP_DEFAULT_OBJECTS_BACKUPCLASS: '' }, true, 'needs BACKUP_DEFAULT_OBJECTS_BACKUPCLASS'],
    [
      { BACKUP_STORAGE_SECRET_NAMESPACE: 'Tenant' },
      true,
      'BACKUP_STORAGE_SECRET_NAMESPACE: "Tenant" is not a valid namespace',
    ],
    [{ BACKUP_BUCKETCLAIM_NAME: 'claim ' }, true, 'BACKUP_BUCKETCLAIM_NAME'],
  ])('%j is refused', (env, stock, message) => {
    expect(() => readBackupSettings(env, stock)).toThrow(message);
  });
});
