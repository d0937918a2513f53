# Cases for `promtool test rules`.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a rank that stays missing is reported once, and a slow start is not
    interval: 1m
    input_series:
      - {series: 'rollcall_roster_missing_members{namespace="ml",pod="a-0"}', values: 2x10}
      - {series: 'rollcall_roster_is_chief{namespace="ml",pod="a-0"}', values: 1x10}
      - {series: 'rollcall_roster_missing_members{namespace="ml",pod="a-1"}', values: 2x10}
      - {series: 'rollcall_roster_is_chief{namespace="ml",pod="a-1"}', values: 0x10}
      - {series: 'rollcall_roster_missing_members{namespace="ml",pod="b-0"}', values: 1x3 0x6}
      - {series: 'rollcall_roster_is_chief{namespace="ml",pod="b-0"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 3m, alertname: RollcallRankMissing, exp_alerts: []}
      - eval_time: 6m
        alertname: RollcallRankMissing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, pod: a-0}
            exp_annotations: {summary: ml/a-0 is missing 2 of its ranks}

  - name: members without a chief are counted
    interval: 1m
    input_series:
      - {series: 'rollcall_roster_chief_reachable{namespace="ml",pod="a-1"}', values: 0x10}
      - {series: 'rollcall_roster_chief_reachable{namespace="ml",pod="a-2"}', values: 0x10}
      - {series: 'rollcall_roster_chief_reachable{namespace="ml",pod="b-1"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 3m, alertname: RollcallChiefMissing, exp_alerts: []}
      - eval_time: 6m
        alertname: RollcallChiefMissing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml}
            exp_annotations: {summary: 2 members in ml cannot reach their rank 0}

  - name: only a running run can stall
    interval: 1m
    input_series:
      - {series: 'rollcall_run_progress_age_seconds{namespace="ml",run="stuck"}', values: 0+60x20}
      - {series: 'rollcall_run_status{namespace="ml",run="stuck",status="RUNNING"}', values: 1x20}
      - {series: 'rollcall_run_progress_age_seconds{namespace="ml",run="busy"}', values: 5x20}
      - {series: 'rollcall_run_status{namespace="ml",run="busy",status="RUNNING"}', values: 1x20}
      - {series: 'rollcall_run_progress_age_seconds{namespace="ml",run="queued"}', values: 0+60x20}
      - {series: 'rollcall_run_status{namespace="ml",run="queued",status="SCHEDULING"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: RollcallRunStalled, exp_alerts: []}
      - eval_time: 20m
        alertname: RollcallRunStalled
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, run: stuck}
            exp_annotations: {summary: Run stuck in ml has made no progress for 20m 0s}

  - name: a stall and a straggler are reported once for a job
    interval: 1m
    input_series:
      - {series: 'rollcall_diagnosis_state{namespace="ml",pod="a-0",state="stalled"}', values: 0 1x5 0x20}
      - {series: 'rollcall_diagnosis_state{namespace="ml",pod="a-1",state="stalled"}', values: 0 1x5 0x20}
      - {series: 'rollcall_diagnosis_state{namespace="ml",pod="a-0",state="slow"}', values: 0x6 1x20}
      - {series: 'rollcall_roster_is_chief{namespace="ml",pod="a-0"}', values: 1x30}
      - {series: 'rollcall_roster_is_chief{namespace="ml",pod="a-1"}', values: 0x30}
    alert_rule_test:
      - eval_time: 5m
        alertname: RollcallJobHung
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ml, pod: a-0, state: stalled}
            exp_annotations: {summary: The job of ml/a-0 has stalled; /v1/diagnosis says where}
      - {eval_time: 10m, alertname: RollcallJobHung, exp_alerts: []}
      - {eval_time: 10m, alertname: RollcallStraggler, exp_alerts: []}
      - eval_time: 20m
        alertname: RollcallStraggler
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, pod: a-0, state: slow}
            exp_annotations: {summary: A slow rank holds up the job of ml/a-0}

  - name: a failed run is reported for a while, whether its pod goes or stays
    interval: 1m
    input_series:
      - {series: 'rollcall_run_status{namespace="ml",run="gone",status="ERRORED"}', values: _ 1 stale}
      - {series: 'rollcall_run_status{namespace="ml",run="stays",status="ERRORED"}', values: _ 1x30}
      - {series: 'rollcall_run_status{namespace="ml",run="good",status="FINISHED"}', values: _ 1x30}
    alert_rule_test:
      - eval_time: 10m
        alertname: RollcallRunFailed
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ml, run: gone, status: ERRORED}
            exp_annotations: {summary: Run gone in ml failed}
          - exp_labels: {severity: critical, namespace: ml, run: stays, status: ERRORED}
            exp_annotations: {summary: Run stays in ml failed}
      - {eval_time: 20m, alertname: RollcallRunFailed, exp_alerts: []}

  - name: the first failure outlives its pods, and may be rank 0
    interval: 1m
    input_series:
      - {series: 'rollcall_roster_first_failure_rank{namespace="ml",pod="a-0"}', values: _ 0 stale}
      - {series: 'rollcall_roster_is_chief{namespace="ml",pod="a-0"}', values: 1 1 stale}
      - {series: 'rollcall_roster_first_failure_rank{namespace="ml",pod="a-1"}', values: _ 0 stale}
      - {series: 'rollcall_roster_is_chief{namespace="ml",pod="a-1"}', values: 0 0 stale}
    alert_rule_test:
      - eval_time: 10m
        alertname: RollcallRankFailed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, pod: a-0}
            exp_annotations: {summary: Rank 0 failed first in the job of ml/a-0}
      - {eval_time: 20m, alertname: RollcallRankFailed, exp_alerts: []}

  - name: a disk that stays unwritable
    interval: 1m
    input_series:
      - {series: 'rollcall_storage_writable{namespace="ml",pod="a-0"}', values: 0x10}
      - {series: 'rollcall_storage_writable{namespace="ml",pod="a-1"}', values: 0 1x9}
    alert_rule_test:
      - eval_time: 6m
        alertname: RollcallStorageFailing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, pod: a-0}
            exp_annotations: {summary: ml/a-0 cannot write its state directory}
