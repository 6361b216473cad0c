import type { HelmSettings } from '../../domain/helm-settings.js';
import type { Evidence } from '../load/read-log.js';
import type { Renderable, StoredRelease } from '../../flux/stored-release.js';
import type { Vocabulary } from '../load/vocabulary.js';
import type { Inputs } from '../inputs/inputs.js';
import type { DryRun } from '../dry-run/dry-run.js';
import type { Observer } from '../ports.js';
import type { Answers } from '../render/answers.js';
import type { Variation } from '../render/helm.js';
import type { Manifest, Render } from '../render/manifest.js';
import type { Renderer } from '../render/renderer.js';
import type { Absent } from './effects.js';

/** One release, and the means to find out what a force would do to it. */
export interface Subject {
  /** `revision` is the newest, and `mode` that of the last render of Flux's. */
  readonly release: Pick<Renderable, 'name' | 'namespace' | 'revision' | 'mode'> &
    Partial<Pick<StoredRelease, 'helmMajor' | 'applyMethod'>>;
  /** The newest revision's stored bytes. */
  readonly secret?: Buffer;
  readonly settings: HelmSettings;
  /** Flux's reason, if its last attempt has left the release not Ready. */
  readonly failure?: string;
  /** Whether Flux's drift detection corrects what it finds. */
  readonly correctsDrift: boolean;
  /** What the upgrade starts from. */
  readonly stored: Render;
  readonly absent: Absent;
  readonly vocabulary: Vocabulary;
  /** The files in which the source's chart differs from the deployed one of the same version. */
  readonly chartChanged?: string;
  /** Its subcharts could differ too, unseen. */
  readonly subchartsUnchecked?: boolean;
  /** The API groups of the CRDs that Flux creates from `crds/` before it upgrades. */
  readonly comingGroups: readonly string[];
  /** What the lookups found when the release was last in sync or upgraded, if this process saw that. */
  readonly since?: Inputs;
  /** Revisions of a failed release. A value that one of them has is nothing to fall back to. */
  readonly tried?: readonly Manifest[];
  readonly renderer: Pick<Renderer, 'stored' | 'helmMajor'>;
  readonly answers: Pick<Answers, 'lookups'>;
  readonly evidence: Pick<Evidence, 'terminating' | 'unchanged' | 'dependOn'>;
  readonly dryRun: Pick<DryRun, 'run'>;
  readonly observer: Observer;
  readonly render: (variation: Variation) => Promise<Render>;
  /** The revision before the rendered one, if Helm still has it. */
  readonly previous: () => Promise<{ readonly objects: Manifest; readonly otherChart: boolean } | undefined>;
}
