"""One collector for many teams: their tokens, their shares, and the morning's questions."""

import re
import signal
import time

import pytest

from harness import Client, free_port, rollcall, until
from job import pause_until, status_of
from pushes import ADMIN, SECOND, blame, push, pushing_to, runs_of, send, snapshot, start_collector


@pytest.fixture
def collector(start):
    return start_collector(start)


def team(collector, name):
    return Client(collector.port, rollcall("token", "--namespace", name,
                                           env={"ROLLCALL_TOKEN": ADMIN}).stdout.strip())


def offer(client, made):
    return client.post("/v1/push", made.SerializeToString())


def statuses(collector):
    return sorted(run["status"] for run in runs_of(collector).values())


def test_a_teams_token_touches_its_namespace_and_no_other(collector):
    ours, theirs = team(collector, "team-a"), team(collector, "team.b")
    assert offer(ours, blame(snapshot("a", "ERRORED", attempts=["ERRORED"]))).status == 200
    assert offer(theirs, snapshot("b", namespace=None)).status == 200
    for namespace in "team-a", "team.b", None:
        for source in 1, 2:
            assert offer(theirs, snapshot("a", namespace=namespace, source=source,
                                          sequence=9)).status == 403
    assert "team-a" in offer(theirs, snapshot("c")).refusal(403)

    assert [list(runs_of(each)) for each in (collector, ours, theirs)] == [["b", "a"], ["a"], ["b"]]
    assert runs_of(theirs)["b"]["namespace"] == "team.b" and not runs_of(theirs, "namespace=team-a")
    for path, operations in collector.get("/openapi.json").json["paths"].items():
        path = re.sub("{.*?}", "attempt-1", path.replace("{id}", "a"))
        for method in set(operations) & {"get", "post", "put", "delete"}:
            if operations[method]["x-access"] == "open" or path == "/v1/push":
                continue
            assert ours.request(method.upper(), path).status < 500  # It may now be cached.
            answer = theirs.request(method.upper(), path)
            is_list = path in ("/v1/runs", "/v1/nodes", "/v1/namespaces", "/v1/goodput")
            assert answer.status in ([200] if is_list and method == "get" else [403, 404]), path
            assert "gpu-7" not in answer.text and "team-a" not in answer.text, path
    assert ours.get("/v1/runs/a/diagnosis").status == 200
    assert Client(collector.port, theirs.token.replace("team.b", "team-a")).get(
        "/v1/runs").status == 401


@pytest.mark.parametrize("words, env", [([], {"ROLLCALL_TOKEN": "t"}), (["--namespace=a"], {}),
                                        (["--namespace=a b"], {"ROLLCALL_TOKEN": "t"})])
def test_a_token_needs_a_name_and_the_main_token(words, env):
    done = rollcall("token", *words, env=env)
    assert (done.returncode, done.stdout) == (2, "")


def test_each_new_team_gets_a_fair_share(start):
    collector = start_collector(start, "--max-runs=50")
    for name in "abcde":
        for number in range(60):
            push(collector, f"{name}{number}", "FINISHED", namespace=name)
    assert [row["runs"] for row in collector.get("/v1/namespaces").json["namespaces"]] == [10] * 5


def test_a_retry_whose_clock_is_behind_takes_the_run_up(collector):
    for source, skew, status in (1, 0, "ERRORED"), (2, 60 * SECOND, "RUNNING"):
        made = snapshot("a", status, source=source, attempts=[status])
        made.taken_at_ns -= skew
        made.push.source_began_ns = made.taken_at_ns - (10 * SECOND if source == 1 else 0)
        assert send(collector, made).json["sequence"] == 1
    assert statuses(collector) == ["RUNNING"]


