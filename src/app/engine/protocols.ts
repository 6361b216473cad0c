import type { Kind } from '../../domain/refs.js';
import type { Protocol } from '../../domain/force/protocol.js';
import { gardener } from '../../targets/gardener.js';
import { helmRelease } from '../../targets/helm-release.js';

export function protocolOf(kind: Kind): Protocol | undefined {
  return [helmRelease, gardener].find((protocol) => protocol.handles(kind));
}

export function canForce(kind: Kind): boolean {
  return protocolOf(kind) !== undefined;
}
