"""Two unprivileged users on one cluster, with nothing set up. Runs inside testbed/slurm-up.sh."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BINARY, PATIENCE, until

OWNER, STRANGER = "games", "nobody"  # Every Debian has these accounts.
TRAIN = """import os, time
while not os.path.exists("go"):
    time.sleep(0.02)
if os.environ["SLURM_PROCID"] == "2":
    raise OSError("cannot reach postgres://ml:hunter2@db")
"""


class User:
    def __init__(self, name, shared):
        self.name, self.home = name, shared / name
        self.home.mkdir(0o700)
        shutil.chown(self.home, name)
        (self.home / "train.py").write_text(TRAIN)
        self.env = {"PATH": f"{shared}:/usr/bin:/bin", "HOME": str(self.home),
                    "SLURM_CONF": os.environ["SLURM_CONF"]}

    def start(self, line):
        return subprocess.Popen(["setpriv", "--reuid", self.name, "--regid", "nogroup",
                                 "--clear-groups", "sh", "-c", line], env=self.env, cwd=self.home,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                stderr=subprocess.STDOUT, text=True)

    def type(self, line):
        return self.start(line).communicate(timeout=PATIENCE)[0]


@pytest.fixture
def users():
    with tempfile.TemporaryDirectory(dir="/tmp") as shared:
        os.chmod(shared, 0o755)
        shutil.copy(BINARY, shared)
        yield User(OWNER, Path(shared)), User(STRANGER, Path(shared))


def test_the_readmes_first_command_and_the_morning_after(users):
    owner, stranger = users
    job = owner.start("srun -N3 -w 'gpu[01-03]' rollcall run -- python3 train.py")
    number = until(lambda: re.search(r"(\d+)\.0 +running", owner.type("rollcall status")))[1]
    until(lambda: "Roster: 3 of 3 here" in owner.type(f"rollcall status {number}"))
    live = owner.type(f"rollcall status {number}")
    port = re.search(r"ssh -N -L 7655:gpu01:(\d+) login", live)[1]

    assert "no record of such a job" in stranger.type(f"rollcall status {number}")
    forge = "curl -so /dev/null -w '%{http_code}' -d '{\"code\": 1}' "
    assert stranger.type(f"{forge} gpu01:{port}/v1/task/exit") == "401"
    assert stranger.type(f"srun -w gpu01 {forge} 127.0.0.1:{port}/v1/task/exit") == "403"

    (owner.home / "go").touch()
    log = job.communicate(timeout=PATIENCE)[0]
    verdict = "Rank 2 (gpu03) raised OSError: cannot reach postgres://ml:***@db"
    assert verdict in log and "warning" not in log and "Sanitizer" not in log
    until(lambda: verdict in owner.type(f"rollcall explain {number}"))


@pytest.mark.parametrize("flags", ["", "--env torch"])
def test_homes_that_are_not_shared_cost_the_job_a_line(users, flags):
    owner, _ = users
    log = owner.type(f"srun -lN2 sh -c 'HOME=$HOME/$SLURM_PROCID rollcall run {flags} -- sleep 2'; "
                     "echo status $?")
    assert log.endswith("status 0\n") and log.count("do not share a home") == 1, log
