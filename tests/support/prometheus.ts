import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from './api.js';
import { eventually, Hopeless } from './eventually.js';
import { freePort } from './ports.js';
import { Child, tempDir } from './processes.js';

/** A real Prometheus on loopback, which scrapes and evaluates several times a second. */
export class Prometheus {
  private constructor(
    private readonly url: string,
    private readonly child: Child,
  ) {}

  static async start(scrapeConfig: Json, rules: Json): Promise<Prometheus> {
    const dir = tempDir('prometheus');
    const config = {
      global: { scrape_interval: '500ms', evaluation_interval: '500ms' },
      scrape_configs: [scrapeConfig],
      rule_files: ['rules.json'],
    };
    writeFileSync(join(dir, 'rules.json'), JSON.stringify(rules));
    writeFileSync(join(dir, 'config.json'), JSON.stringify(config));
    const address = `127.0.0.1:${await freePort()}`;
    const child = new Child('prometheus', [
      `--config.file=${dir}/config.json`,
      `--storage.tsdb.path=${dir}/data`,
      `--web.listen-address=${address}`,
    ]);
    await eventually(async () => {
      if (!child.running) throw new Hopeless(`Prometheus has exited:\n${child.stderr}`);
      return (await fetch(`http://${address}/-/ready`)).ok;
    });
    return new Prometheus(`http://${address}`, child);
  }

  /**
   * The labels of a series for which the query has given a number at some scrape. A range query would not do: a late
   * scrape is followed by the next within less than its step, and a series that only the first had falls in between.
   */
  async labelsOnceGiven(query: string): Promise<string[] | undefined> {
    const [scrapes] = (await this.get('query', { query: 'up[1h]' })).result;
    for (const [time] of scrapes.values.reverse()) {
      const { result } = await this.get('query', { query, time: `${time}` });
      const series = result.find(({ value }: Json) => Number.isFinite(Number(value[1])));
      if (series) return Object.keys(series.metric);
    }
    return undefined;
  }

  /** The alerts that are pending or firing. */
  async alerts(): Promise<Json[]> {
    return (await this.get('alerts')).alerts;
  }

  async rules(): Promise<Json[]> {
    return (await this.get('rules')).groups.flatMap((group: Json) => group.rules);
  }

  async stop(): Promise<void> {
    await this.child.stop('SIGKILL');
  }

  private async get(path: string, parameters: Record<string, string> = {}): Promise<Json> {
    const response = await fetch(`${this.url}/api/v1/${path}?${new URLSearchParams(parameters)}`);
    const { data, error }: Json = await response.json();
    if (!response.ok) throw new Error(`${path} ${JSON.stringify(parameters)}: ${error}`);
    return data;
  }
}
