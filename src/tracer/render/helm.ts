import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import type { HelmSettings } from '../../domain/helm-settings.js';
import { field, parseJson, stringAt } from '../../domain/json.js';
import { TraceFailure } from '../../domain/trace/failure.js';
import { helmVersionOf, type HelmVersion } from '../../flux/helm-version.js';
import { withIntegersMarked } from '../../flux/integers.js';
import { hooksOf, type RenderMode, type Renderable } from '../../flux/stored-release.js';
import { toJson } from '../../flux/go-yaml/read.js';
import { tooLarge } from '../../domain/trace/limits.js';
import { cannotWrite, type Workspace } from '../workspace.js';
import type { Answers, Overrides } from './answers.js';
import { openProxy, type Proxy } from './proxy.js';
import { runContained, type HelmProgram } from './subprocess.js';
import type { Chart } from '../load/deployed-chart.js';
import type { Seed } from '../load/pin.js';
import { pinnedArchive } from '../load/pinned-chart.js';

/** What every render of a trace shares. */
export interface Setting {
  readonly release: Renderable;
  readonly chart: Pick<Chart, 'archive' | 'findChanges'>;
  readonly answers: Answers;
  readonly space: Workspace;
}

export interface Variation {
  readonly mode: RenderMode;
  /** By default, an upgrade is rendered by the Helm that Flux has now. */
  readonly byStoredHelm?: boolean;
  /** Set for a render of the pinned chart. */
  readonly seed?: Seed;
  readonly overrides?: Overrides;
  /** Helm values to use instead of the release's. */
  readonly values?: unknown;
}

export interface Rendered {
  readonly manifest: string;
  readonly hooks: readonly string[];
  readonly version: HelmVersion;
  /** The chart as Helm would store it. Helm prints none if nothing is rendered. */
  readonly chart?: unknown;
  /** What Helm hands to a post-renderer. It is kept only if the release has `postRenderers`. */
  readonly handedOver?: string;
}

/**
 * One dry run. With the memory driver, helm reads no release from the cluster and checks no object against it, so
 * every request for an object is one of the chart's lookups.
 */
export async function runHelm(
  program: HelmProgram,
  { release, chart, answers, space }: Setting,
  settings: HelmSettings,
  { mode, seed, overrides, values: otherValues }: Variation,
  evicted?: AbortSignal,
): Promise<Rendered> {
  const { postRenderers, upgrade } = settings;
  const proxy = await openProxy(space.limits, (request, accept) =>
    answers.answer(request, accept, overrides),
  );
  try {
    // Paths start at the workspace, as helm would split a whole path at a comma or a colon.
    const folder = space.unique('helm');
    const files = {
      'values.json': withIntegersMarked(otherValues ?? release.values, settings),
      'history.json': historyOf(release, mode, upgrade.preserveValues),
      'kubeconfig.json': kubeconfig(proxy),
      'plugins/tee/plugin.yaml': plugin(existsSync(TEE) ? TEE : 'tee'),
    };
    for (const [name, content] of Object.entries(files))
      await space.write(`${folder}/${name}`, toJson(content));
    const archive = seed ? await pinnedArchive(chart.archive, seed, space.limits) : chart.archive;
    const copy = postRenderers.length > 0 ? `${folder}/handed-over.yaml` : undefined;
    const exit = await runContained(space, {
      program,
      args: [
        ...(mode === 'install'
          ? ['install']
          : ['upgrade', upgrade.preserveValues ? '--reuse-values' : '--reset-values']),
        `--namespace=${release.namespace}`,
        `--values=${folder}/values.json`,
        '--dry-run=server',
        // A `$ref` in values.schema.json would have helm fetch URLs and read files.
        '--skip-schema-validation',
        // Helm 4 takes this for a plugin's name, and Helm 3 for a program's.
        '--post-renderer=tee',
        ...(copy === undefined ? [] : [`--post-renderer-args=${copy}`]),
        '--output=json',
        '--',
        release.name,
        await space.write(`${folder}/chart.tgz`, archive),
      ],
      env: {
        HELM_DRIVER: 'memory',
        HELM_MEMORY_DRIVER_DATA: `${folder}/history.json`,
        HELM_PLUGINS: space.path(`${folder}/plugins`),
        KUBECONFIG: `${folder}/kubeconfig.json`,
        TZ: 'UTC',
      },
      signals: [proxy.broken, evicted],
    });
    if (!exit.ok) {
      const message = messageOf(exit.stderr);
      if (NOTHING_RENDERED.test(message)) return { manifest: '', hooks: [], version: '4.2' };
      throw failureOf(message);
    }
    const output = parseJson(exit.stdout);
    if (stringAt(output, 'name') !== release.name) {
      throw new TraceFailure('RenderFailed', 'helm did not print a release');
    }
    return {
      manifest: stringAt(output, 'manifest') ?? '',
      hooks: hooksOf(output),
      version: helmVersionOf(output),
      chart: field(output, 'chart'),
      handedOver: copy === undefined ? undefined : await readCopy(space, copy),
    };
  } finally {
    proxy.close();
  }
}

