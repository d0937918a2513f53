"""`srun rollcall run` with nothing set. Runs inside testbed/slurm-up.sh."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import BASE_ENV, BINARY, PATIENCE, ROOT, examples, until
from signal_counter import await_counter, counter, finish_counter, received

TASK = Path(__file__).parent / "task.py"
ENV = {**BASE_ENV, "SLURM_CONF": os.environ["SLURM_CONF"], "HOME": tempfile.mkdtemp(dir="/run"),
       "PYTHONPATH": str(ROOT / "tests")}
THREE_BY_TWO = ["-N3", "--ntasks-per-node=2", "--nodelist=gpu[01-03]"]
THREE_BY_TWO_HOSTS = ["gpu01", "gpu01", "gpu02", "gpu02", "gpu03", "gpu03"]


class Job:
    def __init__(self, folder, groups, task_args):
        self.folder = folder
        folder.mkdir()
        command = [BINARY, "run", "--env=torch", sys.executable, "-B", TASK, folder, *task_args]
        words = [word for group in groups for word in (":", *group, *command)][1:]
        with open(folder / "log", "wb") as log:
            self.process = subprocess.Popen(["srun", "--label", *words], env=ENV, stdout=log,
                                            stderr=log, stdin=subprocess.DEVNULL)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def reports(self, name):
        return {int(path.stem): json.loads(path.read_text())
                for path in self.folder.glob(f"*.{name}")}

    def check_started_on(self, hosts):
        """`hosts` has one entry a rank. Returns the job's name."""
        until(lambda: len(self.reports("started")) == len(hosts) or self.process.poll() is not None)
        reports = self.reports("started")
        assert sorted(reports) == list(range(len(hosts))), self.log
        for rank, seen in reports.items():
            roster = seen["roster"]
            assert (seen["host"], seen["world_size"]) == (hosts[rank], len(hosts))
            assert seen["local_rank"] == rank - hosts.index(hosts[rank])
            assert roster["complete"] and roster["first_failure"] is None
            assert [(member["host"], member["state"]) for member in roster["members"]] == [
                (host, "present") for host in hosts]
        [name] = {seen["roster"]["job"] for seen in reports.values()}
        return name

    def finish(self):
        (self.folder / "go").touch()
        status = self.process.wait(PATIENCE)
        assert not re.search("Sanitizer|runtime error", self.log), self.log
        return status


@pytest.fixture
def srun(tmp_path):
    jobs = []

    def start_job(*groups, task_args=()):
        jobs.append(Job(tmp_path / f"job-{len(jobs)}", groups, task_args))
        return jobs[-1]

    yield start_job
    for job in jobs:
        (job.folder / "go").touch()
        job.process.terminate()
        job.process.wait(PATIENCE)


def test_two_tasks_on_each_of_three_nodes(srun):
    job = srun(THREE_BY_TWO)
    job.check_started_on(THREE_BY_TWO_HOSTS)
    assert job.finish() == 0, job.log


def test_heterogeneous_job_is_one_roster(srun):
    job = srun(["-N2", "--ntasks-per-node=2", "--nodelist=gpu[03-04]"], ["-n1", "--nodelist=cpu1"])
    job.check_started_on(["gpu03", "gpu03", "gpu04", "gpu04", "cpu1"])
    assert job.finish() == 0, job.log


def test_two_jobs_at_once_on_the_same_nodes(srun):
    jobs = [srun(THREE_BY_TWO), srun(THREE_BY_TWO)]
    assert len({job.check_started_on(THREE_BY_TWO_HOSTS) for job in jobs}) == 2
    for job in jobs:
        assert job.finish() == 0, job.log


def test_every_victim_names_the_rank_that_failed(srun):
    job = srun(THREE_BY_TWO, task_args=["3"])
    job.check_started_on(THREE_BY_TWO_HOSTS)
    assert job.finish() == 7, job.log

    assert {rank: (failure["rank"], failure["host"], failure["exit_code"])
            for rank, failure in job.reports("failure").items()} == {
        victim: (3, "gpu02", 7) for victim in (0, 1, 2, 4, 5)}
    for rank in range(6):
        assert re.search(rf"{rank}: \S+Z rollcall: Rank 3 \(gpu02\) exited with code 7", job.log)


def test_scancel_signals_the_command_as_often_as_it_would_alone(tmp_path):
    def signals_received(*wrapper):
        folder = tmp_path / str(len(wrapper))
        folder.mkdir()
        with subprocess.Popen(["srun", "-N1", "-J", folder.name, *wrapper, *counter(folder)],
                              env=ENV, stdin=subprocess.DEVNULL) as process:
            await_counter(folder)
            for sent in range(1, 6):
                subprocess.run(["scancel", "--signal=USR1", "--name", folder.name], env=ENV,
                               check=True)
                until(lambda: len(received(folder)) >= sent)
            assert finish_counter(folder, process) == 0
        return received(folder)

    assert signals_received(BINARY, "run", "--") == signals_received() == [signal.SIGUSR1] * 5


