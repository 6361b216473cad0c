import { CONFIG_MAP, object, type Api } from './api.js';
import { eventually } from './eventually.js';

/**
 * Refuses a copy of the value `bad`, but not in a dry run: harm that cannot be foreseen, like a quota that fills. The
 * label `bad-copies` exempts a Namespace.
 */
export async function refuseBadCopies(api: Api): Promise<void> {
  const type = (kind: string) => ({ apiVersion: 'admissionregistration.k8s.io/v1', kind });
  const rule = {
    apiGroups: [''],
    apiVersions: ['v1'],
    operations: ['CREATE', 'UPDATE'],
    resources: ['configmaps'],
  };
  const namespaceSelector = { matchExpressions: [{ key: 'bad-copies', operator: 'DoesNotExist' }] };
  const expression = `request.dryRun || object.metadata.name != 'copy' || object.data.value != 'bad'`;
  await api.applyAll([
    object(type('ValidatingAdmissionPolicy'), 'bad-copies', {
      spec: { matchConstraints: { resourceRules: [rule], namespaceSelector }, validations: [{ expression }] },
    }),
    object(type('ValidatingAdmissionPolicyBinding'), 'bad-copies', {
      spec: { policyName: 'bad-copies', validationActions: ['Deny'] },
    }),
  ]);
  const probe = object(CONFIG_MAP, 'default/copy', { data: { value: 'bad' } });
  await eventually(() =>
    api.apply(probe).then(
      () => api.delete(probe).then(() => false),
      (error) => String(error).includes('bad-copies'),
    ),
  );
}
