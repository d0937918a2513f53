"""The diagnosis of jobs whose commands are shell scripts that print what frameworks do."""

import json
import os
import signal
import time

import pytest

import protos
from harness import Client, rollcall, until
from job import attempts_of, await_run, last_run, pause_until, status_of
from processes import is_gone

AS_RANKS = ["--nproc-per-node", 1, "--token", "t"]


def traceback(error):
    return ("Traceback (most recent call last):\n"
            '  File "train.py", line 131, in <module>\n    step()\n'
            f'  File "train.py", line 64, in step\n    work()\n{error}\n')


PEER_LOST = "RuntimeError: [pair.cc:553] Connection closed by peer [127.0.0.1]:4242"
TIMEOUT = ("RuntimeError: [unbound_buffer.cc:78] Timed out waiting 5000ms for recv operation to "
           "complete")


def prints(error):
    return f"printf '%s' '{traceback(error)}' >&2"


def fails(error, after="go"):
    return f"{pause_until(after)}; {prints(error)}; exit 1"


@pytest.fixture
def launch(new_job, tmp_path):
    def launch_job(scripts, *flags, size=None):
        job = new_job(size or len(scripts), flags=[*AS_RANKS, "--report", tmp_path / "report",
                                                   "--verbose=false", *flags])
        job.runs = [job.run(rank, f"echo $$ >pid-{rank}; touch up-{rank}; {script}")
                    for rank, script in enumerate(scripts)]
        for rank in range(len(scripts) if not size else 0):
            job.await_file(f"up-{rank}")
        return job

    return launch_job


def verdict(job, holds=lambda report: True):
    def final():
        path = job.directory / "report"
        report = path.exists() and json.loads(path.read_text())
        return report and report["is_final"] and holds(report) and report

    return until(final)


def cause_of(report):
    return report["cause"] and (report["cause"]["kind"], report["cause"]["rank"])


def pid_of(job, rank):
    return int((job.directory / f"pid-{rank}").read_text())


@pytest.mark.parametrize("culprit", [0, 1])
def test_a_rank_that_raises_and_lingers_is_the_cause(launch, culprit):
    scripts = [fails(TIMEOUT)] * 3
    scripts[culprit] = f"{prints('ValueError: loss is NaN')}; touch go; {pause_until('end')}; false"
    job = launch(scripts, "--node-name", "gpu-17")
    for rank in {0, 1, 2} - {culprit}:
        assert status_of(job.runs[rank]) == 1
    job.touch("end")
    assert status_of(job.runs[culprit]) == 1

    report = verdict(job)
    assert report["summary"].startswith(
        f"Rank {culprit} (bert-{culprit}, on node gpu-17) raised ValueError: loss is NaN.")
    assert report["cause"]["stack"] == ["train.py:131 in <module>", "train.py:64 in step"]
    assert report["cause"]["pid"] == pid_of(job, culprit)
    for rank, run in enumerate(job.runs):
        ours = [line for line in run.log.splitlines() if "Z rollcall: " in line][1:]
        assert "raised ValueError: loss is NaN" in ours[0]
        assert (len(ours) > 3) == (rank in (0, culprit))


@pytest.mark.parametrize("script, error, kind", [
    ("touch go; sleep 60", TIMEOUT, "hang"),
    ("touch go", PEER_LOST, "exited_early"),
    ("touch go; kill -KILL $$", PEER_LOST, "killed"),
    ("touch go; kill -SEGV $$", PEER_LOST, "crash"),
    ("touch go; exit 3", PEER_LOST, "unknown"),
    ("touch go; kill -STOP $$", TIMEOUT, "suspended")])
def test_a_rank_without_words_is_the_cause(launch, script, error, kind):
    job = launch([fails(error), f"{pause_until('up-0')}; {pause_until('up-2')}; {script}",
                  fails(error)])
    report = verdict(job, lambda report: sum(group["count"] for group in report["others"]) == 2
                     and report["others"][0]["kind"] != "waiting")
    assert (report["state"], cause_of(report)) == ("failed", (kind, 1))


def test_the_same_error_everywhere_blames_no_one_rank(launch):
    job = launch([fails(f"KeyError: shard {rank}") for rank in range(3)])
    job.touch("go")
    report = verdict(job, lambda report: report["cause"]["count"] == 3)
    assert (cause_of(report), report["cause"]["ranks"]) == (("exception", None), "0-2")


def test_victims_on_every_side_blame_nobody(launch):
    job = launch([fails(TIMEOUT)] * 2)
    job.touch("go")
    assert [status_of(run) for run in job.runs] == [1, 1]
    report = verdict(job)
    assert report["cause"] is None and "singles out no rank" in report["summary"]


