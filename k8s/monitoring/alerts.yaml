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
            summary: "Job {{ $labels.namespace }}/{{ $labels.job_name }} is missing {{ $value }} of its ranks"

        # A missing chief cannot report itself.
        - alert: RollcallChiefMissing
          expr: count by (namespace, job_name) (rollcall_roster_chief_reachable == 0)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: "{{ $value }} members of job {{ $labels.namespace }}/{{ $labels.job_name }} cannot reach their rank 0"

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
            summary: "Job {{ $labels.namespace }}/{{ $labels.job_name }} has stalled; rollcall status in {{ $labels.pod }} says where"

        - alert: RollcallStraggler
          expr: rollcall_diagnosis_state{state="slow"} == 1 and ignoring (state) rollcall_roster_is_chief == 1
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: "A slow rank holds up job {{ $labels.namespace }}/{{ $labels.job_name }}"

        # The two failure alerts last 15 minutes, whether the pod is gone at once or stays for weeks.
        - alert: RollcallRankFailed
          expr: >-
            (last_over_time(rollcall_roster_first_failure_rank[15m])
              unless rollcall_roster_first_failure_rank offset 15m)
            and last_over_time(rollcall_roster_is_chief[15m]) == 1
          labels:
            severity: warning
          annotations:
            summary: "Rank {{ $value }} failed first in job {{ $labels.namespace }}/{{ $labels.job_name }}"

        # This one misses a job that is gone before the next scrape. The collector's does not.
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

    # A collector reports each outcome for 15 minutes. These rules look two minutes back and drop
    # its address, so that an alert neither ends nor repeats when the collector restarts.
    - name: rollcall-collector
      rules:
        - alert: RollcallRunFailed
          expr: max without (instance, outcome) (last_over_time(rollcall_recent_outcomes{outcome="failed"}[2m]))
          labels:
            severity: critical
          annotations:
            summary: "Job {{ $labels.job_namespace }}/{{ $labels.job_name }} failed; the kind of cause is {{ $labels.kind }}"

        - alert: RollcallJobSilent
          expr: max without (instance, outcome, kind) (last_over_time(rollcall_recent_outcomes{outcome="silent"}[2m]))
          labels:
            severity: warning
          annotations:
            summary: "Job {{ $labels.job_namespace }}/{{ $labels.job_name }} stopped reporting, with no outcome"

        - alert: RollcallMachineBreaksJobs
          expr: max without (instance) (last_over_time(rollcall_node_jobs_blamed[2m])) >= 3
          labels:
            severity: warning
          annotations:
            summary: "Machine {{ $labels.job_node }} has broken {{ $value }} jobs in 24 hours"

        - alert: RollcallCollectorFull
          expr: sum without (instance) (increase(rollcall_pushes_without_room_total[15m])) > 0
          labels:
            severity: critical
          annotations:
            summary: "A collector refuses pushes for lack of room, so failures may go unreported"

        # Only a collector exports this metric, so a cluster without one gets no alert.
        - alert: RollcallCollectorDown
          expr: >-
            count without (instance) (last_over_time(rollcall_pushes_without_room_total[1d]))
            unless count without (instance) (rollcall_pushes_without_room_total)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "A collector cannot be scraped, so failures go unreported"
