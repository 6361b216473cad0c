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
import type { Detail, Listing, Read, Reader, Selection, SpokeRef, Unknown } from '../../domain/reads.js';
import { kindOf, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import { fromSpoke } from '../../domain/spokes.js';
import type { Gate } from '../../domain/verdicts.js';
import type { WatchScope } from './list-watches.js';
import { NO_SPOKES, type Spoke } from './spokes.js';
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
  /** The id of the spoke that it read, or 0 if the Secret gave none. */
  spokeId: number | undefined;
  readonly #watches: Watches;
  #found: { readonly ref: SpokeRef; readonly spoke: Spoke | Unknown } | undefined;
  readonly #gate: Pick<Gate, 'name' | 'watchByName'>;
  #opened = 0;

  constructor(watches: Watches, gate: Pick<Gate, 'name' | 'watchByName'>) {
    this.#watches = watches;
    this.#gate = gate;
  }

  get(ref: Ref, detail: Detail, at?: SpokeRef): Read {
    return at ? this.#in(at, (spoke) => this.#get(ref, detail, spoke)) : this.#get(ref, detail);
  }

  list(selection: Selection, detail: Detail, at?: SpokeRef): Listing<KubeObject> {
    const select = (spoke?: Spoke): Listing<KubeObject> => this.#select(selection, detail, 'objects', spoke);
    return at ? this.#in(at, select) : select();
  }

  members(selection: Selection, at?: SpokeRef): Listing<Ref> {
    const select = (spoke?: Spoke): Listing<KubeObject> =>
      this.#select(selection, targetDetail(selection), 'members', spoke);
    return membersOf(selection, at ? this.#in(at, select) : select());
  }

  #in<T extends Read | Listing<KubeObject>>(ref: SpokeRef, read: (spoke: Spoke) => T): T | Unknown {
    if (this.#found?.ref !== ref) this.#found = { ref, spoke: this.#find(ref) };
    const { spoke } = this.#found;
    return 'state' in spoke ? spoke : fromSpoke(ref, read(spoke));
  }

  #find(ref: SpokeRef): Spoke | Unknown {
    const spoke = this.#watches.spokes?.find(ref, this) ?? NO_SPOKES;
    if (!('state' in spoke)) this.spokeId = spoke.id;
    else if (spoke.reason === 'InvalidKubeconfig') this.spokeId = 0;
    return spoke;
  }

  /** A kind is watched as a whole only where there may be the right to, and where its size is our own affair. */
  #part(asked: Selection, spoke: Spoke | undefined): Pick<WatchScope, 'namespace' | 'spoke'> | undefined {
    if (spoke === undefined && !this.#watches.byNamespace) return undefined;
    return { spoke, namespace: this.#watches.isNamespaced(asked, spoke) ? asked.namespace : undefined };
  }

  #get(asked: Ref, detail: Detail, spoke?: Spoke): Read {
    const invalid = refuseInvalid(asked);
    if (invalid) return invalid;
    const byName = this.#gate.watchByName || sameKind(asked, SECRET);
    const scope = {
      ...kindOf(asked),
      detail,
      ...this.#part(asked, spoke),
      ...(byName && { namespace: asked.namespace, name: asked.name }),
    };
    const ref = scoped(asked, this.#watches.isNamespaced(asked, spoke));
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
    spoke: Spoke | undefined,
  ): Listing<KubeObject> {
    const invalid = refuseInvalid(selection);
    if (invalid) return invalid;
    const { namespace, selector } = selection;
    // The server narrows Secrets down, so that they are never cached wholesale.
    const scope = {
      ...kindOf(selection),
      detail,
      ...this.#part(selection, spoke),
      ...(sameKind(selection, SECRET) && { namespace, selector }),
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
    const watch = `${asked.spoke?.id ?? ''}${asked.detail} ${selectionId(asked)} ${asked.name ?? ''}`;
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
