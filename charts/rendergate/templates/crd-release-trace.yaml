{{- if and .Values.gates.enabled .Values.gates.installCRD }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releasetraces.rendergate.dev
  labels:
    app.kubernetes.io/name: rendergate
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: rendergate.dev
  scope: Namespaced
  names:
    kind: ReleaseTrace
    listKind: ReleaseTraceList
    plural: releasetraces
    singular: releasetrace
  versions:
    - name: v1alpha1
      served: true
      storage: true
      # Only the controller writes, so status is no subresource, and one request writes the whole record.
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.standing}
        - {name: Hold, type: string, jsonPath: .status.hold}
        - {name: Cause, type: string, jsonPath: .status.cause}
        - {name: Last force, type: date, jsonPath: '.status.forces[0].time'}
        - {name: Outcome, type: string, jsonPath: '.status.forces[0].outcome'}
        - {name: Gate, type: string, priority: 1, jsonPath: .status.gate}
        - {name: Plan, type: string, priority: 1, jsonPath: .status.planId}
        - {name: Message, type: string, priority: 1, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          description: >-
            What rendergate knows of the traced HelmRelease of the same name: its state, the plan for a force, and the
            last forces. It holds the names of objects and fields, and never a value. Only the controller writes it.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                releaseUID: {type: string, description: The uid of the HelmRelease. The record says nothing about any other.}
            status:
              type: object
              # A newer controller may add fields while another Helm release still owns this CRD.
              x-kubernetes-preserve-unknown-fields: true
              # Or managedFields would repeat every key.
              x-kubernetes-map-type: atomic
              properties:
                controller:
                  description: The controller that keeps this record. No other deletes it.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    namespace: {type: string, description: The controller's own namespace.}
                    lease: {type: string, description: Its Lease in that namespace. Unset without leader election.}
                    selector: {type: string, description: Its --watch-label-selector. Set only without a Lease.}
                    observe: {type: boolean, description: It runs with --observe.}
                    warning: {type: string, description: 'Set if it has not found helm-controller, or does not know its version.'}
                gate: {type: string, description: 'The ClusterGate whose verdict this is. Of several, the one with the worst.'}
                cluster: {type: string, description: 'The remote cluster, by the Secret with its kubeconfig.'}
                targetNamespace: {type: string, description: Set if the release deploys to another namespace.}
                releaseGeneration: {type: integer, description: The generation of the HelmRelease that the verdict is about.}
                revision: {type: integer, description: The newest Helm revision at that time.}
                standing: {type: string, description: 'The state for people: failed, held, stale, unknown, waiting or in sync.'}
                reason: {type: string}
                message: {type: string}
                missing:
                  description: Up to 20 objects that are missing or stale.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                unserved:
                  description: Kinds that the chart looks up and the cluster does not serve.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                hold: {type: string, description: 'The reason, if the release is held or failed.'}
                cause: {type: string, description: Why the release is stale.}
                causes:
                  description: The inputs that were created, changed or deleted. One without a name is a list.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                planId: {type: string, description: The value of rendergate.dev/approve that approves this plan.}
                plan:
                  description: What a force would do, in the fields of `rendergate trace -o json`.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nextAttempt: {type: string, description: When a force that is waiting may be sent.}
                command: {type: string, description: A command that moves things on.}
                approve: {type: string, description: The command that approves the plan. Set only if an approval would help.}
                approval: {type: string, description: Why the approval on the release does nothing.}
                allowanceError: {type: string, description: Why an entry of rendergate.dev/allow is ignored.}
                approved: {type: boolean, description: 'The plan is approved, and has not been forced yet.'}
                waveError: {type: string, description: What is wrong with rendergate.dev/wave.}
                haltedBy: {type: string, description: The input whose halted rollout holds the release.}
                notReady: {type: string, description: 'Flux''s reason, if the release is not Ready.'}
                pauseHistory:
                  description: The last 20 pauses that `rendergate pause` set, with the self-reported user and the reason.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                mismatch:
                  description: Set while the newest revision comes from a force that did not go as planned.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                forces:
                  description: The last 20 forces, the newest first.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      time: {type: string, description: When the force was sent.}
                      cause: {type: string}
                      planId: {type: string}
                      changes: {type: array, items: {type: string}, description: What the plan was to change.}
                      approved: {type: boolean, description: A person approved the plan.}
                      approvedBy: {type: string, description: 'Who did, as `rendergate approve` reported it.'}
                      revision: {type: integer, description: 'The Helm revision that the force made, if it made one.'}
                      outcome: {type: string, description: 'repaired, futile, failed, swallowed, unanswered or withdrawn. Unset until the force has ended.'}
                      message: {type: string, description: What went wrong.}
                memory:
                  description: What the chart's lookups found when the release was last in sync. It is for the controller.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
{{- end }}
