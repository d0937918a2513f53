"""Stalls and workers, with a stand-in for PyTorch whose counts the test decides."""

import json
import os
import re
import socket
import subprocess
import sys

import pytest

from harness import Client, until
from job import status_of

C10D = '''
import os, time, types


class Group:
    count = 0

    def rank(self):
        return int(os.environ["RANK"])

    def size(self):
        return 3

    def _get_sequence_number_for_group(self):
        return self.count


group = Group()
_world = types.SimpleNamespace(default_pg=group, pg_names={group: "0"})


def all_reduce(until):
    group.count += 1
    while not os.path.exists(until):
        time.sleep(0.02)
'''

TRAIN = '''
import os, time
from torch.distributed.distributed_c10d import all_reduce


def wait(_=None):
    time.sleep(60)


def save():
    while not os.path.exists("saved"):
        SAVE
        time.sleep(0.02)


with open(f"pid-{os.environ['RANK']}", "w") as file:
    file.write(str(os.getpid()))
all_reduce(until=".")
if os.environ["RANK"] == "1":
    save()
all_reduce(until="saved")
while not os.path.exists("end"):
    all_reduce(until=".")
    time.sleep(0.02)
'''


@pytest.fixture
def launch(new_job, tmp_path):
    def launch_job(*flags, save="pass", script="{}; exit $?"):
        job = new_job(3, flags=["--nproc-per-node", 1, "--token", "t", "--stall-after", "1s",
                                "--node-name", "gpu-17", "--report", tmp_path / "report", *flags])
        package = job.directory / "torch/distributed"
        package.mkdir(parents=True)
        (package.parent / "__init__.py").write_text('__version__ = "2.99"\n')
        (package / "distributed_c10d.py").write_text(C10D)
        (job.directory / "train.py").write_text(TRAIN.replace("SAVE", save))
        job.variables["CUDA_VISIBLE_DEVICES"] = "5"
        # The shell stays, as a user's script would.
        job.runs = [job.run(rank, script.format(f"{sys.executable} train.py"))
                    for rank in range(3)]
        job.chief = Client(job.port, token="t")
        return job

    return launch_job


def await_report(job, holds):
    def report_if_so():
        path = job.directory / "report"
        report = path.exists() and json.loads(path.read_text())
        return report and holds(report) and report

    return until(report_if_so)


def await_named_stall(job):
    return await_report(job, lambda report: report["state"] == "stalled" and report["cause"])


def test_a_stall_is_named_and_said_once_and_can_end(launch):
    job = launch()
    cause = await_named_stall(job)["cause"]
    assert (cause["kind"], cause["rank"]) == ("hang", 1) and cause["stack"][-1].endswith("in save")
    assert re.search(r'^rollcall_diagnosis_state{state="stalled",job_name="\w+"} 1$',
                     job.chief.get("/metrics").text, re.M)
    until(lambda: "the job has stalled: Rank 1 (bert-1, on node gpu-17) hung" in job.runs[0].log)
    job.touch("saved")
    until(lambda: "the stall has ended" in job.runs[0].log)
    job.touch("end")
    assert [status_of(run) for run in job.runs] == [0, 0, 0]
    assert [run.log.count("the job has stalled") for run in job.runs] == [1, 0, 0]
    assert await_report(job, lambda report: report["is_final"])["state"] == "finished"


def test_a_stall_that_is_stopped_keeps_its_cause(launch):
    job = launch("--stop-stalled-after", "2s")
    assert all(status_of(run) for run in job.runs)
    report = await_report(job, lambda report: report["is_final"])
    assert report["state"] == "failed"
    assert (report["cause"]["kind"], report["cause"]["rank"]) == ("hang", 1)


UNTIL_SAVED = "until [ -e saved ]; do {}; done"


@pytest.mark.parametrize("save, kind", [
    (f"os.system({UNTIL_SAVED.format('sleep 2')!r})", "hang"),
    ("try: import absent\n        except ImportError: wait()", "hang"),
    ("try: 1 / 0\n        finally: wait()", "exception"),
    ("next(__import__('multiprocessing.pool').pool.ThreadPool(1).imap(wait, '1'))", "hang")])
def test_a_stall_is_put_down_only_to_an_error_that_was_ending_the_program(launch, save, kind):
    job = launch("--stop-stalled-after", "1s", save=save)
    assert await_named_stall(job)["cause"]["kind"] == kind
    assert all(status_of(run) for run in job.runs)


@pytest.mark.parametrize("save", [
    "print('a shard is done', flush=True)",
    f"os.system({UNTIL_SAVED.format('echo a shard is done; sleep 0.3')!r})",
    "print(__import__('subprocess').call(['sleep', '0.3']), flush=True)"])
def test_a_rank_that_writes_while_others_wait_is_running_and_leaves_a_note(launch, save):
    job = launch("--stall-after", "3s", save=save)
    report = await_report(job, lambda report: "working_alone" in str(report["notes"]))
    assert report["state"] == "running" and "Rank 1" in report["notes"][-1]["text"]
    until(lambda: "working alone" in job.runs[0].log)
    job.touch("saved")
    job.touch("end")
    assert [status_of(run) for run in job.runs] == [0, 0, 0]
    assert "working_alone" in str(await_report(job, lambda report: report["is_final"])["notes"])
    assert job.runs[0].log.count("working alone") == 1


def test_a_killed_rank_that_stays_a_zombie_is_not_said_to_hold_the_lock(launch):
    job = launch(save="os.kill(os.getpid(), 9)", script="{} & exec sleep 60")
    report = await_report(job, lambda report: report["state"] == "stalled")
    assert "interpreter lock" not in str(report)


def test_the_attempt_lists_the_real_processes(launch):
    job = launch()
    await_named_stall(job)
    pids = [int((job.directory / f"pid-{rank}").read_text()) for rank in range(3)]
    run = job.chief.get("/v1/runs/bert").json
    assert run["framework_versions"] == {"torch": "2.99"}
    assert [(worker["world_rank"], worker["node_rank"], worker["pid"], worker["gpu_ids"],
             bytes.fromhex(worker["node_id"])) for worker in run["attempts"][0]["workers"]] == [
        (rank, rank, pid, [5], b"gpu-17") for rank, pid in enumerate(pids)]
    job.touch("saved")
    job.touch("end")
    assert [status_of(run) for run in job.runs] == [0, 0, 0]


def report_to(address):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as channel:
        channel.connect(f"\0{address}")
        try:
            channel.send(b"{}")
            return channel.recv(1000)
        except OSError:
            return b""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_run_listens_only_to_its_own_user(new_job):
    job = new_job(1, flags=["--token", "t"])
    run = job.run(0, 'echo "${ROLLCALL_OBSERVED_BY%%:*}" >tmp; mv tmp name; '
                     "until [ -e end ]; do sleep 0.02; done")
    job.await_file("name")
    address = (job.directory / "name").read_text().strip()
    until(lambda: address in open("/proc/net/unix").read())
    assert b"interval_ms" in report_to(address)
    script = ("import os, sys; from test_hangs import report_to; os.setuid(65534); "
              "print(report_to(sys.argv[1]))")
    other = subprocess.run([sys.executable, "-B", "-c", script, address], text=True, check=True,
                           env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                           capture_output=True)
    assert other.stdout == "b''\n"
    job.touch("end")
    assert status_of(run) == 0
