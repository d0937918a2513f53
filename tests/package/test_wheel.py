"""The wheel, outside the checkout, in a fresh environment and as an ordinary user."""

import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

from harness import ROOT, free_port

NOBODY = 65534
TRAIN = """import os, time
if os.environ["JOB_COMPLETION_INDEX"] == "1":
    raise ValueError("loss is NaN")
time.sleep(600)
"""
JOB = """for rank in 0 1; do
    JOB_COMPLETION_INDEX=$rank rollcall run --job t --num-nodes 2 --chief 127.0.0.1:{port} \
        --wait-timeout 1m --on-failure stop --report report.json -- python train.py &
done; wait
"""


class User:
    def __init__(self, home):
        self.home = Path(home)
        os.chown(home, NOBODY, NOBODY)
        self.sh("/usr/bin/python3 -m venv env")

    def sh(self, script):
        done = subprocess.run(["sh", "-c", script], cwd=self.home, user=NOBODY, group=NOBODY,
                              extra_groups=[], capture_output=True, text=True, timeout=600,
                              env={"HOME": self.home, "PATH": f"{self.home}/env/bin:/usr/bin:/bin"})
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def diagnose_a_job(self, port):
        (self.home / "train.py").write_text(TRAIN)
        self.sh(JOB.format(port=port))
        cause = json.loads((self.home / "report.json").read_text())["cause"]
        return cause["members"], cause["line"]


@pytest.fixture
def user():
    with tempfile.TemporaryDirectory() as home:
        yield User(home)


def install_wheel(user):
    version = subprocess.check_output([ROOT / "build/static/rollcall", "--version"], text=True)
    wheel, = ROOT.glob(f"build/rollcall_sidecar-{version.split()[-1]}-*{os.uname().machine}.whl")
    user.sh(f"pip install --no-index {shutil.copy(wheel, user.home)}")


@pytest.fixture
def installed(user):
    install_wheel(user)
    return user


def test_it_takes_the_place_of_rollcall_client(user):
    info = "rollcall_client-0.2.0.dist-info"
    with zipfile.ZipFile(user.home / "rollcall_client-0.2.0-py3-none-any.whl", "w") as old:
        old.writestr("rollcall/__init__.py", "")
        old.writestr(f"{info}/METADATA",
                     "Metadata-Version: 2.1\nName: rollcall-client\nVersion: 0.2.0\n")
        old.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        old.writestr(f"{info}/RECORD", "")
    user.sh("pip install --no-index rollcall_client-*.whl && pip uninstall -y rollcall-client")
    install_wheel(user)
    # The protobuf that the step asks for is Debian's here.
    assert user.sh("PYTHONPATH=/usr/lib/python3/dist-packages python -c "
                   "'import rollcall.snapshot as it; print(it.__file__)'").startswith(
        str(user.home / "env"))


def test_the_wheel_diagnoses_a_job_and_needs_no_protobuf(installed):
    assert installed.diagnose_a_job(free_port()) == ("1", "ValueError: loss is NaN")
    assert installed.sh("python -c 'import rollcall'; pip freeze | cut -c1-16") == (
        "rollcall-sidecar\n")


@pytest.mark.parametrize("launcher, count", [
    ("", 0), ("rollcall run --", 1), ("rollcall run -- env -u PYTHONPATH", 1),
    # As in a container, the library's path in /proc leads nowhere.
    ("rollcall run -- sh -c "
     """'ROLLCALL_OBSERVED_BY=${ROLLCALL_OBSERVED_BY%%:*}:/proc/0/fd/0 "$@"' sh""", 1)])
def test_the_hook_starts_one_observer_and_only_under_run(installed, launcher, count):
    (installed.home / "train.py").write_text("""import sys
print(sum(type(finder).__name__ == "RollcallTrigger" for finder in sys.meta_path),
      any("rollcall" in name for name in sys.modules))
sys.stderr = open("/dev/null", "w")
raise ValueError("unprinted")
""")
    output = installed.sh(f"{launcher} python -I train.py 2>&1 || true")
    assert f"{count} {bool(count)}" in output.splitlines()
    assert ("ValueError: unprinted" in output) == bool(count)


def test_pip_builds_it_from_a_git_url(user):
    (user.home / "repo").mkdir()
    subprocess.run(f"git archive HEAD | tar -xC {user.home}/repo", shell=True, cwd=ROOT, check=True)
    # The build would fetch this library's source, and a test does not use the network.
    cached = user.home / ".cache/rollcall/libmicrohttpd"
    shutil.copytree(os.environ["PLAIN_MICROHTTPD"], cached)
    description = cached / "lib/pkgconfig/libmicrohttpd.pc"
    description.write_text(description.read_text().replace(os.environ["PLAIN_MICROHTTPD"],
                                                           str(cached)))
    subprocess.run(["chown", "-R", str(NOBODY), user.home], check=True)
    user.sh("cd repo && git init -q && git config uploadpack.allowFilter true && git add -f . && "
            "git -c user.name=test -c user.email=test@localhost commit -qm all")
    user.sh(f"pip install --no-index 'git+file://{user.home}/repo#subdirectory=api/python'")
    assert user.diagnose_a_job(free_port()) == ("1", "ValueError: loss is NaN")
