/** What an upgrade can do that a person should decide on. A rule in src/tracer/harms finds it, and a row here words it. */
import { listFew } from '../first-few.js';
import { describeRef, type Ref } from '../refs.js';

export interface Harm {
  readonly code: HarmCode;
  /** The object that would be harmed. Unset if it is the release as a whole. */
  readonly object?: Ref;
  /** Its fields, never their values. */
  readonly paths?: readonly string[];
  /** A further fact for the wording, such as the name of another writer. */
  readonly detail?: string;
  /** It counts only for a gate whose `trace.dataKinds` lists the object's kind. */
  readonly ifDataKind?: true;
}

/** A harm that the gate's policy does not allow. Its message says what would happen, and how to fix the cause. */
export interface Hold extends Harm {
  readonly message: string;
  readonly paths: readonly string[];
}

interface Words {
  readonly object: string;
  /** As in `data.password of Secret/db`, or just the object if the harm has no paths. */
  readonly fields: string;
  readonly detail: string;
  readonly hasPaths: boolean;
}

interface Row {
  readonly text: (words: Words) => string;
  /** `nothing`: the force would fail or be useless, so there is no risk for a person to accept. */
  readonly liftedBy: 'allow' | 'deny' | 'approval' | 'nothing';
  /** How to fix the cause. The views add the one way to go ahead anyway, which is `rendergate approve`. */
  readonly remedy?: string;
}

/** The gravest comes first. Where `allow` or `deny` decides, the code is the word for that list. */
const HARMS = {
  ObjectTerminating: {
    liftedBy: 'nothing',
    text: ({ object }) => `${object} is still being deleted`,
    remedy: 'find the finalizer that keeps it',
  },
  WouldUninstall: {
    liftedBy: 'nothing',
    text: ({ detail }) => `the ${detail} changes, so Flux would uninstall the release and install a new one`,
  },
  ChartChanged: {
    liftedBy: 'approval',
    text: ({ detail }) =>
      `the upgrade would deploy a chart that has changed under the same version (${detail})`,
    remedy: 'give the chart a new version',
  },
  WouldRegenerateSecret: {
    liftedBy: 'approval',
    text: ({ object }) =>
      `the upgrade would generate new values for ${object}, which the chart keeps by looking it up`,
    remedy: 'restore the Secret',
  },
  RecreateData: {
    liftedBy: 'allow',
    text: ({ object, fields, hasPaths }) =>
      hasPaths
        ? `the upgrade could lose data: it would lower, shorten or repoint ${fields}`
        : `the upgrade would recreate ${object} without its data`,
    remedy: 'restore the object from a backup, or change the input back',
  },
  WouldDeleteInput: {
    liftedBy: 'approval',
    text: ({ object }) => `the upgrade would delete ${object}, which the chart itself looks up`,
    remedy: 'fix the chart',
  },
  UpgradeDoesNotRender: {
    liftedBy: 'nothing',
    text: ({ detail }) => `the upgrade would fail: ${detail}`,
    remedy: 'give the chart what it demands for an upgrade, such as the current passwords',
  },
  KindNotServed: {
    liftedBy: 'nothing',
    text: ({ detail }) =>
      `the upgrade would fail: the cluster does not serve ${detail} at the chart's API version`,
    remedy: 'install its CRD',
  },
  WouldFail: {
    liftedBy: 'nothing',
    text: ({ fields, detail }) => `the upgrade would fail: the API server refuses ${fields} (${detail})`,
    remedy: 'change the input back, or remove what is in the way',
  },
  HookExists: {
    liftedBy: 'nothing',
    text: ({ object }) =>
      `the upgrade would fail: the hook ${object} exists, and its delete policy leaves it in place`,
    remedy: 'delete it',
  },
  NotOwned: {
    liftedBy: 'nothing',
    text: ({ object }) => `the upgrade would fail: ${object} exists, and does not belong to the release`,
    remedy: 'delete it, or unset upgrade.disableTakeOwnership',
  },
  FallBack: {
    liftedBy: 'allow',
    text: ({ fields, detail, hasPaths }) =>
      hasPaths
        ? `the upgrade would leave ${fields} empty, shorter or at a default: ${detail}`
        : `the upgrade would fall back to the chart's default for ${fields}: ${detail}`,
    remedy: 'restore the input',
  },
  OverwriteCRD: {
    liftedBy: 'allow',
    text: ({ fields }) => `Flux would overwrite ${fields} with the version in the chart's crds/`,
    remedy: 'set upgrade.crds to Skip',
  },
  Regenerate: {
    liftedBy: 'allow',
    text: ({ fields }) => `the upgrade would regenerate ${fields}`,
    remedy: 'give the chart a fixed value or an existing Secret',
  },
  Remove: {
    liftedBy: 'allow',
    text: ({ fields }) => `the upgrade would remove ${fields}`,
    remedy: 'change back the input that made the chart drop it',
  },
  Overwrite: {
    liftedBy: 'allow',
    text: ({ fields, detail, hasPaths }) =>
      hasPaths
        ? `the upgrade would overwrite ${fields}, which ${detail || 'another writer has removed or'} set`
        : `the upgrade would adopt ${fields}, which does not belong to the release`,
    remedy: "undo the other writer's change, or make it in the release's values too",
  },
  ReplaceHookObject: {
    liftedBy: 'allow',
    text: ({ object, detail }) => `the upgrade would delete and recreate the hook ${object}, and ${detail}`,
  },
  CreateCRD: {
    liftedBy: 'allow',
    text: ({ object }) => `Flux would create ${object} from the chart's crds/, which the install skipped`,
    remedy: 'set upgrade.crds to Skip',
  },
  RunNewHook: {
    liftedBy: 'allow',
    text: ({ object, detail }) =>
      `the upgrade would run the ${detail} hook ${object}, which a lookup has switched on`,
    remedy: 'change the input back',
  },
  Unproven: {
    liftedBy: 'allow',
    text: ({ fields, detail }) => `rendergate cannot show that it is safe to change ${fields}: ${detail}`,
  },
  NeverSettles: {
    liftedBy: 'approval',
    text: ({ detail }) => `the release never stays in sync: ${detail}`,
    remedy: 'fix the chart',
  },
  Restart: { liftedBy: 'deny', text: ({ object }) => `the upgrade would restart ${object}` },
  RunHook: { liftedBy: 'deny', text: ({ object }) => `the upgrade would run the hook ${object}` },
  Add: { liftedBy: 'allow', text: ({ object }) => `the upgrade would add ${object}` },
  Change: { liftedBy: 'allow', text: ({ fields }) => `the upgrade would change ${fields}` },
  Restore: { liftedBy: 'allow', text: ({ object }) => `the upgrade would restore ${object}` },
} as const satisfies Record<string, Row>;

