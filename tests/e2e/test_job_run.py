"""The job's run: on members, on disk, and after its job has gone."""

import pytest

import protos
from harness import rollcall, until
from job import PROTOCOL, attempts_of, await_run, last_run, roster_of


@pytest.mark.parametrize("size", [3, 40])
def test_any_member_can_be_asked_about_the_run(new_job, size):
    job = new_job(size)
    chief, member = job.sidecar(0), job.sidecar(1)
    until(lambda: roster_of(member)["chief_reachable"])
    member.get("/readyz?for=running").refusal(503)
    for rank in range(2, size):
        chief.post("/v1/roster/check-in", {"job": "bert", "expected": size, "rank": rank,
                                           "instance": rank, "protocol": PROTOCOL,
                                           "state": "present"})
    assert member.get("/v1/wait?for=running").status == 200
    assert member.get("/readyz?for=running").status == 200
    chief.post("/v1/task/progress", {"step": 3, "metrics": {"loss": 0.5}})
    for path in "/v1/runs/bert", "/v1/runs/bert/history", "/v1/runs/bert/progress":
        until(lambda: member.get(path).json == chief.get(path).json)
    assert member.get("/v1/runs/bert/attempts/attempt-1").json["status"] == "RUNNING"

    member.post("/v1/runs", {"id": "own"})
    assert [run["id"] for run in member.get("/v1/runs").json["runs"]] == ["own", "bert"]
    assert len(protos.Snapshot.FromString(member.get("/v1/snapshot").body).runs) == 2
    assert "the chief's" in member.post("/v1/runs/bert/status", {"status": "ABORTED"}).refusal(404)
    assert 'run="bert"' not in member.get("/metrics").text

    tag = member.get("/v1/runs/bert").headers["ETag"]
    poll = member.send("GET", "/v1/runs/bert?wait=50s", headers={"If-None-Match": tag})
    chief.post("/v1/task/exit", {"code": 1})
    assert poll().status == 200
    await_run(member, "RESTARTING")


@pytest.mark.parametrize("has_own_run", [False, True])
def test_a_member_leaves_the_chiefs_last_snapshot_alone(new_job, tmp_path, has_own_run):
    chief, member = new_job(2, flags=["--snapshot-on-exit", tmp_path / "last"]).sidecars()
    if has_own_run:
        member.post("/v1/runs", {"id": "own"})
    for sidecar in chief, member:
        sidecar.post("/v1/task/exit", {"code": 0})
    chief.stop()
    member.stop()
    assert last_run(tmp_path / "last") == ("FINISHED", "")


@pytest.mark.parametrize("kind", ["run", "sidecar", "sidecar that was told its task"])
def test_a_dead_jobs_directory_gives_an_aborted_run_and_invents_nothing(new_job, start, tmp_path,
                                                                        kind):
    job, state = new_job(2), ("--state-dir", tmp_path / "state")
    joins = {"ROLLCALL_CHIEF": ""}
    if kind == "run":
        chief = job.run(0, "sleep 60", *state).await_listening()
        job.run(1, "sleep 60")
    elif kind == "sidecar":
        chief, _ = job.sidecar(0, *state), job.sidecar(1)
    else:
        chief = start(*state, port=job.port, env=joins)
        chief.post("/v1/task", {"SKYPILOT_NODE_RANK": "0", "SKYPILOT_TASK_ID": "bert",
                                "SKYPILOT_NODE_IPS": "127.0.0.1 127.0.0.1"})
        job.sidecar(1)
    await_run(chief, "RUNNING")
    job.kill_whole(chief)

    viewer = start(*state, "--lost-after", "200ms", env=joins)
    run = await_run(viewer, "ABORTED")
    assert "nothing was heard of the job" in run["status_detail"]
    assert attempts_of(run) == ["ABORTED"]
    roster = viewer.get("/v1/roster")
    assert roster.status == 404 or not (roster.json["job"] or roster.json["first_failure"])


