import { createHash } from 'node:crypto';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { TraceFailure } from '../failure.js';
import type { StoredRelease } from '../fetch/stored-release.js';
import { runHelm, type Setting, type Variation } from './helm.js';
import { tooLarge } from '../limits.js';
import { readRender, type Manifest, type ManifestObject, type Render } from './manifest.js';
import type { Observer } from '../ports.js';
import { kustomize, postRender } from './post-render.js';
import { yamlToJson } from './yaml-to-json.js';

/** Makes the manifests of one pass, each as Flux would store it. */
export class Renderer {
  readonly #helm: HelmSettings;
  readonly #setting: Setting;
  readonly #observer: Observer;
  /** Most renders repeat an earlier one, and most objects do even when the render does not. */
  readonly #renders = new Map<string, Render>();
  readonly #texts = new Map<string, string>();
  /** That of the helm on PATH. It is known after the first render. */
  helmMajor: number | undefined;

  constructor(helm: HelmSettings, setting: Setting, observer: Observer) {
    this.#helm = helm;
    this.#setting = setting;
    this.#observer = observer;
  }

  async stored(manifest: string): Promise<Manifest> {
    return (await this.storedAll({ manifest, hooks: [] })).objects;
  }

  async render(variation: Variation): Promise<Manifest> {
    return (await this.renderAll(variation)).objects;
  }

  /** What a revision of the release holds. By default, that is the one which the pass is about. */
  async storedAll(
    { manifest, hooks }: Pick<StoredRelease, 'manifest' | 'hooks'> = this.#setting.release,
  ): Promise<Render> {
    return this.#read(await kustomize(manifest, this.#setting.space), hooks);
  }

  async renderAll(variation: Variation): Promise<Render> {
    const rendered = await runHelm(this.#setting, variation).catch((error: unknown) => {
      this.#observer.rendered?.('failed');
      throw error;
    });
    this.#observer.rendered?.('succeeded');
    this.helmMajor = rendered.helmMajor;
    const key = digestOf(rendered.manifest, ...rendered.hooks);
    const known = this.#renders.get(key);
    if (known) return known;
    const yaml = await postRender(rendered, this.#helm, this.#setting.space);
    const render = await this.#read(yaml, rendered.hooks, this.#helm);
    this.#renders.set(key, render);
    return render;
  }

  async #read(yaml: string, hooks: readonly string[], flux?: HelmSettings): Promise<Render> {
    const { space, answers, release } = this.#setting;
    const documents = await yamlToJson(yaml, space);
    if (documents.length > space.limits.objects) {
      const message = `the manifest has more than ${space.limits.objects} objects`;
      throw new TraceFailure('LimitExceeded', message, 'lasting');
    }
    if (documents.some(({ length }) => length > space.limits.objectBytes)) {
      throw tooLarge('an object of the manifest', space.limits.objectBytes);
    }
    const context = { name: release.name, namespace: release.namespace, answers, flux };
    const { objects } = await readRender(documents, context);
    const hooked = await readRender(await yamlToJson(hooks.join('\n---\n'), space), context);
    return {
      objects: objects.map((object) => this.#shared(object)),
      hooks: hooked.hooks.map((hook) => this.#shared(hook)),
    };
  }

  #shared<T extends ManifestObject>(object: T): T {
    const once = (text: string): string => {
      const key = digestOf(text);
      if (!this.#texts.has(key)) this.#texts.set(key, text);
      return this.#texts.get(key) ?? text;
    };
    return { ...object, json: once(object.json), applied: once(object.applied) };
  }
}

function digestOf(...texts: readonly string[]): string {
  return texts.reduce((hash, text) => hash.update(text), createHash('sha256')).digest('base64');
}
