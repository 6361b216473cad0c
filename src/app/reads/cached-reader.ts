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
import type { Detail, Listing, Read, Reader, Selection, Unknown } from '../../domain/reads.js';
import { kindOf, sameKind, SECRET, type Ref } from '../../domain/refs.js';
import type { Gate } from '../../domain/verdicts.js';
import type { WatchScope } from './list-watches.js';
import type { Watches } from './watches.js';

type Follows = Pick<Interest<WatchScope, KubeObject>, 'topic' | 'concerns'>;
type Items =
  | { readonly state: 'synced'; readonly items: ReadonlyMap<string, KubeObject> }
  | { readonly state: 'unserved' }
  | Unknown;

/** Answers one evaluation from the watches, and records what it read: that is what will be watched. */
export class CachedReader implements Reader {
  readonly interests: Interest<WatchScope, KubeObject>[] = [];
  /** Whether the budget had no room for a watch that it needed. */
  refused = false;
  readonly #watches: Watches;
  readonly #gate: Pick<Gate, 'name' | 'watchByName'>;
  #opened = 0;

  constructor(watches: Watches, gate: Pick<Gate, 'name' | 'watchByName'>) {
    this.#watches = watches;
    this.#gate = gate;
  }

  get(asked: Ref, detail: Detail): Read {
    const invalid = refuseInvalid(asked);
    if (invalid) return invalid;
    const byName = this.#gate.watchByName || sameKind(asked, SECRET);
    const scope = {
      ...kindOf(asked),
      detail,
      ...(byName && { namespace: asked.namespace, name: asked.name }),
    };
    const ref = scoped(asked, this.#watches.isNamespaced(asked));
    const id = nameId('state' in ref ? asked : ref);
    const view = this.#view(scope, { topic: id });
    if (view.state !== 'synced') return view;
    if ('state' in ref) return ref;
    const object = view.items.get(id);
    return object ? { state: 'present', object } : { state: 'absent', ref };
  }

  list(selection: Selection, detail: Detail): Listing<KubeObject> {
    return this.#select(selection, detail, 'objects', (was, is) => was || is);
  }

  members(selection: Selection): Listing<Ref> {
    return membersOf(
      selection,
      this.#select(selection, targetDetail(selection), 'members', (was, is) => was !== is),
    );
  }

  #select(
    selection: Selection,
    detail: Detail,
    aspect: string,
    matters: (was: boolean, is: boolean) => boolean,
  ): Listing<KubeObject> {
    const invalid = refuseInvalid(selection);
    if (invalid) return invalid;
    const { namespace, selector } = selection;
    // The server narrows Secrets down, so that they are never cached wholesale.
    const scope = {
      ...kindOf(selection),
      detail,
      ...(sameKind(selection, SECRET) && { namespace, selector }),
    };
    const view = this.#view(scope, {
      topic: `${aspect} ${selectionId(selection)}`,
      concerns: concerning(selection, matters),
    });
    if (view.state !== 'synced') return view;
    const near = this.#watches.namespaces.objectsIn(view, namespace);
    return { state: 'present', items: sortedByName(near.filter((object) => selects(selection, object))) };
  }

  #view(asked: WatchScope, follows: Follows): Items {
    const { shared, secretBudget } = this.#watches;
    const watch = `${asked.detail} ${selectionId(asked)} ${asked.name ?? ''}`;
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
