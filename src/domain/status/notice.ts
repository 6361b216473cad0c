import type { KubeObject } from '../objects.js';
import type { Cause } from '../reasons.js';
import type { Ref } from '../refs.js';

/** A force that was not sent; one that was sent or has repaired; and one that was fruitless. */
export type Topic = 'hold' | 'force' | 'failure';

/** Something that happened to a target, and is worth an Event. */
export interface Notice extends Cause {
  readonly ref: Ref;
  readonly target: KubeObject;
  readonly topic: Topic;
  readonly warning: boolean;
  /** All is well with the target again. Only this may close an incident. */
  readonly resolves: boolean;
  readonly at: number;
}
