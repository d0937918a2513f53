"""The roster and the run that follows it, among real sidecars."""

import signal

from harness import Client, until
from job import PROTOCOL, attempts_of, await_run, last_run, roster_of, states_of

SOON_LOST = "--lost-after", "2s"


def why(member):
    return member.get("/v1/wait?for=roster&timeout=50ms").refusal(504)


def test_members_start_in_any_order_and_are_told_who_is_missing(new_job):
    job = new_job(4)
    members = {rank: job.sidecar(rank) for rank in (2, 1)}
    until(lambda: f"cannot reach the chief (rank 0) at 127.0.0.1:{job.port}" in why(members[1]))
    assert roster_of(members[1])["chief_reachable"] is False
    waiters = [member.send("GET", "/v1/wait?for=roster") for member in members.values()]

    members[0] = job.sidecar(0)
    for member in members.values():
        until(lambda: "3 of 4 here; rank 3 (bert-3.pods) not checked in" in why(member))
        assert roster_of(member)["missing"] == [3]
        assert member.get("/readyz?for=roster").refusal(503) == "not ready: roster"
    until(lambda: "rank 3 (bert-3.pods)" in await_run(members[0], "SCHEDULING")["status_detail"])

    members[3] = job.sidecar(3)
    assert [waiter().status for waiter in waiters] == [200, 200]
    run = await_run(members[0], "RUNNING")
    assert [(worker["world_rank"], worker["node_ip"], worker["status"])
            for worker in run["attempts"][0]["workers"]] == [
                (rank, "127.0.0.1", "ALIVE") for rank in range(4)]

    for member in members.values():
        assert member.post("/v1/task/exit", {"code": 0}).json["state"] == "finished"
    assert attempts_of(await_run(members[0], "FINISHED")) == ["FINISHED"]
    history = members[0].get("/v1/runs/bert/history").json["history"]
    assert [entry["status"] for entry in history if not entry["attempt_id"]] == [
        "INITIALIZING", "SCHEDULING", "RUNNING", "FINISHED"]
    until(lambda: roster_of(members[2]) == roster_of(members[0]))


def test_a_large_job_names_ranges_and_sends_rows_only_on_request(new_job):
    job = new_job(1000)
    chief, member, _ = job.sidecar(0), job.sidecar(7), job.sidecar(999)
    until(lambda: "ranks 1-6 (bert-1.pods to bert-6.pods), 8-998 (" in why(member))
    assert roster_of(member) == roster_of(chief)
    assert len(roster_of(member)["missing"]) == 997


def test_a_failure_ends_the_attempt_and_a_return_begins_the_next(new_job):
    job = new_job(3)
    chief, one, two = job.sidecars("--public-read")
    answer = two.post("/v1/task/exit", {"code": -9, "detail": "password=hunter2"}).json
    assert answer["first_failure"]["rank"] == 2
    one.post("/v1/task/exit", {"code": 1, "detail": "NCCL timeout"})
    run = chief.get("/v1/runs/bert").json
    assert run["status"] == "RESTARTING" and attempts_of(run) == ["ERRORED"]
    assert run["status_detail"] == run["attempts"][0]["status_detail"]
    assert run["status_detail"].startswith("Node 2 (bert-2) was killed by SIGKILL: password=")
    first = roster_of(one)["first_failure"]
    assert (first["rank"], first["host"], first["exit_code"]) == (2, "bert-2", 137)
    assert chief.metric('rollcall_roster_first_failure_rank{job_name="bert"}') == 2
    assert "hunter2" not in Client(one.port).get("/v1/roster", source="127.0.0.6").text

    two.stop()
    job.sidecar(2, host="replacement")
    until(lambda: states_of(chief)[2] == "present")
    assert roster_of(chief)["first_failure"] == first
    one.post("/v1/task", {})  # its container has started again
    assert attempts_of(await_run(chief, "RUNNING")) == ["ERRORED", "RUNNING"]
    until(lambda: roster_of(one)["first_failure"] is None)
    one.post("/v1/task/progress", {"step": 1})
    until(lambda: roster_of(chief)["members"][1]["step"] == 1)
    assert attempts_of(await_run(chief, "RUNNING")) == ["ERRORED", "RUNNING"]


