"""Awkward programs give the same output and status under `rollcall run` as they do alone."""

import fcntl
import os
import pty
import re
import signal
import subprocess
import sys
import time

import pytest

from harness import BASE_ENV, BINARY, PATIENCE, until
from job import pause_until
from processes import is_gone

RUN = [BINARY, "run", "--"]


def without_ours(output):
    return re.sub(rb"[-\dT:.]{23}Z rollcall: .*\n", b"", output)


def shell(wrapper, script, redirections="", **options):
    """The redirections apply to the wrapper, as they would to the script alone."""
    return subprocess.Popen(["bash", "-c", f'exec "$@" {redirections}', "-", *wrapper, "bash", "-c",
                             script], env=BASE_ENV, **options)


def outcome(wrapper, script, redirections, folder):
    folder.mkdir()
    process = shell(wrapper, script, redirections, cwd=folder, stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    out, err = process.communicate(b"typed\n", PATIENCE)
    files = {path.name: without_ours(path.read_bytes()) for path in folder.iterdir()}
    return (process.returncode, without_ours(out) if "2>&1" in redirections else out,
            without_ours(err), files)


BOTH = "for i in $(seq 2000); do echo out $i; echo err $i >&2; done"
DESCRIPTORS = "ls /proc/$$/fd >&7; true"


@pytest.mark.parametrize("script, redirections", [
    (BOTH, ""), (BOTH, "2>&1"), (BOTH, ">log 2>&1"), (BOTH, ">>log 2>>log"), (BOTH, ">a 2>b"),
    (r"printf 'a\0b\r\xff\xfe no newline'; exit 3", ""),
    ("head -c 5000000 /dev/zero", ""),
    ("cat; cat /dev/stdin", ""),
    ("echo by name >/dev/stdout; echo too >/dev/stderr", ""),
    (DESCRIPTORS, "7>list <&-"), (DESCRIPTORS, "7>list >&-"), (DESCRIPTORS, "7>list 2>&-"),
    (DESCRIPTORS, "7>list <&- >&- 2>&-"),
    ("echo lost 2>/dev/null", "1</dev/null"),
    ("for i in $(seq 500); do echo a; echo b >&3; done", "3>&1"),
    ("exec >&- 2>&-; sleep 0.1; exit 4", ""),
    ("umask; ulimit -a; grep -E 'Sig(Blk|Ign)' /proc/self/status", ""),
    ("(sleep 0.3; echo late; echo later >&2) & echo early", ""),
])
def test_the_outcome_is_the_same(tmp_path, script, redirections):
    assert (outcome(RUN, script, redirections, tmp_path / "run")
            == outcome([], script, redirections, tmp_path / "alone"))


def test_one_file_keeps_its_order_though_only_stderr_was_asked_for(tmp_path):
    assert (outcome([BINARY, "run", "--capture=stderr", "--"], BOTH, "2>&1", tmp_path / "run")
            == outcome([], BOTH, "2>&1", tmp_path / "alone"))


@pytest.mark.parametrize("capture, pipes", [("auto", "1 2"), ("all", "1 2"), ("stderr", "2"),
                                            ("none", "")])
def test_which_streams_are_copied(tmp_path, capture, pipes):
    script = "for n in 1 2; do [ /proc/$$/fd/$n -ef /proc/$OUTER/fd/$n ] || echo $n >&7; done"
    wrapper = ["bash", "-c", 'OUTER=$$ "$@"; exit', "-", BINARY, "run", "--capture", capture, "--"]
    files = outcome(wrapper, script, "7>pipes", tmp_path / "run")[3]
    assert files["pipes"].decode().split() == pipes.split()


@pytest.mark.parametrize("pipe_bytes", [4096, 1 << 20])
def test_a_reader_that_comes_after_the_end_loses_nothing(tmp_path, pipe_bytes):
    lines = 10000 if pipe_bytes == 4096 else 120000
    program = ("import fcntl; fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 1 << 20);"
               f"print(*range({lines}), sep='\\n', flush=True); open('ended', 'w')")
    read_end, write_end = os.pipe()
    fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, pipe_bytes)
    process = subprocess.Popen([BINARY, "run", "--linger=0", sys.executable, "-c", program],
                               env=BASE_ENV, cwd=tmp_path, stdout=write_end)
    os.close(write_end)
    until((tmp_path / "ended").exists)
    time.sleep(4)  # Longer than any patience that `run` has with --linger=0.
    with open(read_end) as output:
        assert output.read().split() == list(map(str, range(lines)))
    assert process.wait(PATIENCE) == 0


def test_a_reader_that_stalls_holds_up_the_command_but_not_its_signals(tmp_path):
    with shell(RUN, "touch up; exec yes", cwd=tmp_path, stdout=subprocess.PIPE) as process:
        until((tmp_path / "up").exists)
        process.terminate()
        assert set(process.stdout.read().split()) <= {b"y"}
        assert process.wait(PATIENCE) == -signal.SIGTERM


