import { ReplaySubject, Subject, type Observable } from 'rxjs';
import { unknown, type Reader, type RemoteRef, type Unknown } from '../../domain/reads.js';
import { readKubeconfig, remoteName, REMOTES_OFF, unusable } from '../../domain/remote-clusters.js';
import type { Api } from '../../kube/api.js';
import { Discovery } from '../../kube/discovery.js';
import type { Kubeconfig } from '../../kube/kubeconfig.js';
import { readRemoteKubeconfig } from '../../kube/remote-kubeconfig.js';

/** A cluster, as one identity sees it. */
export interface Connection {
  readonly api: Api;
  readonly discovery: Discovery;
}

export const NO_REMOTES = unknown(REMOTES_OFF.reason, REMOTES_OFF.message);

/** Bridges the gap between one reader's requests. */
const LINGER_MS = 1000;
/** Reading a kubeconfig again for each of its releases would let a large, bad one keep the process busy. */
const REFUSAL_MS = 60_000;

/** The connection of one kubeconfig. It closes once nobody retains it. */
export class Remote implements Connection {
  readonly discovery: Discovery;
  /** Of the Secrets that it has been asked for by. */
  readonly names = new Set<string>();
  readonly closed$ = new ReplaySubject<void>(1);
  #users = 0;
  readonly #idle = setTimeout(() => this.#closeIfIdle(), LINGER_MS).unref();

  constructor(
    readonly id: number,
    readonly api: Api,
  ) {
    this.discovery = new Discovery(api);
  }

  /** Keeps the connection open until the result is called, once. */
  retain(): () => void {
    this.#users++;
    return () => {
      if (--this.#users === 0) this.#idle.refresh();
    };
  }

  #closeIfIdle(): void {
    if (this.#users > 0) return;
    this.closed$.next();
    this.api.close();
  }
}

/** The remote clusters that are being read. Equal kubeconfigs share one, and a changed kubeconfig is another. */
export class Remotes {
  readonly #byKubeconfig = new Map<string, Remote | string>();
  readonly #opened = new Subject<Remote>();
  #count = 0;

  readonly opened$: Observable<Remote> = this.#opened;

  constructor(private readonly apiOf: (kubeconfig: Kubeconfig) => Api) {}

  /** Reads the Secret through `hub`. Hold the result before the next turn of the event loop. */
  find(ref: RemoteRef, hub: Reader): Remote | Unknown {
    const kubeconfig = readKubeconfig(hub, ref);
    return typeof kubeconfig === 'string' ? this.connect(ref, kubeconfig) : kubeconfig;
  }

  /** `kubeconfig` is in base64. Nothing is sent until the first request. */
  connect(ref: RemoteRef, kubeconfig: string): Remote | Unknown {
    const remote = this.#byKubeconfig.get(kubeconfig) ?? this.#open(kubeconfig);
    if (typeof remote === 'string') return unusable(ref, remote);
    remote.names.add(remoteName(ref));
    return remote;
  }

  #open(encoded: string): Remote | string {
    const kubeconfig = readRemoteKubeconfig(Buffer.from(encoded, 'base64'));
    const remote =
      typeof kubeconfig === 'string' ? kubeconfig : new Remote(++this.#count, this.apiOf(kubeconfig));
    const forget = (): boolean => this.#byKubeconfig.delete(encoded);
    this.#byKubeconfig.set(encoded, remote);
    if (typeof remote === 'string') {
      setTimeout(forget, REFUSAL_MS).unref();
    } else {
      remote.closed$.subscribe(forget);
      this.#opened.next(remote);
    }
    return remote;
  }
}
