import { setTimeout as sleep } from 'node:timers/promises';
import { distinct } from '../../domain/distinct.js';
import type { Forecast } from '../../domain/trace/plan.js';
import type { Cause } from '../../domain/reasons.js';
import { kindId, kindOf, type Kind } from '../../domain/refs.js';
import type { Answers } from '../render/answers.js';
import { compare, type Compared } from '../compare/differences.js';
import { differs, effectOn, isMissing, type Absent, type Effect } from './effects.js';
import { isLasting } from '../failure.js';
import { asText } from '../compare/fields.js';
import { dataOf, harmOf, madeUpSecrets, wouldRegenerate } from './harm.js';
import type { Variation } from '../render/helm.js';
import type { Manifest } from '../render/manifest.js';
import { follow, type Lineage } from '../compare/pairing.js';
import type { Observer } from '../ports.js';
import type { Renderer } from '../render/renderer.js';
import type { StoredRelease } from '../fetch/stored-release.js';

export interface Subject {
  readonly release: Pick<StoredRelease, 'revision' | 'mode' | 'helmMajor'>;
  readonly stored: Manifest;
  readonly absent: Absent;
  readonly renderer: Pick<Renderer, 'render' | 'helmMajor'>;
  readonly answers: Pick<Answers, 'lookups'>;
  readonly observer: Observer;
}

/** The zones of the renders that a difference must survive. The first two are 26 hours apart, so a date differs. */
const FURTHER_ZONES = [14, -12, undefined, undefined];

/** Finds out what a force would do to a release, and whether it is called for. */
export async function assess(subject: Subject): Promise<Forecast> {
  const { release, stored, absent, renderer, answers, observer } = subject;
  const compared = await compareRenders(subject);
  const different = compared.some((lineage) => differs(lineage, absent));
  if (!different && !stored.some((object) => isMissing(object, absent)))
    return planOf([], unservedIn(stored));

  observer.step?.(`rendering the upgrade to revision ${release.revision + 1}`);
  const upgrade = { mode: { upgradeTo: release.revision + 1 } };
  const effectsOf = (lineages: readonly Lineage[]): Effect[] =>
    lineages.flatMap((lineage, index) => effectOn(lineage, compared[index]?.paths ?? [], absent) ?? []);
  let next: Manifest;
  try {
    next = await renderer.render(upgrade);
  } catch (error) {
    if (!isLasting(error)) throw error;
    const effects = effectsOf(compared.map((lineage) => ({ ...lineage, next: lineage.renders[0] })));
    return planOf(effects, [], {
      reason: 'RenderFailed',
      message: `the upgrade would fail: ${error.message}`,
    });
  }

  const effects = effectsOf(follow(compared, next));
  const unserved = unservedIn([...stored, ...next]);
  const harm =
    harmOf(effects, answers.lookups) ??
    (await createdOnce(effects, upgrade, subject)) ??
    failsOn(unserved) ??
    (different ? otherHelm(release.helmMajor, renderer.helmMajor) : undefined);
  return planOf(effects, unserved, harm);
}

/** Renders the stored revision again, as often as it takes to put every difference down to chance, or to give up. */
async function compareRenders(subject: Subject): Promise<Compared[]> {
  const { release, stored, absent, renderer, observer } = subject;
  observer.step?.(`rendering revision ${release.revision}`);
  const renders = [await renderer.render({ mode: release.mode })];
  const aSecondLater = Date.now() + 1000;
  let installs: Manifest[] | undefined;
  let compared = await compare(stored, renders);

  for (const [index, zone] of FURTHER_ZONES.entries()) {
    if (!compared.some((lineage) => differs(lineage, absent))) break;
    observer.step?.(
      `rendering it again to see what varies (${index + 1} of at most ${FURTHER_ZONES.length})`,
    );
    if (index === FURTHER_ZONES.length - 1) await sleep(Math.max(0, aSecondLater - Date.now()));
    renders.push(await renderer.render({ mode: release.mode, zone }));
    compared = await compare(stored, renders, installs);
    if (installs === undefined && compared.some(({ hasDigests }) => hasDigests)) {
      installs = await renderInstalls(subject);
      compared = await compare(stored, renders, installs);
    }
  }
  return compared;
}

async function renderInstalls({ stored, renderer, observer }: Subject): Promise<Manifest[]> {
  observer.step?.('rendering a first install to see which digests are random');
  const overrides = new Map(stored.map(({ id }) => [id, undefined]));
  const first = await unlessItFails(renderer.render({ mode: 'install', overrides }));
  const second = first && (await unlessItFails(renderer.render({ mode: 'install', overrides })));
  return first && second ? [first, second] : [];
}

/**
 * A chart may render a Secret only while it does not find it. No later manifest lists such a Secret, so one that was
 * lost looks like one that is new. The chart gives itself away by dropping the Secret when it is shown it.
 */
async function createdOnce(
  effects: readonly Effect[],
  upgrade: Variation,
  subject: Subject,
): Promise<Cause | undefined> {
  const secrets = madeUpSecrets(effects, subject.answers.lookups);
  if (secrets.length === 0) return undefined;
  const overrides = new Map(
    secrets.map((secret) => {
      const { namespace, name } = secret.ref;
      const entries = Object.entries(dataOf(secret));
      const data = entries.map(
        ([key, value]) => [key, Buffer.from(asText(value)).toString('base64')] as const,
      );
      return [
        secret.id,
        { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name }, data: Object.fromEntries(data) },
      ];
    }),
  );
  const shown = await unlessItFails(subject.renderer.render({ ...upgrade, overrides }));
  const dropped = shown && secrets.find((secret) => !shown.some(({ id }) => id === secret.id));
  return dropped && wouldRegenerate(dropped.ref);
}

/** A chart need not cope with a cluster that we made up. */
function unlessItFails(render: Promise<Manifest>): Promise<Manifest | undefined> {
  return render.catch((error: unknown) => {
    if (!isLasting(error)) throw error;
    return undefined;
  });
}

function failsOn(unserved: readonly Kind[]): Cause | undefined {
  if (unserved.length === 0) return undefined;
  const kinds = unserved.slice(0, 5).map(kindId).join(', ');
  return {
    reason: 'RenderFailed',
    message: `the upgrade would fail: ${kinds} is not served at the chart's version`,
  };
}

function otherHelm(stored: number, ours: number | undefined): Cause | undefined {
  if (stored === ours) return undefined;
  const message = `Helm ${stored} rendered this revision and Helm ${ours ?? '?'} traced it, which may be all the difference`;
  return { reason: 'RenderFailed', message };
}

function unservedIn(manifest: Manifest): Kind[] {
  const kinds = manifest.filter(({ served }) => !served).map(({ ref }) => kindOf(ref));
  return distinct(kinds, kindId);
}

/** An object of a kind that is not served is shown by its kind, and is no reason to force. */
function planOf(effects: readonly Effect[], unserved: readonly Kind[], harm?: Cause): Forecast {
  const possible = effects.filter(({ lineage }) => (lineage.next ?? lineage.stored)?.served);
  const changes = possible.filter(({ due }) => due).map(({ change }) => change);
  const sideEffects =
    changes.length === 0 ? [] : possible.filter(({ due }) => !due).map(({ change }) => change);
  return {
    state: 'traced',
    id: '',
    revision: 0,
    lookups: [],
    changes,
    sideEffects,
    unserved,
    restarts: [],
    hooks: [],
    notes: [],
    dryRun: 'skipped',
    leftover: false,
    failedRelease: false,
    harms: harm ? [harm] : [],
  };
}
