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

/** Which changes of a selection matter: those of any of its objects, or only of who is in it. */
type Aspect = 'objects' | 'members';

/** Answers one evaluation from the watches, and records what it read: that is what will be watched. */
export class CachedReader implements Reader {
  readonly interests: Interest<WatchScope, KubeObject>[] = [];
  /** Whether the budget had no room for a watch that it needed. */
  refused = false;
  /** The id of the remote cluster that it read, or 0 if the Secret gave none. */
  remoteId: number | undefined;
  #opened = 0;

  constructor(
    private readonly watches: Watches,
    private readonly gate: Pick<Gate, 'name' | 'watchByName'>,
  ) {}

  get(ref: Ref, detail: Detail, at?: RemoteRef): Read {
    return refuseInvalid(ref) ?? this.#in(at, (remote) => this.#get(ref, detail, remote));
  }

  list(
    selection: Selection,
    detail: Detail,
    at?: RemoteRef,
    aspect: Aspect = 'objects',
  ): Listing<KubeObject> {
    return (
      refuseInvalid(selection) ?? this.#in(at, (remote) => this.#select(selection, detail, aspect, remote))
    );
  }

  members(selection: Selection, at?: RemoteRef): Listing<Ref> {
    return membersOf(selection, this.list(selection, targetDetail(selection), at, 'members'));
  }

  #in<T extends Read | Listing<KubeObject>>(
    at: RemoteRef | undefined,
    read: (remote?: Remote) => T,
  ): T | Unknown {
    if (at === undefined) return read();
    const remote = this.watches.cluster.remotes?.find(at, this) ?? NO_REMOTES;
    if (!('state' in remote)) this.remoteId = remote.id;
    else if (remote.reason === 'InvalidKubeconfig') this.remoteId = 0;
    return 'state' in remote ? remote : fromRemote(at, read(remote));
  }

  #get(asked: Ref, detail: Detail, remote?: Remote): Read {
    const ref = scoped(asked, this.watches.isNamespaced(asked, remote));
    const id = nameId('state' in ref ? asked : ref);
    const view = this.#view(this.#scopeOf(asked, { name: asked.name }, detail, remote), { topic: id });
    if (view.state !== 'synced') return view;
    if ('state' in ref) return ref;
    const object = view.items.get(id);
    return object ? { state: 'present', object } : { state: 'absent', ref };
  }

  #select(selection: Selection, detail: Detail, aspect: Aspect, remote?: Remote): Listing<KubeObject> {
    const { namespace, selector } = selection;
    const view = this.#view(this.#scopeOf(selection, { selector }, detail, remote), {
      topic: `${aspect} ${selectionId(selection)}`,
      concerns: concerning(selection, aspect),
    });
    if (view.state !== 'synced') return view;
    const near = this.watches.namespaces.objectsIn(view, namespace);
    return { state: 'present', items: sortedByName(near.filter((object) => selects(selection, object))) };
  }

  #scopeOf(asked: Selection, narrow: Partial<WatchScope>, detail: Detail, remote?: Remote): WatchScope {
    const { namespace } = asked;
    const whole = { ...kindOf(asked), detail, remote };
    if (this.gate.watchByName) return { ...whole, ...narrow, namespace };
    // The server narrows Secrets down, so that they are never cached wholesale.
    if (sameKind(asked, SECRET)) return { ...whole, ...narrow, namespace, owner: this.gate.name };
    // A kind is watched as a whole only where there may be the right to, and where its size is our own affair.
    const isByNamespace = remote !== undefined || this.watches.cluster.watched !== undefined;
    return isByNamespace && this.watches.isNamespaced(asked, remote) ? { ...whole, namespace } : whole;
  }

  #view(scope: WatchScope, follows: Follows): Items {
    const { shared, secretBudget } = this.watches;
    const { remote, detail, name = '', owner } = scope;
    const watch = `${remote?.id ?? ''}${detail} ${selectionId(scope)} ${name}`;
    const refusal =
      owner === undefined || shared.has(watch) ? undefined : secretBudget.refuse(owner, ++this.#opened);
    if (refusal) {
      this.refused = true;
      return refusal;
    }
    this.interests.push({ watch, scope, ...follows });
    const view = shared.view(watch);
    return view.state === 'synced' ? view : this.watches.explain(scope, view);
  }
}

/** Apart from the reader, so that the filter, which lives as long as the watch, does not keep the reader alive. */
function concerning(selection: Selection, aspect: Aspect): Follows['concerns'] {
  const selected = (object: KubeObject | undefined): boolean =>
    object !== undefined && selects(selection, object);
  return (before, after) =>
    aspect === 'members' ? selected(before) !== selected(after) : selected(before) || selected(after);
}
