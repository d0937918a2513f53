"""Who counts at `rollcall run`'s barrier, and what makes an attempt."""

import signal

import pytest

from harness import free_port, until
from job import attempts_of, await_run, last_run, pause_until, roster_of, states_of, status_of

SOON_LOST = "--lost-after", "1s"


def says(run, words):
    until(lambda: words in run.log)


def remarks(chief):
    return [entry["status_detail"] for entry in chief.get("/v1/runs/bert/history").json["history"]
            if "gap" in (entry["status_detail"] or "")]


def test_a_chain_waits_for_a_first_command_that_outlasts_the_chiefs(new_job, tmp_path):
    job = new_job(3)
    prepares = [job.run(0, "true", "--linger", "100ms"), job.run(1, pause_until("go")),
                job.run(2, "true")]
    assert (status_of(prepares[0]), status_of(prepares[2])) == (0, 0)
    trains = [job.run(rank, f"touch train-{rank}") for rank in (0, 2)]
    for train in trains:
        says(train, "rank 1 (bert-1) still running an earlier command")
    assert not list(tmp_path.glob("train-*"))
    job.touch("go")
    assert status_of(prepares[1]) == 0
    trains.append(job.run(1, "touch train-1"))
    assert [status_of(train) for train in trains] == [0, 0, 0]
    assert len(list(tmp_path.glob("train-*"))) == 3


def test_a_chain_beside_sidecars_starts_together_each_time(new_job, tmp_path):
    job = new_job(3)
    sidecars = job.idle_sidecars()
    assert [status_of(run) for run in [job.run_beside(s, "true") for s in sidecars]] == [0, 0, 0]
    await_run(sidecars[0], "FINISHED")
    trains = [job.run_beside(sidecars[0], "touch train")]
    says(trains[0], "ranks 1-2 (bert-1, bert-2) finished, with no next command waiting")
    assert "no next command" in await_run(sidecars[0], "SCHEDULING")["status_detail"]
    assert not (tmp_path / "train").exists()
    trains += [job.run_beside(sidecar, "true") for sidecar in sidecars[1:]]
    assert [status_of(train) for train in trains] == [0, 0, 0]
    assert attempts_of(await_run(sidecars[0], "FINISHED")) == ["FINISHED", "FINISHED"]


def test_a_sidecar_counts_only_once_its_init_container_has_waited(new_job, tmp_path):
    job = new_job(2)
    chief, member = job.idle_sidecars()
    run = job.run_beside(chief, "touch ran")
    says(run, "rank 1 (bert-1) with only a sidecar")
    assert attempts_of(await_run(chief, "SCHEDULING")) == ["PENDING"]
    assert not (tmp_path / "ran").exists()
    assert member.get("/v1/wait?for=roster").status == 200
    assert status_of(run) == 0
    assert status_of(job.run_beside(member, "true")) == 0  # the command that the wait stood for
    assert attempts_of(await_run(chief, "FINISHED")) == ["FINISHED"]


def test_a_command_that_gave_up_waiting_does_not_rejoin_anyone(new_job):
    job = new_job(2)
    chief, _ = job.idle_sidecars()
    for _ in range(2):
        run = job.run_beside(chief, "true", "--wait-timeout", "200ms")
        assert status_of(run) == 1 and "with only a sidecar" in run.log


def test_a_rank_that_failed_rejoins_those_that_run_or_have_finished(new_job):
    job = new_job(3)
    sidecars = job.idle_sidecars()
    runs = [job.run_beside(sidecar, script)
            for sidecar, script in zip(sidecars, [pause_until("go"), "exit 1", "true"])]
    assert (status_of(runs[1]), status_of(runs[2])) == (1, 0)
    assert status_of(job.run_beside(sidecars[1], "true")) == 0
    job.touch("go")
    assert attempts_of(await_run(sidecars[0], "FINISHED")) == ["ERRORED", "FINISHED"]


def test_a_chief_that_was_killed_rejoins_its_members(new_job):
    job = new_job(2)
    chief, member = job.run(0, "touch up; sleep 60"), job.run(1, pause_until("go"))
    job.await_file("up")
    until(lambda: roster_of(member.await_listening())["attempt"])
    job.kill_whole(chief)
    until(lambda: states_of(member)[0] == "failed")
    assert status_of(job.run(0, "touch go")) == 0


