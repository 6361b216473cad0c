import { ALL_RIGHTS, type Account } from '../support/cluster.js';
import { sleep } from '../support/eventually.js';
import { HttpRelay } from '../support/relay-http.js';
import { number, type Row } from './report.js';
import { Site } from './site.js';

export async function idle(): Promise<Row[]> {
  const site = await Site.start({ audit: true });
  const { cluster } = site;
  const story = await site.story('idle');
  const start = async (name: string, args: string[], server?: string): Promise<Account> => {
    const account = await cluster.account(`idle/${name}`, ALL_RIGHTS);
    const kubeconfig = cluster.writeKubeconfig({ token: account.token, namespace: 'idle', server });
    await site.controller({ kubeconfig, env: story.env, args });
    return account;
  };
  const relay = site.keep(await HttpRelay.start(cluster, { protocol: 'HTTP/1.1' }));
  const stock = await start('stock', []);
  const oldProtocol = await start('old-protocol', [], relay.url);
  const leader = await start('leader', ['--leader-elect']);
  const poller = await cluster.account('idle/poller', ALL_RIGHTS);
  await site.baseline('poller', [story], poller.token);

  const from = Date.now() + 2000;
  await sleep(63_000);
  const rate = (account: Account) => requestsPerMinute(account, from);
  const row = (who: string, account: Account) => ({
    measure: `API requests a minute: ${who}`,
    figure: number(rate(account), 1),
  });
  return [
    row('the poller', poller),
    { ...row('default flags', stock), target: 'at most 9', met: rate(stock) <= 9 },
    row('over HTTP/1.1', oldProtocol),
    row('with `--leader-elect`', leader),
  ];
}

/** A watch may outlast the minute, so each counts by how often its own timeout makes it start again. */
function requestsPerMinute(account: Account, from: number): number {
  const renewals = new Map<string, number>();
  let others = 0;
  for (const { verb, objectRef, requestURI, requestReceivedTimestamp } of account.requests()) {
    const at = Date.parse(requestReceivedTimestamp);
    if (verb === 'watch')
      renewals.set(JSON.stringify(objectRef), 60 / Number(/timeoutSeconds=(\d+)/.exec(requestURI)![1]));
    else if (at >= from && at < from + 60_000) others++;
  }
  return [...renewals.values()].reduce((sum, rate) => sum + rate, others);
}
