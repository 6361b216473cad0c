import { LEDGER_ANNOTATION, parseLedger, type Ledger } from '../../domain/force/ledger.js';
import { parseRelease } from '../../domain/helm-release.js';
import { numberAt } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import { refId } from '../../domain/refs.js';
import type { Deviation } from '../../domain/trace/finding.js';
import type { Harm } from '../../domain/trace/harms.js';
import type { Outline } from '../inputs/memory.js';
import type { Trace } from '../trace.js';

/** The ledger names the plan that was forced, but a trace may have read the release just before that. */
const PLANS_KEPT = 2;

/** Keeps one release's plans until the upgrade of the forced one has been checked, and then what came of that. */
export class ForcedPlans {
  #harms: readonly Harm[] = [];
  #deviation: { readonly newest: number; readonly found: Deviation } | undefined;

  constructor(public outlines: readonly Outline[] = []) {}

  /** The plan of the force that made the newest revision, if that is still to be checked. */
  toCheck(object: KubeObject): Outline | undefined {
    const { generation, handledForce, newest } = parseRelease(object);
    const { ledger, outline } = this.#forced(object);
    const hasRun =
      ledger &&
      ledger.token === handledForce &&
      ledger.generation === generation &&
      ledger.end?.outcome !== 'swallowed';
    return hasRun && outline && outline.revision < (newest?.version ?? 0) ? outline : undefined;
  }

  record(object: KubeObject, { conclusion, outline, deviation, inputs }: Trace): Deviation | undefined {
    const newest = parseRelease(object).newest?.version ?? 0;
    if (deviation) {
      // If a trace saw the change before Flux ran, its plan tells the harm best.
      const objects = new Set(deviation.objects.map(refId));
      const planned = this.#harms.filter(({ object: ref }) => ref && objects.has(refId(ref)));
      this.#deviation = { newest, found: { ...deviation, harms: [...deviation.harms, ...planned] } };
    }
    if (inputs !== undefined) {
      const forced = this.#forced(object).outline;
      const others = this.outlines.filter(
        ({ planId, revision }) => revision === newest && planId !== outline?.planId,
      );
      this.outlines = [...others, ...(outline ? [outline] : [])].filter(
        (each, index, { length }) => each === forced || index >= length - PLANS_KEPT,
      );
      this.#harms = conclusion.state === 'stale' ? conclusion.harms : [];
    }
    return this.#deviation?.newest === newest ? this.#deviation.found : undefined;
  }

  #forced({ metadata }: KubeObject): { ledger?: Ledger; outline?: Outline } {
    const ledger = parseLedger(metadata.annotations?.[LEDGER_ANNOTATION] ?? '');
    const outline = this.outlines.find(
      ({ planId, revision }) =>
        planId === ledger?.plan?.id && revision === numberAt(ledger.baseline, 'revision'),
    );
    return { ledger, outline };
  }
}
