import { createHmac } from 'node:crypto';
import { field, isRecord, stringAt } from '../../domain/json.js';
import { asText, valueAt } from '../../domain/paths.js';
import { refId, sameKind, SECRET } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { stablePart } from '../compare/random-text.js';
import { bodyOf, type ManifestObject } from '../render/manifest.js';
import type { Upgrade } from '../upgrade/upgrade.js';

/**
 * A digest of what the force would write, less its random parts, and of the harm that it would do. Its key is the stored release, so that
 * nobody who may not read Secrets can test a guess at a value against it.
 */
export function planIdOf(
  { effects, hooks, secondRender, subject }: Pick<Upgrade, 'effects' | 'hooks' | 'secondRender' | 'subject'>,
  harms: readonly Harm[],
): string {
  const versionsOf = (next: ManifestObject | undefined): unknown[] =>
    next ? [bodyOf(next), bodyOf(secondRender.get(next.id) ?? next)] : [];
  const written = effects.flatMap(({ action, paths, tracked: { ref, next } }) => {
    const [one, other] = versionsOf(next);
    return (action === 'Change' ? paths : [[]]).map((path) => {
      const values = [valueAt(one, path), valueAt(other, path)] as const;
      const isRandomKey = values[0] !== undefined && values[1] === undefined;
      return [action, refId(ref), isRandomKey || [path, withoutChance(...values)]];
    });
  });
  const run = hooks.map(({ ref, hook }) => {
    const [one, other] = versionsOf(hook);
    return [refId(ref), hook.events, withoutChance(one, other)];
  });
  // Which fields a lost input feeds is known better while its old content is in memory, and that must not change the id.
  const held = new Set(
    harms.map(({ code, object, paths }) =>
      code === 'FallBack' ? code : [code, object && refId(object), paths].join(),
    ),
  );
  const digest = createHmac('sha256', subject.release.bytes ?? secretUids(subject));
  for (const part of [...written, ...run, ...held].map((each) => JSON.stringify(each)).sort())
    digest.update(part);
  return digest.digest('hex').slice(0, 12);
}

/** A release that was never installed has nothing stored. The UID of a Secret is hidden from those who may not read it. */
function secretUids({ answers }: Upgrade['subject']): string {
  const secrets = answers.lookups.flatMap(({ query, objects }) => (sameKind(query, SECRET) ? objects : []));
  return secrets.map((secret) => stringAt(secret, 'metadata', 'uid')).join();
}

function withoutChance(one: unknown, other: unknown): unknown {
  if (isRecord(one) && isRecord(other)) {
    const keys = Object.keys(one).filter((key) => Object.hasOwn(other, key));
    return keys.sort().map((key) => [key, withoutChance(field(one, key), field(other, key))]);
  }
  if (Array.isArray(one) && Array.isArray(other) && one.length === other.length)
    return one.map((item, index) => withoutChance(item, other[index]));
  return asText(one) === asText(other) ? one : stablePart([asText(one), asText(other)]);
}
