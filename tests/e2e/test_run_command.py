"""`rollcall run`, in-process and beside a sidecar."""

import json
import os
import re
import resource
import signal
import subprocess

import pytest

import protos
from harness import BASE_ENV, BINARY, PATIENCE, ROOT, Client, rollcall, until
from job import attempts_of, await_run, pause_until, roster_of, states_of, status_of


@pytest.mark.parametrize("command, status", [
    (["true"], 0), (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -SEGV $$"], -11),
    (["no-such-program"], 127), (["/dev/null"], 126)])
def test_exit_status_is_the_commands(command, status):
    assert rollcall("run", "--", *command).returncode == status


@pytest.mark.parametrize("flags", ["--observer true --", "--observer false --", "--hardware No",
                                   "--verbose yes --"])
def test_a_switchs_value_is_not_run_as_the_command(flags):
    assert rollcall("run", *flags.split(), "sh", "-c", "exit 7").returncode == 7


@pytest.mark.parametrize("flags, warns", [
    ("--env torch", True), ("--env torch --nproc-per-node 1", False), ("--env torchrun", False),
    ("--env torch,torchrun", False)])
def test_variables_that_cannot_be_given_are_warned_of(flags, warns):
    done = rollcall("run", *flags.split(), "--", "true")
    assert done.returncode == 0 and ("--nproc-per-node" in done.stderr) == warns


def test_the_command_inherits_streams_limits_and_signals_untouched():
    def few_descriptors():
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (500, hard))

    script = "cat; ulimit -n; grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/$$/fd"
    options = {"input": "typed\n", "preexec_fn": few_descriptors}
    direct = subprocess.run(["sh", "-c", script], capture_output=True, text=True, **options)
    assert rollcall("run", "sh", "-c", script, **options).stdout == direct.stdout


def test_ranks_wait_for_each_other_and_get_their_variables(new_job, tmp_path):
    job = new_job(3, flags=["--nproc-per-node", 1, "--snapshot-on-exit", tmp_path / "last"])
    script = 'echo $RANK/$WORLD_SIZE $PET_NODE_RANK $MASTER_ADDR >"out-$RANK"; echo $$ >pid-$RANK'
    runs = [job.run(rank, script, token="t") for rank in (2, 0)]
    until(lambda: "2 of 3 here; rank 1 (bert-1.pods) not checked in" in runs[0].log)
    assert not list(tmp_path.glob("out-*"))
    runs.append(job.run(1, script, token="t"))
    assert [status_of(run) for run in runs] == [0, 0, 0]
    assert (tmp_path / "out-2").read_text() == "2/3 2 bert-0.pods\n"
    assert f"listening on :{job.port}" in runs[1].log and "listening on 127.0.0.1:" in runs[0].log

    snapshot = protos.Snapshot.FromString((tmp_path / "last").read_bytes())
    assert snapshot.runs[0].status == protos.Run.FINISHED
    assert {worker.pid for worker in snapshot.attempts[0].workers} == {
        int(path.read_text()) for path in tmp_path.glob("pid-*")}


def test_a_run_that_attaches_to_a_complete_roster_gives_its_worker_a_pid(new_job):
    job = new_job(2)
    chief, member = job.sidecars()
    run = job.run_beside(member, f'echo $$ >pid; {pause_until("go")}')
    until(lambda: await_run(chief, "RUNNING")["attempts"][0]["workers"][1]["pid"]
          not in (0, run.process.pid))
    job.touch("go")
    assert status_of(run) == 0
    [attempt] = await_run(chief, "RUNNING")["attempts"]
    assert [worker["pid"] for worker in attempt["workers"]] == [
        0, int((job.directory / "pid").read_text())]


def test_a_second_command_waits_for_the_chiefs_second_command(new_job):
    job = new_job(2)
    chief = job.run(0, pause_until("go"))
    assert status_of(job.run(1, "true")) == 0
    early = job.run(1, "test -e go")
    until(lambda: "has finished" in early.log)
    job.touch("go")
    assert status_of(chief) == 0
    assert (status_of(job.run(0, "true")), status_of(early)) == (0, 0)


def test_the_launchers_own_variables_are_left_alone():
    script = "echo $MASTER_ADDR $MASTER_PORT $ROLLCALL_URL"
    result = rollcall("run", "--env=torch", "sh", "-c", script,
                      env={"MASTER_ADDR": "mine", "MASTER_PORT": "tcp://10.0.0.1:80"})
    assert result.stdout.startswith("mine 29500 http://127.0.0.1:")


