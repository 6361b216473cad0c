import { createHash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { describeRef } from '../../domain/refs.js';
import { isLasting, TraceFailure } from '../../domain/trace/failure.js';
import { contentOf } from '../../flux/chart-content.js';
import type { StoredRelease } from '../../flux/stored-release.js';
import { splitDocuments } from '../../flux/go-yaml/read.js';
import { tooLarge } from '../../domain/trace/limits.js';
import type { Observer } from '../ports.js';
import { parseDocument } from './documents.js';
import { runHelm, type Setting, type Variation } from './helm.js';
import { Helms, isOnPath, type HelmOutput, type FluxHelms } from './helms.js';
import { readObject, type Hook, type ManifestObject, type Render } from './manifest.js';
import { postRender } from './post-render.js';
import type { HelmProgram } from './subprocess.js';

/** Who reads a text next: Flux's post-renderer, which adds its metadata, or Helm, which sends it as it is. */
type NextReader = 'flux' | 'helm';
type Part = readonly [streams: readonly string[], next: NextReader];
type Found = ManifestObject | Hook;

/** Makes the manifests of one trace, each as Flux would store it. Its renders may run side by side. */
export class Renderer {
  readonly #helm: HelmSettings;
  readonly #setting: Setting;
  readonly #observer: Observer;
  readonly #helms: Helms;
  /** The render that is compared with the stored revision is also the one that is planned, if one Helm makes both. */
  readonly #real = new Map<string, Promise<HelmOutput>>();
  /** By digest. Most renders repeat an earlier one, and most documents do even when the render does not. */
  readonly #renders = new Map<string, Promise<Render>>();
  readonly #documents = new Map<string, Promise<Found[]>>();

  constructor(helm: HelmSettings, setting: Setting, observer: Observer, flux: FluxHelms = {}) {
    this.#helm = helm;
    this.#setting = setting;
    this.#observer = observer;
    this.#helms = new Helms(setting.release, flux, {
      render: (program, variation) => {
        const { mode, seed, overrides, values } = variation;
        const render = (): Promise<HelmOutput> => this.#renderWith(program, variation);
        return (seed ?? overrides ?? values)
          ? render()
          : once(this.#real, JSON.stringify([program, mode]), render);
      },
      storedObjects: async () => (await this.#read([[setting.release.manifest], 'helm'])).objects,
      isInstalled: isOnPath,
    });
  }

  /** What a revision of the release holds. By default, that is the one which the trace is about. */
  async stored(
    { manifest, hooks }: Pick<StoredRelease, 'manifest' | 'hooks'> = this.#setting.release,
  ): Promise<Render> {
    return this.#read([[manifest], 'helm'], [hooks, 'helm']);
  }

  render(variation: Variation): Promise<Render> {
    return this.#helms.render(variation);
  }

  async #renderWith(program: HelmProgram, variation: Variation): Promise<HelmOutput> {
    const { release, chart, space } = this.#setting;
    const run = space.inSlot((evicted) => runHelm(program, this.#setting, this.#helm, variation, evicted));
    const rendered = await run.catch((error: unknown) => {
      this.#observer.rendered?.('failed');
      throw error;
    });
    this.#observer.rendered?.('succeeded');
    const { version } = rendered;
    const render = await once(
      this.#renders,
      digestOf(version, rendered.manifest, ...rendered.hooks),
      async () => {
        const { manifests, hooks, untouchedHooks, hookFault } = await postRender(
          rendered,
          this.#helm,
          release.hooks,
          space,
        );
        const read = await this.#read([manifests, 'flux'], [hooks, 'flux'], [untouchedHooks, 'helm']);
        return withoutDuplicates({ ...read, hookFault: read.hookFault ?? hookFault });
      },
    );
    const isComparable = !variation.seed && !variation.overrides && rendered.chart !== undefined;
    const chartChanged = isComparable ? chart.findChanges?.(contentOf(rendered.chart)) : undefined;
    return { render: chartChanged === undefined ? render : { ...render, chartChanged }, version };
  }

  async #read(objects: Part, ...hooks: readonly Part[]): Promise<Render> {
    const { releaseBytes } = this.#setting.space.limits;
    const found: Found[] = [];
    let bytes = 0;
    let hookFault: string | undefined;
    const leaveOut = (error: unknown): Found[] => {
      if (!isLasting(error)) throw error;
      hookFault = error.message;
      return [];
    };
    for (const part of [objects, ...hooks]) {
      const [streams, next] = part;
      const texts = streams.flatMap(splitDocuments);
      this.#count(texts);
      for (const text of texts) {
        const read = once(this.#documents, digestOf(next, text), () => this.#readDocument(text, next));
        for (const object of await (part === objects ? read : read.catch(leaveOut))) {
          found.push(object);
          // Aliases can make the objects far larger than their text.
          if ((bytes += object.applied.length) > releaseBytes) throw tooLarge('the manifest', releaseBytes);
        }
        this.#count(found);
        await nextTurn();
      }
    }
    return {
      objects: found.filter((object) => !('events' in object)),
      hooks: found.filter((object) => 'events' in object),
      hookFault,
    };
  }

  async #readDocument(text: string, next: NextReader): Promise<Found[]> {
    const { space, answers, release } = this.#setting;
    const flux = next === 'flux' ? this.#helm : undefined;
    const context = { name: release.name, namespace: release.namespace, answers, flux };
    const documents = await parseDocument(text, flux ? 'kustomize' : 'helm', space);
    this.#count(documents);
    const found: Found[] = [];
    for (const document of documents) {
      await nextTurn();
      const object = await readObject(document, context);
      if (object === undefined) continue;
      if (object.applied.length > space.limits.objectBytes) {
        throw tooLarge('an object of the manifest', space.limits.objectBytes);
      }
      found.push(object);
    }
    return found;
  }

  #count({ length }: readonly unknown[]): void {
    const { objects } = this.#setting.space.limits;
    if (length > objects) {
      throw new TraceFailure('LimitExceeded', `the manifest has more than ${objects} objects`, 'lasting');
    }
  }
}

/** Flux's post-renderer refuses an object that is rendered twice. */
function withoutDuplicates(render: Render): Render {
  const keys = new Set<string>();
  for (const { id, ref, resource, declaredNamespace } of render.objects) {
    if (keys.size === keys.add(`${id} ${resource?.apiVersion ?? ''} ${declaredNamespace ?? ''}`).size) {
      throw new TraceFailure('RenderFailed', `the chart renders ${describeRef(ref)} twice`, 'lasting');
    }
  }
  return render;
}

function once<T>(known: Map<string, T>, key: string, make: () => T): T {
  const value = known.get(key) ?? make();
  known.set(key, value);
  return value;
}

function digestOf(...texts: readonly string[]): string {
  return texts.reduce((hash, text) => hash.update(text), createHash('sha256')).digest('base64');
}
