"""The lifecycle routes, the list, and retention."""

import base64

import pytest

from harness import vectors, whole_state


def statuses(sidecar, run):
    return [(entry["attempt_id"], entry["status"])
            for entry in sidecar.get(f"/v1/runs/{run}/history").json["history"]]


def replay(sidecar, hooks):
    run = f"/v1/runs/{hooks[0]['run_id']}"
    plan = {}
    for at, hook in enumerate(hooks):
        attempt = f"{run}/attempts/{hook.get('attempt_id')}/status"
        upcoming = next((h for h in hooks[at:] if h["hook"] == "before_worker_group_start"), None)
        if upcoming:
            plan = {"num_workers": upcoming["n"], "resources_per_worker": upcoming["res"]}
        match hook["hook"]:
            case "after_controller_start":
                path, body = "/v1/runs", {"id": hook["run_id"], "name": hook["name"],
                                          "job_id": hook["job_id"],
                                          "controller_actor_id": hook["actor_id"]}
            case "after_controller_state_update":
                path, body = f"{run}/status", {"status": hook["cur"],
                                               **(plan if hook["cur"] == "SCHEDULING" else {})}
            case "before_worker_group_start":
                path, body = f"{run}/attempts", {"attempt_id": hook["attempt_id"], **plan}
            case "after_worker_group_start":
                path, body = attempt, {"status": "RUNNING", "workers": [
                    {"world_rank": rank, "pid": pid} for rank, pid in enumerate(hook["pids"])]}
            case "before_worker_group_shutdown":
                path, body = attempt, {"status": "ERRORED" if hook["error_ranks"] else "FINISHED"}
            case "before_worker_group_abort":
                path, body = attempt, {"status": "ABORTED"}
            case _:
                continue
        assert sidecar.post(path, body).status in (200, 201)


@pytest.mark.parametrize("name", ["finish", "error", "retry", "resize", "sigint", "reschedule",
                                  "reschedule-error"])
def test_replayed_hooks_give_what_ray_exported(sidecar, name):
    hooks = vectors(f"ray-logs/{name}.hooks.jsonl")
    replay(sidecar, hooks)
    events = [event["event_data"] for event in vectors(f"ray-logs/{name}.export.jsonl")]

    expected, latest = [], {}
    for data in events:
        key = data.get("attempt_id")
        # Ray exports the run again on rescheduling, though nothing in it has changed.
        if key or latest.get(key, {}).get("status") != data["status"]:
            expected.append((key, data["status"]))
        latest[key] = data
    if name == "reschedule-error":  # Ray leaves the attempt PENDING
        expected.insert(-1, (hooks[2]["attempt_id"], "ERRORED"))
    assert statuses(sidecar, hooks[0]["run_id"]) == expected

    history = sidecar.get(f"/v1/runs/{hooks[0]['run_id']}/history").json["history"]
    waiting = ("SCHEDULING", "PENDING")
    assert ({entry["status_detail"] for entry in history if entry["status"] in waiting}
            == {data["status_detail"] for data in events if data["status"] in waiting})
    run = sidecar.get(f"/v1/runs/{hooks[0]['run_id']}").json
    assert bytes.fromhex(run["job_id"]) == base64.b64decode(latest[None]["job_id"])
    for attempt in run["attempts"]:
        rays = latest[attempt["attempt_id"]]
        assert attempt["resources"] == rays["resources"]
        assert ([(worker["pid"], worker["status"]) for worker in attempt["workers"]]
                == [(worker["pid"], worker["status"]) for worker in rays["workers"]])


def test_creating_is_safe_to_repeat_until_the_run_ends(sidecar):
    made = sidecar.post("/v1/runs")
    run = made.json
    assert made.status == 201 and made.headers["Location"] == f"/v1/runs/{run['id']}"
    assert run["status"] == "INITIALIZING" and run["start_time_ns"] > 0
    again = sidecar.post("/v1/runs", {"id": run["id"], "name": "other"})
    assert (again.status, again.json) == (200, run)
    sidecar.post(f"/v1/runs/{run['id']}/status", {"status": "FINISHED"})
    assert "FINISHED" in sidecar.post("/v1/runs", {"id": run["id"]}).refusal(409)


