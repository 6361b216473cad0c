import { existsSync } from 'node:fs';
import { resolve, sep } from 'node:path';
import { bufferFromFileOrString } from '@kubernetes/client-node/dist/config.js';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { arrayAt, field, isRecord, stringAt, stringsAt } from '../domain/json.js';
import { isOn, pathAt, textAt, type Definition } from './kubeconfig-file.js';

export type Impersonation = Readonly<Record<string, string[]>>;

const EXEC_EXTENSION = 'client.authentication.k8s.io/exec';

/** The library's form of a user, such that it authenticates as kubectl would. */
export function userOf(definition: Definition): User {
  const { name, fields } = definition;
  const token = textAt(fields, 'token');
  // The second spelling is the library's own.
  const named = pathAt(definition, 'tokenFile') ?? (token ? undefined : pathAt(definition, 'token-file'));
  const tokenFile = named && (token === undefined || existsSync(named)) ? named : undefined;
  return {
    name,
    certFile: pathAt(definition, 'client-certificate'),
    certData: textAt(fields, 'client-certificate-data'),
    keyFile: pathAt(definition, 'client-key'),
    keyData: textAt(fields, 'client-key-data'),
    username: textAt(fields, 'username'),
    password: textAt(fields, 'password') ?? '',
    // The library follows a rotating file only when it is named as an auth provider.
    ...(tokenFile
      ? { authProvider: { name: 'tokenFile', config: { tokenFile } } }
      : { token, authProvider: field(fields, 'auth-provider') }),
  };
}

/** Adds the user's credential plugin. As in kubectl, it is not run for a user who has credentials without it. */
export function withPlugin(
  user: User,
  definition: Definition,
  cluster: Cluster,
  clusterFields: unknown,
): User {
  const exec = field(definition.fields, 'exec');
  const tokenFile = stringAt(user, 'authProvider', 'config', 'tokenFile');
  if (!isRecord(exec) || (user.token ?? tokenFile ?? user.username ?? user.certFile ?? user.certData))
    return user;
  const command = textAt(exec, 'command');
  const info = {
    kind: 'ExecCredential',
    apiVersion: exec.apiVersion,
    spec: {
      interactive: false,
      ...(isOn(exec, 'provideClusterInfo') && { cluster: clusterInfo(cluster, clusterFields) }),
    },
  };
  return {
    ...user,
    exec: {
      // A bare name is looked for on PATH.
      command: command?.includes(sep) ? resolve(definition.folder, command) : command,
      args: arrayAt(exec, 'args').map(String),
      env: [
        ...arrayAt(exec, 'env').map((each) => ({
          name: textAt(each, 'name'),
          value: textAt(each, 'value') ?? '',
        })),
        { name: 'KUBERNETES_EXEC_INFO', value: JSON.stringify(info) },
      ],
    },
  };
}

function clusterInfo(cluster: Cluster, fields: unknown): object {
  const extension = arrayAt(fields, 'extensions').find((each) => textAt(each, 'name') === EXEC_EXTENSION);
  return {
    server: textAt(fields, 'server'),
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': isOn(fields, 'insecure-skip-tls-verify') || undefined,
    'certificate-authority-data': bufferFromFileOrString(cluster.caFile, cluster.caData)?.toString('base64'),
    'proxy-url': textAt(fields, 'proxy-url'),
    'disable-compression': isOn(fields, 'disable-compression') || undefined,
    config: field(extension, 'extension'),
  };
}

/** The headers for `as`, `as-uid`, `as-groups` and `as-user-extra`. */
export function impersonationOf({ fields }: Definition): Impersonation {
  const extra = field(fields, 'as-user-extra');
  const headers: [string, readonly string[]][] = [
    ['user', [textAt(fields, 'as') ?? []].flat()],
    ['uid', [textAt(fields, 'as-uid') ?? []].flat()],
    ['group', stringsAt(fields, 'as-groups')],
    ...Object.keys(isRecord(extra) ? extra : {}).map((key): [string, readonly string[]] => [
      `extra-${headerName(key)}`,
      stringsAt(extra, key),
    ]),
  ];
  return Object.fromEntries(
    headers
      .filter(([, values]) => values.length > 0)
      // Node writes one byte for each character of a header, and the server reads UTF-8.
      .map(([name, values]) => [
        `impersonate-${name}`,
        values.map((value) => Buffer.from(value).toString('latin1')),
      ]),
  );
}

function headerName(key: string): string {
  return encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29').toLowerCase();
}
