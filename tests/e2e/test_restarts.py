"""Advice, `--restarts`, `--exit-codes advice`, and what the failures cost."""

import json
import os
import signal
import subprocess

import pytest

from harness import BASE_ENV, BINARY, Client, until
from job import pause_until, status_of

RAISE = "echo 'Traceback (most recent call last):' >&2; echo '{}' >&2; exit 1"
STEPS = ('for s in $(seq {} {}); do sleep 0.1; '
         'echo " iteration $s/ 1000 | consumed samples: 8 | lm loss: 2.5 |"; done')


def start(job, fault, *flags, culprit=1, ending="true"):
    """`fault` is a case over the attempt. All ranks note each start, and wait to be stopped."""
    return [job.run(rank, f"""
        echo $$ >> starts-{rank}
        until [ $(cat starts-* | wc -l) -ge $(({job.size} * ${{ROLLCALL_ATTEMPT:-1}})) ]
        do sleep 0.02; done
        [ {rank} != {culprit} ] || case ${{ROLLCALL_ATTEMPT:-1}} in {fault};; *) touch well;; esac
        {pause_until("well")}; {ending}""", "--report", "report.json", *flags)
            for rank in range(job.size)]


def last_words(run):
    """With --verbose, the sidecar's own lines may still follow."""
    return [line for line in run.log.splitlines() if "Z rollcall: " in line][-1]


def starts(job):
    return [len((job.directory / f"starts-{rank}").read_text().split()) for rank in range(job.size)]


def report(job):
    return json.loads((job.directory / "report.json").read_text())


@pytest.mark.parametrize("culprit", [0, 2])
def test_all_start_again_after_a_kill(new_job, culprit):
    job = new_job(3)
    runs = start(job, "1|2) kill -9 $$", "--restarts", "3", culprit=culprit)
    assert [status_of(run) for run in runs] == [0, 0, 0]
    assert starts(job) == [3, 3, 3]
    assert (report(job)["state"], report(job)["attempt"]) == ("finished", 3)
    assert "2 restarts lost" in last_words(runs[0])


def test_a_job_of_one_restarts(new_job):
    job = new_job(1)
    run, = start(job, "1) kill -9 $$", "--restarts", "1", culprit=0)
    assert (status_of(run), starts(job)) == (0, [2])


def test_runs_beside_sidecars_restart(new_job):
    job = new_job(2)
    scripts = ["[ $ROLLCALL_ATTEMPT = 2 ] || sleep 600", "[ $ROLLCALL_ATTEMPT = 2 ] || kill -9 $$"]
    runs = [job.run_beside(sidecar, script, "--restarts", "1")
            for sidecar, script in zip(job.idle_sidecars(), scripts)]
    assert [status_of(run) for run in runs] == [0, 0]


def test_restarts_are_used_up(new_job):
    job = new_job(2)
    runs = start(job, "1|2|3|4) kill -9 $$", "--restarts", "2", "--exit-codes", "advice")
    assert [status_of(run) for run in runs] == [91, 91]
    assert starts(job) == [3, 3]
    assert "--restarts 2 is used up" in runs[0].log


@pytest.mark.parametrize("error, attempts", [("ModuleNotFoundError: No module named x", 1),
                                             ("SyntaxError: invalid syntax", 1),
                                             ("KeyError: 7", 2)])
def test_it_does_not_loop_on_a_bug(new_job, error, attempts):
    job = new_job(2)
    runs = start(job, "1|2|3) " + RAISE.format(error), "--restarts", "5", "--exit-codes", "advice")
    assert [status_of(run) for run in runs] == [90, 90]
    assert (starts(job), report(job)["advice"]["action"]) == ([attempts] * 2, "fix")


def test_the_same_error_after_progress_is_retried(new_job):
    job = new_job(2)
    error = RAISE.format("OSError: flaky")
    runs = start(job, f"1) {STEPS.format(1, 9)}; {error};; 2) {STEPS.format(8, 19)}; {error}",
                 "--restarts", "5")
    assert [status_of(run) for run in runs] == [0, 0]
    assert starts(job) == [3, 3]


def test_bad_hardware_is_not_retried_in_place(new_job):
    job = new_job(2)
    error = RAISE.format("RuntimeError: CUDA error: uncorrectable ECC error encountered")
    runs = start(job, f"1) {error}", "--restarts", "5", "--exit-codes", "advice")
    assert [status_of(run) for run in runs] == [92, 92]
    assert (starts(job), report(job)["advice"]["action"]) == ([1, 1], "replace_node")


def test_a_machine_that_fails_twice_at_different_steps_is_to_be_replaced(new_job):
    job = new_job(2)
    runs = start(job, f"1) {STEPS.format(1, 9)}; kill -SEGV $$;; "
                      f"2) {STEPS.format(8, 19)}; kill -SEGV $$", "--restarts", "5")
    assert [status_of(run) for run in runs][1] == -signal.SIGSEGV
    assert report(job)["advice"] == {"action": "replace_node",
                                     "why": "bert-1 was the cause twice, at different steps."}


def test_advice_alone_changes_nothing(new_job):
    job = new_job(2)
    runs = start(job, "1) touch well; exit 7")
    assert [status_of(run) for run in runs] == [0, 7]
    assert (starts(job), report(job)["advice"]["action"]) == ([1, 1], "retry")
    assert "Advice: " in last_words(runs[1])


