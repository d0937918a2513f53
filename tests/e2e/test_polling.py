"""ETags, ?wait=, progress, leases and metrics."""

import subprocess

import pytest

from harness import until

STATE_ROUTES = ["/v1/runs", "/v1/runs/r", "/v1/runs/r?format=proto", "/v1/runs/r/history",
                "/v1/runs/r/attempts/a", "/v1/runs/r/progress", "/v1/snapshot",
                "/v1/snapshot?format=json", "/v1/snapshot?format=export", "/api/train/v2/runs/v1"]


@pytest.fixture
def busy(sidecar):
    sidecar.post("/v1/runs", {"id": "r"})
    sidecar.post("/v1/runs/r/attempts", {"attempt_id": "a", "num_workers": 1})
    return sidecar


def poll(sidecar, path, etag, wait):
    return sidecar.send("GET", f"{path}{'&' if '?' in path else '?'}wait={wait}",
                        headers={"If-None-Match": etag})


def test_every_state_route_is_held_until_it_changes(busy):
    before = {path: busy.get(path) for path in STATE_ROUTES}
    etags = {path: answer.headers["ETag"] for path, answer in before.items()}
    assert len(set(etags.values())) == len(etags)
    for path, etag in etags.items():
        assert busy.get(path, headers={"If-None-Match": f'"x", W/{etag}'}).status == 304
        unchanged = poll(busy, path, etag, "20ms")()
        assert (unchanged.status, unchanged.headers["ETag"]) == (304, etag)

    polls = {path: poll(busy, path, etag, "60s") for path, etag in etags.items()}
    until(lambda: busy.metric("rollcall_http_held_requests") == len(polls))
    busy.post("/v1/runs/r/progress", {"step": 1})
    busy.post("/v1/runs/r/status", {"status": "FINISHED"})
    for path, receive in polls.items():
        answer = receive()
        assert answer.status == 200 and answer.body != before[path].body, path


def test_a_change_elsewhere_wakes_nobody(busy):
    paths = "/v1/runs/r/history", "/v1/runs/r/attempts/a", "/v1/runs/r?format=export"
    etags = [busy.get(path).headers["ETag"] for path in paths]
    busy.post("/v1/runs", {"id": "other"})
    busy.post("/v1/runs/r/progress", {"step": 1})
    busy.post("/v1/runs/r/status", {"status": "INITIALIZING"})
    assert [busy.get(path).headers["ETag"] for path in paths] == etags


def test_a_cache_buster_leaves_the_etag_alone(busy):
    etag = busy.get("/v1/runs?_=1").headers["ETag"]
    assert busy.get("/v1/runs?_=2&wait=10ms", headers={"If-None-Match": etag}).status == 304


def test_no_etag_outlives_a_restart_or_a_deletion(start):
    seen = set()
    for sidecar in (start(), start()):
        for _ in range(2):
            sidecar.put("/v1/runs/r", {})
            seen |= {sidecar.get(f"/v1/runs/r{tail}").headers["ETag"] for tail in ("", "/history")}
            sidecar.request("DELETE", "/v1/runs/r")
    assert len(seen) == 8


def test_cached_answers_are_never_stale(start):
    """One sidecar is read after every write. Its twin is read once, so it has nothing cached."""
    read_often = start("--max-runs", 2)
    writes = [("PUT", "/v1/runs/r", {"status": "RUNNING", "start_time_ns": 5}),
              ("PUT", "/v1/runs/r/attempts/a", {"workers": [{"status": "ALIVE"}]}),
              ("POST", "/v1/runs/r/progress", {"step": 1, "metrics": {"loss": 1}}),
              ("PUT", "/v1/runs/s", {"status": "FINISHED"}),
              ("POST", "/v1/runs/r/attempts/a/status", {"status": "ERRORED"}),
              ("PUT", "/v1/runs/t", {}),
              ("POST", "/v1/runs/r/status", {"status": "ABORTED"}),
              ("DELETE", "/v1/runs/r", None)]

    def read(sidecar, path):
        answer = sidecar.get(path)
        if path == "/v1/runs":
            return answer.json["runs"]
        return answer.status, answer.body

    for write in writes:
        assert read_often.request(*write).status < 300
        twin = start()
        twin.post("/v1/snapshot", read_often.get("/v1/snapshot").body)
        for path in set(STATE_ROUTES) - {"/v1/snapshot", "/v1/snapshot?format=json"}:
            assert read(read_often, path) == read(twin, path), (write, path)