export type HarmCode = keyof typeof HARMS;
type LiftedBy<How> = {
  [Code in HarmCode]: (typeof HARMS)[Code]['liftedBy'] extends How ? Code : never;
}[HarmCode];
/** A word of `trace.allow`. */
export type Permit = LiftedBy<'allow'>;
/** A word of `trace.deny`: what most upgrades do, and only some users mind. */
export type Disruption = LiftedBy<'deny'>;

export const HARM_CODES = Object.keys(HARMS).filter((code): code is HarmCode => code in HARMS);
export const PERMITS = HARM_CODES.filter((code): code is Permit => HARMS[code].liftedBy === 'allow');
export const DISRUPTIONS = HARM_CODES.filter((code): code is Disruption => HARMS[code].liftedBy === 'deny');

export function isApprovable(code: HarmCode): boolean {
  return HARMS[code].liftedBy !== 'nothing';
}

export function gravestFirst<Each extends Harm>(harms: readonly Each[]): Each[] {
  return harms.toSorted((a, b) => HARM_CODES.indexOf(a.code) - HARM_CODES.indexOf(b.code));
}

/** What would happen, without a remedy. */
export function describeHarm({ code, object: ref, paths = [], detail = '' }: Harm): string {
  const object = ref ? describeRef(ref) : 'the release';
  const hasPaths = paths.length > 0;
  const fields = hasPaths ? `${listFew(paths, 3, String)} of ${object}` : object;
  return HARMS[code].text({ object, fields, detail, hasPaths });
}

export function holdOf(harm: Harm): Hold {
  const { code, object, paths = [], detail } = harm;
  const { liftedBy, remedy }: Row = HARMS[code];
  const denied = liftedBy === 'deny' ? `; trace.deny lists ${code}` : '';
  const message = describeHarm(harm) + denied + (remedy ? `; to fix it, ${remedy}` : '');
  return { message, code, object, paths, detail };
}
