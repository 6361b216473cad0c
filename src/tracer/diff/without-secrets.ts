/** Masking by experiment: what comes from a Secret is what changes in a render with every Secret altered. */
import { isRecord } from '../../domain/json.js';
import { refId, sameKind, SECRET } from '../../domain/refs.js';
import { unlessTransient } from '../../domain/trace/failure.js';
import type { RenderMode } from '../../flux/stored-release.js';
import { refOf } from '../inputs/inputs.js';
import type { Manifest } from '../render/manifest.js';
import type { Subject } from '../upgrade/subject.js';
import { withValueAt } from '../../domain/paths.js';
import { alterText, mapScalars, throughBase64 } from '../inputs/alter.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/**
 * The objects and hooks of a render that has no Secret value in it. `isSecret` picks the Helm values, and the values of
 * other inputs, that count as secret too. A chart may refuse altered values, such as a certificate, so it is then
 * rendered without them. Resolves to undefined if it fails both ways.
 */
export async function renderWithoutSecrets(
  { render, answers, release, stored, vocabulary, observer }: Subject,
  mode: RenderMode,
  isSecret: (text: string) => boolean,
): Promise<Manifest | undefined> {
  observer.step?.('rendering it with altered Secrets to see what to mask');
  const own = new Set([...stored.objects, ...stored.hooks].map(({ id }) => id));
  // An object that the chart keeps may have got a key from a Secret in an earlier upgrade.
  const namedData = (data: unknown): unknown =>
    isRecord(data) ? Object.fromEntries(Object.entries(data).filter(([key]) => vocabulary.names(key))) : data;
  const attempt = async (change: (text: string) => string | undefined): Promise<Manifest | undefined> => {
    const changePicked = (value: unknown): unknown =>
      mapScalars(value, (text) => (isSecret(text) ? change(text) : text));
    const overrides = answers.lookups.flatMap(({ query, objects }) =>
      objects.filter(isRecord).map((object) => {
        const id = refId(refOf(query, object));
        const data = own.has(id) ? namedData(object.data) : object.data;
        const picked = changePicked({ ...object, data });
        const changed = sameKind(query, SECRET)
          ? {
              data: mapScalars(data, throughBase64(change)),
              metadata: withValueAt(object.metadata, ['annotations', LAST_APPLIED], undefined),
            }
          : { ...(isRecord(picked) && picked), apiVersion: object.apiVersion, kind: object.kind };
        const isHidden = sameKind(query, SECRET) && change('') === undefined;
        return [id, isHidden ? undefined : { ...object, ...changed }] as const;
      }),
    );
    const values = changePicked(release.values);
    const rendered = await render({ mode, values, overrides: { objects: new Map(overrides) } }).catch(
      unlessTransient,
    );
    return rendered && [...rendered.objects, ...rendered.hooks];
  };
  return (await attempt((text) => alterText(text, vocabulary))) ?? attempt(() => undefined);
}
