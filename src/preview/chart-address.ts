/** Where `--pull` finds the chart of a source. */
import { field, stringAt } from '../domain/json.js';
import type { Ref } from '../domain/refs.js';
import { sourceRefOf } from '../tracer/load/proposal.js';

export interface ChartAddress {
  /** Of a repository or, without `chart`, of the chart in an OCI registry. */
  readonly url: string;
  readonly chart?: string;
  readonly version?: string;
  /** Set for the range of an OCIRepository, which is matched against tags by other rules than Helm's. */
  readonly tags?: { readonly filter: string; readonly underscoreIsPlus: boolean };
  /** The registry has no TLS. */
  readonly insecure: boolean;
}

const CHART_LAYER = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip';

/** `wanted` has the name and the version of a chart in a HelmRepository. */
export async function addressOf(
  source: Ref,
  wanted: unknown,
  specOf: (source: Ref) => Promise<unknown>,
): Promise<ChartAddress | undefined> {
  const spec = await specOf(source);
  if (source.kind === 'HelmChart' && wanted === undefined)
    return addressOf(sourceRefOf(spec, source.namespace), spec ?? {}, specOf);
  const [url = '', insecure] = [stringAt(spec, 'url'), field(spec, 'insecure') === true];
  if (!/^(https?|oci):\/\//.test(url)) return undefined;
  if (source.kind === 'HelmRepository')
    return { url, insecure, chart: stringAt(wanted, 'chart'), version: stringAt(wanted, 'version') };
  if (source.kind !== 'OCIRepository') return undefined;
  // As in Flux, a digest wins over a range, and that over a tag.
  const [digest, range, tag = 'latest'] = ['digest', 'semver', 'tag'].map((key) =>
    stringAt(spec, 'ref', key),
  );
  if (digest === undefined && range !== undefined) {
    const underscoreIsPlus = stringAt(spec, 'layerSelector', 'mediaType') === CHART_LAYER;
    const tags = { filter: stringAt(spec, 'ref', 'semverFilter') ?? '', underscoreIsPlus };
    return { url, insecure, version: range, tags };
  }
  return { url: digest === undefined ? `${url}:${tag}` : `${url}@${digest}`, insecure };
}