def test_a_batch_script_is_not_the_step_that_submitted_it(tmp_path):
    """The two have the same nodes, so the inherited variables fit the new job."""
    where = ["-N2", "--nodelist=gpu[01-02]"]
    (tmp_path / "go").touch()
    script = tmp_path / "job.sh"
    script.write_text(f"""#!/bin/sh
{BINARY} task >{tmp_path}/script.json
srun --ntasks=4 {BINARY} run --env torch -- {sys.executable} -B {TASK} {tmp_path}
echo $? >{tmp_path}/status
""")
    submit = f'[ $RANK != 0 ] || sbatch {" ".join(where)} -n4 -o {tmp_path}/log {script}'
    subprocess.run(["srun", *where, BINARY, "run", "--env=torch", "sh", "-fc", submit], env=ENV,
                   check=True, stdin=subprocess.DEVNULL, timeout=PATIENCE)
    status = tmp_path / "status"
    assert until(lambda: status.exists() and status.read_text()) == "0\n", (
        tmp_path / "log").read_text()

    task = json.loads((tmp_path / "script.json").read_text())
    assert (task["rank"], task["world_size"], task["num_nodes"]) == (None, None, 2)
    assert {path.stem: json.loads(path.read_text())["world_size"]
            for path in tmp_path.glob("*.started")} == {"0": 4, "1": 4, "2": 4, "3": 4}


@pytest.mark.parametrize("is_shell", [True, False])
def test_only_a_shell_on_a_terminal_is_no_task(tmp_path, is_shell):
    """The shell is not the job's first step and the task is, which the variables cannot tell."""
    ask = f"{BINARY} task >{tmp_path}/task$SLURM_PROCID.json"
    shell = "srun true </dev/null; srun --pty bash --norc"
    steps = shell if is_shell else f"srun --pty sh -c '{ask}'"
    command = ["setsid", "--ctty", "salloc", "-N1", "-n2", "sh", "-c", steps]
    terminal, ours = pty.openpty()
    os.write(terminal, f"{ask}; exit\n".encode())
    subprocess.run(command, env=ENV, stdin=ours, stdout=ours, stderr=ours, check=True,
                   timeout=PATIENCE)
    os.close(terminal)
    os.close(ours)
    task = json.loads((tmp_path / "task0.json").read_text())
    assert (task["rank"], task["world_size"]) == ((None, None) if is_shell else (0, 2))


def test_the_manuals_first_job_to_the_letter(tmp_path):
    _, script, submit, *_ = examples("slurm.md", "sh")
    (tmp_path / "job.sh").write_text(script)
    (tmp_path / "train.py").write_text(examples("slurm.md", "python")[0])
    env = {**BASE_ENV, "SLURM_CONF": ENV["SLURM_CONF"], "HOME": str(tmp_path),
           "PATH": f"{Path(BINARY).parent}:/usr/bin:/bin"}
    printed = subprocess.check_output(submit + "rollcall explain report.json", shell=True,
                                      text=True, cwd=tmp_path, env=env, timeout=PATIENCE)
    _, shown = examples("slurm.md", "text")[0].strip().split(maxsplit=1)
    sentence = re.escape(shown).replace("gpu02", r"\w+")
    assert re.search(sentence, printed), printed
    assert "train.py:6 in <module>" in printed


def test_the_manuals_script_resubmits_without_the_bad_node(tmp_path):
    script, = (each for each in examples("recovery.md", "sh") if "#SBATCH" in each)
    (tmp_path / "job.sh").write_text(script)
    (tmp_path / "train.py").write_text("""import os
node = os.environ["SLURMD_NODENAME"]
open(f"ran-{os.environ['SLURM_JOB_ID']}-{node}", "w").close()
if node == "gpu02":
    raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
""")
    env = {**BASE_ENV, "SLURM_CONF": ENV["SLURM_CONF"], "HOME": str(tmp_path),
           "PATH": f"{Path(BINARY).parent}:/usr/bin:/bin"}
    subprocess.run(["sbatch", "--wait", "--nodelist=gpu[01-03]", "job.sh"], cwd=tmp_path, env=env,
                   timeout=PATIENCE)
    assert "--exclude=gpu02" in min(tmp_path.glob("slurm-*.out")).read_text()
    until(lambda: len(list(tmp_path.glob("ran-*"))) == 6)
    assert len(list(tmp_path.glob("ran-*-gpu02"))) == 1
