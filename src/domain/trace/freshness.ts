import { isRecord, stringAt } from '../json.js';
import { basisOf } from './basis.js';
import type { Dependency, Finding, Freshness } from './finding.js';
import type { Query } from './query.js';
import type { Release } from '../helm-release.js';
import { hash } from '../hash.js';
import type { KubeObject } from '../objects.js';
import { worse, type Detail, type Listing, type Reader, type Unknown } from '../reads.js';
import { kindOf } from '../refs.js';
import { readerOf } from '../remote-clusters.js';

/** Reads everything that a finding was drawn from, which is what has it watched and confirmed. */
export function freshnessOf(finding: Finding, release: Release, hub: Reader): Freshness | Unknown {
  if (finding.basis !== basisOf(release)) return 'outdated';
  const reader = readerOf(release.remote, hub);
  const all = [
    ...finding.dependencies.map((dependency) =>
      dependencyFreshness(dependency, dependency.inHub ? hub : reader),
    ),
    ...finding.objects.map(({ ref, state }) => {
      const read = reader.get(ref, 'metadata');
      if (read.state === 'unknown') return read;
      return read.state === state ? 'current' : 'outdated';
    }),
  ];
  if (all.includes('outdated')) return 'outdated';
  const unknowns = all.filter((freshness) => typeof freshness === 'object');
  if (unknowns.length > 0) return unknowns.reduce(worse);
  return all.includes('noisy') ? 'noisy' : 'current';
}

function dependencyFreshness(dependency: Dependency, reader: Reader): Freshness | Unknown {
  const answer = readQuery(reader, dependency, detailOf(dependency));
  if (answer.state === 'unknown') return answer;
  if (versionOf(answer) === dependency.version) return 'current';
  return answer.state === 'present' && dependency.recheck ? dependency.recheck(answer.items) : 'outdated';
}

export function detailOf({ recheck, detail }: Dependency): Detail {
  return recheck ? (detail ?? 'full') : 'metadata';
}

/** An absent object reads as an empty list. */
export function readQuery(reader: Reader, query: Query, detail: Detail): Listing<KubeObject> {
  const { namespace, name } = query;
  if (name === undefined) return reader.list({ ...kindOf(query), namespace }, detail);
  const read = reader.get({ ...kindOf(query), namespace, name }, detail);
  if (read.state === 'present') return { state: 'present', items: [read.object] };
  return read.state === 'absent' ? { state: 'present', items: [] } : read;
}

export function versionOf(answer: Listing<unknown>): string {
  return answer.state === 'present' ? versionOfAll(answer.items) : answer.state;
}

/** Changes when any of the objects is written, added or deleted. Their order does not count, nor does their content. */
export function versionOfAll(objects: readonly unknown[]): string {
  const sum = objects.reduce((total: number, object) => total + hashOfVersion(object), 0);
  return `${objects.length}:${sum.toString(36)}`;
}

/** A list may have thousands of objects, and is gone through at every evaluation. */
const hashes = new WeakMap<object, number>();

function hashOfVersion(object: unknown): number {
  if (!isRecord(object)) return hash('/');
  const part = (key: string): string => stringAt(object, 'metadata', key) ?? '';
  const known = hashes.get(object) ?? hash(`${part('uid')}/${part('resourceVersion')}`);
  hashes.set(object, known);
  return known;
}
