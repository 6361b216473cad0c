import { LEDGER_ANNOTATION, parseLedger } from '../../domain/force/ledger.js';
import { parseRelease } from '../../domain/helm-release.js';
import { numberAt } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import { describeRef, kindId, refId, type Ref } from '../../domain/refs.js';
import type { Conclusion } from '../../domain/trace/finding.js';
import { queryId, type Query } from '../../domain/trace/query.js';
import { clusterKey } from './served-apis.js';

/** For each input, ids of which at least one stays the same unless it changes. */
type Outside = ReadonlyMap<string, readonly string[]>;

/** A release's last plan. */
interface Link {
  readonly cluster: string;
  /** Its generation, chart and values. Empty if it has been in sync since. */
  readonly spec: string;
  readonly revision: number;
  readonly outside: Outside;
  readonly writes: readonly string[];
  readonly leftover: boolean;
  /** The releases whose upgrades led to it, the earliest first, and then the release itself. */
  readonly chain: readonly Ref[];
  /** The plans of others that have made it stale, each at which revision. A plan does that once. */
  readonly causedBy: WeakMap<object, number>;
}

const MAX_ROUNDS = 3;
/** A longer chain is cut at its start. */
const MAX_CHAIN = 100;

/**
 * Finds upgrades that would go on for ever, as those of two releases that checksum each other's objects. A release
 * that its own upgrade leaves stale, such as by rendering its own resourceVersion, is a cycle of one.
 */
export class Cycles {
  /** A release that has been in sync, and never stale, has no link. */
  readonly #links = new Map<string, Link | undefined>();

  judge(object: KubeObject, conclusion: Conclusion, outside: Outside): Conclusion {
    const { ref, remote, uid, generation, newest } = parseRelease(object);
    const last = this.#links.get(refId(ref));
    if (conclusion.state === 'fresh') this.#links.set(refId(ref), last && { ...last, spec: '' });
    if (conclusion.state !== 'stale') return conclusion;
    const { revision, causes = [], lookups, changes, sideEffects, harms } = conclusion;
    const written = [...changes, ...sideEffects].map(refId);
    const isWaiting = last?.revision === revision;
    const now = {
      ...{ cluster: clusterKey(remote), revision, outside },
      spec: [uid, generation, newest?.chartVersion, newest?.configDigest].join('/'),
      writes: isWaiting && last.writes.join() === written.join() ? last.writes : written,
      causedBy: last?.causedBy ?? new WeakMap<object, number>(),
    };

    const inputs = new Set(lookups.map(queryId));
    const isNewTo = (link: Link): boolean =>
      link !== last &&
      link.cluster === now.cluster &&
      (now.causedBy.get(link.writes) ?? revision) === revision;
    const writers = causes
      .filter((cause) => inputs.has(queryId(cause)))
      .map((cause) => [...this.#links.values()].find((link) => link && isNewTo(link) && writes(link, cause)));
    const found = writers.filter((link) => link !== undefined);
    for (const link of found) now.causedBy.set(link.writes, revision);

    // An object that has gone again was rendered, and an upgrade that failed has left nothing.
    const mayBeLeftover = !conclusion.failedRelease && changes.some(({ action }) => action !== 'Restore');
    const futile = mayBeLeftover && !this.#links.has(refId(ref)) ? futileForces(object, revision) : 0;
    const leftover = last
      ? mayBeLeftover && isUnchanged(last, now) && (!isWaiting || last.leftover)
      : futile > 0;
    const own = last ? ownRounds(last, now.spec, leftover && !isWaiting) : Array<Ref>(futile).fill(ref);
    const [longest = []] = [own, ...found.map(({ chain }) => chain)].sort((a, b) => b.length - a.length);
    // While the release waits, the other may plan again. That is no further round.
    const before = isWaiting && found.length > 0 && last.chain.length > 1 ? last.chain.slice(0, -1) : longest;
    const chain = [...before.slice(-MAX_CHAIN), ref];
    this.#links.set(refId(ref), { ...now, leftover, chain });

    const rounds = chain.flatMap((each, index) => (refId(each) === refId(ref) ? index : []));
    // A change from outside the cycle, or a deleted object, still gets its force.
    const isHeld =
      rounds.length > MAX_ROUNDS &&
      (isAlone(chain) ? leftover : found.length === writers.length) &&
      !changes.some(({ action }) => action === 'Restore');
    const detail = isAlone(chain)
      ? `each of ${MAX_ROUNDS} upgrades in a row has itself left it stale again`
      : `the upgrades of ${chain.slice(rounds.at(-2)).map(describeRef).join(' -> ')} keep making each other stale`;
    return { ...conclusion, leftover, harms: isHeld ? [...harms, { code: 'NeverSettles', detail }] : harms };
  }

  forget(release: Ref): void {
    this.#links.delete(refId(release));
  }
}

/** The rounds in which a release has left itself stale count until it is in sync, or is edited. */
function ownRounds(last: Link, spec: string, isAnotherRound: boolean): readonly Ref[] {
  if (isAnotherRound) return last.chain;
  return last.spec === spec && isAlone(last.chain) ? last.chain.slice(0, -1) : [];
}

/** Whether the chain ends in a release that followed itself. */
function isAlone(chain: readonly Ref[]): boolean {
  return chain.length > 1 && new Set(chain.slice(-2).map(refId)).size === 1;
}

function isUnchanged(last: Link, { spec, outside }: Pick<Link, 'spec' | 'outside'>): boolean {
  return (
    last.spec === spec &&
    [...outside].every(([id, versions]) => versions.some((each) => last.outside.get(id)?.includes(each)))
  );
}

function writes(link: Link, query: Query): boolean {
  if (query.name !== undefined) return link.writes.includes(queryId(query));
  const within = query.namespace === undefined ? `${kindId(query)}/` : queryId(query);
  return link.writes.some((id) => id.startsWith(within));
}

/** The rounds that an earlier process had counted, as far as the ledger tells. */
function futileForces({ metadata }: KubeObject, revision: number): number {
  const ledger = parseLedger(metadata.annotations?.[LEDGER_ANNOTATION] ?? '');
  const isCurrent =
    ledger?.generation === metadata.generation && numberAt(ledger?.baseline, 'revision') === revision - 1;
  return isCurrent && ledger?.end?.outcome === 'futile' ? Math.min(ledger.fruitless, MAX_ROUNDS) : 0;
}
