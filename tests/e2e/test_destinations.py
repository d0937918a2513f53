"""A path that rollcall writes to stays what it was: a link, a device, a FIFO or a descriptor."""

import json
import os
import stat
import subprocess

import pytest

import protos
from harness import BASE_ENV, BINARY, PATIENCE, free_port, rollcall


def is_failure_report(document):
    return json.loads(document)["state"] == "failed"


def is_failed_run(document):
    run, = protos.Snapshot.FromString(document).runs
    return run.status == protos.Run.ERRORED


CHECKS = {"--report": is_failure_report, "--snapshot-on-exit": is_failed_run}
each_flag = pytest.mark.parametrize("flag", CHECKS)


def failing_job(flag, path, prefix=(), **options):
    env = {**BASE_ENV, "ROLLCALL_JOB": "bert", "ROLLCALL_NUM_NODES": "1",
           "JOB_COMPLETION_INDEX": "0", "ROLLCALL_LISTEN": f"127.0.0.1:{free_port()}"}
    options.setdefault("stdout", subprocess.PIPE)
    result = subprocess.run([*prefix, BINARY, "run", flag, path, "--", "sh", "-c", "exit 3"],
                            env=env, stderr=subprocess.PIPE, timeout=PATIENCE, **options)
    assert result.returncode == 3, result.stderr
    return result


@each_flag
@pytest.mark.parametrize("exists", [True, False], ids=["to a file", "to nothing yet"])
def test_links_are_followed(tmp_path, flag, exists):
    (tmp_path / "store").mkdir()
    (tmp_path / "link").symlink_to("store/latest")
    (tmp_path / "store/latest").symlink_to("target")
    if exists:
        (tmp_path / "store/target").write_text("old")
    failing_job(flag, tmp_path / "link")
    assert CHECKS[flag]((tmp_path / "store/target").read_bytes())
    assert {path.name: path.is_symlink() for path in tmp_path.rglob("*")} == {
        "link": True, "store": False, "latest": True, "target": False}


@each_flag
def test_a_loop_of_links_is_named_and_left_alone(tmp_path, flag):
    (tmp_path / "loop").symlink_to("loop")
    assert b"loop: Too many levels of symbolic links" in failing_job(flag, tmp_path / "loop").stderr
    assert (tmp_path / "loop").is_symlink()


@each_flag
@pytest.mark.parametrize("like, is_full", [("/dev/null", False), ("/dev/full", True)])
def test_a_device_stays_one(tmp_path, flag, like, is_full):
    try:
        os.mknod(tmp_path / "device", stat.S_IFCHR | 0o600, os.stat(like).st_rdev)
        open(tmp_path / "device").close()
    except PermissionError:
        pytest.skip("this user may not make devices here")
    result = failing_job(flag, tmp_path / "device")
    assert (tmp_path / "device").is_char_device()
    assert (b"device: No space left on device" in result.stderr) == is_full


@each_flag
def test_a_fifos_reader_gets_one_document(tmp_path, flag):
    os.mkfifo(tmp_path / "fifo")
    with open(os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        failing_job(flag, tmp_path / "fifo")
        assert CHECKS[flag](reader.read())
    assert (tmp_path / "fifo").is_fifo()


@each_flag
def test_a_fifo_that_nobody_reads_does_not_hold_the_job(tmp_path, flag):
    os.mkfifo(tmp_path / "fifo")
    assert b"fifo: nothing reads from it" in failing_job(flag, tmp_path / "fifo").stderr
    assert (tmp_path / "fifo").is_fifo()


@pytest.fixture
def stdout_link(tmp_path):
    """Stands in for /dev/stdout, which a fault here would replace for the whole machine."""
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    return tmp_path / "stdout"


@each_flag
def test_stdout_that_is_a_pipe_gets_one_document(flag, stdout_link):
    assert CHECKS[flag](failing_job(flag, stdout_link).stdout)


@each_flag
def test_stdout_that_is_a_file_keeps_its_other_lines(tmp_path, flag, stdout_link):
    with open(tmp_path / "log", "wb", buffering=0) as log:
        log.write(b"before\n")
        failing_job(flag, stdout_link, stdout=log)
        log.write(b"after\n")
    text = (tmp_path / "log").read_bytes()
    assert (text[:7], text[-6:]) == (b"before\n", b"after\n") and CHECKS[flag](text[7:-6])


@each_flag
def test_a_shells_process_substitution_gets_one_document(flag):
    read_end, write_end = os.pipe()
    failing_job(flag, f"/dev/fd/{write_end}", pass_fds=[write_end])
    os.close(write_end)
    with open(read_end, "rb") as reader:
        assert CHECKS[flag](reader.read())


@each_flag
def test_a_descriptor_that_is_not_open_is_refused(flag):
    result = rollcall("run", flag, "/dev/fd/9", "--", "echo", "ran")
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{flag}: /dev/fd/9 is not open for writing" in result.stderr


@each_flag
def test_a_file_that_is_mounted_by_itself_is_written_in_place(tmp_path, flag):
    (tmp_path / "host").touch()
    (tmp_path / "mounted").touch()
    mounting = ["unshare", "--map-root-user", "--mount", "sh", "-c",
                'mount --bind host mounted && exec "$@"', "-"]
    if subprocess.run([*mounting, "true"], cwd=tmp_path).returncode:
        pytest.skip("this user may not make namespaces")
    failing_job(flag, "mounted", prefix=mounting, cwd=tmp_path)
    assert CHECKS[flag]((tmp_path / "host").read_bytes())
    assert len(list(tmp_path.iterdir())) == 2


def test_install_follows_a_link(tmp_path):
    (tmp_path / "rollcall").symlink_to("rollcall-current")
    assert rollcall("install", tmp_path).returncode == 0
    assert (tmp_path / "rollcall").is_symlink()
    assert os.access(tmp_path / "rollcall-current", os.X_OK)