const TEE = '/usr/bin/tee';
const NOTHING_RENDERED =
  /^error while running post render on files: post-renderer "tee" produced empty output/;

/**
 * Flux always has a post-renderer. Given one, Helm 4 reformats the YAML before and after it, which changes some
 * values. With one that changes nothing, they are rewritten just as often as in Flux.
 */
function plugin(command: string): unknown {
  return {
    apiVersion: 'v1',
    type: 'postrenderer/v1',
    name: 'tee',
    version: '1.0.0',
    runtime: 'subprocess',
    runtimeConfig: { platformCommand: [{ command }] },
  };
}

async function readCopy(space: Workspace, name: string): Promise<string> {
  const { releaseBytes } = space.limits;
  if ((await stat(space.path(name))).size > releaseBytes) throw tooLarge('the output of helm', releaseBytes);
  return readFile(space.path(name), 'utf8');
}

/**
 * The smallest history that makes helm give the upgrade the wanted revision number. To preserve values, Helm takes the last revision's defaults and
 * values for the chart's defaults, and stores that: so the stored revision is made again from its defaults alone.
 */
function historyOf(release: Renderable, mode: RenderMode, preserveValues: boolean): unknown[] {
  if (mode === 'install') return [];
  const { name, namespace, chart, defaults, values, revision } = release;
  return [
    {
      name,
      namespace,
      version: mode.upgradeTo - 1,
      info: { status: 'deployed' },
      chart: { metadata: { apiVersion: 'v2', ...chart }, values: preserveValues ? defaults : undefined },
      config: preserveValues && mode.upgradeTo > revision ? values : undefined,
    },
  ];
}

function kubeconfig({ url }: Proxy): unknown {
  const name = 'rendergate';
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server: url } }],
    contexts: [{ name, context: { cluster: name } }],
    'current-context': name,
  };
}

const CLASSES: readonly (readonly [RegExp, string])[] = [
  [/^execution error at \(/, 'the chart calls fail or required'],
  [/unable to get apiresource/, 'the chart looks up an API group or version that is not served'],
  [
    /^YAML parse error|^error (merging manifests|while parsing post rendered)/,
    'the chart renders invalid YAML',
  ],
  [/^parse error at \(/, 'a template of the chart does not parse'],
  [/^chart requires kubeVersion/, 'the chart does not accept this version of Kubernetes'],
  [/^unknown flag|^invalid argument/, 'helm is older than 3.16'],
];

function messageOf(stderr: string): string {
  return /^Error: (?:[A-Z]+ FAILED: )?(.*)/ms.exec(stderr)?.[1] ?? '';
}

function failureOf(message: string): TraceFailure {
  if (!message.startsWith('error while running post render')) {
    return new TraceFailure('RenderFailed', classify(message), 'lasting');
  }
  // Once tee runs, it can only fail to write its copy.
  return /exited with error|exit status|signal: /.test(message)
    ? cannotWrite('helm could not save its output')
    : new TraceFailure('RenderFailed', 'tee is not on PATH, and tracing needs it');
}

/** Helm's message may quote a Secret, so only the kind of error and the template's path and line are reported. */
function classify(message: string): string {
  const what = CLASSES.find(([pattern]) => pattern.test(message))?.[1] ?? 'the chart fails to render';
  const place =
    /^(?:\w+ error at \(|template: |YAML parse error on |error merging manifests: \w+ )?[\w.-]+\/([\w./-]{1,200}(?::\d+)?)/.exec(
      message,
    );
  return place?.[1]?.includes('templates/') ? `${what} (${place[1]})` : what;
}
