import { basisOf } from './basis.js';
import type { Dependency, Finding, Query, Standing } from './finding.js';
import { hash } from '../hash.js';
import type { KubeObject } from '../objects.js';
import { worse, type Detail, type Listing, type Reader, type Unknown } from '../reads.js';
import { kindOf } from '../refs.js';

/** Reads everything that a finding was drawn from, which is what has it watched and confirmed. */
export function standingOf(finding: Finding, release: KubeObject, reader: Reader): Standing | Unknown {
  if (finding.basis !== basisOf(release)) return 'stale';
  const standings = [
    ...finding.dependencies.map((dependency) => dependencyStanding(dependency, reader)),
    ...finding.objects.map(({ ref, state }) => {
      const read = reader.get(ref, 'metadata');
      if (read.state === 'unknown') return read;
      return read.state === state ? 'current' : 'stale';
    }),
  ];
  if (standings.includes('stale')) return 'stale';
  const unknowns = standings.filter((standing) => typeof standing === 'object');
  if (unknowns.length > 0) return unknowns.reduce(worse);
  return standings.includes('drifting') ? 'drifting' : 'current';
}

function dependencyStanding(dependency: Dependency, reader: Reader): Standing | Unknown {
  const answer = readQuery(reader, dependency, dependency.recheck ? 'full' : 'metadata');
  if (answer.state === 'unknown') return answer;
  if (versionOf(answer) === dependency.version) return 'current';
  return answer.state === 'present' && dependency.recheck ? dependency.recheck(answer.items) : 'stale';
}

/** An absent object reads as an empty list. */
export function readQuery(reader: Reader, query: Query, detail: Detail): Listing<KubeObject> {
  const { namespace, name } = query;
  if (name === undefined) return reader.list({ ...kindOf(query), namespace }, detail);
  const read = reader.get({ ...kindOf(query), namespace, name }, detail);
  if (read.state === 'present') return { state: 'present', items: [read.object] };
  return read.state === 'absent' ? { state: 'present', items: [] } : read;
}

/** Changes when any of the objects is written, added or deleted. Their order does not count. */
export function versionOf(answer: Listing<{ metadata: { uid: string; resourceVersion: string } }>): string {
  if (answer.state !== 'present') return answer.state;
  const hashes = answer.items.map(({ metadata }) => hash(`${metadata.uid}/${metadata.resourceVersion}`));
  return `${hashes.length}:${hashes.reduce((sum, next) => sum + next, 0).toString(36)}`;
}
