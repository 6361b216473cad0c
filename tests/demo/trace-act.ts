import { join } from 'node:path';
import { CONFIG_MAP, object } from '../support/api.js';
import { clusterGate, clusterGateCrd } from '../support/cluster-gates.js';
import { installCrds } from '../support/crds.js';
import { eventually, found } from '../support/eventually.js';
import type { Flux } from '../support/flux.js';
import { ROOT } from '../support/processes.js';
import { rendergate, type Controller } from '../support/rendergate.js';
import { act, elapsed, say } from './narration.js';

/** A labelled release follows a looked-up value. The controller must run with `--trace`. */
export async function traceAct(flux: Flux, controller: Controller, kubeconfig: string): Promise<void> {
  const { api } = flux;
  const labels = { 'rendergate.dev/trace': 'enabled' };
  const input = (value: string) => object(CONFIG_MAP, 'shop/banner-input', { data: { value } });
  const output = async () => (await api.get(object(CONFIG_MAP, 'shop/banner-output'))).data.value;

  act('Any other release needs only a label: rendergate finds its lookups by itself');
  await installCrds(api, [clusterGateCrd()]);
  await api.ensureNamespace('shop');
  await api.applyAll([
    clusterGate('traced', { target: { selector: { matchLabels: labels } }, trace: {} }),
    input('closed'),
  ]);
  const release = await flux.install({
    id: 'shop/banner',
    chart: join(ROOT, 'tests/support/charts/traced'),
    metadata: { labels },
  });
  say('$ rendergate trace shop/banner');
  const { stdout } = await rendergate(['trace', 'shop/banner', `--kubeconfig=${kubeconfig}`]);
  for (const line of stdout.split('\n').filter(Boolean)) say(`  ${line}`);
  await controller.logged({ target: /shop\/banner$/, standing: 'in sync' });

  say(`The chart's ConfigMap says "${await output()}". Its input is changed to "open".`);
  const change = performance.now();
  await api.apply(input('open'));
  const { at } = await found(() => flux.forces(release)[0]);
  say(`${elapsed(change, at).padStart(8)}  forced, once a render and a dry run have shown what that will do`);
  await eventually(async () => (await output()) === 'open');
  say(`${elapsed(change).padStart(8)}  the chart's ConfigMap says "${await output()}"`);

  act('A force that would do harm is held');
  await flux.idle(release);
  say('The input is deleted. An upgrade would now put the chart\'s default in place of "open".');
  await api.delete(input('open'));
  const { reason, msg } = await controller.logged({ target: /shop\/banner$/, reason: 'FallBack' });
  say(`  ${reason}: ${msg}`);
  say(`Nothing was forced, and the chart's ConfigMap still says "${await output()}".`);
}
