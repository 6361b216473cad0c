import type { KubeObject } from '../objects.js';
import type { Cause } from '../reasons.js';
import type { Ref } from '../refs.js';

/** Something that happened to a target, and is worth an Event. */
export interface Notice extends Cause {
  readonly ref: Ref;
  readonly target: KubeObject;
  readonly warning: boolean;
  readonly at: number;
}
