# A plain Prometheus rule file. The chart wraps it for either operator, and puts its own job in the selectors.
# Alerts leave out the reason and the pod, since a label that changes would restart their `for`.
groups:
  - name: rendergate
    rules:
      - alert: RendergateObjectsMissing
        # The reasons left out are waits that someone asked for, or have an alert of their own.
        # The second half bridges a failover, when the gate has no series or is still syncing.
        expr: |-
          max by (cluster, job, gate, namespace, name) (rendergate_missing_objects{job="rendergate", reason!~"OutsideWindow|InputSettling|AwaitingApproval|RolloutHalted|Paused|AwaitingDependency|AwaitingWave"}) > 0
          or (
            max by (cluster, job, gate, namespace, name) (max_over_time(rendergate_missing_objects{job="rendergate", reason!~"OutsideWindow|InputSettling|AwaitingApproval|RolloutHalted|Paused|AwaitingDependency|AwaitingWave"}[2m])) > 0
            unless on (cluster, job, gate) rendergate_targets_by_standing{job="rendergate", standing="unknown"} == 0
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Objects of {{ $labels.namespace }}/{{ $labels.name }} have been missing or stale for 15 minutes.
          description: >-
            Gate {{ $labels.gate }} finds {{ $value }} missing or stale.
            `{{ if eq $labels.gate "cozystack:backup" }}rendergate check --cozystack{{ else }}rendergate status {{ $labels.namespace }}/{{ $labels.name }}{{ end }}`
            names them, and says why they are not repaired.

      - alert: RendergateCannotEvaluate
        # Forbidden with objects missing is a verdict: it was the patch that was refused.
        expr: |-
          count by (cluster, job, gate, namespace, name) (
            rendergate_missing_objects{job="rendergate", reason=~"Syncing|Forbidden|ApiError|InvalidInput|ExpressionFailed|LimitExceeded|InternalError|TracingDisabled|Tracing|ChartUnavailable|RenderFailed"} == 0
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: rendergate cannot tell whether {{ $labels.namespace }}/{{ $labels.name }} is in sync.
          description: >-
            Gate {{ $labels.gate }} has reached no verdict for 15 minutes, and repairs nothing meanwhile.
            `{{ if eq $labels.gate "cozystack:backup" }}rendergate check --cozystack{{ else }}rendergate status {{ $labels.namespace }}/{{ $labels.name }}{{ end }}`
            gives the cause.

      - alert: RendergateSpokeUnavailable
        # The range bridges a failover, and each try at a remote cluster that answers now and then.
        expr: max by (cluster, job, spoke) (max_over_time(rendergate_spoke_unknown_targets{job="rendergate"}[2m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: rendergate cannot read the remote cluster {{ $labels.spoke }}.
          description: >-
            {{ $value }} targets there have had no verdict for 15 minutes, and are not repaired meanwhile.
            `kubectl describe clustergates` gives the cause.

      - alert: RendergateGateBroken
        expr: max by (cluster, job, gate) (rendergate_gate_problems{job="rendergate"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Gate {{ $labels.gate }} is invalid, or cannot list its targets.
          description: Its targets are unprotected. `kubectl describe clustergate {{ $labels.gate }}` gives the cause.

      - alert: RendergateForcesFruitless
        # The range bridges each retry. At the default pace, ten minutes mean two fruitless forces.
        expr: |-
          max by (cluster, job, gate, namespace, name) (max_over_time(rendergate_missing_objects{job="rendergate", reason="BackingOff"}[5m])) > 0
          and on (cluster, job, gate, namespace, name) rendergate_missing_objects{job="rendergate"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Forcing {{ $labels.namespace }}/{{ $labels.name }} does not repair it.
          description: >-
            Gate {{ $labels.gate }} is backing off.
            `{{ if eq $labels.gate "cozystack:backup" }}rendergate check --cozystack{{ else }}rendergate status {{ $labels.namespace }}/{{ $labels.name }}{{ end }}`
            shows what became of the forces.

      - alert: RendergateFlapping
        # The range holds the alert across the repair that each new token allows.
        expr: |-
          max by (cluster, job, gate, namespace, name) (max_over_time(rendergate_missing_objects{job="rendergate", reason="Throttled"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Objects of {{ $labels.namespace }}/{{ $labels.name }} keep going missing or stale.
          description: >-
            Gate {{ $labels.gate }} has reached its rate limit for forces, so repairs now wait.
            `{{ if eq $labels.gate "cozystack:backup" }}rendergate check --cozystack{{ else }}rendergate status {{ $labels.namespace }}/{{ $labels.name }}{{ end }}`
            shows what caused the forces.

      - alert: RendergateLeftFailing
        # The range bridges each retry, and a failover.
        expr: |-
          max by (cluster, job, gate, namespace, name) (max_over_time(rendergate_left_failing{job="rendergate"}[6m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.name }} has been failing since rendergate forced it.'
          description: >-
            The force of gate {{ $labels.gate }} failed, and the target has not recovered since.
            `{{ if eq $labels.gate "cozystack:backup" }}rendergate check --cozystack{{ else }}rendergate status {{ $labels.namespace }}/{{ $labels.name }}{{ end }}`
            gives Flux's reason, and what caused the force.

      - alert: RendergateRolloutHalted
        # The range bridges a failover, and the renders after an edit of the input.
        expr: |-
          max by (cluster, job, gate) (max_over_time(rendergate_unsatisfied_targets{job="rendergate", reason="RolloutHalted"}[5m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A rollout of gate {{ $labels.gate }} has halted, and holds {{ $value }} releases.
          description: >-
            A changed input broke the first releases that were forced for it.
            `rendergate status -A` lists the releases that failed, and the input that caused it.
            Correct the input: an approval would deploy it to more releases.

      - alert: RendergateAwaitingApproval
        expr: |-
          max by (cluster, job, gate) (max_over_time(rendergate_unsatisfied_targets{job="rendergate", reason="AwaitingApproval"}[5m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Gate {{ $labels.gate }} has {{ $value }} plans that await approval.
          description: '`rendergate status -A` lists them, with their causes.'

      - alert: RendergatePlanMismatch
        expr: |-
          sum by (cluster, job, gate) (increase(rendergate_plan_mismatches_total{job="rendergate"}[30m])) > 0
        labels: { severity: warning }
        annotations:
          summary: An upgrade that gate {{ $labels.gate }} forced did not go as planned.
          description: >-
            `kubectl get events -A --field-selector reason=PlanMismatch` names the release and the objects. Check those objects.

      - alert: RendergatePauseInvalid
        # The range bridges a failover.
        expr: |-
          max by (cluster, job, object) (max_over_time(rendergate_paused_targets{job="rendergate", end="invalid"}[2m])) > 0
        labels: { severity: warning }
        annotations:
          summary: The value of rendergate.dev/pause on {{ $labels.object }} is not understood.
          description: >-
            It pauses {{ $value }} targets, with no end. `rendergate pause` replaces it with a valid one.

      - alert: RendergatePausedForDays
        # The range bridges a failover or an upgrade, which would otherwise restart the three days.
        expr: |-
          max by (cluster, job, object) (max_over_time(rendergate_paused_targets{job="rendergate", end="none"}[30m])) > 0
        for: 3d
        labels: { severity: info }
        annotations:
          summary: '{{ $labels.object }} has been paused for three days, with no end.'
          description: >-
            rendergate repairs none of its {{ $value }} targets. `rendergate resume` ends the pause.

      - alert: RendergateNoLeader
        expr: max by (cluster, job) (rendergate_leader{job="rendergate"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No rendergate replica holds the Lease.
          description: The replicas of {{ $labels.job }} run, but none leads, so nothing is watched or repaired. `kubectl get pods -A -l app.kubernetes.io/name=rendergate` finds them; their logs say why.

      - alert: RendergateNoMetrics
        expr: absent(rendergate_leader{job="rendergate"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: rendergate is down, or is not scraped.
          description: No replica of {{ $labels.job }} reports metrics, so its other alerts cannot fire. `kubectl get pods -A -l app.kubernetes.io/name=rendergate` shows whether they run.