@pytest.mark.parametrize("cancelled", [[0], [1], [0, 1]])
@pytest.mark.parametrize("ending", ["", "trap 'exit 1' TERM;"])
def test_a_cancelled_job_is_not_restarted(new_job, cancelled, ending):
    job = new_job(2)
    runs = [job.run(rank, f"{ending} echo $$ >> starts-{rank}; {pause_until('never')}",
                    "--restarts", "3") for rank in range(2)]
    until(lambda: len(list(job.directory.glob("starts-*"))) == 2)
    for rank in cancelled:
        runs[rank].process.terminate()
    assert all(status_of(run) for run in runs)
    assert starts(job) == [1, 1]


@pytest.mark.parametrize("gone", [0, 1])
def test_none_restarts_if_one_cannot(new_job, gone):
    job = new_job(3, flags=["--lost-after", "2s"])
    runs = start(job, f"1) touch up; {pause_until('go')}; exit 1", "--restarts", "3", culprit=2)
    job.await_file("up")
    job.kill_whole(runs.pop(gone))
    job.touch("go")
    assert status_of(runs[-1]) == 1
    if not gone:  # With no chief, nobody tells the other member that the job has failed.
        job.touch("well")
    assert status_of(runs[0]) == (-signal.SIGTERM if gone else 0)
    assert starts(job) == [1, 1, 1]


@pytest.mark.parametrize("rank", [0, 1])
def test_the_death_of_a_helper_splits_nothing(new_job, rank):
    job = new_job(3)
    runs = start(job, f"1) touch up; {pause_until('go')}; kill -9 $$", "--restarts", "3", culprit=2)
    job.await_file("up")
    pid = runs[rank].process.pid
    with open(f"/proc/{pid}/task/{pid}/children") as children:
        os.kill(int(children.read().split()[0]), signal.SIGKILL)
    job.touch("go")
    statuses = [status_of(run) for run in runs]
    assert starts(job) in ([2, 2, 2], [1, 1, 1])
    assert all(statuses) if starts(job) == [1, 1, 1] else statuses == [0, 0, 0]


def test_nothing_of_the_old_attempt_lives_on(new_job):
    job = new_job(2)
    script = """if [ $ROLLCALL_ATTEMPT = 1 ]; then
        setsid sh -c 'trap "" TERM; echo $$ > draft-{0}; mv draft-{0} left-{0}; exec sleep 600' &
        until [ -e left-0 -a -e left-1 ]; do sleep 0.02; done; {1}
        else [ ! -e /proc/$(cat left-0) -a ! -e /proc/$(cat left-1) ]; fi"""
    runs = [job.run(rank, script.format(rank, ending), "--restarts", "1", "--kill-after", "1s")
            for rank, ending in enumerate(["sleep 600", "kill -9 $$"])]
    assert [status_of(run) for run in runs] == [0, 0]


@pytest.mark.parametrize("feed, runs", [("<script", 2), ("<<E\necho ran; exit 3\nE", 1)])
def test_a_program_on_stdin_does_not_turn_into_a_success(tmp_path, feed, runs):
    (tmp_path / "script").write_text("echo ran; exit 3\n")
    done = subprocess.run(f"{BINARY} run --restarts 1 -- sh {feed}", shell=True,
                          cwd=tmp_path, env={**BASE_ENV, "ROLLCALL_CHIEF": ""}, text=True,
                          capture_output=True)
    assert (done.returncode, done.stdout) == (3, "ran\n" * runs)


def test_a_job_that_was_warned_of_preemption_is_not_restarted(new_job):
    job = new_job(1)
    run, = start(job, f"1) trap 'exit 99' USR1; touch up; {pause_until('never')}",
                 "--restarts", "3", culprit=0)
    job.await_file("up")
    run.process.send_signal(signal.SIGUSR1)
    assert (status_of(run), starts(job)) == (99, [1])


def test_it_stands_aside_for_a_launcher_that_restarts(new_job):
    job = new_job(1)
    job.variables["PET_MAX_RESTARTS"] = "2"
    run, = start(job, "1) exit 3", "--restarts", "3", culprit=0)
    assert (status_of(run), starts(job)) == (3, [1])
    assert "--restarts stands aside" in run.log


def test_the_parts_of_the_time_add_up(new_job):
    job = new_job(2, flags=["--token", "t"])
    runs = start(job, f"1) {STEPS.format(1, 30)}; kill -9 $$;; "
                      f"2) {STEPS.format(2, 30)}; touch done", "--restarts", "1")
    job.await_file("done")
    chief = Client(job.port, token="t")
    goodput = chief.get("/v1/runs/bert/goodput").json
    lost = goodput["lost_seconds"]
    assert goodput["productive_seconds"] + sum(lost.values()) == pytest.approx(
        goodput["wall_seconds"])
    assert lost["repeated_steps"] > 0 and lost["restarting"] > 0 and goodput["restarts"] == 1
    assert goodput["goodput"] == pytest.approx(goodput["productive_seconds"] /
                                               goodput["wall_seconds"])
    assert (goodput["gpus"], goodput["gpu_hours_lost"]) == (None, None)
    assert "rollcall_run_goodput_ratio{" in chief.get("/metrics").text
    job.touch("well")
    assert [status_of(run) for run in runs] == [0, 0]
    assert "; goodput " in last_words(runs[0])
