import { join } from 'node:path';
import { CONFIG_MAP, object, SECRET, type Api, type Json, type Manifest } from './api.js';
import { BACKUP_CLASS, BUCKET_CLAIM, HELM_RELEASE, STORAGE_LOCATION, STRATEGIES } from './crds.js';
import type { Flux, ReleaseOptions } from './flux.js';
import { ROOT } from './processes.js';
import { idOf } from './releases.js';

/** Values that must never reach any output. */
export const SECRETS = {
  accessKey: 'canary-access-key-7d1c',
  secretKey: 'canary-secret-key-93be',
  helmValue: 'canary-helm-value-52af',
};

export const BUCKET_NAME = 'bucket-0f3a';

export const BUCKET_INFO = JSON.stringify({
  spec: {
    bucketName: BUCKET_NAME,
    secretS3: {
      accessKeyID: SECRETS.accessKey,
      accessSecretKey: SECRETS.secretKey,
      endpoint: 'https://s3.invalid',
    },
  },
});

/** The stock routes. Each template is the least that the upstream CRD accepts. */
const ROUTES = [
  {
    application: 'Postgres',
    kind: 'CNPG',
    suffix: 'cnpg',
    template: { barmanObjectStore: { destinationPath: 's3://b' } },
  },
  {
    application: 'MariaDB',
    kind: 'MariaDB',
    suffix: 'mariadb',
    template: { storage: { volume: { emptyDir: {} } } },
  },
  {
    application: 'Etcd',
    kind: 'Etcd',
    suffix: 'etcd',
    template: {
      destination: {
        s3: { bucket: 'b', endpoint: 'https://s3.invalid', credentialsSecretRef: { name: 's' } },
      },
    },
  },
  { application: 'ClickHouse', kind: 'Altinity', suffix: 'altinity', template: {} },
  { application: 'MongoDB', kind: 'MongoDB', suffix: 'mongodb', template: {} },
  { application: 'VMInstance', kind: 'Velero', suffix: 'velero-vminstance', template: { spec: {} } },
  { application: 'VMDisk', kind: 'Velero', suffix: 'velero-vmdisk', template: { spec: {} } },
] as const;

type Overrides = Pick<ReleaseOptions, 'spec' | 'metadata'>;

/**
 * Cozystack's two releases, on charts of our own. Without a name the story has the stock names that `--cozystack`
 * expects. With one it keeps to itself, and `env` points rendergate at it. The cluster needs BACKUP_KINDS.
 */
export class BackupStory {
  readonly cosiSecret: Manifest;
  readonly claim: Manifest;
  readonly credentialsRelease: Manifest;
  readonly sourceSecret: Manifest;
  readonly objectsRelease: Manifest;
  readonly backupClass: Manifest;
  /** Whole objects, CNPG first, which a test may also apply itself. */
  readonly strategies: [Manifest, Manifest, Manifest, ...Manifest[]];
  readonly storageLocation: Manifest;
  readonly env: Record<string, string>;
  private readonly api: Api;

  constructor(
    private readonly flux: Pick<Flux, 'api' | 'install'>,
    name?: string,
  ) {
    this.api = flux.api;
    const tenant = name ?? 'tenant-root';
    const className = name ?? 'cozy-default';
    this.cosiSecret = object(SECRET, `${tenant}/bucket-cozy-backups-system`, {
      stringData: { BucketInfo: BUCKET_INFO },
    });
    this.claim = object(BUCKET_CLAIM, `${tenant}/bucket-cozy-backups`, { spec: { protocols: ['S3'] } });
    this.credentialsRelease = object(HELM_RELEASE, `${tenant}/bucket-cozy-backups-system`);
    this.sourceSecret = object(SECRET, `${tenant}/bucket-cozy-backups-system-credentials`, {
      stringData: { accessKey: SECRETS.accessKey, secretKey: SECRETS.secretKey, bucketName: BUCKET_NAME },
    });
    this.objectsRelease = object(
      HELM_RELEASE,
      `${name ?? 'cozy-backup-controller'}/backupstrategy-controller`,
    );
    this.strategies = ROUTES.map(({ kind, suffix, template }) =>
      object(STRATEGIES[kind], `${className}-${suffix}`, { spec: { template } }),
    ) as BackupStory['strategies'];
    this.backupClass = object(BACKUP_CLASS, className, {
      spec: { strategies: this.strategies.map(routeTo) },
    });
    this.storageLocation = object(STORAGE_LOCATION, `${name ?? 'cozy-velero'}/cozy-default`, {
      spec: { provider: 'aws', objectStorage: { bucket: BUCKET_NAME } },
    });
    this.env = {
      BACKUP_STORAGE_SECRET_NAMESPACE: tenant,
      BACKUP_STORAGE_SECRET_NAME: this.sourceSecret.metadata.name,
      BACKUP_DEFAULT_OBJECTS_BACKUPCLASS: className,
      BACKUP_DEFAULT_OBJECTS_HELMRELEASE_NAMESPACE: this.objectsRelease.metadata.namespace!,
      BACKUP_DEFAULT_OBJECTS_HELMRELEASE_NAME: this.objectsRelease.metadata.name,
      BACKUP_DEFAULT_OBJECTS_VELERO_NAMESPACE: this.storageLocation.metadata.namespace!,
      BACKUP_CREDENTIALS_HELMRELEASE_NAMESPACE: tenant,
      BACKUP_CREDENTIALS_HELMRELEASE_NAME: this.credentialsRelease.metadata.name,
      BACKUP_COSI_SECRET_NAME: this.cosiSecret.metadata.name,
      BACKUP_BUCKETCLAIM_NAME: this.claim.metadata.name,
    };
  }

