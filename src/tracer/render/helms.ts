/** Chooses among the Helms on PATH: for a stored revision the one that made it, and for an upgrade the one Flux has now. */
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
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
  readonly running?: () => Promise<HelmVersion | undefined>;
}

export interface HelmPorts {
  readonly render: (program: HelmProgram, variation: Variation) => Promise<Attempt>;
  readonly storedObjects: () => Promise<Manifest>;
  readonly isInstalled: (program: HelmProgram) => boolean;
}

export interface Attempt {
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
  #running?: Promise<HelmVersion | undefined>;

  constructor(
    private readonly release: Pick<Renderable, 'mode' | 'revision' | 'values' | 'defaults'>,
    private readonly flux: FluxHelms,
    private readonly ports: HelmPorts,
  ) {}

  /** The first plain render of the stored revision makes the choice. An upgrade keeps it, unless Flux has changed since. */
  async render(variation: Variation): Promise<Render> {
    const { mode, revision } = this.release;
    const { stored } = this.flux;
    const isRepeat = stored && numberOf(variation.mode) <= revision;
    if (isRepeat && !this.#choice && !variation.overrides && numberOf(variation.mode) === numberOf(mode))
      return (await (this.#choice = this.#choose(stored, variation))).render;

    const running = isRepeat ? undefined : await (this.#running ??= this.flux.running?.());
    const wanted = running ?? stored;
    const chosen = wanted === stored ? await this.#choice?.catch(() => undefined) : undefined;
    const [best = 'helm'] = this.#candidates(wanted ?? '4.2');
    const { render, version } = await this.ports.render(chosen?.program ?? best, variation);
    if (!chosen && wanted && (wanted === '3') !== (version === '3')) throw helmIsMissing(wanted);
    return render;
  }

  /**
   * A stored release does not tell patch versions apart, and some of those treat nulls differently. So where the best
   * candidate does not reproduce the manifest and another might, the one that comes closest is chosen.
   */
  async #choose(stored: HelmVersion, variation: Variation): Promise<Choice> {
    const nullsMatter = hasNull([this.release.values, this.release.defaults]);
    const objects = await this.ports.storedObjects();
    const attempts: (Attempt & Choice & { readonly distance: number })[] = [];
    const failures: TraceFailure[] = [];
    for (const program of this.#candidates(stored)) {
      try {
        const attempt = await this.ports.render(program, variation);
        const distance = distanceBetween(objects, attempt.render.objects);
        if (distance === 0) return { program, render: attempt.render };
        attempts.push({ ...attempt, program, distance });
        if (attempt.version === stored && !nullsMatter) break;
      } catch (error) {
        if (!isLasting(error) || (attempts.length === 0 && !nullsMatter)) throw error;
        failures.push(error);
      }
    }
    const standsIn = ({ version }: Attempt): boolean =>
      version === stored ||
      (nullsMatter ? stored === '4.1' && version === '3' : stored !== '3' && version !== '3');
    const [closest] = attempts.toSorted((a, b) => a.distance - b.distance);
    // That the chart renders on another version does not excuse its failure on Flux's.
    if (!closest || (failures.length > 0 && !attempts.some(({ version }) => version === stored)))
      throw failures[0] ?? helmIsMissing(stored);
    const missingHelm = attempts.some(standsIn) ? undefined : stored;
    return {
      ...closest,
      render: { ...closest.render, missingHelm, byOtherHelm: closest.version !== stored },
    };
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

function numberOf(mode: Variation['mode']): number {
  return mode === 'install' ? 1 : mode.upgradeTo;
}

function hasNull(value: unknown): boolean {
  return value === null || (typeof value === 'object' && Object.values(value).some(hasNull));
}

/** How many fields, or lines of a text, only one of the manifests has. */
function distanceBetween(one: Manifest, other: Manifest): number {
  const pieces = (manifest: Manifest, but: Manifest): Set<string> => {
    const same = new Set(but.map(({ json }) => json));
    const changed = manifest.filter(({ json }) => !same.has(json));
    return new Set(changed.flatMap(({ id, json }) => json.split(/[,{}]|\\n/).map((piece) => id + piece)));
  };
  const [a, b] = [pieces(one, other), pieces(other, one)];
  return [...a].filter((piece) => !b.has(piece)).length + [...b].filter((piece) => !a.has(piece)).length;
}
