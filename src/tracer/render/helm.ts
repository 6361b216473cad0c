import { parseJson, stringAt } from '../../domain/json.js';
import type { Answers, Overrides } from './answers.js';
import { TraceFailure } from '../failure.js';
import { openProxy, type Certificate, type Proxy } from './proxy.js';
import { helmMajorOf, hooksOf, type RenderMode, type StoredRelease } from '../fetch/stored-release.js';
import { runContained } from './subprocess.js';
import type { Workspace } from '../workspace.js';
import { zoneinfo } from './zoneinfo.js';

/** What every render of a pass shares. */
export interface Setting {
  readonly release: Pick<
    StoredRelease,
    'name' | 'namespace' | 'chart' | 'values' | 'integers' | 'manifest' | 'hooks'
  >;
  readonly chartPath: string;
  readonly answers: Answers;
  readonly certificate: Certificate;
  readonly space: Workspace;
}

export interface Variation {
  readonly mode: RenderMode;
  /** Hours east of UTC. */
  readonly zone?: number;
  readonly overrides?: Overrides;
}

export interface Rendered {
  readonly manifest: string;
  readonly hooks: readonly string[];
  readonly helmMajor: 3 | 4;
}

/**
 * One dry run. With the memory driver, helm reads no release from the cluster and checks no object against it, so
 * every request for an object is one of the chart's lookups.
 */
export async function runHelm(setting: Setting, { mode, zone, overrides }: Variation): Promise<Rendered> {
  const { release, chartPath, answers, certificate, space } = setting;
  const proxy = await openProxy(certificate, space.limits, (request, accept) =>
    answers.answer(request, accept, overrides),
  );
  try {
    // Named from the workspace, as helm would split a whole path at a comma or a colon.
    const [valuesFile, historyFile, kubeconfigFile] = [
      space.unique('values.json'),
      space.unique('history.json'),
      space.unique('kubeconfig.json'),
    ];
    await space.write(valuesFile, JSON.stringify(release.values));
    await space.write(historyFile, JSON.stringify(history(release, mode)));
    await space.write(kubeconfigFile, JSON.stringify(kubeconfig(proxy, certificate)));
    const exit = await runContained(space, {
      program: 'helm',
      args: [
        ...(mode === 'install' ? ['install'] : ['upgrade', '--reset-values']),
        `--namespace=${release.namespace}`,
        `--values=${valuesFile}`,
        ...release.integers.map((assignment) => `--set=${assignment}`),
        '--dry-run=server',
        // A `$ref` in values.schema.json would have helm fetch URLs and read files.
        '--skip-schema-validation',
        '--output=json',
        '--',
        release.name,
        chartPath,
      ],
      env: {
        HELM_DRIVER: 'memory',
        HELM_MEMORY_DRIVER_DATA: historyFile,
        KUBECONFIG: kubeconfigFile,
        TZ: zone === undefined ? 'UTC' : await space.write(space.unique('zoneinfo'), zoneinfo(zone)),
      },
      signal: proxy.broken,
    });
    if (!exit.ok) throw new TraceFailure('RenderFailed', classify(exit.stderr), 'lasting');
    const output = parseJson(exit.stdout);
    if (stringAt(output, 'name') !== release.name) {
      throw new TraceFailure('RenderFailed', 'helm did not print a release');
    }
    return {
      manifest: stringAt(output, 'manifest') ?? '',
      hooks: hooksOf(output),
      helmMajor: helmMajorOf(output),
    };
  } finally {
    proxy.close();
  }
}

/** The least that has helm number an upgrade as wanted. */
function history({ name, namespace, chart }: Setting['release'], mode: RenderMode): unknown[] {
  if (mode === 'install') return [];
  const metadata = { apiVersion: 'v2', ...chart };
  return [
    { name, namespace, version: mode.upgradeTo - 1, info: { status: 'deployed' }, chart: { metadata } },
  ];
}

function kubeconfig({ url, token }: Proxy, { cert }: Certificate): unknown {
  const name = 'rendergate';
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server: url, 'certificate-authority-data': btoa(cert) } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
}

const CLASSES: readonly (readonly [RegExp, string])[] = [
  [/^execution error at \(/, 'the chart calls fail or required'],
  [/unable to get apiresource/, 'the chart looks up an API group or version that is not served'],
  [/^YAML parse error/, 'the chart renders invalid YAML'],
  [/^parse error at \(/, 'a template of the chart does not parse'],
  [/^chart requires kubeVersion/, 'the chart does not accept this version of Kubernetes'],
  [/^unknown flag|^invalid argument/, 'helm is older than 3.16'],
  [/missing in charts\/ directory/, 'the chart lacks one of its dependencies'],
];

/** Helm's message may quote a Secret. Its class, and the place that helm names before any of the chart's words, do not. */
function classify(stderr: string): string {
  const message = /^Error: (?:[A-Z]+ FAILED: )?(.*)/ms.exec(stderr)?.[1] ?? '';
  const what = CLASSES.find(([pattern]) => pattern.test(message))?.[1] ?? 'the chart fails to render';
  const place =
    /^(?:\w+ error at \(|template: |YAML parse error on )?[\w.-]+\/([\w./-]{1,200}(?::\d+)?)/.exec(message);
  return place?.[1]?.includes('templates/') ? `${what} (${place[1]})` : what;
}
