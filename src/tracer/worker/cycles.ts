import { describeRef, kindId, refId, type Ref } from '../../domain/refs.js';
import type { Conclusion } from '../../domain/trace/finding.js';
import { queryId, type Query } from '../../domain/trace/query.js';

/** A release's last plan, and the releases whose upgrades led to it, the earliest first. */
interface Link {
  readonly revision: number;
  readonly writes: readonly string[];
  readonly chain: readonly Ref[];
  /** The plans of others that have made it stale, each at which revision. A plan does that once. */
  readonly causedBy: WeakMap<object, number>;
}

const MAX_ROUNDS = 3;
/** A longer chain is cut at its start. */
const MAX_CHAIN = 100;

/** Finds releases that make each other stale for ever, as two do that checksum each other's objects. */
export class Cycles {
  readonly #links = new Map<string, Link & { readonly cluster: string }>();

  judge(release: Ref, cluster: string, conclusion: Conclusion): Conclusion {
    if (conclusion.state !== 'stale') return conclusion;
    const { revision, causes = [], lookups, changes, sideEffects, harms } = conclusion;
    const last = this.#links.get(refId(release));
    const causedBy = last?.causedBy ?? new WeakMap<object, number>();
    const inputs = new Set(lookups.map(queryId));
    const writers = causes
      .filter((cause) => inputs.has(queryId(cause)))
      .map((cause) =>
        [...this.#links.values()].find(
          (link) =>
            link !== last &&
            link.cluster === cluster &&
            (causedBy.get(link.writes) ?? revision) === revision &&
            writes(link, cause),
        ),
      );
    const found = writers.filter((link) => link !== undefined);
    for (const link of found) causedBy.set(link.writes, revision);
    // While the release waits, the other may plan again. That is no further round.
    const before =
      last?.revision === revision && found.length > 0 && last.chain.length > 1
        ? last.chain.slice(0, -1)
        : undefined;
    const longest = found.map(({ chain }) => chain).sort((a, b) => b.length - a.length)[0] ?? [];
    const chain = [...(before ?? longest).slice(-MAX_CHAIN), release];
    const written = [...changes, ...sideEffects].map(refId);
    const isSamePlan = last?.revision === revision && last.writes.join() === written.join();
    this.#links.set(refId(release), {
      cluster,
      revision,
      chain,
      causedBy,
      writes: isSamePlan ? last.writes : written,
    });

    const rounds = chain.flatMap((each, index) => (refId(each) === refId(release) ? index : []));
    // A change from outside the cycle, or a deleted object, still gets its force.
    if (
      rounds.length <= MAX_ROUNDS ||
      found.length < writers.length ||
      changes.some(({ action }) => action === 'Restore')
    )
      return conclusion;
    const detail = `the upgrades of ${chain.slice(rounds.at(-2)).map(describeRef).join(' -> ')} keep making each other stale`;
    return { ...conclusion, harms: [...harms, { code: 'NeverSettles', detail }] };
  }

  forget(release: Ref): void {
    this.#links.delete(refId(release));
  }
}

function writes(link: Link, query: Query): boolean {
  if (query.name !== undefined) return link.writes.includes(queryId(query));
  const within = query.namespace === undefined ? `${kindId(query)}/` : queryId(query);
  return link.writes.some((id) => id.startsWith(within));
}