def test_ending_a_run_ends_its_attempts_and_their_workers(sidecar):
    sidecar.post("/v1/runs", {"id": "r", "framework_versions": {"ray": "2", "torch": "1"}})
    sidecar.post("/v1/runs/r/attempts", {"attempt_id": "a", "num_workers": 1})
    live = sidecar.post("/v1/runs/r/attempts/a/status", {
        "status": "RUNNING", "workers": [{"pid": 7}], "framework_versions": {"torch": "2"}}).json
    assert live["workers"][0]["status"] == "ALIVE" and live["status_detail"] is None
    assert sidecar.get("/v1/runs").json["runs"][0]["num_live_workers"] == 1

    run = sidecar.post("/v1/runs/r/status", {"status": "ERRORED", "status_detail": "boom"}).json
    attempt, = run["attempts"]
    assert run["framework_versions"] == {"ray": "2", "torch": "2"}
    assert (attempt["status"], attempt["status_detail"]) == ("ERRORED", "boom")
    assert attempt["end_time_ns"] == run["end_time_ns"] >= run["start_time_ns"]
    assert attempt["workers"][0]["status"] == "DEAD"


def test_scheduling_detail_is_a_python_dict_in_the_order_given(sidecar):
    resources = {"GPU": 1, "CPU": 0.1, "it's": 2.0, "memory": 1e22}
    sidecar.post("/v1/runs", {"id": "r"})
    run = sidecar.post("/v1/runs/r/status", {"status": "SCHEDULING", "num_workers": 2,
                                             "resources_per_worker": resources}).json
    assert run["status_detail"] == f"Scheduling 2 workers, each requiring: {resources}."


REFUSALS = [
    ("POST", "/v1/runs", '{"id": ', 400, "body"),
    ("POST", "/v1/runs", "[]", 400, "body"),
    ("POST", "/v1/runs", {"name": 7}, 400, "name"),
    ("POST", "/v1/runs", {"nmae": "x"}, 400, "nmae"),
    ("POST", "/v1/runs", {"id": ".."}, 400, "id"),
    ("POST", "/v1/runs", {"id": "x" * 257}, 400, "id"),
    ("POST", "/v1/runs", {"job_id": "abc"}, 400, "job_id"),
    ("POST", "/v1/runs", {"controller_actor_id": "zz"}, 400, "controller_actor_id"),
    ("POST", "/v1/runs", {"start_time_ns": -1}, 400, "start_time_ns"),
    ("POST", "/v1/runs", {"start_time_ns": 1.7e18}, 400, "start_time_ns"),
    ("POST", "/v1/runs", {"run_settings": {"scaling_config": {"num_workers": [1]}}}, 400,
     "run_settings.scaling_config.num_workers"),
    ("POST", "/v1/runs", {"run_settings": {"data_config": {"datasets_to_split": "some"}}}, 400,
     "run_settings.data_config.datasets_to_split"),
    ("POST", "/v1/runs", {"run_settings": {"backend_config": {"framework": "CAFFE"}}}, 400,
     "run_settings.backend_config.framework"),
    ("POST", "/v1/runs?lease=soon", {}, 400, "lease"),
    ("POST", "/v1/runs?laese=1s", {}, 400, "laese"),
    ("PUT", "/v1/runs/live", {"id": "other"}, 400, "id"),
    ("POST", "/v1/runs/live/status", {}, 400, "status"),
    ("POST", "/v1/runs/live/status", {"status": "DONE"}, 400, "status"),
    ("POST", "/v1/runs/live/status", {"status": "FINISHED", "detail": "x"}, 400, "detail"),
    ("POST", "/v1/runs/live/status", {"status": "INITIALIZING"}, 409, "status"),
    ("POST", "/v1/runs/ended/status", {"status": "RUNNING"}, 409, "status"),
    ("POST", "/v1/runs/ended/attempts", {"num_workers": 1}, 409, "FINISHED"),
    ("POST", "/v1/runs/ended/progress", {"step": 1}, 409, "FINISHED"),
    ("POST", "/v1/runs/live/attempts", {}, 400, "num_workers"),
    ("POST", "/v1/runs/live/attempts", {"num_workers": 1, "resources_per_worker": {"GPU": "x"}},
     400, "resources_per_worker.GPU"),
    ("POST", "/v1/runs/live/attempts/a/status",
     {"status": "RUNNING", "workers": [{}, {"gpu_ids": [0, 2**31]}]}, 400, "workers[1].gpu_ids[1]"),
    ("POST", "/v1/runs/live/attempts/a/status",
     {"status": "RUNNING", "framework_versions": {"torch": 2}}, 400, "framework_versions.torch"),
    ("POST", "/v1/runs/live/attempts/b/status", {"status": "RUNNING"}, 404, '"b"'),
    ("POST", "/v1/runs/live/progress", {"step": -1}, 400, "step"),
    ("POST", "/v1/runs/live/progress", {"step": 1, "metrics": {"loss": []}}, 400, "metrics.loss"),
    ("POST", "/v1/runs/none/status", {"status": "RUNNING"}, 404, "none"),
    ("DELETE", "/v1/runs/none", None, 404, "none"),
    ("GET", "/v1/runs?status=DONE", None, 400, "status"),
    ("GET", "/v1/runs?limit=0", None, 400, "limit"),
    ("GET", "/v1/runs?after=what", None, 400, "after"),
    ("GET", "/v1/runs/live?format=xml", None, 400, "format"),
]


