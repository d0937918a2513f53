"""`make install`, and the .deb in a Debian root that has nothing else."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BINARY, ROOT, Client, rollcall, until

BUILD = Path(BINARY).parent
IN_ROOT = Path(__file__).with_name("in-root.sh")


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_under(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def test_install_and_uninstall_honour_prefix_and_destdir(tmp_path):
    stage = tmp_path / "a stage"
    prefix = stage / "opt" / "tools"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "bin" / "neighbour").touch()
    make = ["make", "-C", ROOT, "--old-file", BINARY, f"BUILD={BUILD}", f"DESTDIR={stage}",
            "PREFIX=/opt/tools"]

    output(*make, "install")
    assert output(prefix / "bin" / "rollcall", "--version") == rollcall("--version").stdout
    assert files_under(prefix / "share" / "rollcall") == files_under(ROOT / "api")
    manual = (prefix / "share" / "man" / "man1" / "rollcall.1").read_text().replace("\\-", "-")
    flags = re.findall(r"^  (--[a-z-]+)", rollcall("run", "--help").stdout, re.M)
    assert "--listen" in flags
    assert [flag for flag in flags if flag not in manual] == []

    output(*make, "uninstall")
    assert files_under(stage) == {"opt/tools/bin/neighbour"}


def test_the_systemd_unit_is_valid_and_its_settings_make_a_collector(tmp_path, start):
    output("make", "-C", ROOT, "--old-file", BINARY, f"BUILD={BUILD}", f"PREFIX={tmp_path}",
           "install")
    unit = tmp_path / "lib/systemd/system/rollcall-collector.service"
    checked = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], text=True,
                             capture_output=True)
    assert checked.returncode == 0 and unit.name not in checked.stderr, checked.stderr

    settings = dict(re.findall(r"[= ](ROLLCALL_\w+)=(\S+)", unit.read_text()))
    program, command = re.search(r"ExecStart=(.*)", unit.read_text())[1].split()
    collector = start(binary=program, command=command, env={
        **settings, "ROLLCALL_LISTEN": "127.0.0.1:0", "ROLLCALL_STATE_DIR": str(tmp_path / "state"),
        "ROLLCALL_PUSH_TOKEN": "push", "ROLLCALL_READ_TOKEN": "read"})
    rollcall("run", "--job=train", f"--collector={collector.url}", "--collector-token=push",
             "false")
    [run] = Client(collector.port, "read").get("/v1/runs").json["runs"]
    assert (run["name"], run["status"]) == ("train", "ERRORED")
    assert collector.get("/v1/runs").status == 401


def test_pip_installs_the_python_package_from_a_copy_and_leaves_that_alone(tmp_path):
    source = shutil.copytree(ROOT / "api" / "python", tmp_path / "share/rollcall/python")
    before = files_under(source)
    output(sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation",
           "--no-deps", "--no-compile", "--target", tmp_path, source)
    assert files_under(tmp_path / "rollcall") == files_under(source / "rollcall")
    assert {name for name in files_under(source) if "__pycache__" not in name} == before


@pytest.fixture
def root(tmp_path):
    yield tmp_path / "root"
    shutil.rmtree(tmp_path / "root")


def test_the_deb_installs_serves_and_goes_away(root, tmp_path):
    version = rollcall("--version").stdout.split()[-1]
    [package] = BUILD.glob(f"rollcall_{version}_*.deb")
    output(IN_ROOT, root, "apt-get", "-qq", "update")
    shutil.copy(package, root / "tmp" / "rollcall.deb")
    output(IN_ROOT, root, "apt-get", "-qq", "install", "-y", "--no-install-recommends",
           "/tmp/rollcall.deb")
    assert output(IN_ROOT, root, "dpkg", "--verify", "rollcall") == ""
    assert (root / "usr/share/man/man1/rollcall.1.gz").is_file()
    assert "ExecStart=/usr/bin/rollcall" in (
        root / "usr/lib/systemd/system/rollcall-collector.service").read_text()

    log = tmp_path / "serve.log"
    with log.open("w") as stderr:
        server = subprocess.Popen(
            [IN_ROOT, root, "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups",
             "rollcall", "serve", "--listen", "127.0.0.1:0", "--state-dir", "/tmp/state"],
            stderr=stderr)
    try:
        until(lambda: server.poll() is not None or "listening on" in log.read_text())
        assert server.poll() is None, log.read_text()
        client = Client(int(re.search(r"listening on \S*:(\d+)", log.read_text())[1]))
        assert client.get("/v1/task/launcher").text == "local\n"
        assert client.post("/v1/runs", {"id": "packaged"}).status == 201
        assert "packaged" in output(IN_ROOT, root, "rollcall", "get", "/v1/runs",
                                    "--url", client.url)
    finally:
        server.kill()
        server.wait()

    output(IN_ROOT, root, "dpkg", "--purge", "rollcall")
    assert list(root.glob("usr/**/rollcall*")) == []
