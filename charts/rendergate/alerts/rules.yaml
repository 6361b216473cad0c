# A plain Prometheus rule file. The chart wraps it for either operator, and puts its own job in the selectors.
# Alerts leave out the reason and the pod, since a label that changes would restart their `for`.
groups:
  - name: rendergate
    rules:
      - alert: RendergateObjectsMissing
        # The second half bridges a failover, when the gate has no series or is still syncing.
        expr: |-
          max by (cluster, job, gate, namespace, name) (rendergate_missing_objects{job="rendergate"}) > 0
          or (
            max by (cluster, job, gate, namespace, name) (max_over_time(rendergate_missing_objects{job="rendergate"}[2m])) > 0
            unless on (cluster, job, gate) rendergate_targets{job="rendergate", state="unknown"} == 0
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Objects of {{ $labels.namespace }}/{{ $labels.name }} have been missing for 15 minutes.
          description: >-
            Gate {{ $labels.gate }} finds {{ $value }} missing or out of date.
            `rendergate check` names them, and says why they are not repaired.

      - alert: RendergateCannotEvaluate
        # Forbidden with objects missing is a verdict: it was the patch that was refused.
        expr: |-
          count by (cluster, job, gate, namespace, name) (
            rendergate_missing_objects{job="rendergate", reason=~"Syncing|Forbidden|ApiError|InvalidInput|ExpressionFailed|LimitExceeded|InternalError|TracingDisabled|Tracing|ChartUnavailable|RenderFailed"} == 0
          )
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: rendergate cannot tell whether {{ $labels.namespace }}/{{ $labels.name }} is complete.
          description: >-
            Gate {{ $labels.gate }} has reached no verdict for 15 minutes, and repairs nothing meanwhile.
            The leader's status page and log give the cause.

      - alert: RendergateGateBroken
        expr: max by (cluster, job, gate) (rendergate_gate_problems{job="rendergate"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Gate {{ $labels.gate }} is invalid, or cannot list its targets.
          description: Its targets are unprotected. The leader's log and `kubectl describe clustergate {{ $labels.gate }}` give the cause.

      - alert: RendergateForcesFruitless
        # The range bridges each retry. At the default pace, ten minutes mean two fruitless forces.
        expr: |-
          max by (cluster, job, gate, namespace, name) (max_over_time(rendergate_missing_objects{job="rendergate", reason="BackingOff"}[5m])) > 0
          and on (cluster, job, gate, namespace, name) rendergate_missing_objects{job="rendergate"}
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Forcing {{ $labels.namespace }}/{{ $labels.name }} does not bring its objects back.
          description: >-
            Gate {{ $labels.gate }} is backing off.
            `kubectl -n {{ $labels.namespace }} events` shows what became of each force.

      - alert: RendergateFlapping
        # The range holds the alert across the repair that each new token allows.
        expr: |-
          max by (cluster, job, gate, namespace, name) (max_over_time(rendergate_missing_objects{job="rendergate", reason="Throttled"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Objects of {{ $labels.namespace }}/{{ $labels.name }} keep going missing.
          description: >-
            Gate {{ $labels.gate }} has used up its burst of forces, so repairs now wait.
            Find what deletes or changes the objects.

      - alert: RendergateNoLeader
        expr: max by (cluster, job) (rendergate_leader{job="rendergate"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No rendergate replica holds the Lease.
          description: The replicas of {{ $labels.job }} run, but none leads, so nothing is watched or repaired.

      - alert: RendergateNoMetrics
        expr: absent(rendergate_leader{job="rendergate"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: rendergate is down, or is not scraped.
          description: No replica of {{ $labels.job }} reports metrics, so its other alerts cannot fire.
