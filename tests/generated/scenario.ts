/** A scenario is plain JSON: a chart made of idioms, the inputs at its install, and what happens afterwards. */

/**
 * `ConfigMap/NAME` or `Secret/NAME`, which a chart looks up by name, `Member/NAME`, which it finds in a list, or
 * `Yaml/NAME`, whose data is one YAML text in a ConfigMap.
 */
export type InputId = string;

/** The data of each input that exists. A member has an `address`, and a `role` that is its label. */
export type Inputs = Record<InputId, Record<string, string>>;

export interface Source {
  input: InputId;
  key: string;
}

/** Holds if the input exists or, with a key, if that key has a value. */
export interface Condition {
  input: InputId;
  key?: string;
  not?: boolean;
}

/** Where a field goes: the ConfigMap `config`, the Secret `credentials`, or the pods of the Deployment `web`. */
export type Place = 'config' | 'secret' | 'env' | 'annotation';

export type Idiom =
  | { is: 'copy' | 'default' | 'required' | 'checksum'; from: Source; to: Place }
  | { is: 'line'; from: Source[]; to: Place }
  | { is: 'key'; when: Condition; to: Place }
  | {
      is: 'object';
      when: Condition;
      /** The last two are custom resources, and a `Store` asks for storage. */
      kind: 'ConfigMap' | 'ServiceAccount' | 'PersistentVolumeClaim' | 'Widget' | 'Store';
      /** The value of `helm.sh/resource-policy`. Helm knows only `keep`. */
      policy?: 'keep' | 'Keep';
      from?: Source;
    }
  /** The members with the role `peer`: joined in one field, as a field each, or as an object each. */
  | { is: 'list'; as: 'joined' | 'joinedOrDefault' | 'keys' | 'objects'; to: Place }
  /** The Secret `password`, generated once and kept by looking it up. `checksum` is the length of one in the pods. */
  | { is: 'password'; checksum?: number }
  /** The `hosts` of POOL, which the chart splits at its commas. */
  | { is: 'split'; to: Place }
  /** A StatefulSet with claims, which takes its replicas from POOL. */
  | { is: 'replicas' }
  /** The time, and a random annotation of the pods. */
  | { is: 'noise' }
  /** A random value that the chart does not keep. */
  | { is: 'random'; to: Exclude<Place, 'annotation'> }
  | { is: 'hook'; from?: Source; when?: Condition }
  /** A pre-upgrade hook that is rendered while the release's own ConfigMap `marker` is absent. */
  | { is: 'migration' }
  | { is: 'crds'; install?: 'Skip'; upgrade?: 'Skip' | 'CreateReplace' }
  /** A field and a claim that depend on values from a ConfigMap, which Flux does not watch. */
  | { is: 'valuesFrom'; to: Place };

export interface Values {
  size: string;
  disk: boolean;
}

export type Edit =
  /** Creates the input if need be. `null` removes a key. */
  | { do: 'set'; input: InputId; data: Record<string, string | null> }
  | { do: 'delete'; input: InputId }
  /** A typo makes a YAML text unreadable. */
  | { do: 'garble'; input: InputId }
  /** Changes an annotation that no chart reads. */
  | { do: 'annotate'; input: InputId; value: string }
  | { do: 'setValues'; values: Values }
  /** These act on the release's objects, as `KIND/NAME`. The one of `crds/` is `CRD`. */
  | { do: 'deleteObject'; object: string }
  /** Another writer changes a field that the chart sets, or with `extra` adds one of its own. */
  | { do: 'write'; object: string; value: string; extra?: boolean };

export type Step =
  | Edit
  /** A person approves the plan that is held. */
  | { do: 'approve' }
  /** Flux reconciles, as at its interval. */
  | { do: 'reconcile' }
  /** With `forget`, the release's record is deleted meanwhile. */
  | { do: 'restart'; meanwhile: Edit[]; forget?: boolean };

export interface Settings {
  /** Helm patches the release, as one that was installed before Flux 2.8, and does not apply it on the server. */
  clientSide?: boolean;
  /** The Secret `credentials` is written with `stringData`. */
  stringData?: boolean;
  /** The list is that of the release's own namespace, so it has the release's objects and other inputs too. */
  listOwnNamespace?: boolean;
}

export interface Scenario {
  idioms: Idiom[];
  settings?: Settings;
  inputs: Inputs;
  /** Edits between the install and the controller's first look at the release. */
  unseen?: Edit[];
  /** A step that does not apply, such as the deletion of what is absent, is left out. So any part of a history is one. */
  steps: Step[];
}

export const POOL = 'ConfigMap/pool';
export const CRD_ID = 'CRD';
export const PASSWORD = 'Secret/password';
export const MARKER = 'ConfigMap/marker';
/** What the idiom `default` falls back to. */
export const DEFAULT = 'fallback';
export const FIRST_VALUES: Values = { size: 'small', disk: true };

export const isMember = (input: InputId) => input.startsWith('Member/');
export const isYaml = (input: InputId) => input.startsWith('Yaml/');
export const kindOf = (id: string) => id.split('/')[0]!;
export const nameOf = (id: string) => id.split('/')[1]!;

export function idiomOf<Is extends Idiom['is']>({ idioms }: Pick<Scenario, 'idioms'>, is: Is) {
  return idioms.find((idiom): idiom is Idiom & { is: Is } => idiom.is === is);
}

/** The inputs that the chart looks up by name. */
export function namedInputs({ idioms }: Pick<Scenario, 'idioms'>): InputId[] {
  return [...new Set(idioms.flatMap(readsOf).map(({ input }) => input))];
}

export function readsOf(idiom: Idiom): Condition[] {
  if (idiom.is === 'split' || idiom.is === 'replicas')
    return [{ input: POOL, key: idiom.is === 'split' ? 'hosts' : 'replicas' }];
  return ['from' in idiom ? (idiom.from ?? []) : [], 'when' in idiom ? (idiom.when ?? []) : []].flat();
}