def test_one_change_is_serialized_once_for_all_pollers(busy):
    for n in range(20):
        busy.post("/v1/runs", {"id": f"other-{n}"})
    path = "/api/train/v2/runs/v1"
    etag = busy.get(path).headers["ETag"]
    polls = [poll(busy, path, etag, "60s") for _ in range(200)]
    until(lambda: busy.metric("rollcall_http_held_requests") == 200)
    busy.get("/v1/runs/r")
    before = busy.metric("rollcall_serializations_total")
    busy.post("/v1/runs/r/status", {"status": "RUNNING"})
    assert len({receive().body for receive in polls}) == 1
    assert busy.metric("rollcall_serializations_total") == before + 1


def test_progress_gives_percentage_rate_and_time_left(busy):
    busy.post("/v1/runs/r/progress", {"step": 10, "total_steps": 200, "metrics": {"acc": 0.1}})
    progress = busy.post("/v1/runs/r/progress", '{"step": 50, "metrics": {"loss": NaN}}').json[
        "progress"]
    assert (progress["step"], progress["percent"]) == (50, 25)
    assert progress["metrics"] == {"acc": 0.1, "loss": "nan"}
    assert progress["seconds_left"] == pytest.approx(150 / progress["steps_per_second"])
    assert busy.get("/v1/runs/r").json["progress"] == progress


def test_only_kubeflow_trainers_body_may_have_unknown_keys(busy):
    route = "/v1/runs/r/progress"
    newer = {"kind": "Status", "trainerStatus": {
        "progressPercentage": 5, "epoch": 1, "metrics": [{"name": "a", "value": "1", "unit": "s"}]}}
    progress = busy.post(route, newer).json["progress"]
    assert (progress["percent"], progress["metrics"]) == (5, {"a": 1})
    assert "epoch" in busy.post(route, {"step": 1, "epoch": 1}).refusal(400)
    assert "beside it" in busy.post(route, {"step": 1, **newer}).refusal(400)


def test_kubeflow_trainers_body(busy):
    progress = busy.post("/v1/runs/r/progress", {"trainerStatus": {
        "progressPercentage": 45, "estimatedRemainingSeconds": "795",
        "metrics": [{"name": "loss", "value": "0.2347"}, {"name": "phase", "value": "warm-up"}],
        "lastUpdatedTime": "2026-01-23T10:30:45Z"}}).json["progress"]
    assert (progress["step"], progress["percent"], progress["seconds_left"]) == (None, 45, 795)
    assert progress["metrics"] == {"loss": 0.2347, "phase": "warm-up"}
    assert "trainerStatus.progressPercentage" in busy.post(
        "/v1/runs/r/progress", {"trainerStatus": {"progressPercentage": 101}}).refusal(400)


def test_a_lease_aborts_a_silent_run_and_its_attempts(sidecar):
    sidecar.post("/v1/runs?lease=1h", {"id": "patient"})
    sidecar.put("/v1/runs/r/attempts/a", {"status": "RUNNING"})
    sidecar.post("/v1/runs?lease=50ms", {"id": "r"})
    until(lambda: sidecar.get("/v1/runs/r").json["status"] == "ABORTED")
    run = sidecar.get("/v1/runs/r").json
    assert "lease" in run["status_detail"] and run["attempts"][0]["status"] == "ABORTED"
    assert sidecar.get("/v1/runs/patient").json["status"] == "INITIALIZING"


def test_metrics_are_clean_and_bounded(start, tmp_path):
    sidecar = start("--state-dir", tmp_path / "state", "--follow", tmp_path / "none",
                    "--node-rank", 0, "--num-nodes", 2, env={"ROLLCALL_CHIEF": "127.0.0.1:1"})
    for n in range(40):
        sidecar.post("/v1/runs", {"id": f"run-{n}"})
        sidecar.get(f"/nowhere/{n}").refusal(404)
    sidecar.post("/v1/runs", {"id": 'a"b\\\n'})
    for step in (1, 2):
        sidecar.post("/v1/runs/a%22b%5C%0A/progress", {"step": step, "total_steps": 8})

    text = sidecar.get("/metrics").text
    check = subprocess.run(["promtool", "check", "metrics"], input=text, text=True,
                           capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
    assert text.count("\nrollcall_run_status{") == 20 and "nowhere" not in text
    assert sidecar.metric('rollcall_runs{status="INITIALIZING"}') == 41
    assert sidecar.metric(r'rollcall_run_progress_ratio{run="a\"b\\\n"}') == 0.25
    assert sidecar.metric(
        'rollcall_http_requests_total{method="POST",route="/v1/runs",code="2xx"}') == 41
