import { expect } from '@jest/globals';
import type { Json } from './api.js';
import type { ProcessOptions } from './processes.js';
import { rendergate } from './rendergate.js';
import type { App, TraceBed } from './trace-bed.js';

/** `rendergate trace NAMESPACE/NAME` on a bed that a `beforeAll` starts. `report` is its JSON, with the exit code. */
export function traceCommand(bed: () => TraceBed) {
  const trace = (app: Pick<App, 'id'>, args: string[] = [], options?: ProcessOptions) =>
    rendergate(['trace', app.id, `--kubeconfig=${bed().cluster.kubeconfig}`, ...args], options);

  async function report(app: App, args: string[] = [], options?: ProcessOptions): Promise<Json> {
    const { code, stdout, stderr } = await trace(app, ['-o', 'json', ...args], options);
    expect(stderr).toBe('');
    return { code, ...JSON.parse(stdout) };
  }
  return { trace, report };
}

export const unknown = (reason: string, message: RegExp) => ({
  reason,
  message: expect.stringMatching(message),
});
