import { createHash } from 'node:crypto';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { TraceFailure } from '../failure.js';
import { runHelm, type Setting, type Variation } from './helm.js';
import { tooLarge } from '../limits.js';
import { readManifest, type Manifest } from './manifest.js';
import type { Observer } from '../ports.js';
import { kustomize, postRender } from './post-render.js';
import { yamlToJson } from './yaml-to-json.js';

/** Makes the manifests of one pass, each as Flux would store it. */
export class Renderer {
  readonly #helm: HelmSettings;
  readonly #setting: Setting;
  readonly #observer: Observer;
  /** Most renders repeat an earlier one, and most objects do even when the render does not. */
  readonly #manifests = new Map<string, Manifest>();
  readonly #texts = new Map<string, string>();
  /** That of the helm on PATH. It is known after the first render. */
  helmMajor: number | undefined;

  constructor(helm: HelmSettings, setting: Setting, observer: Observer) {
    this.#helm = helm;
    this.#setting = setting;
    this.#observer = observer;
  }

  async stored(manifest: string): Promise<Manifest> {
    return this.#read(await kustomize(manifest, this.#setting.space));
  }

  async render(variation: Variation): Promise<Manifest> {
    const rendered = await runHelm(this.#setting, variation).catch((error: unknown) => {
      this.#observer.rendered?.('failed');
      throw error;
    });
    this.#observer.rendered?.('succeeded');
    this.helmMajor = rendered.helmMajor;
    const hooksMatter = this.#helm.postRenderers.length > 0;
    const key = digestOf(rendered.manifest, ...(hooksMatter ? rendered.hooks : []));
    const known = this.#manifests.get(key);
    if (known) return known;
    const yaml = await postRender(rendered, this.#helm, this.#setting.space);
    const manifest = await this.#read(yaml, this.#helm.commonMetadata);
    this.#manifests.set(key, manifest);
    return manifest;
  }

  async #read(yaml: string, commonMetadata?: unknown): Promise<Manifest> {
    const { space, answers, release } = this.#setting;
    const documents = await yamlToJson(yaml, space);
    if (documents.length > space.limits.objects) {
      const message = `the manifest has more than ${space.limits.objects} objects`;
      throw new TraceFailure('LimitExceeded', message, 'lasting');
    }
    if (documents.some(({ length }) => length > space.limits.objectBytes)) {
      throw tooLarge('an object of the manifest', space.limits.objectBytes);
    }
    const manifest = await readManifest(documents, { namespace: release.namespace, answers, commonMetadata });
    return manifest.map((object) => {
      const key = digestOf(object.json);
      const json = this.#texts.get(key) ?? object.json;
      this.#texts.set(key, json);
      return { ...object, json };
    });
  }
}

function digestOf(...texts: readonly string[]): string {
  return texts.reduce((hash, text) => hash.update(text), createHash('sha256')).digest('base64');
}
