/** An install, foreseen as an upgrade from nothing. */
import { parseHelmSettings, type HelmSettings } from '../../domain/helm-settings.js';
import { field, isRecord } from '../../domain/json.js';
import type { KubeObject } from '../../domain/objects.js';
import { reproduce } from '../upgrade/reproduce.js';
import type { Subject } from '../upgrade/subject.js';
import { foresee, type Upgrade } from '../upgrade/upgrade.js';
import type { Ports } from '../ports.js';

/** `spec.install` in the place of `spec.upgrade`, with its own defaults. */
export function installSettings(object: KubeObject): HelmSettings {
  const install = field(object, 'spec', 'install');
  const upgrade = {
    crds: field(install, 'skipCRDs') === true ? 'Skip' : 'Create',
    ...(isRecord(install) && install),
    serverSideApply: field(install, 'serverSideApply') === false ? 'disabled' : 'enabled',
  };
  return {
    ...parseHelmSettings(object),
    upgrade: parseHelmSettings({ ...object, spec: { upgrade } }).upgrade,
  };
}

/** `coming` are namespaces that will be there by the time of the install. */
export async function foreseeInstall(
  given: Subject,
  coming: readonly string[],
  ports: Ports,
): Promise<Upgrade> {
  const absent = await ports.read((reader) =>
    coming.filter(
      (name) => reader.get({ apiGroup: '', kind: 'Namespace', name }, 'metadata').state === 'absent',
    ),
  );
  const subject: Subject = {
    ...given,
    render: (variation) => given.render({ ...variation, mode: 'install' }),
    dryRun: {
      run: async (objects, others) => {
        const askable = objects.filter(({ ref }) => !absent.includes(ref.namespace ?? ''));
        const live = await given.dryRun.run(askable, others);
        const skipped =
          askable.length < objects.length
            ? `namespace ${absent.join(' and ')} does not exist yet`
            : undefined;
        return { ...live, skipped: live.skipped ?? skipped };
      },
    },
  };
  const upgrade = await foresee(subject, await reproduce(subject));
  const tests = upgrade.hooks.filter(({ hook }) => hook.events.includes('test')).map(({ hook }) => hook.id);
  const hooks = (upgrade.reproduction.renders[0]?.hooks ?? []).flatMap((hook) => {
    const events = hook.events.filter((event) =>
      event === 'test'
        ? tests.includes(hook.id)
        : event.endsWith('-install') && !subject.settings.upgrade.disableHooks,
    );
    return events.length > 0 ? [{ ref: hook.ref, hook: { ...hook, events } }] : [];
  });
  // What a chart makes only while it is absent has not been lost: it was never there.
  return { ...upgrade, hooks, whatIf: () => Promise.resolve(undefined) };
}
