# Without the Prometheus Operator, `spec` is a plain rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: rollcall
spec:
  groups:
    - name: rollcall
      rules:
        # Every member reports the same roster, so only the chief's counts.
        - alert: RollcallRankMissing
          expr: rollcall_roster_missing_members > 0 and rollcall_roster_is_chief == 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.pod }} is missing {{ $value }} of its ranks"

        # A missing chief cannot report itself.
        - alert: RollcallChiefMissing
          expr: count by (namespace) (rollcall_roster_chief_reachable == 0)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $value }} members in {{ $labels.namespace }} cannot reach their rank 0"

        - alert: RollcallRunStalled
          expr: >-
            rollcall_run_progress_age_seconds > 900
            and ignoring (status) rollcall_run_status{status="RUNNING"}
          labels:
            severity: warning
          annotations:
            summary: "Run {{ $labels.run }} in {{ $labels.namespace }} has made no progress for {{ $value | humanizeDuration }}"

        - alert: RollcallJobHung
          expr: rollcall_diagnosis_state{state="stalled"} == 1 and ignoring (state) rollcall_roster_is_chief == 1
          for: 2m
          labels:
            severity: critical
          annotations:
            summary: "The job of {{ $labels.namespace }}/{{ $labels.pod }} has stalled; /v1/diagnosis says where"

        - alert: RollcallStraggler
          expr: rollcall_diagnosis_state{state="slow"} == 1 and ignoring (state) rollcall_roster_is_chief == 1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "A slow rank holds up the job of {{ $labels.namespace }}/{{ $labels.pod }}"

        # The two failure alerts last 15 minutes, whether the pod is gone at once or stays for weeks.
        - alert: RollcallRankFailed
          expr: >-
            (last_over_time(rollcall_roster_first_failure_rank[15m])
              unless rollcall_roster_first_failure_rank offset 15m)
            and last_over_time(rollcall_roster_is_chief[15m]) == 1
          labels:
            severity: warning
          annotations:
            summary: "Rank {{ $value }} failed first in the job of {{ $labels.namespace }}/{{ $labels.pod }}"

        - alert: RollcallRunFailed
          expr: >-
            last_over_time(rollcall_run_status{status="ERRORED"}[15m])
            unless rollcall_run_status{status="ERRORED"} offset 15m
          labels:
            severity: critical
          annotations:
            summary: "Run {{ $labels.run }} in {{ $labels.namespace }} failed"

        - alert: RollcallStorageFailing
          expr: rollcall_storage_writable == 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.pod }} cannot write its state directory"