def test_a_killed_member_is_the_cause_though_a_victim_reports_first(new_job):
    job = new_job(3, flags=SOON_LOST)
    chief, one, two = job.sidecars()
    connections = chief.metric("rollcall_http_connections")
    two.kill()
    until(lambda: chief.metric("rollcall_http_connections") < connections)
    timeout = "RuntimeError: Timed out waiting 5000ms for recv operation to complete"
    chief.post("/v1/task/exit", {"code": 1, "detail": timeout})
    assert "Node 2" in one.post("/v1/task/exit", {"code": 1, "detail": timeout}).json["explanation"]
    until(lambda: states_of(one) == {0: "failed", 1: "failed", 2: "lost"})
    first = roster_of(one)["first_failure"]
    assert (first["rank"], first["exit_code"]) == (2, None)
    run = chief.get("/v1/runs/bert").json
    assert run["status_detail"] == run["attempts"][0]["status_detail"]
    assert run["status_detail"].startswith("Node 2 (bert-2) vanished: lost")


def test_a_stopped_member_is_lost_and_comes_back(new_job):
    chief, member = new_job(2, flags=SOON_LOST).sidecars()
    member.process.send_signal(signal.SIGSTOP)
    assert "Node 1" in await_run(chief, "RESTARTING")["status_detail"]
    assert states_of(chief)[1] == "lost" and "rank 1 (bert-1) lost" in why(chief)
    member.process.send_signal(signal.SIGCONT)
    assert attempts_of(await_run(chief, "RUNNING")) == ["RUNNING"]
    assert roster_of(chief)["first_failure"] is None


def test_a_stopped_chief_blames_nobody_when_it_wakes(new_job):
    chief, member = new_job(2, flags=SOON_LOST).sidecars()
    chief.process.send_signal(signal.SIGSTOP)
    assert until(lambda: roster_of(member)["first_failure"])["rank"] == 0
    chief.process.send_signal(signal.SIGCONT)
    until(lambda: roster_of(member)["complete"] and not roster_of(member)["first_failure"])
    assert attempts_of(chief.get("/v1/runs/bert").json) == ["RUNNING"]
    until(lambda: states_of(member)[0] == "present")
    chief.kill()
    assert until(lambda: roster_of(member)["first_failure"])["rank"] == 0


def test_a_failing_member_says_that_a_frozen_chief_has_not_heard(new_job):
    chief, member = new_job(2).sidecars()
    chief.process.send_signal(signal.SIGSTOP)
    assert "chief (rank 0)" in member.post("/v1/task/exit", {"code": 1}).json["chief_error"]


def test_a_restarted_sidecar_does_not_disturb_the_run(new_job):
    job = new_job(2)
    chief, member = job.sidecars()
    before = chief.get("/v1/runs/bert").json
    member.kill()
    member = job.sidecar(1)
    assert member.get("/v1/wait?for=roster").status == 200
    member.stop()
    assert states_of(chief)[1] == "left"
    assert job.sidecar(1).get("/v1/wait?for=roster").status == 200
    assert chief.get("/v1/runs/bert").json == before


def test_duplicates_and_other_jobs_are_refused_and_say_why(new_job):
    job = new_job(2)
    chief, member = job.sidecars()
    for flags, options, reason in [
            (["--job", "gpt"], {}, 'the chief of "bert", not of "gpt"'),
            (["--num-nodes", 3], {}, "counts 2 members"),
            (["--chief", f"127.0.0.1:{member.port}"], {}, "the chief is rank 0"),
            ([], {}, "already held by bert-1"),
            ([], {"host": "twin"}, "already held by bert-1")]:
        intruder = job.sidecar(1, *flags, **options)
        until(lambda: reason in why(intruder))
        assert reason in roster_of(intruder)["chief_error"]
        if not options:
            intruder.stop()
    assert states_of(chief) == {0: "present", 1: "present"}
    member.stop()
    assert intruder.get("/v1/wait?for=roster").status == 200
    assert roster_of(chief)["members"][1]["host"] == "twin"


