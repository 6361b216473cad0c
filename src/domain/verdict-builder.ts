import { distinct } from './distinct.js';
import { isTerminating, refTo, type KubeObject } from './objects.js';
import { worse, type Read, type Unknown } from './reads.js';
import { kindId, kindOf, type Kind, type Ref } from './refs.js';
import { holdOf, type Hold } from './trace/harms.js';
import { missingId, type Missing, type Satisfied, type Unsatisfied } from './verdicts.js';

/** Adds up the reads of one evaluation of a gate into its verdict. */
export class VerdictBuilder {
  readonly #missing: Missing[] = [];
  readonly #unserved: Kind[] = [];
  readonly #inputs: string[] = [];
  #hold: Hold | undefined;
  /** Once it is set, it is the verdict. */
  fault: Unknown | undefined;

  /** Counts an object that must exist. `flaw` says why one that exists does not count. */
  expect(ref: Ref, read: Read, flaw?: (object: KubeObject) => string | undefined, cluster?: 'Hub'): void {
    switch (read.state) {
      case 'absent':
        this.miss({ ...read.ref, ...(cluster && { cluster }) });
        return;
      case 'unserved':
        this.#unserved.push(kindOf(ref));
        return;
      case 'unknown':
        this.fault = worse(this.fault, read);
        return;
      case 'present': {
        const detail = flaw?.(read.object);
        if (detail !== undefined)
          this.miss({ ...refTo(ref, read.object), detail, ...(cluster && { cluster }) });
        this.#holdIfTerminating(ref, read.object);
      }
    }
  }

  miss(missing: Missing): void {
    this.#missing.push(missing);
  }

  /** Counts an input that is present. */
  input(kind: Kind, object: KubeObject): void {
    this.#inputs.push(object.metadata.uid);
    this.#holdIfTerminating(kind, object);
  }

  verdict(): Satisfied | Unsatisfied | Unknown {
    if (this.fault) return this.fault;
    const unserved = distinct(this.#unserved, kindId);
    if (this.#missing.length === 0) return { state: 'satisfied', unserved };
    const missing = distinct(this.#missing, missingId);
    return { state: 'unsatisfied', missing, unserved, inputs: this.#inputs, hold: this.#hold };
  }

  /** Helm does not recreate an object that is still terminating, and an input that is will soon be gone. */
  #holdIfTerminating(kind: Kind, object: KubeObject): void {
    if (isTerminating(object))
      this.#hold ??= holdOf({ code: 'ObjectTerminating', object: refTo(kind, object) });
  }
}
