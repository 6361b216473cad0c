import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from './api.js';
import { eventually, Hopeless } from './eventually.js';
import { freePort } from './ports.js';
import { Child, tempDir } from './processes.js';

export interface Series {
  metric: Record<string, string>;
  values: [number, string][];
}

/** A real Prometheus on loopback, which scrapes and evaluates several times a second. */
export class Prometheus {
  private readonly started = Date.now() / 1000;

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

  /** Every series that the query has given since the start. */
  async history(query: string): Promise<Series[]> {
    const range = { start: `${this.started}`, end: `${Date.now() / 1000}`, step: '0.5' };
    return (await this.get('query_range', { query, ...range })).result;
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