def test_the_mornings_filters(collector):
    def add(uid, status, node=None, kind="GPU_FAULT", state="FAILED", hours=0, ran_on=()):
        made = snapshot(uid, status, attempts=["ERRORED"], labels={"model": uid + "B", "a": "Été"})
        for name in ran_on:
            made.attempts[0].workers.add(node_id=name.encode())
        if node:
            diagnosis = blame(made, kind, node).diagnoses[0]
            diagnosis.state = getattr(diagnosis, state)
            made.diagnoses[0].cause.time_ns -= hours * 3600 * SECOND
        if hours:
            made.runs[0].start_time_ns = made.runs[0].end_time_ns = made.diagnoses[0].cause.time_ns
        assert send(collector, made).status == 200

    add("hangs", "RUNNING", "gpu-1", "HANG", "STALLED")
    add("recovered", "FINISHED", "gpu-1")
    add("old", "ERRORED", "gpu-1", hours=30)
    add("neighbour", "ERRORED", "gpu-12", ran_on=["gpu-1", "gpu-12"])
    add("bug", "ERRORED", "gpu-1", "EXCEPTION", ran_on=["gpu-1"])
    add("well", "FINISHED", ran_on=["gpu-2", "gpu-1"])
    for query, expected in [
        ("node=gpu-1", "hangs old recovered"), ("node=gpu-1&since=1d", "hangs recovered"),
        ("kind=exception", "bug"), ("state=stalled", "hangs"), ("since=1h&status=ERRORED",
                                                                "bug neighbour"),
        ("search=gpu-1+HANG", "hangs"), ("search=model=wellb", "well"),
        ("search=%C3%89t%C3%A9&status=ERRORED&since=1h", "bug neighbour"), ("namespace=-", ""),
    ]:
        assert sorted(runs_of(collector, query)) == expected.split(), query
    assert runs_of(collector, "node=gpu-1")["recovered"]["trouble"]["kind"] == "gpu_fault"
    for window, counts in ("", (3, 6)), ("1d", (2, 5)):
        node = collector.get(f"/v1/nodes?since={window}").json["nodes"][0]
        assert (node["node"], node["jobs_blamed"], node["jobs_run"]) == ("gpu-1", *counts)

    found, after = [], ""
    while after is not None:
        page = collector.get(f"/v1/runs?order=trouble&limit=2&after={after}").json
        found, after = found + [run["id"] for run in page["runs"]], page["next"]
    assert found == ["well", "bug", "neighbour", "recovered", "hangs", "old"]
    for bad in "kind=x", "state=x", "since=x", "order=x":
        assert bad[:-2] in collector.get(f"/v1/runs?{bad}").refusal(400)
    text = rollcall("status", "--url", collector.url, "--token", ADMIN, "--node", "gpu-1",
                    "--since", "1d").stdout
    assert "recovered" in text and "neighbour" not in text


def test_gpu_hours_lost_are_summed(collector):
    hour = 3600 * SECOND
    for uid, namespace, kind in ("a", "x", "HANG"), ("b", "x", "EXCEPTION"), ("c", "y", "HANG"):
        made = blame(snapshot(uid, "ERRORED", namespace=namespace), kind)
        end = made.runs[0].end_time_ns
        made.runs[0].start_time_ns = end - 3 * hour
        made.diagnoses[0].timing.MergeFrom(type(made.diagnoses[0].timing)(
            began_ns=end - 3 * hour, first_step_ns=end - 5 * hour // 2,
            stopped_ns=end - hour, failed_ns=end, gpus=8))
        send(collector, made)

    def sums(query):
        return {group["key"]: round(group["gpu_hours_lost"], 3)
                for group in collector.get(f"/v1/goodput?{query}").json["groups"]}

    assert sums("by=namespace") == {"x": 24, "y": 12}
    assert sums("by=kind") == {"hang": 16, "start_up": 12, "exception": 8}
    assert sums("by=node&since=1h") == {"gpu-7": 16}
    assert collector.metric('rollcall_kind_gpu_hours_lost{kind="hang"}') == pytest.approx(16)
    assert runs_of(collector)["a"]["gpus"] == 8


def test_a_run_carries_the_labels_that_its_pods_user_wrote(collector, new_job, tmp_path):
    (tmp_path / "labels").write_text('team="nlp"\nmodel="pod"\ncontroller-uid="u"\n')
    job = new_job(1, flags=[*pushing_to(collector), "--labels-file", tmp_path / "labels",
                            "--label", "model=flag"])
    assert status_of(job.run(0, "true")) == 0
    assert [run["labels"] for run in runs_of(collector).values()] == [
        {"model": "flag", "team": "nlp"}]


def test_outcomes_that_found_no_collector_come_with_the_next_run(start, new_job, tmp_path):
    port = free_port()
    job = new_job(1, flags=pushing_to(Client(port)))
    job.variables["HOME"] = str(tmp_path / "home")
    assert [status_of(job.run(0, script)) for script in ("true", "exit 3")] == [0, 3]
    collector = start_collector(start, port=port)
    assert status_of(job.run(0, "true")) == 0
    assert statuses(collector) == ["ERRORED", "FINISHED", "FINISHED"]
    assert not list(tmp_path.glob("home/**/*.pb"))


