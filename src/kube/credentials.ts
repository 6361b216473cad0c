import type { RequestOptions } from 'node:https';
import { isRecord } from '../domain/json.js';
import { ApiError, codeOf } from './errors.js';
import type { Impersonation } from './kubeconfig-user.js';
import type { Kubeconfig } from './kubeconfig.js';

export interface Credential {
  readonly headers: Readonly<Record<string, string>>;
  readonly impersonation: Impersonation;
  readonly tls: Pick<RequestOptions, 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized'>;
  /** Set if the kubeconfig names a proxy. */
  readonly proxy: RequestOptions['agent'];
}

/** A plugin may wait for a person to log in. */
export const PLUGIN_TIMEOUT_MS = 60_000;

/** What the kubeconfig's authenticators currently give: tokens, exec plugins and client certificates. */
export class Credentials {
  readonly #reload: () => Kubeconfig;
  readonly #freshMs: number;
  #kubeconfig: Kubeconfig;
  #current: { readonly credential: Promise<Credential>; staleAt: number } | undefined;

  constructor(kubeconfig: Kubeconfig, reload: () => Kubeconfig, freshMs: number) {
    this.#freshMs = freshMs;
    this.#kubeconfig = kubeconfig;
    this.#reload = reload;
  }

  get(): Promise<Credential> {
    if (this.#current === undefined || performance.now() > this.#current.staleAt) {
      const current = {
        credential: authenticate(this.#kubeconfig),
        staleAt: performance.now() + PLUGIN_TIMEOUT_MS,
      };
      const startExpiry = (): number => (current.staleAt = performance.now() + this.#freshMs);
      current.credential.then(startExpiry, startExpiry);
      this.#current = current;
    }
    return this.#current.credential;
  }

  /** After a 401, starts from the files again, which drops every token that the library has cached. */
  rejected(credential: Promise<Credential>): void {
    if (this.#current?.credential !== credential) return;
    this.#current = undefined;
    try {
      const reloaded = this.#reload();
      // Someone may have switched the context, and its credentials are not for this server.
      if (reloaded.cluster.server === this.#kubeconfig.cluster.server) this.#kubeconfig = reloaded;
    } catch {
      // The file may be half written. The next 401 tries again.
    }
  }
}

async function authenticate({ config, cluster, impersonation }: Kubeconfig): Promise<Credential> {
  const options: RequestOptions = {};
  try {
    await config.applyToHTTPSOptions(options);
  } catch (error) {
    // The message is a plugin's output, which may contain a token.
    throw new ApiError(`the kubeconfig's user gave no credentials (${codeOf(error) ?? 'its plugin failed'})`);
  }
  const headers: Record<string, string> = {};
  for (const [name, value] of Object.entries(isRecord(options.headers) ? options.headers : {})) {
    if (typeof value === 'string') headers[name.toLowerCase()] = value.trim();
  }
  if (options.auth && !('authorization' in headers))
    headers.authorization = `Basic ${Buffer.from(options.auth).toString('base64')}`;
  const { ca, cert, key, servername, rejectUnauthorized = true } = options;
  return {
    headers,
    impersonation,
    tls: { ca, cert, key, rejectUnauthorized, ...(servername !== undefined && { servername }) },
    proxy: cluster.proxyUrl && options.agent ? Object.assign(options.agent, { keepAlive: true }) : undefined,
  };
}