def test_check_ins_carry_the_token_and_outlast_its_rotation(new_job, tmp_path):
    job = new_job(2)
    (tmp_path / "token").write_text("old")
    chief = job.sidecar(0, "--token-file", tmp_path / "token", "--trust-loopback=false")
    wrong = job.sidecar(1, token="wrong")
    until(lambda: "the token is wrong" in why(wrong))
    member = job.sidecar(1, token="old")
    assert member.get("/v1/wait?for=roster").status == 200
    until(lambda: Client(chief.port, "old").metric("rollcall_http_held_requests") == 1)

    (tmp_path / "token").write_text("newer")
    chief.token = "newer"
    for step in (1, 2):
        member.post("/v1/task/progress", {"step": step})
        until(lambda: roster_of(chief)["members"][1]["step"] == step)


def test_members_remember_a_failure_for_the_next_chief(new_job):
    job = new_job(3, flags=SOON_LOST)
    chief, one, two = job.sidecars()
    two.post("/v1/task/exit", {"code": 3})
    two.stop()
    until(lambda: roster_of(one)["first_failure"])
    chief.kill()
    until(lambda: states_of(one)[0] == "lost")
    assert roster_of(one)["first_failure"]["rank"] == 2 and not roster_of(one)["chief_reachable"]
    assert "Node 2" in await_run(job.sidecar(0), "RESTARTING")["status_detail"]


def test_a_chief_that_vanishes_is_a_failure_and_its_successor_relearns(new_job):
    job = new_job(2, flags=SOON_LOST)
    chief, member = job.sidecars()
    chief.kill()
    first = until(lambda: roster_of(member)["first_failure"])
    assert (first["rank"], first["host"]) == (0, "bert-0")
    await_run(job.sidecar(0), "RUNNING")
    until(lambda: roster_of(member)["complete"] and not roster_of(member)["first_failure"])


def test_with_state_directories_restarts_lose_no_exit_and_no_attempt(new_job, tmp_path):
    job = new_job(4)

    def durable(rank):
        return job.sidecar(rank, "--state-dir", tmp_path / f"state-{rank}")

    chief, one, two, three = map(durable, range(4))
    await_run(chief, "RUNNING")
    for member in (one, two):
        member.post("/v1/task/exit", {"code": 0})
        member.kill()
    durable(1)
    chief.post("/v1/task/progress", {"step": 1})
    before = chief.get("/v1/runs/bert").json
    chief.kill()

    chief = durable(0)
    assert chief.get("/v1/wait?for=roster").status == 200
    assert states_of(chief) == {0: "present", 1: "finished", 2: "finished", 3: "present"}
    assert chief.get("/v1/runs/bert").json == before
    for member in (chief, three):
        member.post("/v1/task/exit", {"code": 0})
    assert attempts_of(await_run(chief, "FINISHED")) == ["FINISHED"]


def test_another_pod_on_the_same_volume_inherits_the_runs_but_no_outcome(start, tmp_path):
    def pod(uid):
        return start("--state-dir", tmp_path / "volume", env={"POD_UID": uid, "ROLLCALL_CHIEF": ""})

    first = pod("a")
    first.post("/v1/runs", {"id": "kept"})
    first.post("/v1/task/exit", {"code": 1})
    first.kill()
    restarted = pod("a")
    assert states_of(restarted) == {0: "failed"}
    restarted.kill()
    replacement = pod("b")
    assert states_of(replacement) == {0: "present"}
    assert replacement.get("/v1/runs/kept").status == 200


def test_a_chief_that_finishes_first_lingers_for_the_rest(new_job, tmp_path):
    job = new_job(2)
    chief = job.sidecar(0, "--linger", "1m", "--snapshot-on-exit", tmp_path / "last")
    member = job.sidecar(1)
    await_run(chief, "RUNNING")
    chief.post("/v1/task/exit", {"code": 0})
    chief.process.terminate()
    until(lambda: "staying" in chief.log)
    member.post("/v1/task/exit", {"code": 0})
    assert chief.process.wait(30) == 0
    assert last_run(tmp_path / "last") == ("FINISHED", "")
    until(lambda: not roster_of(member)["chief_reachable"])
    assert roster_of(member)["complete"] and roster_of(member)["first_failure"] is None