def test_another_execution_is_told_apart_by_its_uid(new_job, tmp_path):
    job = new_job(2)

    def durable(rank, uid):
        return job.sidecar(rank, "--state-dir", tmp_path / f"state-{rank}", "--job-uid", uid)

    chief, member = durable(0, "first"), durable(1, "first")
    await_run(chief, "RUNNING")
    member.post("/v1/task/exit", {"code": 0})
    member.stop()
    until(lambda: states_of(chief)[1] == "finished")
    chief.stop()

    chief, stale = durable(0, "second"), job.sidecar(1, "--job-uid", "first")
    until(lambda: 'execution "second", not of "first"' in (roster_of(stale)["chief_error"] or ""))
    assert "rank 1" in chief.get("/v1/wait?for=roster&timeout=0").refusal(504)
    durable(1, "second")
    until(lambda: states_of(chief) == {0: "present", 1: "present"})


def test_members_learn_the_uid_that_the_chief_made_and_teach_it_to_the_next(new_job):
    job = new_job(2)
    chief, member = job.sidecars()
    uid = roster_of(chief)["job_uid"]
    assert uid and until(lambda: roster_of(member)["job_uid"]) == uid
    chief.kill()
    chief = job.sidecar(0)
    assert until(lambda: roster_of(chief)["job_uid"]) == uid


JOB_LABELS = ('batch.kubernetes.io/job-completion-index="0"\n'
              'batch.kubernetes.io/controller-uid="of-job"\n')

ONE_OF_TWO_REPLICATED_JOBS = "".join(f'jobset.sigs.k8s.io/{label}\n' for label in [
    'jobset-uid="of-set"', 'jobset-name="rl"', 'replicatedjob-name="learner"', 'job-index="0"',
    'replicatedjob-replicas="1"', 'global-replicas="2"'])


@pytest.mark.parametrize("labels, env, flags, uid", [
    (JOB_LABELS, {}, [], "of-job"),
    (JOB_LABELS + 'jobset.sigs.k8s.io/jobset-uid="of-set"\n', {}, [], "of-set"),
    (JOB_LABELS + ONE_OF_TWO_REPLICATED_JOBS, {}, [], "of-set-learner"),
    (JOB_LABELS, {}, ["--node-rank", 0], None),
    ("", {"SLURM_CLUSTER_NAME": "lab", "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "2",
          "SLURM_STEP_NODELIST": "n[1-2]", "SLURM_NODEID": "0"}, [], "lab-7.2")])
def test_the_uid_comes_from_the_launcher(start, tmp_path, labels, env, flags, uid):
    (tmp_path / "labels").write_text(labels)
    sidecar = start("--labels-file", tmp_path / "labels", "--num-nodes", 2, *flags,
                    "--chief", "127.0.0.1:1", env=env)
    assert roster_of(sidecar)["job_uid"] == uid


def test_jobs_without_a_name_are_told_apart_by_their_coordinator(start):
    def member(rank, coordinator, chief="127.0.0.1:1"):
        return start("--num-nodes", 2, "--node-rank", rank, "--coordinator", coordinator,
                     "--chief", chief, "--linger", 0)

    chief = member(0, "127.0.0.1:29500")
    stranger = member(1, "127.0.0.1:29501", f"127.0.0.1:{chief.port}")
    until(lambda: "coordinator is 127.0.0.1:29500 and not" in roster_of(stranger)["chief_error"])
    assert not roster_of(chief)["complete"]
    own = member(1, "localhost:29500", f"127.0.0.1:{chief.port}")
    assert own.get("/v1/wait?for=roster").status == 200