def test_an_outcome_waits_for_a_run_of_its_own_team(start, new_job, tmp_path):
    address, job = Client(free_port()), new_job(1)
    job.variables["HOME"] = str(tmp_path / "home")

    def run_as(name):
        status_of(job.run(0, "true", "--collector", address.url, "--collector-token",
                          team(address, name).token))

    run_as("a")
    collector = start_collector(start, port=address.port)
    for name in "ba":
        run_as(name)
    assert sorted(run["namespace"] for run in runs_of(collector).values()) == ["a", "a", "b"]


def test_a_sidecar_brings_its_outcome_during_its_grace_period(start, new_job):
    port = free_port()
    job = new_job(1, flags=[*pushing_to(Client(port)), "--linger", "60s"])
    sidecar = job.sidecar(0)
    assert status_of(job.run_beside(sidecar, "exit 3")) == 3
    sidecar.process.terminate()
    time.sleep(2.5)  # A `run` would have given up by now.
    collector = start_collector(start, port=port)
    assert (status_of(sidecar), statuses(collector)) == (0, ["ERRORED"])


def test_runs_side_by_side_in_one_batch_script_are_both_kept(collector, new_job):
    job = new_job(1)
    runs = [job.launch(*pushing_to(collector), "--", "sh", "-c", f"{pause_until(name)}; {name}",
                       command="run", cwd=job.directory, start_new_session=True,
                       env={"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "a", "ROLLCALL_ENV": "",
                            "SLURM_JOB_NUM_NODES": "1", "ROLLCALL_LISTEN": "",
                            "SLURM_NODEID": "0", "SLURM_PROCID": "0", "SLURMD_NODENAME": "a",
                            "ROLLCALL_CHIEF": ""})
            for name in ("false", "true")]
    until(lambda: statuses(collector) == ["RUNNING"] * 2)
    for name, run in zip(("false", "true"), runs):
        job.touch(name)
        status_of(run)
    assert statuses(collector) == ["ERRORED", "FINISHED"]


def graceful_job(collector, new_job):
    job = new_job(2, flags=pushing_to(collector))
    runs = [job.run(rank, f"trap 'exit 0' TERM; touch up-{rank}; {pause_until('never')}")
            for rank in range(2)]
    until(lambda: len(list(job.directory.glob("up-*"))) == 2)
    return runs


def test_a_trainer_that_exits_0_at_its_deadline_has_not_finished(collector, new_job):
    runs = graceful_job(collector, new_job)
    for run in runs:
        run.process.send_signal(signal.SIGTERM)
    assert [status_of(run) for run in runs] == [0, 0]
    assert statuses(collector) == ["ABORTED"]


def test_a_stop_names_the_member_that_was_told_first(collector, new_job):
    runs = graceful_job(collector, new_job)
    runs[1].process.terminate()
    status_of(runs[1])
    time.sleep(1.1)
    runs[0].process.terminate()
    status_of(runs[0])
    uid, = runs_of(collector)
    evidence = collector.get(f"/v1/runs/{uid}/diagnosis").json["cause"]["evidence"]
    assert evidence[-1].startswith("Node 1 (bert-1) got the signal first")


@pytest.mark.parametrize("ending, status", [("true", "FINISHED"), ("exit 3", "ERRORED")])
def test_a_job_is_not_finished_before_its_last_member(collector, new_job, ending, status):
    job = new_job(3, flags=[*pushing_to(collector), "--linger", "0"])
    runs = [job.run(rank, f"{pause_until(f'end-{rank}')}; {ending if rank == 2 else 'true'}")
            for rank in range(3)]
    until(lambda: statuses(collector) == ["RUNNING"])
    for rank, run in enumerate(runs):
        job.touch(f"end-{rank}")
        status_of(run)
        assert statuses(collector) == ["RUNNING" if rank < 2 else status]
    uid, = runs_of(collector)
    history = collector.get(f"/v1/runs/{uid}/history").json["history"]
    assert [entry["status"] for entry in history].count("FINISHED") == 2 * (status == "FINISHED")


def test_the_trainers_own_termination_message_is_kept_too(tmp_path):
    path = tmp_path / "why"
    path.touch()
    rollcall("run", "--", "sh", "-c", f"printf mine > {path}; exit 3",
             env={"ROLLCALL_TERMINATION_LOG": str(path)})
    assert path.read_text().startswith("mine\n") and "exited with" in path.read_text()