@pytest.mark.parametrize("kind", ["stopped_by_launcher", "time_limit"])
def test_a_job_that_is_cancelled_was_stopped(new_job, tmp_path, kind):
    job = new_job(2, flags=["--report", tmp_path / "report", "--snapshot-on-exit", tmp_path / "s"])
    if kind == "time_limit":
        job.variables = {"SLURM_JOB_END_TIME": str(int(time.time()))}
    runs = [job.run(rank, f"touch up-{rank}; exec sleep 60") for rank in (0, 1)]
    job.await_file("up-0"), job.await_file("up-1")
    for run in runs:
        os.killpg(run.process.pid, signal.SIGTERM)
    assert [status_of(run) for run in runs] == [-signal.SIGTERM] * 2
    report = verdict(job)
    assert (report["state"], cause_of(report)) == ("stopped", (kind, None))
    assert last_run(tmp_path / "s") == ("ABORTED", report["summary"])


@pytest.mark.parametrize("absent", [0, 2])
def test_a_rank_that_never_starts_is_the_cause(new_job, tmp_path, absent):
    job = new_job(3, flags=[*AS_RANKS, "--report", tmp_path / "report", "--wait-timeout", "2s"])
    runs = [job.run(rank, "true") for rank in {0, 1, 2} - {absent}]
    assert [status_of(run) for run in runs] == [1, 1]
    assert cause_of(verdict(job)) == ("never_came", absent)


@pytest.mark.parametrize("killed", [0, 1])
def test_a_run_that_is_killed_whole_has_vanished(launch, killed):
    job = launch([fails(PEER_LOST)] * 2)
    job.kill_whole(job.runs[killed])
    job.touch("go")
    assert status_of(job.runs[1 - killed]) == 1
    assert cause_of(verdict(job)) == ("vanished", killed)
    assert f"rollcall: Rank {killed} (bert-{killed}) vanished" in job.runs[1 - killed].log


def test_a_traceback_that_was_survived_is_no_failure(launch):
    job = launch([f"{prints('OSError: retrying')}; {pause_until('go')}"] * 2)
    chief = Client(job.port, "t")
    assert chief.get("/v1/diagnosis/state").text == "running\n"
    job.touch("go")
    assert [status_of(run) for run in job.runs] == [0, 0]
    assert (verdict(job)["state"], verdict(job)["cause"]) == ("finished", None)


def test_on_failure_stop_ends_every_process_of_the_survivors(launch, tmp_path):
    stubborn = "setsid sh -c 'trap \"\" TERM; echo $$ >child; exec sleep 600' &"
    job = launch([f"trap 'exit 0' TERM; {stubborn} wait", fails("ValueError: boom", "child"),
                  "kill -STOP $$"], "--on-failure", "stop", "--kill-after", "300ms")
    assert [status_of(run) for run in job.runs] == [143, 1, -signal.SIGTERM]
    assert is_gone(int((tmp_path / "child").read_text()))
    assert cause_of(verdict(job)) == ("exception", 1)


def test_under_on_failure_stop_a_failed_rank_waits_for_the_others(new_job):
    job = new_job(2)
    chief, member = job.idle_sidecars()
    flags = "--on-failure", "stop", "--kill-after", "1m"
    job.run_beside(chief, f"trap '' TERM; {pause_until('go')}", *flags)
    assert status_of(job.run_beside(member, "exit 1", *flags)) == 1
    retry = job.run_beside(member, "exit 1", *flags)
    until(lambda: "still running an earlier command" in retry.log)


