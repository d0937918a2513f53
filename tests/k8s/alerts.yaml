# Cases for `promtool test rules`.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a rank that stays missing is reported once, and a slow start is not
    interval: 1m
    input_series:
      - {series: 'rollcall_roster_missing_members{namespace="ml",job_name="a",pod="a-0"}', values: 2x10}
      - {series: 'rollcall_roster_is_chief{namespace="ml",job_name="a",pod="a-0"}', values: 1x10}
      - {series: 'rollcall_roster_missing_members{namespace="ml",job_name="a",pod="a-1"}', values: 2x10}
      - {series: 'rollcall_roster_is_chief{namespace="ml",job_name="a",pod="a-1"}', values: 0x10}
      - {series: 'rollcall_roster_missing_members{namespace="ml",job_name="b",pod="b-0"}', values: 1x3 0x6}
      - {series: 'rollcall_roster_is_chief{namespace="ml",job_name="b",pod="b-0"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 3m, alertname: RollcallRankMissing, exp_alerts: []}
      - eval_time: 6m
        alertname: RollcallRankMissing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, job_name: a, pod: a-0}
            exp_annotations: {summary: Job ml/a is missing 2 of its ranks}

  - name: members without a chief are counted
    interval: 1m
    input_series:
      - {series: 'rollcall_roster_chief_reachable{namespace="ml",job_name="a",pod="a-1"}', values: 0x10}
      - {series: 'rollcall_roster_chief_reachable{namespace="ml",job_name="a",pod="a-2"}', values: 0x10}
      - {series: 'rollcall_roster_chief_reachable{namespace="ml",job_name="b",pod="b-1"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 3m, alertname: RollcallChiefMissing, exp_alerts: []}
      - eval_time: 6m
        alertname: RollcallChiefMissing
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, job_name: a}
            exp_annotations: {summary: 2 members of job ml/a cannot reach their rank 0}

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
      - {series: 'rollcall_diagnosis_state{namespace="ml",job_name="a",pod="a-0",state="stalled"}', values: 0 1x5 0x20}
      - {series: 'rollcall_diagnosis_state{namespace="ml",job_name="a",pod="a-1",state="stalled"}', values: 0 1x5 0x20}
      - {series: 'rollcall_diagnosis_state{namespace="ml",job_name="a",pod="a-0",state="slow"}', values: 0x6 1x20}
      - {series: 'rollcall_roster_is_chief{namespace="ml",job_name="a",pod="a-0"}', values: 1x30}
      - {series: 'rollcall_roster_is_chief{namespace="ml",job_name="a",pod="a-1"}', values: 0x30}
    alert_rule_test:
      - eval_time: 5m
        alertname: RollcallJobHung
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ml, job_name: a, pod: a-0, state: stalled}
            exp_annotations: {summary: Job ml/a has stalled; rollcall status in a-0 says where}
      - {eval_time: 10m, alertname: RollcallJobHung, exp_alerts: []}
      - {eval_time: 10m, alertname: RollcallStraggler, exp_alerts: []}
      - eval_time: 20m
        alertname: RollcallStraggler
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, job_name: a, pod: a-0, state: slow}
            exp_annotations: {summary: A slow rank holds up job ml/a}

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
      - {series: 'rollcall_roster_first_failure_rank{namespace="ml",job_name="a",pod="a-0"}', values: _ 0 stale}
      - {series: 'rollcall_roster_is_chief{namespace="ml",job_name="a",pod="a-0"}', values: 1 1 stale}
      - {series: 'rollcall_roster_first_failure_rank{namespace="ml",job_name="a",pod="a-1"}', values: _ 0 stale}
      - {series: 'rollcall_roster_is_chief{namespace="ml",job_name="a",pod="a-1"}', values: 0 0 stale}
    alert_rule_test:
      - eval_time: 10m
        alertname: RollcallRankFailed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, job_name: a, pod: a-0}
            exp_annotations: {summary: Rank 0 failed first in job ml/a}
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

  - name: a collector's alerts last through its restart at a new address
    interval: 1m
    input_series:
      - {series: 'rollcall_recent_outcomes{instance="old",job_namespace="ml",job_name="a",outcome="failed",kind="hang"}', values: 1 1 stale}
      - {series: 'rollcall_recent_outcomes{instance="new",job_namespace="ml",job_name="a",outcome="failed",kind="hang"}', values: _ _ _ 1x11 stale}
      - {series: 'rollcall_recent_outcomes{instance="new",job_namespace="ml",job_name="b",outcome="silent",kind="none"}', values: _ _ _ 1x11 stale}
      - {series: 'rollcall_recent_outcomes{instance="new",job_namespace="ml",job_name="c",outcome="stopped",kind="none"}', values: 1x11}
      - {series: 'rollcall_node_jobs_blamed{instance="new",job_node="gpu-7"}', values: 3x11}
      - {series: 'rollcall_node_jobs_blamed{instance="new",job_node="gpu-8"}', values: 2x11}
    alert_rule_test:
      - eval_time: 2m
        alertname: RollcallRunFailed
        exp_alerts: &failed
          - exp_labels: {severity: critical, job_namespace: ml, job_name: a, kind: hang}
            exp_annotations: {summary: Job ml/a failed; the kind of cause is hang}
      - {eval_time: 3m, alertname: RollcallRunFailed, exp_alerts: *failed}
      - {eval_time: 20m, alertname: RollcallRunFailed, exp_alerts: []}
      - eval_time: 5m
        alertname: RollcallJobSilent
        exp_alerts:
          - exp_labels: {severity: warning, job_namespace: ml, job_name: b}
            exp_annotations: {summary: "Job ml/b stopped reporting, with no outcome"}
      - eval_time: 5m
        alertname: RollcallMachineBreaksJobs
        exp_alerts:
          - exp_labels: {severity: warning, job_node: gpu-7}
            exp_annotations: {summary: Machine gpu-7 has broken 3 jobs in 24 hours}

  - name: a collector that is full, one that is gone, and one that only moved
    interval: 1m
    input_series:
      - {series: 'rollcall_pushes_without_room_total{job="full",instance="a"}', values: 0 0 4x20}
      - {series: 'rollcall_pushes_without_room_total{job="gone",instance="b"}', values: 0 0 stale}
      - {series: 'rollcall_pushes_without_room_total{job="moved",instance="c"}', values: 0 0 stale}
      - {series: 'rollcall_pushes_without_room_total{job="moved",instance="d"}', values: _ _ _ 0x20}
    alert_rule_test:
      - eval_time: 10m
        alertname: RollcallCollectorFull
        exp_alerts:
          - exp_labels: {severity: critical, job: full}
            exp_annotations: {summary: "A collector refuses pushes for lack of room, so failures may go unreported"}
      - eval_time: 10m
        alertname: RollcallCollectorDown
        exp_alerts:
          - exp_labels: {severity: critical, job: gone}
            exp_annotations: {summary: "A collector cannot be scraped, so failures go unreported"}
