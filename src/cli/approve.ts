import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { clusterOf, type Cluster, type Environment } from '../app/cluster.js';
import { APPROVE_ANNOTATION, approvalOn } from '../domain/force/approval.js';
import { LEDGER_ANNOTATION, parseLedger } from '../domain/force/ledger.js';
import type { KubeObject } from '../domain/objects.js';
import type { Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import { idOf } from '../record/requests.js';
import type { Arguments } from './arguments.js';
import { ON_CALL_FLAGS, releaseScopeOf, type ReleaseScope } from './on-call-flags.js';
import {
  controllerThatSets,
  get,
  helmReleasesOf,
  orRefusal,
  removeAnnotation,
  setAnnotation,
} from './on-call-requests.js';
import { readStatus, type ReleaseStatus } from './status-report.js';
import { lines, releaseText, warningsText } from './status-text.js';
import { screenOf } from './terminal.js';

const REARM_MS = 15_000;

/** `rendergate approve`. Resolves to 0 if every plan that it showed is approved, and to 1 if there is none or one is not. */
export async function approve(args: Arguments, env: Environment): Promise<number> {
  const scope = scopeOf(args);
  const cause = args.get(ON_CALL_FLAGS.cause);
  const asks = !args.get(ON_CALL_FLAGS.yes);
  if (asks && !process.stdin.isTTY) throw new UsageError('there is no terminal on which to ask; add --yes');
  const cluster = clusterOf(args, env);
  const report = await readStatus(cluster, scope, Date.now());
  const matching = report.releases.filter(
    (release) => cause === undefined || isCausedBy(release, cause, scope),
  );
  const judged = matching.map((release) => ({ release, objection: objectionTo(release, args) }));
  const chosen = judged.flatMap(({ release, objection }) => (objection === undefined ? release : []));

  const screen = screenOf(process.stdout, env);
  for (const release of chosen) {
    const plan = { ...release, command: undefined, force: undefined, approve: undefined };
    process.stdout.write(`${releaseText(plan, screen, Date.now())}\n`);
  }
  for (const { release, objection } of judged)
    if (objection) say(`${idOf(release)}: not approved: ${objection}`);
  process.stdout.write(warningsText(report));
  if (matching.length === 0) say('No plan has that cause.');
  if (chosen.length === 0) return 1;
  if (
    asks &&
    !(await confirm(chosen.length === 1 ? 'Approve this plan?' : `Approve these ${chosen.length} plans?`))
  ) {
    say('Nothing was approved.');
    return 1;
  }

  // The person may have taken a while.
  const latest = asks ? (await readStatus(cluster, scope, Date.now())).releases : chosen;
  let failures = 0;
  for (const release of chosen) {
    const isSame = latest.some((each) => idOf(each) === idOf(release) && each.planId === release.planId);
    const result = isSame
      ? await orRefusal(approvePlan(cluster, release))
      : new UsageError('its plan has changed meanwhile');
    if (result instanceof UsageError) failures++;
    say(`${idOf(release)}: ${result instanceof UsageError ? `not approved: ${result.message}` : result}`);
  }
  return failures > 0 ? 1 : 0;
}

function scopeOf(args: Arguments): ReleaseScope {
  const scope = releaseScopeOf(args);
  const hasCause = args.get(ON_CALL_FLAGS.cause) !== undefined;
  if (scope === undefined || hasCause === (scope.name !== undefined))
    throw new UsageError('approve needs either NAMESPACE/NAME, or --cause with -n or -A');
  if (hasCause && args.get(ON_CALL_FLAGS.plan)) throw new UsageError('--cause and --plan exclude each other');
  return scope;
}

/** Kinds are compared as text, since those of a remote cluster may not be served here. */
function isCausedBy({ causes = [] }: ReleaseStatus, typed: Ref, scope: ReleaseScope): boolean {
  return causes.some(
    ({ apiGroup, kind, namespace, name = '*' }) =>
      kind.toLowerCase() === typed.kind.toLowerCase() &&
      (typed.apiGroup === '' || typed.apiGroup === apiGroup) &&
      (namespace === typed.namespace || (typed.namespace === undefined && namespace === scope.namespace)) &&
      name === typed.name,
  );
}

function objectionTo(release: ReleaseStatus, args: Arguments): string | undefined {
  const { planId, standing, reason, message, holds } = release;
  const wanted = args.get(ON_CALL_FLAGS.plan);
  if (planId === undefined) return `it has no plan; it is ${standing} (${message})`;
  if (wanted !== undefined && wanted !== planId) return `its plan is ${planId}, not ${wanted}`;
  if (release.approve === undefined) return `an approval would change nothing (${reason}: ${message})`;
  const hold = holds[0]?.code ?? (reason === 'RolloutHalted' ? reason : undefined);
  const isLeftOut = args.get(ON_CALL_FLAGS.cause) !== undefined && !args.get(ON_CALL_FLAGS.includeHeld);
  return hold && isLeftOut ? `it has a hold (${hold}); approve it by name, or add --include-held` : undefined;
}

/** The end of the input, and an interrupt, are a no. */
async function confirm(question: string): Promise<boolean> {
  process.stderr.write(`${question} [y/N] `);
  for await (const answer of createInterface({ input: process.stdin }))
    return /^y(es)?$/i.test(answer.trim());
  return false;
}

async function approvePlan(
  cluster: Cluster,
  { namespace, name, planId = '' }: ReleaseStatus,
): Promise<string> {
  const { api } = cluster;
  const resource = await helmReleasesOf(cluster);
  const found = await get(api, resource, { namespace, name });
  const isUsed = ({ metadata }: KubeObject): boolean =>
    parseLedger(metadata.annotations?.[LEDGER_ANNOTATION] ?? '')?.usedApproval === planId;
  // An approval is good for one force. The controller forgets that it was used once it has seen it gone.
  if (isUsed(found.object)) {
    if (approvalOn(found.object) !== undefined) await removeAnnotation(api, found, APPROVE_ANNOTATION);
    const deadline = performance.now() + REARM_MS;
    while (isUsed((await get(api, resource, { namespace, name })).object)) {
      if (performance.now() > deadline)
        throw new UsageError(
          'its used approval was removed, but the controller has not noticed; is it running?',
        );
      await sleep(200);
    }
  }
  await setAnnotation(api, found, APPROVE_ANNOTATION, planId);
  const owner = controllerThatSets(found, APPROVE_ANNOTATION);
  return `approved plan ${planId}${owner ? `, but ${owner} sets ${APPROVE_ANNOTATION} too, and will put its value back` : ''}`;
}

function say(line: string): void {
  process.stdout.write(lines([line]));
}