def test_a_job_is_finished_though_a_rank_outlasts_the_chief(new_job, tmp_path):
    job = new_job(2, flags=["--snapshot-on-exit", tmp_path / "last"])
    chief, member = job.run(0, "true", "--linger", "100ms"), job.run(1, pause_until("go"))
    assert status_of(chief) == 0
    status, detail = last_run(tmp_path / "last")
    assert status == "FINISHED" and "rank 1 (bert-1) still running" in detail
    job.touch("go")
    assert status_of(member) == 0


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("fault", ["pause", "restart", "slow restart"])
def test_trouble_with_a_sidecar_makes_no_attempt(new_job, tmp_path, rank, fault):
    job = new_job(2, flags=SOON_LOST)

    def sidecar(rank):
        return job.sidecar(rank, "--state-dir", tmp_path / f"state-{rank}", port=ports[rank])

    ports = [job.port, free_port()]
    sidecars = [sidecar(0), sidecar(1)]
    runs = [job.run_beside(s, f"touch up-{s.port}; {pause_until('go')}") for s in sidecars]
    for port in ports:
        job.await_file(f"up-{port}")
    sidecars[rank].process.send_signal(signal.SIGSTOP if fault == "pause" else signal.SIGKILL)
    if fault != "restart":
        until(lambda: states_of(sidecars[1 - rank])[rank] == "lost")
    if fault == "pause":
        sidecars[rank].process.send_signal(signal.SIGCONT)
    else:
        sidecars[rank].kill()
        sidecars[rank] = sidecar(rank)
    if (rank, fault) != (0, "pause"):  # A chief notes a pause only if its own timer was late.
        assert f"rank {rank}" in until(lambda: remarks(sidecars[0]))[0]
    job.touch("go")
    assert [status_of(run) for run in runs] == [0, 0]
    assert attempts_of(await_run(sidecars[0], "FINISHED")) == ["FINISHED"]
    history = sidecars[0].get("/v1/runs/bert/history").json["history"]
    assert "ERRORED" not in [entry["status"] for entry in history]


def test_a_run_that_dies_with_its_sidecar_has_failed(new_job):
    job = new_job(2)
    chief, member = job.idle_sidecars()
    job.run_beside(chief, pause_until("go"))
    script = "if [ -e up ]; then touch go; else touch up; sleep 60; fi"
    run = job.run_beside(member, script)
    job.await_file("up")
    member.kill()
    job.kill_whole(run)
    assert status_of(job.run_beside(job.sidecar(1), script)) == 0
    assert attempts_of(await_run(chief, "FINISHED")) == ["ERRORED", "FINISHED"]


def test_a_chain_waits_though_a_sidecar_missed_the_end_of_a_command(new_job):
    job = new_job(2)
    chief, member = job.idle_sidecars()
    job.run_beside(chief, "sleep 60")
    first = job.run_beside(member, f"touch up; {pause_until('go')}", "--linger", "0")
    job.await_file("up")
    member.kill()
    job.touch("go")
    assert status_of(first) == 0
    says(job.run_beside(job.sidecar(1), "true"), "rank 0 (bert-0) still running an earlier command")


@pytest.mark.parametrize("host", ["bert-1", "replacement"])
def test_a_wait_that_was_counted_outlasts_its_sidecar(new_job, host):
    job = new_job(2)
    chief, member = job.sidecars()
    job.run_beside(chief, f"touch up; {pause_until('go')}")
    job.await_file("up")
    member.stop()
    assert status_of(job.run_beside(job.sidecar(1, host=host), "touch go")) == 0
    await_run(chief, "FINISHED")


def test_a_uid_drops_an_outcome_that_was_saved_without_one(new_job, tmp_path):
    job = new_job(1, flags=["--state-dir", tmp_path / "state"])
    old = job.sidecar(0)
    old.post("/v1/task/exit", {"code": 1})
    old.stop()
    assert states_of(job.sidecar(0, "--job-uid", "new")) == {0: "present"}


def test_an_embedded_chief_finishes_though_a_sidecars_next_command_waits(new_job, tmp_path):
    job = new_job(2)
    chief = job.run(0, pause_until("go"), "--snapshot-on-exit", tmp_path / "last")
    member = job.sidecar(1)
    assert status_of(job.run_beside(member, "true")) == 0
    says(job.run_beside(member, "true"), "still running an earlier command")
    job.touch("go")
    assert status_of(chief) == 0
    assert last_run(tmp_path / "last") == ("FINISHED", "")