def test_a_reader_that_closes_gives_the_command_sigpipe():
    with shell(RUN, "exec yes", stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"y\n"
        process.stdout.close()
        assert process.wait(PATIENCE) == -signal.SIGPIPE


def test_the_other_ends_see_the_command_close_its_descriptors(tmp_path):
    read_end, write_end = os.pipe()
    script = f"exec >&- <&- {write_end}>&-; {pause_until('go')}"
    with shell(RUN, script, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
               pass_fds=[write_end], bufsize=0) as process:
        os.close(write_end)
        with open(read_end) as extra:
            assert (process.stdout.read(), extra.read()) == (b"", "")
        with pytest.raises(BrokenPipeError):
            while True:
                process.stdin.write(b"x" * 4096)
        (tmp_path / "go").touch()


def test_a_background_child_writes_on_after_run_has_ended(tmp_path):
    script = f"({pause_until('go')}; seq 50000) & echo $! >pid"
    with shell(RUN, script, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.wait(PATIENCE) == 0
        assert not is_gone(int((tmp_path / "pid").read_text()))
        (tmp_path / "go").touch()
        assert len(process.stdout.read().split()) == 50000


def test_ranks_that_share_a_pipe_do_not_split_each_others_lines():
    program = "import os, sys\nfor _ in range(20000): os.write(1, sys.argv[1].encode() + b'\\n')"
    read_end, write_end = os.pipe()
    ranks = [subprocess.Popen([*RUN, sys.executable, "-c", program, letter * 99], env=BASE_ENV,
                              stdout=write_end) for letter in "abc"]
    os.close(write_end)
    with open(read_end) as output:
        lines = output.read().split("\n")
    assert len(lines) == 60001 and set(lines) == {"", *(letter * 99 for letter in "abc")}
    assert [rank.wait(PATIENCE) for rank in ranks] == [0, 0, 0]


def test_each_write_to_a_pipe_is_whole_lines_that_no_other_writer_can_split():
    # A pipe in packet mode returns one write at a time, and a long one in the kernel's own pieces.
    read_end, write_end = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)
    program = "import os\nos.write(1, (b'a' * 99 + b'\\n') * 500)"
    run = subprocess.Popen([*RUN, sys.executable, "-c", program], env=BASE_ENV, stdout=write_end)
    os.close(write_end)
    with open(read_end, "rb", buffering=0) as output:
        writes = list(iter(lambda: output.read(65536), b""))
    assert run.wait(PATIENCE) == 0
    assert b"".join(writes) == (b"a" * 99 + b"\n") * 500
    assert all(write.endswith(b"\n") for write in writes)


class Terminal:
    """An interactive bash."""

    def __init__(self):
        self.pid, self.fd = pty.fork()
        if not self.pid:
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], BASE_ENV)
        os.set_blocking(self.fd, False)
        self.unread = ""

    def expect(self, text):
        def has_come():
            try:
                self.unread += os.read(self.fd, 4096).decode()
            except BlockingIOError:
                pass
            return text in self.unread

        until(has_come)
        self.unread = self.unread[self.unread.index(text) + len(text):]

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def close(self):
        os.close(self.fd)
        os.waitpid(self.pid, 0)


@pytest.mark.parametrize("wrapper", ["", " ".join(RUN)], ids=["alone", "under run"])
def test_a_terminal_reads_stops_continues_and_interrupts(tmp_path, wrapper):
    (tmp_path / "program.py").write_text(
        "import os, signal\n"
        "signal.signal(signal.SIGINT, lambda *_: os.write(1, b'interrupted\\n'))\n"
        "print('terminals:', sum(map(os.isatty, range(3))))\n"
        "while (line := input()) != 'quit': print('read', line.upper())\n")
    terminal = Terminal()
    try:
        terminal.type(f"{wrapper} {sys.executable} {tmp_path}/program.py\n")
        terminal.expect("terminals: 3")
        terminal.type("one\n")
        terminal.expect("read ONE")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        terminal.type("fg\n")
        terminal.expect("program.py")
        terminal.type("two\n")
        terminal.expect("read TWO")
        terminal.type("\x03")
        terminal.expect("interrupted")
        time.sleep(0.3)  # A duplicate would have come by now.
        terminal.type("three\nquit\necho status $?\n")
        until(lambda: terminal.expect("") or "status 0" in terminal.unread)
        assert "read THREE" in terminal.unread and "interrupted" not in terminal.unread
    finally:
        terminal.close()


def test_the_flag_that_capture_replaced_is_refused():
    done = subprocess.run([BINARY, "run", "--capture-stderr", "--", "echo", "started"],
                          capture_output=True, text=True, env=BASE_ENV)
    assert (done.returncode, done.stdout) == (2, "") and "--capture-stderr" in done.stderr
