import { field, numberAt, parseJson, stringAt } from '../domain/json.js';
import type { KubeObject } from '../domain/objects.js';
import { ApiError, Disconnected, statusError } from './errors.js';
import { parseObject } from './parse-object.js';

export type WatchEvent =
  | { readonly type: 'opened' }
  | { readonly type: 'put' | 'delete'; readonly item: KubeObject; readonly version: string }
  | { readonly type: 'bookmark'; readonly version: string };

/** Several times what etcd can store. */
const MAX_LINE_LENGTH = 16 << 20;

/** Cuts a watch's body into events. It throws an ApiError at the first that is an error, garbled or cut short. */
export class WatchDecoder {
  readonly #type: Pick<KubeObject, 'apiVersion' | 'kind'>;
  #rest = '';

  constructor(type: Pick<KubeObject, 'apiVersion' | 'kind'>) {
    this.#type = type;
  }

  *push(chunk: string): Generator<WatchEvent> {
    let start = 0;
    for (let end = chunk.indexOf('\n'); end !== -1; end = chunk.indexOf('\n', start)) {
      const line = this.#rest + chunk.slice(start, end);
      this.#rest = '';
      start = end + 1;
      if (line.trim() !== '') yield this.#parse(line);
    }
    this.#rest += chunk.slice(start);
    if (this.#rest.length > MAX_LINE_LENGTH)
      throw new ApiError('the API server sent a watch event that is too long');
  }

  end(): void {
    if (this.#rest.trim() !== '') throw new Disconnected('the API server sent a truncated watch event');
  }

  #parse(line: string): WatchEvent {
    const event = parseJson(line);
    const type = stringAt(event, 'type');
    const object = field(event, 'object');
    if (type === 'ERROR') {
      const seconds = numberAt(object, 'details', 'retryAfterSeconds');
      throw statusError(numberAt(object, 'code') ?? 500, object, seconds && Math.min(seconds, 300) * 1000);
    }
    const version = stringAt(object, 'metadata', 'resourceVersion');
    if (version !== undefined) {
      if (type === 'BOOKMARK') return { type: 'bookmark', version };
      if (type === 'DELETED') return { type: 'delete', item: parseObject(this.#type, object), version };
      if (type === 'ADDED' || type === 'MODIFIED')
        return { type: 'put', item: parseObject(this.#type, object), version };
    }
    throw new ApiError('the API server sent a garbled watch event');
  }
}
