"""POST /v1/snapshot, --follow, and Ray's dashboard route."""

import json
import os

import pytest
from google.protobuf import json_format

import protos
from harness import VECTORS, until, vectors, whole_state

LOGS = sorted((VECTORS / "ray-logs").glob("*.export.jsonl"))


def lines_of(name):
    return (VECTORS / f"ray-logs/{name}.export.jsonl").read_bytes().splitlines(keepends=True)


def run_id(name):
    return json.loads(lines_of(name)[0])["event_data"]["id"]


def status_of(sidecar, name):
    answer = sidecar.get(f"/v1/runs/{run_id(name)}")
    return answer.status == 200 and answer.json["status"]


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


def append(path, *pieces):
    with open(path, "ab") as log:
        log.write(b"".join(pieces))


def test_follow_a_late_file_half_lines_bad_lines_rotation_and_truncation(start, tmp_path):
    log = tmp_path / "late/events.log"
    sidecar = start("--follow", log)
    lines = lines_of("finish")
    log.parent.mkdir()
    append(log, lines[0], b"not json\n", lines[1][:50])
    until(lambda: sidecar.metric("rollcall_follow_bad_lines_total") == 1)
    assert status_of(sidecar, "finish") == "INITIALIZING" and "line 2" in sidecar.log

    append(log, lines[1][50:], *lines[2:5])
    log.rename(f"{log}.1")
    append(log, *lines[5:])
    until(lambda: status_of(sidecar, "finish") == "FINISHED")
    assert len(sidecar.get(f"/v1/runs/{run_id('finish')}/history").json["history"]) == len(lines)

    log.write_bytes(b"".join(lines_of("error")))  # longer than what it replaces
    until(lambda: status_of(sidecar, "error") == "ERRORED")
    assert sidecar.metric("rollcall_follow_bad_lines_total") == 1


def test_a_moved_link_aborts_only_the_old_rays_live_runs(start, tmp_path):
    def new_session(name):
        (tmp_path / name).mkdir()
        (tmp_path / "next").symlink_to(name)
        os.replace(tmp_path / "next", tmp_path / "session_latest")

    log = tmp_path / "session_latest/events.log"
    sidecar = start("--follow", log)
    sidecar.post("/v1/runs", {"id": "not-rays"})
    new_session("one")
    append(log, *lines_of("error"), *lines_of("finish")[:5])
    until(lambda: status_of(sidecar, "finish") == "RUNNING")

    new_session("two")
    until(lambda: status_of(sidecar, "finish") == "ABORTED")
    assert sidecar.get(f"/v1/runs/{run_id('finish')}").json["attempts"][0]["status"] == "ABORTED"
    assert status_of(sidecar, "error") == "ERRORED"
    assert sidecar.get("/v1/runs/not-rays").json["status"] == "INITIALIZING"
    append(log, *lines_of("retry"))
    until(lambda: status_of(sidecar, "retry") == "FINISHED")


def test_a_restart_resumes_the_log_even_if_it_rotated_meanwhile(start, tmp_path):
    log, lines = tmp_path / "events.log", lines_of("retry")
    flags = "--follow", log, "--state-dir", tmp_path / "state"
    append(log, *lines[:5])
    first = start(*flags)
    until(lambda: status_of(first, "retry") == "RUNNING")
    first.kill()
    append(log, *lines[5:8])
    log.rename(f"{log}.1")
    append(log, *lines[8:])

    second = start(*flags)
    until(lambda: status_of(second, "retry") == "FINISHED")
    assert second.metric("rollcall_follow_lines_total") == len(lines) - 5
    assert len(second.get(f"/v1/runs/{run_id('retry')}/history").json["history"]) == len(lines)
