"""The observer runs inside users' processes, which must behave as they do without it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BASE_ENV, BINARY, PATIENCE, until

PYTHONS = os.environ.get("OBSERVER_PYTHONS", "/usr/bin/python3").split()
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
OWN_LINES = re.compile(r"^rollcall:.*\n", re.M)

# Under `run` this waits for the observer's thread, or a test could pass with no observer at all.
PRELUDE = """\
import os, sys, time
import torch

def is_observed():
    for task in os.listdir("/proc/self/task"):
        with open("/proc/self/task/%s/comm" % task) as comm:
            if comm.read() == "rollcall-obs\\n":
                return True

deadline = time.monotonic() + 30
while "observed" in sys.argv and not is_observed():
    assert time.monotonic() < deadline, "the observer's thread never started"
    time.sleep(0.01)
"""


class Program:
    def __init__(self, python, directory):
        self.python, self.directory, self.binary = python, directory, BINARY
        self.env, self.options = {}, {}
        self.write("torch/__init__.py", "")

    def write(self, name, text):
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    def customize(self, text):
        self.env["PYTHONPATH"] = str(self.write("site/sitecustomize.py", text).parent)

    def execute(self, *command):
        done = subprocess.run(command, env={**BASE_ENV, **self.env}, cwd=self.directory, text=True,
                              capture_output=True, timeout=PATIENCE, **self.options)
        assert not re.search("Sanitizer|runtime error", done.stderr), done.stderr
        return done.returncode, done.stdout, OWN_LINES.sub("", done.stderr)

    def same_as_alone(self, body):
        """Returns the status, stdout and stderr, which must be the same under `run` as alone."""
        command = self.python, self.write("train.py", PRELUDE + body)
        alone = self.execute(*command)
        assert self.execute(self.binary, "run", "--", *command, "observed") == alone
        return alone


@pytest.fixture(params=PYTHONS)
def python(request):
    return request.param


@pytest.fixture
def program(python, tmp_path):
    return Program(python, tmp_path)


@pytest.mark.parametrize("path", [None, "", "/first:/second", ":relative"])
def test_sys_path_is_the_same(program, path):
    if path is not None:
        program.env["PYTHONPATH"] = path
    assert program.same_as_alone("print(sys.path)")[0] == 0


@pytest.mark.parametrize("ending, status", [
    ("", 0),
    ("sys.exit(3)", 3),
    ("sys.exit('no data')", 1),
    ("os._exit(4)", 4),
    ("raise ValueError('loss is NaN')", 1),
    ("import no_such_module", 1),
])
def test_output_and_status_are_the_same(program, ending, status):
    body = f"print('out', flush=True)\nprint('err', file=sys.stderr, flush=True)\n{ending}\n"
    assert program.same_as_alone(body)[:2] == (status, "out\n")


def test_a_framework_that_fails_to_import_is_reported_as_alone(program):
    program.write("torch/__init__.py", "raise ImportError('libcuda.so is missing')\n")
    assert "libcuda.so is missing" in program.same_as_alone("")[2]


def test_the_users_sitecustomize_runs_once_and_can_be_imported(program):
    program.customize("print('customized')\nANSWER = 42\n")
    body = "import sitecustomize\nprint(sitecustomize.ANSWER)"
    assert program.same_as_alone(body) == (0, "customized\n42\n", "")


def test_the_systems_sitecustomize_runs(program):
    find = "import sitecustomize; print(sitecustomize.__file__)"
    status, path, _ = program.execute(program.python, "-c", find)
    if status:
        pytest.skip("this Python has no sitecustomize of its own")
    assert program.same_as_alone(find) == (0, path, "")


@pytest.mark.parametrize("text", ["raise ValueError('bad site')", "import no_such_module", "def ("])
def test_an_error_in_the_users_sitecustomize_is_reported_as_alone(program, text):
    program.customize(text)
    status, stdout, stderr = program.same_as_alone("print('trained')")
    assert (status, stdout) == (0, "trained\n")
    assert "Error in sitecustomize" in stderr


def test_fork_works_and_prints_nothing(program):
    # From 3.12 on, Python warns of a fork in a process that has a second thread.
    body = """
for status in range(20):
    pid = os.fork()
    if pid == 0:
        sys.exit(status)
    assert os.WEXITSTATUS(os.waitpid(pid, 0)[1]) == status
"""
    assert program.same_as_alone(body) == (0, "", "")


def test_exit_is_not_held_up_even_while_run_does_not_answer(program):
    program.write("train.py", PRELUDE + "import signal\nos.kill(int(sys.argv[2]), signal.SIGSTOP)")
    script = 'timeout -s KILL 40 "$0" train.py observed $PPID; echo $?; kill -CONT $PPID'
    result = program.execute(BINARY, "run", "--", "sh", "-c", script, program.python)
    assert result == (0, "0\n", "")


@pytest.mark.parametrize("path", [None, "/first:/second"])
def test_without_the_observer_pythonpath_is_left_alone(program, path):
    if path:
        program.env["PYTHONPATH"] = path
    command = "--", program.python, "-c", "import os; print(os.environ.get('PYTHONPATH'))"
    assert program.execute(BINARY, "run", "--observer=false", *command) == (0, f"{path}\n", "")
    assert program.execute(BINARY, "run", *command)[1] != f"{path}\n"


def test_the_diagnosis_says_when_python_ignored_the_observer(program, new_job, tmp_path):
    report = tmp_path / "report"
    job = new_job(2, flags=["--nproc-per-node", 1, "--report", report, "--stall-after", "1s"])
    code = "import sys, time; sys.path.append('.'); import torch; time.sleep(600)"
    for rank in range(2):
        job.run(rank, shlex.join(["exec", program.python, "-I", "-c", code]))
    until(lambda: report.exists() and "no counts" in json.loads(report.read_text())["summary"])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_it_works_for_a_user_who_can_write_to_neither_tmpdir_nor_home(python):
    # Only their owner may enter pytest's own directories.
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o755)
        program = Program(python, Path(home))
        program.binary = shutil.copy(BINARY, home)
        program.env, program.options = {"TMPDIR": home, "HOME": home}, NOBODY
        if program.execute("sh", "-c", '"$0" -c pass', python)[0]:
            pytest.skip("another user cannot run this Python")
        body = "print(os.getuid(), os.access(os.environ['TMPDIR'], os.W_OK))"
        assert program.same_as_alone(body) == (0, "65534 False\n", "")
