import type { Json, Manifest } from './api.js';

export const FORCE_AT = 'reconcile.fluxcd.io/forceAt';
export const REQUESTED_AT = 'reconcile.fluxcd.io/requestedAt';
export const LEDGER = 'rendergate.dev/ledger';
export const PAUSE = 'rendergate.dev/pause';

/** Neither the stand-in nor the real controller sees a release with this label. */
export const DETACHED = 'test.rendergate.dev/detached';

/** `namespace/name`. */
export function idOf({ metadata }: Manifest): string {
  return `${metadata.namespace}/${metadata.name}`;
}

export function conditionOf(release: Manifest, type: string): Json {
  return release.status?.conditions?.find((condition: Json) => condition.type === type);
}

/** The newest Helm revision that the status records, or 0. */
export function revisionOf(release: Manifest): number {
  return Math.max(0, ...(release.status?.history ?? []).map(({ version }: Json) => version));
}

/** Whether Flux has finished with all that was asked of it, well or badly. */
export function isIdle(release: Manifest): boolean {
  const { metadata, status } = release;
  const requested = metadata.annotations?.[REQUESTED_AT];
  return (
    status?.observedGeneration === metadata.generation &&
    (requested === undefined || requested === status.lastHandledReconcileAt) &&
    conditionOf(release, 'Reconciling') === undefined
  );
}