def test_refusals_name_their_cause_and_change_nothing(sidecar):
    sidecar.put("/v1/runs/live", {"status": "RUNNING"})
    sidecar.put("/v1/runs/ended", {"status": "FINISHED"})
    sidecar.post("/v1/runs/live/attempts", {"attempt_id": "a", "num_workers": 1})
    before = whole_state(sidecar), sidecar.get("/v1/runs").json
    for method, path, body, status, cause in REFUSALS:
        assert cause in sidecar.request(method, path, body).refusal(status), (path, body)
    assert (whole_state(sidecar), sidecar.get("/v1/runs").json) == before


def test_pages_go_newest_first_and_survive_a_deleted_cursor(sidecar):
    for n in range(9):
        sidecar.put(f"/v1/runs/r%20{n}", {"start_time_ns": 1 + n // 2,
                                          "status": "RUNNING" if n % 3 else "ERRORED"})
    seen, after = [], ""
    while after is not None:
        page = sidecar.get(f"/v1/runs?limit=2&status=running&after={after}").json
        seen += [run["id"] for run in page["runs"]]
        assert all("run_settings" not in run for run in page["runs"])
        assert sidecar.request("DELETE", f"/v1/runs/r%20{seen[-1][2]}").status == 204
        after = page["next"]
    assert seen == ["r 8", "r 7", "r 5", "r 4", "r 2", "r 1"]


def test_retention_evicts_the_oldest_ended_run_and_never_a_live_one(start):
    sidecar = start("--max-runs", 3)
    for run in "abc":
        sidecar.post("/v1/runs", {"id": run})
    assert "--max-runs" in sidecar.post("/v1/runs", {"id": "d"}).refusal(507)
    for run in "cb":
        sidecar.post(f"/v1/runs/{run}/status", {"status": "FINISHED"})
    assert sidecar.post("/v1/runs", {"id": "d"}).status == 201
    assert [run["id"] for run in sidecar.get("/v1/runs").json["runs"]] == ["d", "c", "a"]


def test_untidy_input_gives_the_same_record_as_clean_input(sidecar):
    clean = sidecar.put("/v1/runs/a%2Fb%20%C3%A9", {
        "job_id": "0a0b", "status": "ERRORED", "start_time_ns": 1798193029123456789,
        "status_detail": "bad \ufffd \ufffd \ufffd",
        "run_settings": {"train_loop_config": {"a": "nan", "b": "-inf", "c": 1e30}}}).json
    untidy = (b'\xef\xbb\xbf{"job_id": "0A0B", "status": "errored",\r\n'
              b'"start_time_ns": "1798193029123456789",'
              b'"status_detail": "bad \xff \\u0000 \\udc80",'
              b'"run_settings": {"train_loop_config": {"a": NaN, "b": -Infinity, "c": 1'
              + b"0" * 30 + b"}}}\r\n")
    assert clean["id"] == "a/b \u00e9"
    assert sidecar.put("/v1/runs/a%2fb%20%c3%a9/", untidy).json == clean


def test_preempting_changes_nothing(sidecar):
    sidecar.post("/v1/runs", {"id": "r"})
    running = sidecar.post("/v1/runs/r/status", {"status": "RUNNING"}).json
    assert sidecar.post("/v1/runs/r/status", {"status": "PREEMPTING"}).json == running
    assert statuses(sidecar, "r") == [(None, "INITIALIZING"), (None, "RUNNING")]


def test_max_preemption_failures_is_accepted(sidecar):
    def create(**limits):
        settings = {"run_config": {"failure_config": limits}}
        return sidecar.post("/v1/runs", {"run_settings": settings})

    run = create(max_failures=3, max_preemption_failures=-1).json
    kept = run["run_settings"]["run_config"]["failure_config"]
    assert kept == {"max_failures": 3, "controller_failure_limit": 0}
    assert "max_preemptions: unknown key" in create(max_preemptions=1).refusal(400)
