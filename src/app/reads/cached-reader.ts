import type { Interest } from '../../../streams/shared-watches.js';
import {
  membersOf,
  nameId,
  refuseInvalid,
  scoped,
  selectionId,
  selects,
  sortedByName,
  targetDetail,
} from '../../domain/read-rules.js';
import type { KubeObject } from '../../domain/objects.js';
import type { Detail, Listing, Read, Reader, Selection, RemoteRef, Unknown } from '../../domain/reads.js';
import { kindOf, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import { fromRemote } from '../../domain/remote-clusters.js';
import type { Gate } from '../../domain/verdicts.js';
import type { WatchScope } from './list-watches.js';
import { NO_REMOTES, type Remote } from './remote-clusters.js';
import type { Watches } from './watches.js';

type Follows = Pick<Interest<WatchScope, KubeObject>, 'topic' | 'concerns'>;
type Items =
  | { readonly state: 'synced'; readonly items: ReadonlyMap<string, KubeObject> }
  | { readonly state: 'unserved' }
  | Unknown;

/** Whether a change matters, by whether the object was selected and is. */
const MATTERS = {
  objects: (was: boolean, is: boolean): boolean => was || is,
  members: (was: boolean, is: boolean): boolean => was !== is,
};

/** Answers one evaluation from the watches, and records what it read: that is what will be watched. */
export class CachedReader implements Reader {
  readonly interests: Interest<WatchScope, KubeObject>[] = [];
  /** Whether the budget had no room for a watch that it needed. */
  refused = false;
  /** The id of the remote cluster that it read, or 0 if the Secret gave none. */
  remoteId: number | undefined;
  readonly #watches: Watches;
  #found: { readonly ref: RemoteRef; readonly remote: Remote | Unknown } | undefined;
  readonly #gate: Pick<Gate, 'name' | 'watchByName'>;
  #opened = 0;

  constructor(watches: Watches, gate: Pick<Gate, 'name' | 'watchByName'>) {
    this.#watches = watches;
    this.#gate = gate;
  }

  get(ref: Ref, detail: Detail, at?: RemoteRef): Read {
    return at ? this.#in(at, (remote) => this.#get(ref, detail, remote)) : this.#get(ref, detail);
  }

  list(selection: Selection, detail: Detail, at?: RemoteRef): Listing<KubeObject> {
    const select = (remote?: Remote): Listing<KubeObject> =>
      this.#select(selection, detail, 'objects', remote);
    return at ? this.#in(at, select) : select();
  }

  members(selection: Selection, at?: RemoteRef): Listing<Ref> {
    const select = (remote?: Remote): Listing<KubeObject> =>
      this.#select(selection, targetDetail(selection), 'members', remote);
    return membersOf(selection, at ? this.#in(at, select) : select());
  }

  #in<T extends Read | Listing<KubeObject>>(ref: RemoteRef, read: (remote: Remote) => T): T | Unknown {
    if (this.#found?.ref !== ref) this.#found = { ref, remote: this.#find(ref) };
    const { remote } = this.#found;
    return 'state' in remote ? remote : fromRemote(ref, read(remote));
  }

  #find(ref: RemoteRef): Remote | Unknown {
    const remote = this.#watches.remotes?.find(ref, this) ?? NO_REMOTES;
    if (!('state' in remote)) this.remoteId = remote.id;
    else if (remote.reason === 'InvalidKubeconfig') this.remoteId = 0;
    return remote;
  }

  /** A kind is watched as a whole only where there may be the right to, and where its size is our own affair. */
  #part(asked: Selection, remote: Remote | undefined): Pick<WatchScope, 'namespace' | 'remote'> | undefined {
    if (remote === undefined && !this.#watches.byNamespace) return undefined;
    return { remote, namespace: this.#watches.isNamespaced(asked, remote) ? asked.namespace : undefined };
  }

  #get(asked: Ref, detail: Detail, remote?: Remote): Read {
    const invalid = refuseInvalid(asked);
    if (invalid) return invalid;
    const byName = this.#gate.watchByName || sameKind(asked, SECRET);
    const scope = {
      ...kindOf(asked),
      detail,
      ...this.#part(asked, remote),
      ...(byName && { namespace: asked.namespace, name: asked.name }),
    };
    const ref = scoped(asked, this.#watches.isNamespaced(asked, remote));
    const id = nameId('state' in ref ? asked : ref);
    const view = this.#view(scope, { topic: id });
    if (view.state !== 'synced') return view;
    if ('state' in ref) return ref;
    const object = view.items.get(id);
    return object ? { state: 'present', object } : { state: 'absent', ref };
  }

  #select(
    selection: Selection,
    detail: Detail,
    aspect: keyof typeof MATTERS,
    remote: Remote | undefined,
  ): Listing<KubeObject> {
    const invalid = refuseInvalid(selection);
    if (invalid) return invalid;
    const { namespace, selector } = selection;
    // The server narrows Secrets down, so that they are never cached wholesale.
    const scope = {
      ...kindOf(selection),
      detail,
      ...this.#part(selection, remote),
      ...((this.#gate.watchByName || sameKind(selection, SECRET)) && { namespace, selector }),
    };
    const view = this.#view(scope, {
      topic: `${aspect} ${selectionId(selection)}`,
      concerns: concerning(selection, MATTERS[aspect]),
    });
    if (view.state !== 'synced') return view;
    const near = this.#watches.namespaces.objectsIn(view, namespace);
    return { state: 'present', items: sortedByName(near.filter((object) => selects(selection, object))) };
  }

  #view(asked: WatchScope, follows: Follows): Items {
    const { shared, secretBudget } = this.#watches;
    const watch = `${asked.remote?.id ?? ''}${asked.detail} ${selectionId(asked)} ${asked.name ?? ''}`;
    const owner = sameKind(asked, SECRET) && !this.#gate.watchByName ? this.#gate.name : undefined;
    const refusal =
      owner === undefined || shared.has(watch) ? undefined : secretBudget.refuse(owner, ++this.#opened);
    if (refusal) {
      this.refused = true;
      return refusal;
    }
    const scope = { ...asked, owner };
    this.interests.push({ watch, scope, ...follows });
    const view = shared.view(watch);
    return view.state === 'synced' ? view : this.#watches.explain(scope, view);
  }
}

/** Apart from the reader, so that the filter, which lives as long as the watch, does not keep the reader alive. */
function concerning(
  selection: Selection,
  matters: (was: boolean, is: boolean) => boolean,
): Follows['concerns'] {
  const selected = (object: KubeObject | undefined): boolean =>
    object !== undefined && selects(selection, object);
  return (before, after) => matters(selected(before), selected(after));
}
