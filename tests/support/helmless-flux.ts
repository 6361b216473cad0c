import type { Api, Manifest } from './api.js';
import { SECRETS, type BackupStory } from './backup-story.js';
import { bareRelease } from './cluster-gates.js';
import { HELM_RELEASE } from './crds.js';
import { FORCE_AT, REQUESTED_AT } from './releases.js';

const idOf = ({ metadata }: Manifest) => `${metadata.namespace}/${metadata.name}`;

/** Upgrades a backup story's releases by applying their objects, for each force and each change of spec. */
export class HelmlessFlux {
  stop!: () => void;
  private readonly releases = new Map<string, { objects: Manifest[]; revisions: Set<string> }>();

  private constructor(private readonly api: Api) {}

  static async start(api: Api): Promise<HelmlessFlux> {
    const flux = new HelmlessFlux(api);
    flux.stop = await api.watch(HELM_RELEASE, {}, (_, release) => flux.upgrade(release));
    return flux;
  }

  async install(story: BackupStory): Promise<void> {
    const install = async (release: Manifest, objects: Manifest[]) => {
      const created = await this.api.apply(bareRelease(idOf(release), SECRETS));
      this.releases.set(idOf(release), { objects, revisions: new Set() });
      await this.upgrade(created);
    };
    await story.provisionBucket();
    await Promise.all([
      this.api.apply(story.backupClass),
      install(story.credentialsRelease, [story.sourceSecret]),
      install(story.objectsRelease, story.objects),
    ]);
  }

  async revision(release: Manifest): Promise<number> {
    return this.releases.get(idOf(release))!.revisions.size;
  }

  private async upgrade(release: Manifest): Promise<void> {
    const { generation, annotations = {} } = release.metadata;
    const known = this.releases.get(idOf(release));
    const revision = `${generation} ${annotations[FORCE_AT]}`;
    if (known === undefined || known.revisions.has(revision)) return;
    known.revisions.add(revision);
    // As Flux does, it shows that it has taken the force before it writes any object.
    await this.api.patchStatus(release, { lastHandledForceAt: annotations[FORCE_AT] });
    await Promise.all(known.objects.map((item) => this.api.apply(item)));
    const lastTransitionTime = new Date().toISOString();
    await this.api.patchStatus(release, {
      observedGeneration: generation,
      conditions: [
        { type: 'Ready', status: 'True', reason: 'UpgradeSucceeded', message: '', lastTransitionTime },
      ],
      lastHandledForceAt: annotations[FORCE_AT],
      lastHandledReconcileAt: annotations[REQUESTED_AT],
    });
  }
}