def test_a_sidecar_takes_a_dropped_run_as_the_failure_and_a_new_run_as_its_return(new_job):
    job = new_job(2)
    chief, member = job.sidecars()
    run = job.run_beside(member, "touch up; sleep 60")
    job.await_file("up")
    os.killpg(run.process.pid, signal.SIGKILL)
    await_run(chief, "RESTARTING")
    first = roster_of(chief)["first_failure"]
    assert (first["rank"], first["exit_code"], states_of(chief)[1]) == (1, None, "failed")

    assert [status_of(job.run_beside(sidecar, "true")) for sidecar in (member, chief)] == [0, 0]
    assert attempts_of(await_run(chief, "FINISHED")) == ["ERRORED", "FINISHED"]


def test_run_hands_its_environment_over_and_outlives_its_sidecar(new_job):
    job = new_job(1)
    sidecar = job.launch(port=job.port, env={"ROLLCALL_CHIEF": ""}).await_listening()
    run = job.run_beside(sidecar, f"touch up; {pause_until('go')}; exit 5", env={
        "SKYPILOT_NODE_RANK": "0", "SKYPILOT_NUM_NODES": "1", "SKYPILOT_NODE_IPS": "127.0.0.1"})
    job.await_file("up")
    sidecar.kill()
    sidecar = job.launch(port=job.port, env={"ROLLCALL_CHIEF": ""}).await_listening()
    until(lambda: sidecar.get("/v1/task").json["launcher"] == "skypilot")
    job.touch("go")
    assert status_of(run) == 5
    assert roster_of(sidecar)["first_failure"]["exit_code"] == 5


def test_a_sidecar_that_was_away_at_the_end_gets_the_environment_and_the_exit(new_job):
    job = new_job(1)
    sidecar = job.launch(port=job.port, env={"ROLLCALL_CHIEF": ""}).await_listening()
    run = job.run_beside(sidecar, f"touch up; {pause_until('go')}; touch down", "--linger", "1m",
                         env={"SKYPILOT_NODE_RANK": "0", "SKYPILOT_NODE_IPS": "127.0.0.1"})
    job.await_file("up")
    sidecar.kill()
    job.touch("go")
    job.await_file("down")
    sidecar = job.launch(port=job.port, env={"ROLLCALL_CHIEF": ""}).await_listening()
    assert status_of(run) == 0
    assert sidecar.get("/v1/task").json["launcher"] == "skypilot"
    assert states_of(sidecar) == {0: "finished"}


@pytest.mark.parametrize("status", [0, 7])
def test_a_sidecar_with_no_roster_answers_the_report_of_an_end(sidecar, status):
    done = rollcall("run", "--url", f"http://127.0.0.1:{sidecar.port}", "--",
                    "sh", "-c", f"sleep 0.3; exit {status}")
    assert done.returncode == status and "could not report" not in done.stderr


def test_a_stopping_sidecar_waits_for_its_run_to_report(new_job):
    job = new_job(1)
    sidecar = job.sidecar(0, "--linger", "1m")
    run = job.run_beside(sidecar, "touch up; exec sleep 60")
    job.await_file("up")
    sidecar.process.terminate()
    until(lambda: "stopping" in sidecar.log)
    run.process.terminate()
    assert (status_of(run), status_of(sidecar)) == (-signal.SIGTERM, 0)
    assert "The job was stopped from outside with SIGTERM" in sidecar.log


def test_a_slow_reader_of_stderr_delays_no_report_and_loses_no_output(new_job):
    sidecar = new_job(1).sidecar(0)
    # More than our reader's pipe holds, and less than it and the command's pipe do together.
    script = "seq 20000 >&2; echo the cause >&2; exit 7"
    with subprocess.Popen([BINARY, "run", "--url", sidecar.url, "--capture=stderr", "--linger=1m",
                           "sh", "-c", script], env=BASE_ENV, stderr=subprocess.PIPE) as run:
        failure = until(lambda: roster_of(sidecar)["first_failure"])
        assert failure["detail"].endswith("20000\nthe cause\n")
        assert run.stderr.read().split(b"\n")[1:20001] == [b"%d" % n for n in range(1, 20001)]


def test_a_hangup_under_nohup_does_not_end_the_wait(new_job):
    job = new_job(2)
    chief = job.run(0, "true", prefix=["nohup"]).await_listening()
    chief.process.send_signal(signal.SIGHUP)
    member = job.run(1, "true")
    assert (status_of(chief), status_of(member)) == (0, 0)


def test_the_status_is_the_commands_even_if_nobody_can_be_told(new_job):
    job = new_job(1)
    sidecar = job.sidecar(0)
    run = job.run_beside(sidecar, f"touch up; {pause_until('go')}", "--linger", "0")
    job.await_file("up")
    sidecar.process.send_signal(signal.SIGSTOP)
    job.touch("go")
    assert status_of(run) == 0 and "could not report" in run.log


