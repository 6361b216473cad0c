{{- if and .Values.gates.enabled .Values.gates.installCRD }}
{{- include "rendergate.clusterGateCRD" . }}
{{- end }}
{{- /* A named template, so that trace-gate.yaml can check its values against the schema. */}}
{{- define "rendergate.clusterGateCRD" }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustergates.rendergate.dev
  labels:
    app.kubernetes.io/name: rendergate
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: rendergate.dev
  scope: Cluster
  names:
    kind: ClusterGate
    listKind: ClusterGateList
    plural: clustergates
    singular: clustergate
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .status.mode}
        - {name: Targets, type: integer, jsonPath: .status.counts.targets}
        - {name: Satisfied, type: integer, jsonPath: .status.counts.satisfied}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: >-
            A ClusterGate says that, given some inputs, some objects must exist. When one does not, rendergate
            forces the target that renders it.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The targets, the inputs to wait for, and what must then exist.
              type: object
              required: [target]
              x-kubernetes-validations:
                - rule: has(self.expect) || has(self.trace)
                  message: needs expect, trace or both
                - rule: >-
                    !has(self.trace) || (self.target.?kind.orValue('HelmRelease') == 'HelmRelease' &&
                    self.target.?apiGroup.orValue('helm.toolkit.fluxcd.io') == 'helm.toolkit.fluxcd.io')
                  fieldPath: .trace
                  message: is for HelmReleases only
                - rule: has(self.trace) || self.?mode.orValue('Force') != 'Approve'
                  fieldPath: .mode
                  message: can be Approve only with trace
              properties:
                target:
                  description: >-
                    What to force: one object by name, or all that match selector and where. Each is evaluated and
                    rate-limited separately.
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.name) != (has(self.selector) || has(self.where))
                      message: needs either name, or selector and/or where
                    - rule: has(self.kind) || self.?apiGroup.orValue('helm.toolkit.fluxcd.io') == 'helm.toolkit.fluxcd.io'
                      fieldPath: .kind
                      message: is required with apiGroup
                    - rule: >-
                        !has(self.name) || has(self.__namespace__) || self.?kind.orValue('HelmRelease') != 'HelmRelease' ||
                        self.?apiGroup.orValue('helm.toolkit.fluxcd.io') != 'helm.toolkit.fluxcd.io'
                      fieldPath: .namespace
                      message: is required with the name of a HelmRelease
                    - &secretsByLabel
                      rule: >-
                        has(self.name) || self.?kind.orValue('') != 'Secret' || self.?apiGroup.orValue('') != '' ||
                        (has(self.selector) && ((has(self.selector.matchLabels) && size(self.selector.matchLabels) > 0) ||
                        (has(self.selector.matchExpressions) &&
                        self.selector.matchExpressions.exists(e, e.operator in ['In', 'Exists']))))
                      fieldPath: .selector
                      message: must require a label, because a gate may not watch all Secrets
                  properties:
                    apiGroup:
                      description: The target's API group. By default Flux's for a HelmRelease, else the core group.
                      type: string
                      maxLength: 253
                      pattern: &apiGroupPattern ^([a-z0-9][-a-z0-9.]*)?$
                    kind:
                      description: >-
                        The target's kind, by default HelmRelease. The kinds of extensions.gardener.cloud can be
                        forced too; any other needs mode Observe.
                      type: string
                      maxLength: 63
                      pattern: &kindPattern ^[A-Za-z][-A-Za-z0-9]*$
                    namespace:
                      description: The namespace of the named target, or the only one in which to select.
                      type: string
                      maxLength: 63
                      pattern: &namespacePattern ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    name:
                      description: The name of the one target.
                      type: string
                      maxLength: 253
                      pattern: &namePattern ^[^/%\x00-\x1f\x7f-\x9f]+$
                      not: &dots {enum: ['.', '..']}
                    selector: &selector
                      description: Selects objects by their labels. An empty selector matches all.
                      type: object
                      x-kubernetes-map-type: atomic
                      properties:
                        matchLabels:
                          description: Labels that an object must have, with these values.
                          type: object
                          maxProperties: 16
                          additionalProperties: &labelValue
                            type: string
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-\w.]*[A-Za-z0-9])?)?$
                          x-kubernetes-validations:
                            - rule: self.all(key, key.matches('^([a-z0-9][-a-z0-9.]{0,252}/)?[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?$'))
                              message: needs valid label keys
                        matchExpressions:
                          description: Requirements that an object's labels must all meet.
                          type: array
                          maxItems: 16
                          items:
                            type: object
                            required: [key, operator]
                            x-kubernetes-validations:
                              - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                message: needs values with In and NotIn, and none otherwise
                            properties:
                              key:
                                description: The label's key.
                                type: string
                                pattern: ^([a-z0-9][-a-z0-9.]{0,252}/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$
                              operator:
                                description: How the label relates to the values.
                                type: string
                                enum: [In, NotIn, Exists, DoesNotExist]
                              values:
                                description: The values for In and NotIn.
                                type: array
                                maxItems: 64
                                items: *labelValue
                    where:
                      description: CEL over self, the candidate. Only those for which it is true are targets.
                      type: string
                      minLength: 1
                      maxLength: 4096
                given:
                  description: >-
                    The inputs, by the names under which when and expect see them. While one is not present, the
                    gate waits. Name every input whose absence would make a force drop an object.
                  type: object
                  maxProperties: 32
                  x-kubernetes-validations:
                    - rule: self.all(name, name.matches('^[A-Za-z][-\\w]{0,62}$'))
                      message: needs names of at most 63 letters, digits, "_" and "-" that start with a letter
                  additionalProperties:
                    description: >-
                      With name, one object that must be present. With from, the list of those that exist, each of
                      which must meet keys and where. With selector, the list of those that meet them.
                    type: object
                    x-kubernetes-validations:
                      - rule: '[has(self.name), has(self.from), has(self.selector)].exists_one(set, set)'
                        message: needs exactly one of name, from and selector
                      - &fromAlone
                        rule: '!has(self.from) || !(has(self.apiGroup) || has(self.kind) || has(self.__namespace__))'
                        message: 'takes no apiGroup, kind or namespace beside from: the expression gives them'
                      - &kindRequired
                        rule: has(self.from) || has(self.kind)
                        fieldPath: .kind
                        message: is required
                      - rule: has(self.selector) || !has(self.__namespace__) || self.__namespace__ != '*'
                        fieldPath: .namespace
                        message: can be "*" only with a selector
                      - *secretsByLabel
                    properties:
                      apiGroup: &apiGroup
                        description: The API group, without a version. By default the core group.
                        type: string
                        maxLength: 253
                        pattern: *apiGroupPattern
                      kind: &kind
                        description: The kind.
                        type: string
                        maxLength: 63
                        pattern: *kindPattern
                      namespace:
                        description: >-
                          By default the target's, or a HelmRelease's spec.targetNamespace. With a selector, "*"
                          means all.
                        type: string
                        maxLength: 63
                        pattern: ^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                      name: &name
                        description: The name of one object.
                        type: string
                        maxLength: 253
                        pattern: *namePattern
                        not: *dots
                      from:
                        description: CEL over target that gives a list of maps with kind, name and optionally apiGroup and namespace.
                        type: string
                        minLength: 1
                        maxLength: 4096
                      selector: *selector
                      cluster: &cluster
                        description: >-
                          Hub reads the cluster of the HelmRelease itself, and by default its namespace, even if it
                          installs into another with spec.kubeConfig.
                        type: string
                        enum: [Hub]
                      keys: &keys
                        description: Keys under which a Secret or ConfigMap must hold data to count as present.
                        type: array
                        minItems: 1
                        maxItems: 32
                        items:
                          type: string
                          pattern: ^[-.\w]{1,253}$
                      where: &where
                        description: >-
                          CEL over self and target that must be true for an object to count as present. Of a
                          Secret it sees only the metadata, without annotations.
                        type: string
                        minLength: 1
                        maxLength: 4096
                when:
                  description: CEL over target and given. While it is false, the gate waits.
                  type: string
                  minLength: 1
                  maxLength: 4096
                expect:
                  description: The objects that must be present. A kind that is not served is reported, and never forced for.
                  type: array
                  minItems: 1
                  maxItems: 128
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: has(self.name) != has(self.from)
                        message: needs exactly one of name and from
                      - *fromAlone
                      - *kindRequired
                    properties:
                      apiGroup: *apiGroup
                      kind: *kind
                      namespace:
                        description: By default the target's, or a HelmRelease's spec.targetNamespace.
                        type: string
                        maxLength: 63
                        pattern: *namespacePattern
                      name: *name
                      from:
                        description: CEL over target and given that gives a list of maps with kind, name and optionally apiGroup and namespace.
                        type: string
                        minLength: 1
                        maxLength: 4096
                      cluster: *cluster
                      keys: *keys
                      where: *where
                trace:
                  description: >-
                    Finds the chart's lookups by rendering it, and forces when an upgrade would change something and
                    do no harm. For HelmReleases only, and only when rendergate runs with --trace.
                  type: object
                  properties:
                    allow:
                      description: What a force may do. A force that would do anything else is held.
                      type: array
                      minItems: 1
                      maxItems: 32
                      default: [Add, Change, Restore]
                      items:
                        type: string
                        enum:
                          - Add
                          - Change
                          - Restore
                          - Remove
                          - Regenerate
                          - FallBack
                          - Unproven
                          - Overwrite
                          - RecreateData
                          - RunNewHook
                          - OverwriteCRD
                          - CreateCRD
                          - ReplaceHookObject
                    deny:
                      description: Holds a force that would restart pods, or run any hook.
                      type: array
                      maxItems: 2
                      items:
                        type: string
                        enum: [Restart, RunHook]
                    dataKinds:
                      description: More kinds that hold data, in addition to the built-in list. Recreating one needs RecreateData.
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [kind]
                        properties:
                          apiGroup: *apiGroup
                          kind: *kind
                    settle:
                      description: How long to wait before forcing when a looked-up list has lost items. The default is 5m.
                      type: string
                      maxLength: 32
                      pattern: &durationPattern '^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$'
                    soak:
                      description: >-
                        How long the releases of one rendergate.dev/wave must stay Ready before the next wave is
                        forced. The default is 0.
                      type: string
                      maxLength: 32
                      pattern: *durationPattern
                    minReady:
                      description: >-
                        How long the workloads that a force restarts must stay ready before its rollout goes on. The
                        default is 30s. With 0s they are not watched.
                      type: string
                      maxLength: 32
                      pattern: *durationPattern
                mode:
                  description: Force repairs. Approve, for a gate with trace, forces only the plans that a person approves. Observe only reports.
                  type: string
                  enum: [Force, Approve, Observe]
                  default: Force
                windows:
                  description: When the gate may force. Outside these windows a force waits. With no windows, it may force at any time.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    required: [schedule, duration]
                    properties:
                      schedule: {type: string, maxLength: 256, description: 'When the window opens, as five cron fields.'}
                      duration: {type: string, maxLength: 256, description: 'How long it stays open, such as 2h.'}
                      timeZone: {type: string, maxLength: 256, description: The schedule's IANA time zone. The default is UTC.}
            status:
              description: What rendergate last found.
              type: object
              default: {observedGeneration: -1}
              properties:
                observedGeneration:
                  description: The generation that this status describes, or -1 if no controller has evaluated the gate.
                  type: integer
                  format: int64
                mode: {type: string, description: 'The mode in effect: Observe under a controller with --observe, and otherwise spec.mode.'}
                unrecorded: {type: array, items: {type: string}, description: Up to 100 releases whose ReleaseTrace the controller cannot write.}
                conditions:
                  description: >-
                    Ready is True when every target is satisfied. Otherwise Stalled is True if the gate is invalid or
                    three forces in a row have not repaired a target, and Reconciling if not.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string, description: 'Ready, Reconciling or Stalled.'}
                      status: {type: string, enum: ['True', 'False', Unknown], description: Whether the condition is true.}
                      reason: &reason {type: string, description: One word for the cause. The runbook explains each.}
                      message: &message {type: string, description: The cause in one line.}
                      observedGeneration: {type: integer, format: int64, description: The generation that it describes.}
                      lastTransitionTime: {type: string, format: date-time, description: When its status last changed.}
                counts:
                  description: How many targets there are, and how many in each state.
                  type: object
                  properties:
                    targets: {type: integer, description: All targets.}
                    satisfied: {type: integer, description: Targets that are in sync.}
                    waiting: {type: integer, description: Targets that wait for an input.}
                    unknown: {type: integer, description: Targets that cannot be evaluated.}
                    stale: {type: integer, description: Targets that a force would repair.}
                    held: {type: integer, description: Targets whose force is held for a person to decide.}
                    failed: {type: integer, description: Targets whose install or upgrade has failed.}
                targets:
                  description: Up to 20 targets that are not satisfied, the most urgent first.
                  type: array
                  items:
                    type: object
                    properties:
                      namespace: {type: string, description: The target's namespace.}
                      name: {type: string, description: The target's name.}
                      standing: {type: string, description: 'in sync, stale, held, waiting, failed or unknown.'}
                      reason: *reason
                      message: *message
                      missing:
                        description: Up to 10 of the objects that are missing or stale.
                        type: array
                        items:
                          type: object
                          properties:
                            apiGroup: {type: string, description: The object's API group.}
                            kind: {type: string, description: The object's kind.}
                            namespace: {type: string, description: The object's namespace.}
                            name: {type: string, description: The object's name.}
                            detail: {type: string, description: 'Why an object that exists does not count, or what a force would do to it.'}
                            cluster: {type: string, description: 'Hub for an object of the hub, if the target is a remote release.'}
                            stale: {type: boolean, description: 'The object is there, and a force would change or remove it.'}
                      missingCount: {type: integer, description: How many objects are missing or stale.}
                      lastForce:
                        description: The latest force of this target.
                        type: object
                        properties:
                          time: {type: string, format: date-time, description: When it was sent.}
                          outcome: {type: string, description: 'Once it has ended: repaired, futile, failed, swallowed, unanswered or withdrawn.'}
                          planId: {type: string, description: The plan of a traced force.}
                          cause: {type: string, description: What caused a traced force.}
                          approved: {type: boolean, description: Whether a person had approved its plan.}
                          leftFailing: {type: boolean, description: 'It failed, and the target has not recovered since.'}
                      fruitlessForces: {type: integer, description: Forces in a row that repaired nothing.}
                      nextAttempt: {type: string, format: date-time, description: When the next force is due.}
                      command: {type: string, description: A command that unblocks the target.}
                      cluster: {type: string, description: 'The cluster that a remote release installs into, as the Secret with its kubeconfig.'}
                      approve: {type: string, description: 'The command that approves the plan, if that would help.'}
                      notReady: {type: string, description: 'The reason that the target''s own controller gives, if it is not ready.'}
                      approval: {type: string, description: Why the target's rendergate.dev/approve has no effect.}
                      allowanceError: {type: string, description: Why an entry of the target's rendergate.dev/allow is ignored.}
                      haltedBy: {type: string, description: The input whose rollout has halted.}
                      pauses:
                        description: The rendergate.dev/pause annotations that stop forces of this target.
                        type: array
                        items:
                          type: object
                          properties:
                            'on': {type: string, description: The object that has the annotation.}
                            scope: {type: string, description: 'What is paused: target, namespace or everything.'}
                            until: {type: string, format: date-time, description: When the pause ends.}
                            invalid: {type: boolean, description: The annotation's value is not understood.}
                            resume: {type: string, description: The command that ends the pause.}
                      mismatch:
                        description: Set while the newest revision is a forced upgrade that differed from its plan.
                        type: object
                        properties:
                          revision: {type: integer, description: The Helm revision.}
                          planId: {type: string, description: The plan that was forced.}
                          objects: {type: array, items: {type: string}, description: The objects that differ from the plan.}
                          wouldBeHeld: {type: boolean, description: 'The force would have been held, had the plan shown this.'}
                      planId: {type: string, description: The value of rendergate.dev/approve that approves the plan.}
                      plan:
                        description: What a force of a traced release would do, in addition to the changes in missing. Long lists are truncated.
                        type: object
                        properties:
                          causes: {type: array, items: {type: string}, description: What made the release stale.}
                          holds:
                            description: Every reason why the force is held, the most serious first.
                            type: array
                            items:
                              type: object
                              properties:
                                message: *message
                                code: {type: string, description: 'The kind of harm, such as Remove, Regenerate or WouldFail.'}
                                object:
                                  description: The object that the upgrade would harm, if the hold is about one.
                                  type: object
                                  properties:
                                    apiGroup: {type: string, description: The object's API group.}
                                    kind: {type: string, description: The object's kind.}
                                    namespace: {type: string, description: The object's namespace.}
                                    name: {type: string, description: The object's name.}
                                paths: {type: array, items: {type: string}, description: The fields of the object that the hold is about.}
                          restarts: {type: array, items: {type: string}, description: The workloads whose pods would be replaced.}
                          hooks: {type: array, items: {type: string}, description: The hooks that would run.}
                          notes: {type: array, items: {type: string}, description: 'Other effects of the release''s settings, and checks that could not be made.'}
                          dryRun: {type: string, description: 'passed, refused or skipped.'}
                unserved:
                  description: Up to 10 kinds that the gate names and the cluster does not serve.
                  type: array
                  items: {type: string}
{{- end }}