  /** All that the objects release renders behind its lookup. */
  get objects(): Manifest[] {
    return [...this.strategies, this.storageLocation];
  }

  /** Installs both releases. Before `provisionBucket`, they are Ready with their objects missing. */
  async install(objects: Overrides = {}): Promise<this> {
    await Promise.all([this.installCredentials(), this.installObjects(objects)]);
    return this;
  }

  /** The bucket first and then the releases, so that nothing is missing. */
  async installHealthy(objects?: Overrides): Promise<this> {
    await this.provisionBucket();
    return this.install(objects);
  }

  async installCredentials(overrides: Overrides = {}): Promise<void> {
    const values = { cosiSecret: this.cosiSecret.metadata.name };
    await this.flux.install({
      id: idOf(this.credentialsRelease),
      chart: chart('credentials'),
      values,
      ...overrides,
    });
  }

  async installObjects(overrides: Overrides = {}): Promise<void> {
    await this.createNamespaces();
    const values = {
      backupClass: this.backupClass.metadata.name,
      claim: this.claim.metadata,
      veleroNamespace: this.storageLocation.metadata.namespace,
      password: SECRETS.helmValue,
      routes: ROUTES.map((route, index) => ({ ...route, name: this.strategies[index]!.metadata.name })),
    };
    await this.flux.install({ id: idOf(this.objectsRelease), chart: chart('objects'), values, ...overrides });
  }

  /** What COSI does when the bucket is ready. */
  async provisionBucket(): Promise<void> {
    await this.createNamespaces();
    await this.nameBucket();
    await this.api.apply(this.cosiSecret);
  }

  async nameBucket(): Promise<void> {
    await this.api.apply(this.claim);
    await this.api.patchStatus(this.claim, { bucketReady: true, bucketName: BUCKET_NAME });
  }

  /** Makes upgrades of the objects release fail: before Helm stores a revision, or after. */
  async breakUpgrades(fault: 'render' | 'apply' | 'none'): Promise<void> {
    await this.api.apply(
      object(CONFIG_MAP, `${this.objectsRelease.metadata.namespace}/fault`, { data: { fault } }),
    );
  }

  /** `Kind/name` of the source Secret and of each of `objects` that does not exist. */
  async missing(): Promise<string[]> {
    const expected = [this.sourceSecret, ...this.objects];
    const present = await Promise.all(expected.map((ref) => this.api.exists(ref)));
    return expected
      .filter((_, index) => !present[index])
      .map(({ kind, metadata }) => `${kind}/${metadata.name}`);
  }

  async createNamespaces(): Promise<void> {
    const spread = [this.claim, this.objectsRelease, this.storageLocation];
    await this.api.ensureNamespace(...new Set(spread.map(({ metadata }) => metadata.namespace!)));
  }
}

/** An entry of a BackupClass's `spec.strategies`. */
export function routeTo({ apiVersion, kind, metadata }: Manifest): Json {
  return {
    application: { kind },
    strategyRef: { apiGroup: apiVersion.split('/')[0], kind, name: metadata.name },
  };
}

function chart(name: string): string {
  return join(ROOT, 'tests/support/charts', name);
}
