import { HELM_RELEASE, isValidName, isValidNamespace, SECRET, type Ref } from '../../domain/refs.js';
import { UsageError } from '../../domain/usage-error.js';

export interface BackupSettings {
  readonly secret: Ref;
  readonly backupClass: Ref;
  readonly objectsRelease: Ref;
  readonly veleroNamespace?: string;
  /** Unset with external S3, where no release renders the Secret. */
  readonly credentialsRelease?: Ref;
  readonly cosiSecret?: Ref;
  readonly bucketClaim?: Ref;
}

/** Each variable, with its value in a stock Cozystack. */
export const STOCK = {
  BACKUP_STORAGE_SECRET_NAMESPACE: 'tenant-root',
  BACKUP_STORAGE_SECRET_NAME: 'bucket-cozy-backups-system-credentials',
  BACKUP_DEFAULT_OBJECTS_BACKUPCLASS: 'cozy-default',
  BACKUP_DEFAULT_OBJECTS_HELMRELEASE_NAMESPACE: 'cozy-backup-controller',
  BACKUP_DEFAULT_OBJECTS_HELMRELEASE_NAME: 'backupstrategy-controller',
  BACKUP_DEFAULT_OBJECTS_VELERO_NAMESPACE: 'cozy-velero',
  BACKUP_CREDENTIALS_HELMRELEASE_NAMESPACE: 'tenant-root',
  BACKUP_CREDENTIALS_HELMRELEASE_NAME: 'bucket-cozy-backups-system',
  BACKUP_COSI_SECRET_NAME: 'bucket-cozy-backups-system',
  BACKUP_BUCKETCLAIM_NAME: 'bucket-cozy-backups',
} as const;

type Variable = keyof typeof STOCK;

const REQUIRED: readonly Variable[] = [
  'BACKUP_STORAGE_SECRET_NAMESPACE',
  'BACKUP_STORAGE_SECRET_NAME',
  'BACKUP_DEFAULT_OBJECTS_BACKUPCLASS',
  'BACKUP_DEFAULT_OBJECTS_HELMRELEASE_NAMESPACE',
  'BACKUP_DEFAULT_OBJECTS_HELMRELEASE_NAME',
];

/** Returns undefined if the gate is off. With `stock`, a variable that is unset, but not one that is empty, has its stock value. */
export function readBackupSettings(
  env: Readonly<Record<string, string | undefined>>,
  stock: boolean,
): BackupSettings | undefined {
  const read = (variable: Variable, fallBack = stock): string => {
    const value = env[variable] ?? (fallBack ? STOCK[variable] : '');
    const isNamespace = variable.endsWith('_NAMESPACE');
    if (value === '' || (isNamespace ? isValidNamespace(value) : isValidName(value) && !/\s/.test(value)))
      return value;
    throw new UsageError(
      `${variable}: ${JSON.stringify(value)} is not a valid ${isNamespace ? 'namespace' : 'name'}`,
    );
  };

  const lacking = REQUIRED.filter((variable) => read(variable) === '');
  if (!stock && lacking.length === REQUIRED.length) return undefined;
  if (lacking.length > 0) throw new UsageError(`the backup gate needs ${lacking.join(', ')}`);

  const credentials = {
    ...HELM_RELEASE,
    namespace: read('BACKUP_CREDENTIALS_HELMRELEASE_NAMESPACE'),
    name: read('BACKUP_CREDENTIALS_HELMRELEASE_NAME'),
  };
  const hasCredentials = credentials.namespace !== '' && credentials.name !== '';
  const namespace = read('BACKUP_STORAGE_SECRET_NAMESPACE');
  const cosiSecret = read('BACKUP_COSI_SECRET_NAME', stock && hasCredentials);
  const bucketClaim = read('BACKUP_BUCKETCLAIM_NAME', stock && hasCredentials);
  return {
    secret: { ...SECRET, namespace, name: read('BACKUP_STORAGE_SECRET_NAME') },
    backupClass: {
      apiGroup: 'backups.cozystack.io',
      kind: 'BackupClass',
      name: read('BACKUP_DEFAULT_OBJECTS_BACKUPCLASS'),
    },
    objectsRelease: {
      ...HELM_RELEASE,
      namespace: read('BACKUP_DEFAULT_OBJECTS_HELMRELEASE_NAMESPACE'),
      name: read('BACKUP_DEFAULT_OBJECTS_HELMRELEASE_NAME'),
    },
    veleroNamespace: read('BACKUP_DEFAULT_OBJECTS_VELERO_NAMESPACE') || undefined,
    credentialsRelease: hasCredentials ? credentials : undefined,
    cosiSecret: cosiSecret ? { ...SECRET, namespace, name: cosiSecret } : undefined,
    bucketClaim: bucketClaim
      ? { apiGroup: 'objectstorage.k8s.io', kind: 'BucketClaim', namespace, name: bucketClaim }
      : undefined,
  };
}
