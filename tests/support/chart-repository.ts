import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { create } from 'tar';
import { sha256 } from './chart-server.js';

const [USERNAME, PASSWORD] = ['reader', 'let-me-in'];
const CREDENTIALS = btoa(`${USERNAME}:${PASSWORD}`);
const MANIFEST_TYPE = 'application/vnd.oci.image.manifest.v1+json';

/** Serves version 1.0.0 of the chart `app` on loopback, behind a password: by an index, and as `charts/app` by OCI. */
export class ChartRepository {
  requests = 0;
  private readonly server = createServer(({ url = '', headers }, response) => {
    this.requests++;
    if (headers.authorization !== `Basic ${CREDENTIALS}`)
      return void response.writeHead(401, { 'www-authenticate': 'Basic realm="charts"' }).end();
    const body = this.files[url.split('?')[0]!];
    if (body === undefined) return void response.writeHead(404).end();
    const type = url.includes('/manifests/') ? MANIFEST_TYPE : 'application/octet-stream';
    const head = {
      'content-type': type,
      'content-length': body.length,
      'docker-content-digest': sha256(body),
    };
    response.writeHead(200, head).end(body);
  });

  private constructor(
    private readonly files: Record<string, string | Buffer>,
    /** Of the OCI manifest. */
    readonly digest: string,
  ) {}

  static async start(folder: string): Promise<ChartRepository> {
    const archive = await create({ gzip: true, cwd: dirname(folder) }, [basename(folder)]).concat();
    const metadata = { apiVersion: 'v2', name: 'app', version: '1.0.0' };
    const config = JSON.stringify(metadata);
    const blob = (type: string, content: string | Buffer) => ({
      mediaType: `application/vnd.cncf.helm.${type}`,
      digest: sha256(content),
      size: content.length,
    });
    const manifest = JSON.stringify({
      schemaVersion: 2,
      config: blob('config.v1+json', config),
      layers: [blob('chart.content.v1.tar+gzip', archive)],
    });
    const repository = new ChartRepository(
      {
        '/index.yaml': JSON.stringify({
          apiVersion: 'v1',
          entries: { app: [{ ...metadata, urls: ['app-1.0.0.tgz'] }] },
        }),
        '/app-1.0.0.tgz': archive,
        '/v2/charts/app/tags/list': JSON.stringify({ tags: ['1.0.0'] }),
        '/v2/charts/app/manifests/1.0.0': manifest,
        [`/v2/charts/app/manifests/${sha256(manifest)}`]: manifest,
        [`/v2/charts/app/blobs/${sha256(config)}`]: config,
        [`/v2/charts/app/blobs/${sha256(archive)}`]: archive,
      },
      sha256(manifest),
    );
    await once(repository.server.listen(0, '127.0.0.1'), 'listening');
    return repository;
  }

  get host(): string {
    return `127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Writes what `helm repo add` and `helm registry login` would. */
  logIn(configHome: string): void {
    const repositories = [
      { name: 'ours', url: `http://${this.host}`, username: USERNAME, password: PASSWORD },
    ];
    writeFileSync(join(configHome, 'repositories.yaml'), JSON.stringify({ repositories }));
    mkdirSync(join(configHome, 'registry'), { recursive: true });
    writeFileSync(
      join(configHome, 'registry/config.json'),
      JSON.stringify({ auths: { [this.host]: { auth: CREDENTIALS } } }),
    );
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }
}
