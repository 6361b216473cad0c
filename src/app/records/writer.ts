import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../domain/objects.js';
import type { Api } from '../../kube/api.js';
import {
  formatRecord,
  isSameController,
  parseRecord,
  type ControllerId,
  type ReleaseRecord,
} from '../../record/format.js';
import { mergeHistories } from '../../record/history.js';
import { idOf, writeRecord } from '../../record/requests.js';
import type { RecordStore } from './store.js';

/** Writes one release's record, if what is stored says something else. */
export class RecordWriter {
  #digest: string | undefined;
  /** How often the content with that digest has been written. */
  #writes = 0;
  /** The stored version that was last compared with it. */
  #compared: string | undefined;

  constructor(
    private readonly api: Api,
    private readonly store: RecordStore,
  ) {}

  async write(
    release: KubeObject,
    record: ReleaseRecord & { readonly controller: ControllerId },
  ): Promise<void> {
    const id = idOf(release.metadata);
    const stored = this.store.get(id);
    const digest = createHash('sha256').update(JSON.stringify(record)).digest('base64');
    if (digest !== this.#digest) [this.#digest, this.#writes, this.#compared] = [digest, 0, undefined];
    if (
      stored &&
      (stored.resourceVersion === this.#compared || !this.#mayReplace(stored.controller, record.controller))
    )
      return;

    const content = this.store.content(id);
    const parsed = parseRecord(content);
    const old = parsed.releaseUID === record.releaseUID ? parsed : undefined;
    const wanted = formatRecord({
      ...record,
      ...mergeHistories(old, record),
      memory: record.memory ?? old?.memory,
    });
    if (!isDeepStrictEqual(wanted, content)) {
      await writeRecord(this.api, release, wanted, stored?.resourceVersion);
      this.#writes++;
    }
    this.#compared = stored?.resourceVersion;
  }

  /**
   * Two controllers may trace one release, and must not overwrite each other for ever. So the same content takes
   * another's record over once, and repairs an edit of our own once. One that only observes yields to one that forces.
   */
  #mayReplace(theirs: ControllerId | undefined, ours: ControllerId): boolean {
    if (theirs === undefined || isSameController(theirs, ours)) return this.#writes < 2;
    return this.#writes < 1 && (theirs.observe === true || ours.observe !== true);
  }
}
