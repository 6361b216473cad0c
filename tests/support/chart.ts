import { join } from 'node:path';
import { object, type Json, type Manifest } from './api.js';
import type { Cluster } from './cluster.js';
import { parseManifests } from './crds.js';
import { output, ROOT } from './processes.js';
import { Controller } from './rendergate.js';

export const CHART = join(ROOT, 'charts/rendergate');
export const DEPLOYMENT = { apiVersion: 'apps/v1', kind: 'Deployment' };

/** What `helm template` gives for the release `rendergate` in the namespace `ops`. */
export async function renderChart(values: Json = {}, flags: readonly string[] = []): Promise<Manifest[]> {
  const args = ['template', 'rendergate', CHART, '--namespace=ops', '--values=-', ...flags];
  return parseManifests(await output('helm', args, { input: JSON.stringify(values) }));
}

export function only(manifests: readonly Manifest[], kind: string): Manifest {
  const [first, ...others] = manifests.filter((manifest) => manifest.kind === kind);
  if (!first || others.length > 0) throw new Error(`Expected exactly one ${kind}`);
  return first;
}

/** One release of the chart on a test cluster, in a namespace that enforces the restricted Pod Security profile. */
export class ChartRelease {
  constructor(
    private readonly cluster: Cluster,
    readonly name = 'rendergate',
    readonly namespace = 'ops',
  ) {}

  /** Installs or upgrades. Values that are not given go back to their defaults. */
  async install(values: Json = {}): Promise<void> {
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await this.cluster.api.apply(
      object({ apiVersion: 'v1', kind: 'Namespace' }, this.namespace, { metadata: { labels } }),
    );
    await this.helm(['upgrade', '--install', this.name, CHART, '--reset-values', '--values=-'], values);
  }

  async uninstall(): Promise<void> {
    await this.helm(['uninstall', this.name]);
  }

  helm(args: readonly string[], values: Json = {}): Promise<string> {
    const connection = [`--kubeconfig=${this.cluster.kubeconfig}`, `--namespace=${this.namespace}`];
    return output('helm', [...args, ...connection], { input: JSON.stringify(values) });
  }

  async podTemplate(): Promise<Json> {
    const labelSelector = `app.kubernetes.io/instance=${this.name}`;
    const deployments = await this.cluster.api.list(DEPLOYMENT, { namespace: this.namespace, labelSelector });
    return only(deployments, 'Deployment').spec.template;
  }

  /** Whether the pods' service account may do something, such as `can('get', 'secrets', 'namespace/name')`. */
  async can(verb: string, groupResource: string, id = ''): Promise<boolean> {
    const [resource, ...group] = groupResource.split('.');
    const [name, namespace] = id.split('/').reverse();
    const spec = {
      user: `system:serviceaccount:${this.namespace}:${(await this.podTemplate()).spec.serviceAccountName}`,
      resourceAttributes: { verb, group: group.join('.'), resource, namespace, name },
    };
    const reviews = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    return (await this.cluster.api.request('POST', reviews, { spec })).status.allowed;
  }

  /** Stands in for the kubelet: has the pod admitted, then runs the executable with its arguments, environment and account. */
  async startPod(): Promise<Controller> {
    const { metadata, spec } = await this.podTemplate();
    const pod = { metadata: { ...metadata, generateName: 'rendergate-' }, spec };
    await this.cluster.api.request('POST', `/api/v1/namespaces/${this.namespace}/pods?dryRun=All`, pod);
    const { kubeconfig } = await this.cluster.account(`${this.namespace}/${spec.serviceAccountName}`);
    const [{ args, env = [] }] = spec.containers;
    const variables = env.map(({ name, value = '' }: Json) => [name, value]);
    if (args[0] !== 'run') throw new Error(`The container's command is ${args[0]}`);
    return Controller.start({ kubeconfig, args: args.slice(1), env: Object.fromEntries(variables) });
  }
}