def test_exits_that_are_posted_give_a_diagnosis_that_each_attempt_keeps(new_job, start, tmp_path):
    job = new_job(3, flags=["--nproc-per-node", 1, "--public-read"])
    chief = job.sidecar(0, "--state-dir", tmp_path / "state")
    one, two = job.sidecar(1, "--node-name", "gpu-17"), job.sidecar(2)
    await_run(chief, "RUNNING")
    tag = two.get("/v1/diagnosis").headers["ETag"]
    assert "null" in two.get("/v1/diagnosis/cause/node").refusal(404)
    poll = two.send("GET", "/v1/diagnosis?wait=50s", headers={"If-None-Match": tag})

    two.post("/v1/task/exit", {"code": 1, "detail": traceback(PEER_LOST)})
    one.post("/v1/task/exit", {"code": 1, "detail": traceback("ValueError: hunter2")})
    chief.post("/v1/task/exit", {"code": 1, "detail": traceback(PEER_LOST)})
    assert poll().status == 200
    until(lambda: two.get("/v1/diagnosis/is_final").text == "true\n")
    assert two.get("/v1/diagnosis/cause/node").text == "gpu-17\n"
    assert two.get("/v1/roster").json["first_failure"]["rank"] == 2
    report = chief.get("/v1/diagnosis").json
    assert await_run(chief, "RESTARTING")["status_detail"] == report["summary"]
    assert chief.metric('rollcall_diagnosis_state{state="failed",job_name="bert"}') == 1
    assert chief.metric('rollcall_diagnosis_cause{kind="exception",job_name="bert"}') == 1
    assert rollcall("status", "--url", two.url).stdout.startswith(report["summary"])
    public = two.get("/v1/diagnosis", source="127.0.0.6")
    assert "hunter2" not in public.text and public.json["cause"]["rank"] == 1
    two.get("/v1/diagnosis/cause/line", source="127.0.0.6").refusal(404)

    chief.kill()
    chief = job.sidecar(0, "--state-dir", tmp_path / "state")
    assert chief.get("/v1/diagnosis").json == report
    for member in chief, one, two:
        member.post("/v1/task", {})
    assert attempts_of(await_run(chief, "RUNNING")) == ["ERRORED", "RUNNING"]
    assert chief.get("/v1/runs/bert/diagnosis").json["state"] == "running"
    snapshot = chief.get("/v1/snapshot").body
    assert protos.Snapshot.FromString(snapshot).diagnoses[0].cause.rank == 1
    importer = start()
    importer.post("/v1/snapshot", snapshot)
    for sidecar in chief, two, importer:
        assert sidecar.get("/v1/runs/bert/diagnosis?attempt=1").json["cause"] == report["cause"]
    assert '"7"' in chief.get("/v1/runs/bert/diagnosis?attempt=7").refusal(404)


@pytest.mark.parametrize("first", [0, 1], ids=["the victim comes first", "the cause comes first"])
def test_a_cause_that_restarts_before_its_victims_fail_is_still_the_cause(new_job, first):
    job = new_job(2, flags=["--nproc-per-node", 1])
    chief, member = sidecars = job.idle_sidecars()
    scripts = [fails(TIMEOUT), f"{prints('ValueError: boom')}; exit 1"]
    runs = {first: job.run_beside(sidecars[first], scripts[first])}
    until(lambda: chief.get("/v1/runs/bert").json["status"] == "SCHEDULING")
    runs[1 - first] = job.run_beside(sidecars[1 - first], scripts[1 - first])
    victim = runs[0]
    assert status_of(runs[1]) == 1
    job.run_beside(member, "touch go; sleep 60")
    assert status_of(victim) == 1
    report = chief.get("/v1/diagnosis").json
    assert (report["attempt"], cause_of(report)) == (2, ("exception", 1))


def test_a_node_is_never_called_a_rank(new_job):
    chief, member = new_job(2).sidecars()
    member.post("/v1/task/exit", {"code": -9})
    report = chief.get("/v1/diagnosis").json
    assert report["summary"].startswith("Node 1 (bert-1) was killed by SIGKILL.")
    assert (report["cause"]["rank"], report["cause"]["member"]) == (None, 1)


def test_without_a_roster_run_still_reads_its_own_command():
    result = rollcall("run", "--chief", "none", "sh", "-c", f"{prints('OSError: x')}; exit 1")
    assert "rollcall: A process raised OSError: x." in result.stderr


ABORT = "terminate called without an active exception\n"


@pytest.mark.parametrize("before, after", [
    (traceback("FileNotFoundError: no-such-shard.bin"), ""), (ABORT, ""), ("", ABORT),
], ids=["a handled error", "an abort before its error is quoted", "an abort on the way out"])
def test_a_victims_other_words_do_not_make_it_the_cause(launch, tmp_path, before, after):
    def uncaught(rank, error):
        return "".join(f"[rank{rank}]: {line}\n" for line in traceback(error).splitlines())

    (tmp_path / "victim").write_text(before + uncaught(0, PEER_LOST) + after)
    (tmp_path / "culprit").write_text(uncaught(1, "ValueError: loss is NaN"))
    job = launch([f"cat {tmp_path}/victim >&2; touch go; exit 1",
                  f"{pause_until('go')}; cat {tmp_path}/culprit >&2; exit 1"])
    assert [status_of(run) for run in job.runs] == [1, 1]
    assert cause_of(verdict(job, lambda report: report["others"])) == ("exception", 1)