def test_how_the_run_ends_when_the_chief_stops(new_job, tmp_path):
    def ending(name, act):
        job = new_job(2, name=name)
        chief, member = job.sidecar(0, "--snapshot-on-exit", tmp_path / name), job.sidecar(1)
        assert member.get("/v1/wait?for=roster").status == 200
        chief.post("/v1/task/exit", {"code": 0})
        act(member)
        chief.stop()
        return last_run(tmp_path / name)

    assert ending("a", lambda member: member.post("/v1/task/exit", {"code": 2})) == (
        "ERRORED", "Node 1 (a-1) exited with code 2. That is probably the cause.")
    assert ending("b", lambda member: member.stop()) == (
        "ABORTED", "Run aborted: rank 1 (b-1) left with no outcome reported.")
    assert ending("c", lambda member: None) == (
        "FINISHED",
        "The chief finished and stopped, with no failure known: rank 1 (c-1) still running.")


def test_progress_reaches_the_chiefs_run_at_the_lowest_step(new_job):
    members = new_job(3).sidecars()
    for member, step in zip(members, (50, 20, 60)):
        member.post("/v1/runs/bert/progress",
                    {"step": step, "total_steps": 100, "metrics": {"loss": step}}).json
    until(lambda: [row["step"] for row in roster_of(members[2])["members"]] == [50, 20, 60])
    until(lambda: members[0].get("/v1/runs/bert").json["progress"]["step"] == 20)
    progress = members[0].get("/v1/runs/bert").json["progress"]
    assert (progress["slowest_rank"], progress["percent"]) == (None, 20)
    assert progress["metrics"] == {"loss": 50}
    members[0].post("/v1/task/progress", {"step": 51, "metrics": {"loss": 51}})
    loss = members[0].get("/v1/runs/bert/progress").json["series"]["loss"]
    assert loss["step"] == loss["value"] and loss["step"][-1] == 51
    assert "step" in members[1].post("/v1/task/progress", {"step": "x"}).refusal(400)


def test_progress_from_before_the_chief_started_reaches_its_run(new_job):
    job = new_job(2)
    job.sidecar(1).post("/v1/task/progress", {"step": 5, "total_steps": 50, "metrics": {"loss": 1}})
    chief = job.sidecar(0)
    progress = until(lambda: await_run(chief, "RUNNING")["progress"])
    assert (progress["percent"], progress["metrics"]) == (10, {"loss": 1})


def test_where_there_is_no_roster_the_reason_is_given(start):
    joins = {"ROLLCALL_CHIEF": ""}
    for env, reason in [({}, "--chief is none"),
                        ({**joins, "JOB_COMPLETION_INDEX": "1"}, "--num-nodes"),
                        ({**joins, "SPEC_TYPE": "datasetdispatcher"}, "no member")]:
        sidecar = start(env=env)
        assert reason in sidecar.get("/v1/roster").refusal(404)
        assert reason in sidecar.get("/v1/wait?for=roster").refusal(404)
    alone = start(env=joins)
    assert alone.get("/v1/wait?for=roster").status == 200
    assert alone.get("/v1/runs").json["runs"] == []
    assert "code" in alone.post("/v1/task/exit", {"code": "boom"}).refusal(400)


def test_a_crowd_of_failures_is_read_whole_though_some_hang_up(new_job):
    """The chief is paused while they arrive, so that more are ready than one turn may serve."""
    job = new_job(600)
    chief = job.sidecar(0, "--lost-after", "10m", "--trust-loopback")
    chief.process.send_signal(signal.SIGSTOP)
    calls = [chief.send("POST", "/v1/roster/check-in", {
        "job": "bert", "host": f"bert-{rank}", "expected": job.size, "rank": rank, "instance": rank,
        "protocol": PROTOCOL, "state": "failed",
        "report": {"outcome": {"exit_code": 1, "detail": "a line of output\n" * 200}}})
        for rank in range(1, job.size)]
    for call in calls[1::2]:
        call.connection.close()
    chief.process.send_signal(signal.SIGCONT)
    assert {call().status for call in calls[::2]} == {200}
    until(lambda: roster_of(chief)["counts"]["failed"] == job.size - 1)