def test_what_happens_when_the_wait_runs_out(new_job, tmp_path):
    failing = new_job(2, name="a").run(0, "touch a", "--wait-timeout", "100ms")
    starting = new_job(2, name="b").run(0, "touch b", "--wait-timeout", "100ms",
                                        "--on-timeout", "start")
    assert (status_of(failing), status_of(starting)) == (1, 0)
    assert "rank 1 (a-1.pods) not checked in" in failing.log
    assert not (tmp_path / "a").exists() and (tmp_path / "b").exists()


def test_without_a_count_or_a_token_it_warns_and_starts():
    for flags, reason in [([], "--num-nodes"),
                          (["--num-nodes", 2, "--coordinator", "elsewhere"], "ROLLCALL_TOKEN")]:
        result = rollcall("run", *flags, "--", "echo", "ran", env={"JOB_COMPLETION_INDEX": "1"})
        assert (result.returncode, result.stdout) == (0, "ran\n") and reason in result.stderr


def test_signals_are_passed_on_or_end_the_wait(new_job):
    job = new_job(1)
    run = job.run(0, "trap 'touch usr1' USR1; trap 'exit 42' TERM; touch up; "
                  + pause_until("never"))
    job.await_file("up")
    run.process.send_signal(signal.SIGUSR1)
    job.await_file("usr1")
    run.process.terminate()
    assert status_of(run) == 42

    waiting = new_job(2, name="b").run(0, "true").await_listening()
    waiting.process.terminate()
    assert status_of(waiting) == -signal.SIGTERM


def test_a_chief_lingers_no_longer_than_it_is_told(new_job):
    job = new_job(2)
    chief = job.run(0, "true", "--linger", "200ms")
    member = job.run(1, pause_until("go")).await_listening()
    assert status_of(chief) == 0
    until(lambda: states_of(Client(member.port)).get(0) == "finished")
    job.touch("go")
    assert status_of(member) == 0 and "rollcall: Node" not in member.log


def test_a_chief_that_fails_does_not_linger_for_members_that_hang(new_job):
    job = new_job(2)
    member = job.run(1, pause_until("never")).await_listening()
    assert status_of(job.run(0, "exit 3", "--linger", "1h")) == 3
    assert roster_of(member)["first_failure"]["exit_code"] == 3


def test_a_second_run_on_a_sidecar_waits_its_turn(new_job, tmp_path):
    job = new_job(1)
    sidecar = job.sidecar(0)
    first = job.run_beside(sidecar, f"touch up; {pause_until('go')}")
    job.await_file("up")
    second = job.run_beside(sidecar, "echo $PET_NNODES >second")
    until(lambda: "another rollcall run is attached" in second.log)
    assert not (tmp_path / "second").exists()
    job.touch("go")
    assert (status_of(first), status_of(second)) == (0, 0)
    assert (tmp_path / "second").read_text() == "1\n"


@pytest.mark.parametrize("way", ["flag", "file"])
def test_the_documented_line_posts_progress_in_a_job_with_a_token(tmp_path, way):
    line = re.search(r"^curl .*ROLLCALL_URL.*$", (ROOT / "docs/run.md").read_text(), re.M)[0]
    (tmp_path / "token").write_text("secret\n")
    result = rollcall("run", *(["--token", "secret"] if way == "flag" else []), "--", "sh", "-ec",
                      f'{line} >/dev/null; "$0" get /v1/runs/job', BINARY,
                      env={"ROLLCALL_TOKEN_FILE": str(tmp_path / "token") if way == "file" else ""})
    assert json.loads(result.stdout)["progress"]["step"] == 120


def test_a_healthy_job_prints_one_line_on_each_rank(new_job):
    job = new_job(2)
    runs = [job.run(rank, "true", "--verbose=false") for rank in (1, 0)]
    assert [status_of(run) for run in runs] == [0, 0]
    for rank, run in zip((1, 0), runs):
        lines = [line[25:] for line in run.log.splitlines() if "still waiting" not in line]
        assert lines == [f'rollcall: member {rank} of 2 in the job "bert", listening on '
                         f'127.0.0.1:{run.await_listening().port}']


def test_as_pid_1_it_reaps_orphans_and_writes_the_termination_log():
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs user namespaces")
    as_pid_1 = subprocess.run(
        [*unshare, BINARY, "run", "sh", "-c",
         "pid=$(sh -c 'true & echo $!'); while [ -e /proc/$pid ]; do sleep 0.02; done; echo $PPID"],
        env=BASE_ENV, capture_output=True, text=True, timeout=PATIENCE)
    assert as_pid_1.stdout == "1\n"

    in_container = subprocess.run(
        [*unshare, "sh", "-c", 'mount -t tmpfs tmpfs /dev; : >/dev/termination-log;'
         '"$0" run -- sh -c "exit 9"; cat /dev/termination-log', BINARY],
        env={**BASE_ENV, "HOSTNAME": "pod"}, capture_output=True, text=True, timeout=PATIENCE)
    assert in_container.stdout.startswith("Node 0 (pod) exited with code 9.\n")
