/**
 * Checks values against the `values.schema.json` of a chart and its subcharts. Helm does the work, so that the answer is
 * Flux's. It would fetch whatever a schema refers to, so it gets a copy of the chart without such schemas, or templates.
 */
import { listFew } from '../domain/first-few.js';
import { isRecord, parseJson } from '../domain/json.js';
import { toJson } from '../flux/go-yaml/read.js';
import { pack, unpack, type ChartFile } from '../tracer/load/archive.js';
import { prepareChart } from '../tracer/load/chart.js';
import type { ValuesCheck } from '../tracer/load/proposal.js';
import { runContained } from '../tracer/render/subprocess.js';
import { Workspace } from '../tracer/workspace.js';

const SCHEMA = 'values.schema.json';
/** Helm has these drafts built in. Any other `$schema` is fetched. */
const DRAFT = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/(2019-09|2020-12)\/)?schema#?$/;
/** The complaints that name keys and types. The others quote the value, which may come from a Secret. */
const WITHOUT_VALUES =
  /^(additional propert|missing propert|got \w+, want [\w ]+$|invalid type\.|\S+ is required$)/i;

export function checkValues(
  chart: string,
  values: unknown,
  { limits, signal }: Pick<Workspace, 'limits' | 'signal'>,
): Promise<ValuesCheck> {
  return Workspace.use(limits, signal, async (space) => {
    const { archive } = await prepareChart(chart, '0.0.0', space);
    const bare: ChartFile[] = [];
    const schemas = { copied: 0, skipped: 0 };
    for await (const [name, data] of unpack(archive, limits)) {
      const file = name.replace(/^(charts\/[^/_.][^/]*\/)*/, '');
      if (['Chart.yaml', 'requirements.yaml', 'values.yaml'].includes(file)) bare.push([name, data]);
      if (file !== SCHEMA) continue;
      const schema = selfContained(data.toString());
      schemas[schema ? 'copied' : 'skipped']++;
      if (schema) bare.push([name, Buffer.from(schema)]);
    }
    const skipped = `a ${SCHEMA} of the chart was not checked: it refers to another file or URL, or is not JSON`;
    const unchecked = schemas.skipped > 0 ? skipped : undefined;
    if (schemas.copied === 0) return { unchecked };

    await space.write('values.json', toJson(values));
    await space.write('bare.tgz', await pack(bare));
    const exit = await runContained(space, {
      program: 'helm',
      args: ['template', '--values=values.json', './bare.tgz'],
    });
    // Helm asks for the version of Kubernetes only after the values have passed.
    if (exit.ok || exit.stderr.includes('chart requires kubeVersion')) return { unchecked };
    if (!exit.stderr.includes("values don't meet the specifications"))
      return {
        unchecked: `the chart's ${SCHEMA} was not checked: helm could not load the chart without its templates`,
      };
    const complaints = [...exit.stderr.matchAll(/^- (?:at '(.*?)'|(\S+)): (.*)/gm)].map(
      ([, pointer, path = pointer || '/', cause = '']) =>
        `${path}: ${WITHOUT_VALUES.test(cause) ? cause : 'is not allowed'}`,
    );
    const details = complaints.length > 0 ? ` (${listFew(complaints, 3, String)})` : '';
    return { unchecked, mismatch: `the values do not match the chart's ${SCHEMA}${details}` };
  });
}

/** The schema as we have read it, so that helm cannot read another. Undefined if it needs more than itself. */
function selfContained(text: string): string | undefined {
  const refersOutside = (node: unknown): boolean =>
    Object.entries(isRecord(node) || Array.isArray(node) ? node : {}).some(
      ([key, value]: [string, unknown]) => {
        if (typeof value !== 'string') return refersOutside(value);
        return key === '$schema' ? !DRAFT.test(value) : /^\$\w*ref$/i.test(key) && !value.startsWith('#');
      },
    );
  const schema = parseJson(text.replace(/^\ufeff/, ''));
  return schema === undefined || refersOutside(schema) ? undefined : JSON.stringify(schema);
}
