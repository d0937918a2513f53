"""With no flag, `run` only watches: tasks need not meet, and its own trouble costs one line."""

import json
import os
import signal
import socket
import sys
import time
from pathlib import Path

import pytest

from harness import BINARY, Client, free_port, rollcall, until
from job import PROTOCOL, await_run, pause_until, roster_of, status_of
from test_hangs import C10D

STEPS = '''
import os, time
from torch.distributed.distributed_c10d import all_reduce

open("up-" + os.environ["RANK"], "w")
while not os.path.exists("end"):
    all_reduce(until="never" if os.path.exists("block") else ".")
    time.sleep(0.02)
'''


@pytest.fixture
def watched(new_job, tmp_path):
    def make(size, *flags):
        return new_job(size, env_targets="",
                       flags=["--token", "t", "--report", tmp_path / "report", *flags])

    return make


def report_of(job):
    return json.loads((job.directory / "report").read_text())


def test_no_launch_variable_is_set(watched):
    job = watched(2)
    assert status_of(job.run(0, "env >env")) == 0
    names = {line.split("=")[0] for line in (job.directory / "env").read_text().splitlines()}
    assert "ROLLCALL_URL" in names
    assert not [name for name in names if name.startswith(("PET_", "MASTER", "RANK", "WORLD", "LD_",
                                                           "PYTHONPATH"))]


def test_tasks_may_run_one_at_a_time(watched):
    job = watched(3)
    assert status_of(job.run(0, "true")) == 0
    assert report_of(job)["state"] == "finished"
    second = job.run(1, "true")
    assert status_of(second) == 0 and second.log.count("watched alone") == 1
    third = job.run(2, "echo 'ValueError: bad shard' >&2; exit 1")
    assert status_of(third) == 1
    assert (report_of(job)["cause"]["member"], report_of(job)["others"]) == (2, [])


def test_a_chief_that_finished_first_has_not_vanished(watched):
    job = watched(2, "--on-failure", "stop", "--linger", "0", "--lost-after", "300ms")
    chief = job.run(0, pause_until("met"))
    member = job.run(1, pause_until("end")).await_listening()
    member.token = "t"
    until(lambda: roster_of(member)["complete"])
    job.touch("met")
    assert status_of(chief) == 0
    until(lambda: "watched alone" in member.log)
    assert member.get("/v1/diagnosis/state").text.strip() == "running"
    job.touch("end")
    assert status_of(member) == 0 and "vanished" not in member.log


def test_a_task_that_goes_on_is_no_victim(watched):
    job = watched(2)
    chief = job.run(0, pause_until("end")).await_listening()
    await_run(Client(job.port, token="t"), "RUNNING")
    assert status_of(job.run(1, "echo 'ValueError: bad shard' >&2; exit 1")) == 1
    assert (report_of(job)["cause"]["member"], report_of(job)["others"]) == (1, [])
    job.touch("end")
    assert status_of(chief) == 0


def test_a_port_that_is_taken_costs_one_line(watched):
    job = watched(2)
    with socket.create_server(("0.0.0.0", job.port)):
        runs = [job.run(rank, f"touch ran-{rank}") for rank in range(2)]
        assert [status_of(run) for run in runs] == [0, 0]
    assert runs[0].log.count("cannot listen") == 1
    assert len(list(job.directory.glob("ran-*"))) == 2


def test_a_dead_url_costs_one_line():
    result = rollcall("run", "--url", f"http://127.0.0.1:{free_port()}", "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert len(result.stderr.splitlines()) == 1 and "cannot reach" in result.stderr


def test_a_nested_run_runs_its_command():
    result = rollcall("run", "--", BINARY, "run", "--", "sh", "-c", "echo ran; exit 7")
    assert (result.returncode, result.stdout) == (7, "ran\n")


def helper_of(run):
    pid = run.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    [helper] = [int(child) for child in children
                if Path(f"/proc/{child}/comm").read_text() == "rollcall-helper\n"]
    return helper


@pytest.mark.parametrize("frozen", [0, 1])
def test_a_lost_peer_stops_only_ranks_that_stand_still(watched, frozen):
    job = watched(3, "--on-failure", "stop", "--lost-after", "1s", "--stall-after", "5s")
    package = job.directory / "torch/distributed"
    package.mkdir(parents=True)
    (package / "distributed_c10d.py").write_text(C10D)
    (job.directory / "train.py").write_text(STEPS)
    runs = [job.run(rank, f"RANK={rank} {sys.executable} train.py").await_listening()
            for rank in range(3)]
    runs[2].token = "t"
    until(lambda: roster_of(runs[2])["complete"] and len(list(job.directory.glob("up-*"))) == 3)
    os.kill(helper_of(runs[frozen]), signal.SIGSTOP)
    until(lambda: runs[2].get("/v1/diagnosis").json["is_final"])
    # A member that cannot hear its chief may be the one that is cut off.
    assert bool(runs[2].get("/v1/diagnosis").json["cause"]) == bool(frozen)
    time.sleep(2)  # A stop would have come by now.
    assert [run.process.poll() for run in runs] == [None] * 3
    job.touch("block")
    assert status_of(runs[2]) == -signal.SIGTERM


def test_a_member_of_another_release_is_refused_and_not_waited_for(new_job):
    job = new_job(2)
    chief = job.sidecar(0)
    run = job.run_beside(chief, "true")
    answer = chief.post("/v1/roster/check-in", {"protocol": PROTOCOL - 1, "job": "bert", "rank": 1,
                                                "expected": 2, "instance": 1, "state": "present"})
    assert "different releases" in answer.refusal(409)
    assert status_of(run) == 0


def test_a_chief_of_another_release_holds_no_command(new_job):
    job = new_job(2)
    body = b'{"status": 400, "detail": "invalid JSON"}'
    with socket.create_server(("127.0.0.1", job.port)) as listener:
        run = job.run(1, "true")
        connection, _ = listener.accept()
        with connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 400 No\r\nContent-Length: %d\r\n\r\n" % len(body) + body)
            assert status_of(run) == 0
    assert "another release" in run.log