def test_a_new_name_for_the_job_leaves_no_live_run_behind(start):
    chief = start("--linger", 0, env={"ROLLCALL_CHIEF": ""})

    def runs_once_named(name):
        chief.post("/v1/task", {"SKYPILOT_NODE_RANK": "0", "SKYPILOT_TASK_ID": name,
                                "SKYPILOT_NODE_IPS": "127.0.0.1 127.0.0.1"})
        return {run["id"]: run["status"] for run in chief.get("/v1/runs").json["runs"]}

    assert runs_once_named("a") == {"a": "SCHEDULING"}
    assert runs_once_named("b") == {"b": "SCHEDULING"}
    chief.post("/v1/roster/check-in", {"job": "b", "expected": 2, "rank": 1, "instance": 1,
                                       "protocol": PROTOCOL, "state": "present"})
    assert runs_once_named("c") == {"b": "ABORTED", "c": "SCHEDULING"}


@pytest.mark.parametrize("rank", [0, 1])
def test_a_metric_too_many_is_refused_and_changes_nothing(new_job, rank):
    members = new_job(2).sidecars()
    members[rank].post("/v1/task/progress", {"metrics": {f"m{n}": n for n in range(256)}})
    assert "256" in members[rank].post(
        "/v1/task/progress", {"step": 9, "metrics": {"one more": 1}}).refusal(413)
    members[rank].post("/v1/task/progress", {"metrics": {"m0": -1}})
    until(lambda: (await_run(members[0], "RUNNING")["progress"] or {}).get("metrics", {}).get("m0"))
    progress = await_run(members[0], "RUNNING")["progress"]
    assert (len(progress["metrics"]), progress["step"]) == (256, None)


@pytest.mark.parametrize("rank", [0, 1])
def test_huge_integers_and_booleans_are_kept_as_numbers(new_job, rank):
    members = new_job(2).sidecars()
    metrics = {"flops": 2**63, "debt": -10**30, "overflow": True, "done": False}
    members[rank].post("/v1/task/progress", {"step": 1, "metrics": metrics})
    progress = until(lambda: await_run(members[0], "RUNNING")["progress"])
    assert progress["metrics"] == {name: float(value) for name, value in metrics.items()}


@pytest.mark.parametrize("flag", ["--job", "--job-uid", "--role", "--namespace"])
@pytest.mark.parametrize("name", ["a\udcffb", "a\nb", "a\x1bb", "a\x85b"], ids=ascii)
def test_a_name_that_is_not_plain_text_is_a_usage_error(flag, name):
    result = rollcall("serve", flag, name, "--listen", "127.0.0.1:0")
    assert result.returncode == 2 and flag in result.stderr


def test_any_etag_matches_only_what_exists(sidecar):
    anything = {"If-None-Match": "*"}
    assert sidecar.get("/v1/task/role", headers=anything).status == 304
    for path in "/v1/task/nothing", "/v1/env/nothing", "/page/nothing", "/v1/runs/nothing":
        sidecar.get(path, headers=anything).refusal(404)


def test_a_sidecar_without_a_rank_leaves_a_last_snapshot_alone(start, tmp_path):
    (tmp_path / "last").write_text("the chief's")
    start("--snapshot-on-exit", tmp_path / "last",
          env={"ROLLCALL_CHIEF": "", "KUBERNETES_SERVICE_HOST": "127.0.0.1"}).stop()
    assert (tmp_path / "last").read_text() == "the chief's"


def test_a_member_passes_on_kubeflows_body_with_unknown_keys(new_job):
    chief, member = new_job(2).sidecars()
    await_run(member, "RUNNING")
    member.post("/v1/task/progress", {"kind": "Status", "trainerStatus": {
        "progressPercentage": 5, "epoch": 1,
        "metrics": [{"name": "a", "value": "1", "unit": "s"}]}})
    progress = until(lambda: chief.get("/v1/runs/bert").json["progress"])
    assert (progress["percent"], progress["metrics"]) == (5, {"a": 1})
