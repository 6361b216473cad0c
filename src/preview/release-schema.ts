import { text } from 'node:stream/consumers';
import { parseJson } from '../domain/json.js';
import { HELM_RELEASE } from '../domain/refs.js';
import { UsageError } from '../domain/usage-error.js';
import { toJson } from '../flux/go-yaml/read.js';
import { readAnswer } from '../tracer/dry-run/answer.js';
import type { Ports } from '../tracer/ports.js';
import type { FileRelease } from './release-file.js';

/** A misspelt field would be previewed as unset. A dry run finds it, if the user may patch the HelmRelease. */
export async function checkSchema(release: FileRelease, ports: Ports, signal: AbortSignal): Promise<void> {
  const { ref, apiVersion, spec, complain } = release;
  const { namespace = '', name } = ref;
  const path = `/apis/${apiVersion}/namespaces/${namespace}/helmreleases/${name}`;
  const object = toJson({ apiVersion, kind: HELM_RELEASE.kind, metadata: { namespace, name }, spec });
  const answer = await ports
    .dryRunApply(path, object, {}, signal)
    .then(async ({ status, body }) =>
      status === 500 ? readAnswer(status, parseJson(await text(body)), []) : void body.destroy(),
    )
    // The preview itself reports a cluster that does not answer.
    .catch(() => undefined);
  if (answer?.type !== 'refused') return;
  const [wrong = 'spec'] = answer.refusal.fields;
  const steps = wrong
    .split(/[.[\]]+/)
    .flatMap((step) => (step === '' ? [] : /^\d+$/.test(step) ? Number(step) : step));
  throw new UsageError(complain(steps, `${wrong}: is not a field of a HelmRelease, or has the wrong type`));
}
