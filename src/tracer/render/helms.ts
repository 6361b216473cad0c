/** Chooses among the Helms on PATH: for a stored revision the one that made it, and for an upgrade the one Flux has now. */
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { parseJson } from '../../domain/json.js';
import { isLasting, TraceFailure } from '../../domain/trace/failure.js';
import type { HelmVersion } from '../../flux/helm-version.js';
import type { Renderable } from '../../flux/stored-release.js';
import type { Variation } from './helm.js';
import type { Manifest, Render } from './manifest.js';
import type { HelmProgram } from './subprocess.js';

/** Best first. `helm` may be any version, which its output shows. Helm 3 keeps nulls, so it can stand in for 4.1. */
const PROGRAMS: Readonly<Record<HelmVersion, readonly [HelmProgram, ...HelmProgram[]]>> = {
  '3': ['helm3', 'helm'],
  '4.1': ['helm4.1', 'helm', 'helm3'],
  '4.2': ['helm', 'helm4.1'],
};

export interface FluxHelms {
  /** The version that stored the newest revision, if there is one. */
  readonly stored?: HelmVersion;
  /** The version in helm-controller now, if that can be found out. */
  readonly running?: HelmVersion;
}

export interface HelmPorts {
  readonly render: (program: HelmProgram, variation: Variation) => Promise<HelmOutput>;
  readonly storedObjects: () => Promise<Manifest>;
  readonly isInstalled: (program: HelmProgram) => boolean;
}

export interface HelmOutput {
  readonly render: Render;
  readonly version: HelmVersion;
}

interface Choice {
  readonly program: HelmProgram;
  readonly render: Render;
}

/** The Helms of one trace. */
export class Helms {
  #choice?: Promise<Choice>;

  constructor(
    private readonly release: Pick<Renderable, 'values' | 'defaults'>,
    private readonly flux: FluxHelms,
    private readonly ports: HelmPorts,
  ) {}

  /** The first render that is compared with the stored revision makes the choice. It holds unless Flux has changed since. */
  async render(variation: Variation): Promise<Render> {
    const { stored, running } = this.flux;
    const { byStoredHelm, overrides, seed } = variation;
    if (stored && byStoredHelm && !overrides && !seed && !(await this.#choice?.catch(() => undefined)))
      return (await (this.#choice = this.#choose(stored, variation))).render;

    const wanted = byStoredHelm ? (stored ?? running) : (running ?? stored);
    const chosen = wanted === stored ? await this.#choice?.catch(() => undefined) : undefined;
    const [best = 'helm'] = this.#candidates(wanted ?? '4.2');
    const { render, version } = await this.ports.render(chosen?.program ?? best, variation);
    if (!chosen && wanted && (wanted === '3') !== (version === '3')) throw helmIsMissing(wanted);
    return render;
  }

  /**
   * A stored release does not tell patch versions apart, and some of those treat nulls differently. So if the best
   * candidate does not reproduce the manifest, others are tried. One wins only if it gets more fields right and no
   * further field wrong: counting differences would let random values decide.
   */
  async #choose(stored: HelmVersion, variation: Variation): Promise<Choice> {
    const nullsMatter = hasNull([this.release.values, this.release.defaults ?? {}]);
    const objects = await this.ports.storedObjects();
    const attempts: (HelmOutput & Choice & { readonly wrong: ReadonlySet<string> })[] = [];
    const failures: TraceFailure[] = [];
    for (const program of this.#candidates(stored)) {
      try {
        const attempt = await this.ports.render(program, variation);
        const wrong = differingFields(objects, attempt.render.objects);
        if (wrong.size === 0) return { program, render: attempt.render };
        attempts.push({ ...attempt, program, wrong });
        if (attempt.version === stored && !nullsMatter) break;
      } catch (error) {
        if (!isLasting(error) || (attempts.length === 0 && !nullsMatter)) throw error;
        failures.push(error);
      }
    }
    const standsIn = ({ version }: HelmOutput): boolean =>
      nullsMatter ? stored === '4.1' && version === '3' : stored !== '3' && version !== '3';
    const exact = attempts.find(({ version }) => version === stored);
    const suitable = exact ?? attempts.find(standsIn);
    const first = suitable ?? attempts[0];
    // That the chart renders on another version does not excuse its failure on Flux's.
    if (!first || (failures.length > 0 && !exact)) throw failures[0] ?? helmIsMissing(stored);
    const { program, render } = attempts.reduce(
      (best, other) => (isStrictSubset(other.wrong, best.wrong) ? other : best),
      first,
    );
    const missingHelm = suitable ? undefined : stored;
    return { program, render: { ...render, missingHelm } };
  }

  #candidates(version: HelmVersion): HelmProgram[] {
    return PROGRAMS[version].filter((program) => program === 'helm' || this.ports.isInstalled(program));
  }
}

export function helmIsMissing(version: HelmVersion): TraceFailure {
  const needed = `Flux uses Helm ${version} for this release, and other versions may render it differently`;
  return new TraceFailure('RenderFailed', `${needed}; install it on PATH as ${PROGRAMS[version][0]}`);
}

export function isOnPath(program: HelmProgram): boolean {
  return (process.env.PATH ?? '').split(delimiter).some((folder) => existsSync(join(folder, program)));
}

function hasNull(value: unknown): boolean {
  return value === null || (typeof value === 'object' && Object.values(value).some(hasNull));
}

/** An object that only the render has counts by its kind, as its name may be random. */
function differingFields(stored: Manifest, rendered: Manifest): Set<string> {
  const [before, after] = [stored, rendered].map((all) => new Map(all.map(({ id, json }) => [id, json])));
  return new Set([
    ...rendered.filter(({ id }) => !before?.has(id)).map(({ ref }) => ref.kind),
    ...stored.flatMap(({ id, json }) => {
      const other = after?.get(id) ?? 'null';
      return json === other ? [] : pathsThatDiffer(parseJson(json), parseJson(other), id);
    }),
  ]);
}

function pathsThatDiffer(a: unknown, b: unknown, path: string): string[] {
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return a === b ? [] : [path];
  const [left, right] = [
    new Map<string, unknown>(Object.entries(a)),
    new Map<string, unknown>(Object.entries(b)),
  ];
  return [...new Set([...left.keys(), ...right.keys()])].flatMap((key) =>
    pathsThatDiffer(left.get(key), right.get(key), `${path}/${key}`),
  );
}

function isStrictSubset(part: ReadonlySet<string>, whole: ReadonlySet<string>): boolean {
  return part.size < whole.size && [...part].every((item) => whole.has(item));
}
