import { createHmac } from 'node:crypto';
import { stringAt } from '../../domain/json.js';
import { valueAt } from '../../domain/paths.js';
import { refId, sameKind, SECRET } from '../../domain/refs.js';
import type { Harm } from '../../domain/trace/harms.js';
import { changedPaths } from '../compare/fields.js';
import { counterparts } from '../compare/pairing.js';
import { bodyOf } from '../render/manifest.js';
import type { Effect } from '../upgrade/effects.js';
import { running } from '../upgrade/settings.js';
import type { Subject } from '../upgrade/subject.js';
import type { Upgrade } from '../upgrade/upgrade.js';

/** It goes by the pinned render, so that nothing random is in it. */
export function upgradeId(upgrade: Upgrade, harms: readonly Harm[]): string {
  const { subject, effects, trackedObjects, overwrites, putBack, renders } = upgrade;
  const [real, pinned] = renders;
  const [versions, affected] = [
    counterparts(real.objects, pinned.objects),
    new Set(effects.map(({ tracked }) => tracked)),
  ];
  const written = trackedObjects.flatMap((tracked) => {
    const { ref, stored, next } = tracked;
    const version = next && (versions.get(next) ?? next);
    const isLiveAlready = stored?.json !== next?.json && !affected.has(tracked);
    if (version === undefined || version.json === stored?.json || isLiveAlready) return [];
    const paths = changedPaths(stored && bodyOf(stored), bodyOf(version));
    return paths.map((path) => [refId(ref), path, valueAt(bodyOf(version), path)]);
  });
  const others = effects.filter(
    ({ action, tracked }) => action !== 'Change' || !trackedObjects.includes(tracked),
  );
  const parts = [
    ...written,
    ...others.map(({ action, tracked }) => [action, refId(tracked.ref)]),
    ...[...overwrites, ...putBack].map(({ tracked, path }) => [refId(tracked.ref), path]),
    ...running(pinned.hooks, subject).map(({ json, events }) => [json, events]),
  ];
  return planId(subject, parts, harms);
}

/** For a plan that has no upgrade's render. */
export function effectsId(subject: Subject, effects: readonly Effect[], harms: readonly Harm[]): string {
  const parts = effects.map(({ action, paths, tracked: { ref, next } }) => [
    ...[action, refId(ref)],
    paths.map((path) => [path, next && valueAt(bodyOf(next), path)]),
  ]);
  return planId(subject, parts, harms);
}

/**
 * A digest of what the force would write, and of the harm that it would do. Its key is the stored release, so that
 * nobody who may not read Secrets can test a guess at a value against it.
 */
function planId(subject: Subject, written: readonly unknown[], harms: readonly Harm[]): string {
  const held = new Set(harms.map(({ code, object, paths }) => [code, object && refId(object), paths].join()));
  const digest = createHmac('sha256', subject.release.bytes ?? secretUids(subject));
  for (const part of [...written, ...held].map((each) => JSON.stringify(each)).sort()) digest.update(part);
  return digest.digest('hex').slice(0, 12);
}

/** A release that was never installed has nothing stored. The UID of a Secret is hidden from those who may not read it. */
function secretUids({ answers }: Subject): string {
  const secrets = answers.lookups.flatMap(({ query, objects }) => (sameKind(query, SECRET) ? objects : []));
  return secrets.map((secret) => stringAt(secret, 'metadata', 'uid')).join();
}
