import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { create } from 'tar';
import { parse } from 'yaml';
import { object, type Api, type Manifest } from './api.js';
import { HELM_CHART } from './crds.js';
import { output, tempDir } from './processes.js';

export function sha256(content: string | Buffer): string {
  return `sha256:${createHash('sha256').update(content).digest('hex')}`;
}

/** Far quicker than `helm package`, which also refuses a chart that lacks a dependency, as other tools do not. */
function archiveOf(folder: string): Promise<Buffer> {
  return create({ gzip: true, portable: true, noMtime: true, cwd: dirname(folder) }, [
    basename(folder),
  ]).concat();
}

/** Plays source-controller: serves chart archives on loopback, and says where in a HelmChart's status. */
export class ChartServer {
  private readonly packaged = new Map<string, Promise<Buffer>>();
  private readonly served = new Map<string, Buffer>();
  private readonly server = createServer((request, response) => {
    const archive = this.served.get(request.url ?? '');
    response.writeHead(archive ? 200 : 404).end(archive);
  });

  private constructor(private readonly api: Api) {}

  static async start(api: Api): Promise<ChartServer> {
    const charts = new ChartServer(api);
    await once(charts.server.listen(0, '127.0.0.1'), 'listening');
    return charts;
  }

  /** Creates or updates the HelmChart `namespace/name`. */
  async publish(id: string, folder: string, version?: string): Promise<Manifest> {
    const chart = parse(readFileSync(join(folder, 'Chart.yaml'), 'utf8'));
    const revision = version ?? String(chart.version);
    const archive = await (version === undefined ? archiveOf(folder) : this.package(folder, version));
    const path = `helmchart/${id}/${chart.name}-${revision}.tgz`;
    this.served.set(`/${path}`, archive);
    const spec = { chart: chart.name, interval: '1h', sourceRef: { kind: 'HelmRepository', name: 'test' } };
    const source = await this.api.apply(object(HELM_CHART, id, { spec }));
    const now = new Date().toISOString();
    return this.api.patchStatus(source, {
      observedGeneration: source.metadata.generation,
      conditions: [
        { type: 'Ready', status: 'True', reason: 'Succeeded', message: '', lastTransitionTime: now },
      ],
      artifact: {
        url: `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/${path}`,
        path,
        revision,
        digest: sha256(archive),
        size: archive.length,
        lastUpdateTime: now,
      },
    });
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  private package(folder: string, version: string): Promise<Buffer> {
    const key = `${folder}@${version}`;
    if (!this.packaged.has(key)) {
      const dir = tempDir('package');
      const done = output('helm', ['package', folder, '--version', version, '--destination', dir]);
      this.packaged.set(
        key,
        done.then(() => readFileSync(join(dir, readdirSync(dir)[0]!))),
      );
    }
    return this.packaged.get(key)!;
  }
}
