import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { clusterOf, type Cluster, type Environment } from '../app/cluster.js';
import { LiveReads } from '../app/reads/live-reader.js';
import { APPROVE_ANNOTATION, SPENT_ANNOTATION } from '../domain/force/approval.js';
import { LEDGER_ANNOTATION, parseLedger } from '../domain/force/ledger.js';
import { HELM_RELEASE, type Ref } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import { idOf } from '../record/requests.js';
import type { Status } from '../report/model.js';
import { textOf } from '../report/status-text.js';
import { changeAnnotation } from './annotate.js';
import { awaitForce } from './approve-wait.js';
import type { Arguments } from './arguments.js';
import { ON_CALL_FLAGS, releaseScopeOf, type ReleaseScope } from './on-call-flags.js';
import { objectsOf } from './status-controllers.js';
import { readStatus } from './status-report.js';
import { say } from './status-text.js';
import { screenOf } from './terminal.js';
import { SURVEY_FLAGS } from './trace-flags.js';

const REARM_MS = 15_000;

/** `rendergate approve`. Resolves to 0 if it showed some plans and all of them are approved, and otherwise to 1. */
export async function approve(args: Arguments, env: Environment): Promise<number> {
  const scope = scopeOf(args);
  const cause = args.get(ON_CALL_FLAGS.cause);
  const asks = !args.get(ON_CALL_FLAGS.yes);
  if (asks && !process.stdin.isTTY) throw new UsageError('there is no terminal on which to ask; add --yes');
  const cluster = clusterOf(args, env);
  const { releases, warnings } = await readStatus(cluster, scope);
  const matching = releases.filter((release) => cause === undefined || isCausedBy(release, cause, scope));
  const chosen = matching.filter((release) => objectionTo(release, args) === undefined);
  const refuse = (release: Status, why: string | undefined): void =>
    say(why && `${idOf(release)}: not approved: ${why}`);

  const shown = args.get(SURVEY_FLAGS.diff)
    ? await (await import('./approve-diff.js')).withDiffs(chosen, args, env)
    : chosen;
  for (const release of shown) {
    const plan = { ...release, command: undefined, forces: [], pauseHistory: [] };
    process.stdout.write(`${textOf(plan, screenOf(process.stdout, env))}\n`);
  }
  for (const release of matching) refuse(release, objectionTo(release, args));
  say(
    ...warnings.map((warning) => `Warning: ${warning}`),
    matching.length === 0 && 'No plan has that cause.',
  );
  if (chosen.length === 0) return 1;
  say('An approved plan does not wait for a window or a wave, and a halted rollout does not stop it.');
  const question = chosen.length === 1 ? 'Approve this plan?' : `Approve these ${chosen.length} plans?`;
  if (asks && !(await confirm(question))) {
    say('Nothing was approved.');
    return 1;
  }

  // The person may have taken a while.
  const latest = asks ? (await readStatus(cluster, scope)).releases : chosen;
  const approved: Status[] = [];
  for (const release of chosen) {
    try {
      if (!latest.some((each) => idOf(each) === idOf(release) && each.planId === release.planId))
        throw new UsageError('its plan has changed meanwhile');
      await approvePlan(cluster, release);
      approved.push(release);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      refuse(release, error.message);
    }
  }
  let isDone = approved.length === chosen.length;
  for (const release of args.get(ON_CALL_FLAGS.wait) ? approved : [])
    isDone = (await awaitForce(cluster, release)) && isDone;
  return isDone ? 0 : 1;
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
function isCausedBy({ causes = [] }: Status, typed: Ref, scope: ReleaseScope): boolean {
  return causes.some(
    ({ apiGroup, kind, namespace, name = '*' }) =>
      kind.toLowerCase() === typed.kind.toLowerCase() &&
      (typed.apiGroup === '' || typed.apiGroup === apiGroup) &&
      (namespace === typed.namespace || (typed.namespace === undefined && namespace === scope.namespace)) &&
      name === typed.name,
  );
}

function objectionTo(release: Status, args: Arguments): string | undefined {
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

async function approvePlan(cluster: Cluster, { namespace, name, planId = '' }: Status): Promise<void> {
  const ref = { ...HELM_RELEASE, namespace, name };
  const isUsed = async (): Promise<boolean> => {
    const [release] = objectsOf(
      await new LiveReads(cluster).evaluate((reader) => reader.get(ref, 'metadata')),
    );
    return parseLedger(release?.metadata.annotations?.[LEDGER_ANNOTATION] ?? '')?.usedApproval === planId;
  };
  // An approval is good for one force. The controller forgets that it was used once it has seen it gone.
  if (await isUsed()) await changeAnnotation(cluster, ref, APPROVE_ANNOTATION, null);
  const deadline = performance.now() + REARM_MS;
  while (await isUsed()) {
    if (performance.now() > deadline)
      throw new UsageError('the controller has not noticed that the used approval is gone; is it running?');
    await sleep(200);
  }
  const { before, warning } = await changeAnnotation(cluster, ref, APPROVE_ANNOTATION, planId);
  if (before.metadata.annotations?.[SPENT_ANNOTATION] === planId)
    await changeAnnotation(cluster, ref, SPENT_ANNOTATION, null);
  say(`${idOf(ref)}: approved plan ${planId}`, warning);
}
