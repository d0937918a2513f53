"""POST /v1/snapshot, and Ray's dashboard route."""

import json

import pytest
from google.protobuf import json_format

import protos
from harness import VECTORS, vectors, whole_state
from ray_logs import lines_of, run_id

LOGS = sorted((VECTORS / "ray-logs").glob("*.export.jsonl"))


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.name)
def test_a_log_imports_and_survives_each_kind_of_snapshot(start, log):
    first = start()
    assert first.post("/v1/snapshot", log.read_bytes()).json["skipped_fields"] == 0
    state = whole_state(first)
    first.post("/v1/snapshot", log.read_bytes())
    assert whole_state(first) == state

    latest = {}
    for event in vectors(f"ray-logs/{log.name}"):
        data = {**event["event_data"], "schema_version": 4}
        kind = protos.Attempt if "attempt_id" in data else protos.Run
        latest[data.get("attempt_id")] = json_format.ParseDict(data, kind())

    for form in ("proto", "json", "export"):
        second = start()
        for _ in range(2):
            second.post("/v1/snapshot", first.get(f"/v1/snapshot?format={form}").body).json
        snapshot = protos.Snapshot.FromString(second.get("/v1/snapshot").body)
        assert [*snapshot.runs, *snapshot.attempts] == list(latest.values())
        assert form == "export" or whole_state(second) == state


def test_dashboard_route_says_what_ray_said(sidecar):
    for log in LOGS:
        sidecar.post("/v1/snapshot", log.read_bytes())
    ours = sidecar.get("/api/train/v2/runs/v1").json["train_runs"]
    rays = json.loads((VECTORS / "ray-logs/dashboard-runs.json").read_text())["train_runs"]
    rays = [run for run in rays if run["id"] in {run["id"] for run in ours}]
    ours = [run for run in ours if run["id"] in {run["id"] for run in rays}]
    for run in rays:
        run.update(job_details=None, run_settings=None, framework_versions={})
    assert len(rays) == 9 and ours == rays


def test_untidy_logs_and_attempts_before_their_run(start):
    lines = lines_of("retry")
    clean, untidy = start(), start()
    clean.post("/v1/snapshot", b"".join(lines))
    attempts_first = sorted(lines, key=lambda line: b"RUN_ATTEMPT" not in line)
    untidy.post("/v1/snapshot", b"\xef\xbb\xbf\r\n" + b"\r\n  \r\n".join(
        line.strip() for line in attempts_first)).json
    path = f"/v1/runs/{run_id('retry')}"
    assert untidy.get(path).json == clean.get(path).json


def history_of(sidecar, run):
    return sidecar.get(f"/v1/runs/{run}/history").json["history"]


def test_attempts_that_come_after_their_runs_end_keep_their_own_times(start):
    first, second = start(), start()
    first.post("/v1/snapshot", b"".join(lines_of("retry")))
    second.post("/v1/snapshot", first.get("/v1/snapshot?format=export").body)
    run = second.get(f"/v1/runs/{run_id('retry')}").json
    assert [entry["time_ns"] for entry in history_of(second, run["id"])] == [
        record["end_time_ns"] for record in (*run["attempts"], run)]


def test_a_mirror_sees_a_return_to_an_earlier_status(start):
    source, mirror = start(), start()
    source.post("/v1/runs", {"id": "r"})
    statuses = ["RUNNING", "RESTARTING", "RUNNING"]
    for status in statuses:
        source.post("/v1/runs/r/status", {"status": status})
        for _ in range(2):
            mirror.post("/v1/snapshot", source.get("/v1/snapshot?format=export").body)
    assert [entry["status"] for entry in history_of(mirror, "r")] == statuses


def test_an_older_snapshots_history_takes_its_place_in_time(start):
    old, new = start(), start()
    for sidecar in (old, new):
        sidecar.post("/v1/runs", {"id": "r"})
    both = history_of(old, "r") + history_of(new, "r")
    new.post("/v1/snapshot", old.get("/v1/snapshot").body)
    assert history_of(new, "r") == both
    record = old.get("/v1/runs/r?format=proto").body
    assert "one of Ray's records" in new.post("/v1/snapshot", record).refusal(400)


def test_a_live_attempt_whose_run_has_not_come_is_never_evicted(start):
    sidecar = start("--max-runs", 1)
    sidecar.put("/v1/runs/r/attempts/a", {"status": "RUNNING"})
    assert "--max-runs" in sidecar.post("/v1/runs").refusal(507)


def test_a_bad_line_is_refused_by_number_and_nothing_is_applied(sidecar):
    lines = lines_of("finish")
    for bad, cause in [(b"{oops\n", "invalid JSON"), (b'{"source_type": "X"}\n', "source_type"),
                       (lines[0].replace(b'"job_id": "', b'"job_id": "!'), "event_data.job_id")]:
        detail = sidecar.post("/v1/snapshot", b"".join([*lines[:2], b"\n", bad])).refusal(400)
        assert detail.startswith("line 4: ") and cause in detail
    assert sidecar.get("/v1/runs").json == {"revision": 0, "runs": [], "next": None}


def test_newer_fields_are_counted_and_schema_3_is_upgraded(sidecar):
    event = json.loads(lines_of("finish")[0])
    event["event_data"].update(schema_version=3, novelty=1, run_settings={
        "scaling_config": {"use_fpga": True},
        "data_config": {"execution_options": {"preserve_order": True}}})
    assert sidecar.post("/v1/snapshot", event).json["skipped_fields"] == 2
    settings = sidecar.get(f"/v1/runs/{run_id('finish')}").json["run_settings"]
    assert settings["data_config"]["data_execution_options"]["default"]["preserve_order"]

    unknown_field = b"\xf8\x07\x01"
    run = protos.Run(id="new").SerializeToString() + unknown_field
    snapshot = b"\x08\x01\x22" + bytes([len(run)]) + run + unknown_field
    assert sidecar.post("/v1/snapshot", snapshot).json["skipped_fields"] == 2
    assert sidecar.metric("rollcall_import_skipped_fields_total") == 4


def test_protobuf_is_checked_before_it_is_unpacked(sidecar):
    def field(number, body):
        size, length = len(body), b""
        while size >= 0x80:
            length, size = length + bytes([size & 0x7F | 0x80]), size >> 7
        return bytes([number << 3 | 2]) + length + bytes([size]) + body

    def snapshot(run):
        return b"\x08\x01" + field(4, field(2, b"r") + run)

    value = b""
    for _ in range(10000):
        value = field(6, field(1, value))
    deep = snapshot(field(15, field(1, field(1, field(1, b"k") + field(2, value)))))
    assert "deep" in sidecar.post("/v1/snapshot", deep).refusal(400)
    assert "cut short" in sidecar.post("/v1/snapshot", snapshot(b"")[:-1]).refusal(400)
    assert "format 2" in sidecar.post("/v1/snapshot", b"\x08\x02").refusal(400)

    sidecar.post("/v1/snapshot", snapshot(field(3, b"a\0b\xff")))
    assert sidecar.get("/v1/runs/r").json["name"] == "a\ufffdb\ufffd"
