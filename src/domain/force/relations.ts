/** How releases refer to each other. */
import { arrayAt, stringAt } from '../json.js';
import type { KubeObject } from '../objects.js';
import { HELM_RELEASE, type Ref } from '../refs.js';

export function dependenciesOf(release: KubeObject | undefined): Ref[] {
  return arrayAt(release, 'spec', 'dependsOn').flatMap((each) => {
    const name = stringAt(each, 'name');
    const namespace = stringAt(each, 'namespace') ?? release?.metadata.namespace;
    return name === undefined ? [] : { ...HELM_RELEASE, namespace, name };
  });
}

/** By the labels that Flux puts on each object of a release. */
export function releaseOwning({ metadata }: KubeObject): Ref | undefined {
  const [namespace, name] = ['namespace', 'name'].map((key) =>
    stringAt(metadata.labels, `helm.toolkit.fluxcd.io/${key}`),
  );
  return namespace && name ? { ...HELM_RELEASE, namespace, name } : undefined;
}
