"""`rollcall status`, once and with --watch."""

import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import unicodedata

import pytest

import samples
from harness import BASE_ENV, BINARY, free_port, rollcall, until
from proxy import Proxy
from pushes import READER, blame, push, send, snapshot, start_collector
from samples import write


def status(source, *words, **options):
    done = rollcall("status", "--url", source.url, *words, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def row(text, first_cell):
    """The cells of the first line that starts with that one."""
    rows = (re.split(r"(?<=\S)  +(?![^\[]*\]| *\d+%)", line) for line in text.splitlines())
    return next(cells for cells in rows if cells[0] == first_cell)


def width(text):
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
               for c in text)


@contextlib.contextmanager
def watching(url, reader, writer):
    """Gives a function that waits for some text, and returns what came up to its end."""
    process = subprocess.Popen([BINARY, "status", "--watch", "--url", url], stdout=writer,
                               env=BASE_ENV)
    unread = bytearray()

    def has_come(wanted):
        if select.select([reader], [], [], 0)[0]:
            unread.extend(os.read(reader, 65536))
        return wanted in unread

    def await_text(text):
        until(lambda: has_come(text.encode()))
        before, found, unread[:] = unread.partition(text.encode())
        return (before + found).decode()

    try:
        yield await_text
        assert process.poll() is None
    finally:
        process.kill()
        process.wait()
        os.close(reader)
        os.close(writer)


def test_shows_the_task_its_addresses_and_that_there_are_no_runs(start):
    sidecar = start("--job", "bert", "--node-rank", 1, "--num-nodes", 4, "--namespace", "ml",
                    "--run-id", "demo", "--run-uuid", "0123456789abcdef")
    text = status(sidecar)
    assert row(text, "Job") == ["Job", "bert"]
    assert row(text, "Node") == ["Node", "1 of 4"]
    assert row(text, "Object store")[1] == sidecar.get("/v1/addresses").json["object_store"]
    assert text.endswith("\nNo runs yet.\n") and "Roster" not in text


def test_lists_runs_with_the_newests_metrics(sidecar):
    samples.add_many_runs(sidecar, 100)
    samples.add_retried_run(sidecar)
    text = status(sidecar)
    cells = row(text, "bert")
    assert cells[1:5] == ["bert-large", "RUNNING", "[####      ]  40%", "40/100"]
    assert cells[-2:] == ["2", "4"]
    assert row(text, "loss") == ["loss", "0.25"]
    assert text.count("sweep-") == 99 and "Older runs are not shown" in text


def test_shows_one_run_in_full(sidecar):
    samples.add_retried_run(sidecar)
    text = status(sidecar, "bert")
    assert re.search(r"first +ERRORED +torch.OutOfMemoryError", text)
    assert "".join(f"  | {line}\n" for line in samples.TRACEBACK.splitlines()) in text
    assert row(text, "3") == ["3", "0", "3", "ALIVE", "10.0.0.0", "103", "3"]

    write(sidecar, "", {"id": "a/b ?c"})
    assert "INITIALIZING" in row(status(sidecar, "a/b ?c"), "a/b ?c")


def test_columns_line_up_and_text_cannot_drive_the_terminal(sidecar):
    for i, name in enumerate(["plain", "模型训练", "e\u0301te\u0301", "🚀 go", "a\x1b[2J\nb\x9b"]):
        write(sidecar, "", {"id": f"r{i}", "name": name})
        write(sidecar, f"/r{i}/progress", {"metrics": {name: float("nan")}})
        write(sidecar, f"/r{i}/status", {"status": "ERRORED", "status_detail": f"{name}\r\nend"})
    text = status(sidecar)
    assert "ERRORED       plain ... end\n" in status(sidecar, "r0")
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text + status(sidecar, "r4"))
    starts = [width(found[1]) for found in re.finditer(r"^([rR]\S+  .*)(ERRORED|STATUS)", text,
                                                       re.M)]
    assert len(starts) == 6 and len(set(starts)) == 1


def test_a_contradictory_environment_is_named_beside_the_runs(start):
    sidecar = start(env={"TF_CONFIG": "{"})
    write(sidecar, "", {"id": "r"})
    text = status(sidecar)
    assert sidecar.get("/v1/task").refusal(422) in text and "INITIALIZING" in text


def test_failures_exit_1_with_the_reason(start):
    sidecar = start(token="secret")
    for words, reason in [(["--url", sidecar.url], "token"),
                          (["--url", sidecar.url, "--watch"], "token"),
                          (["--url", sidecar.url, "--token", "secret", "nope"], "nope"),
                          (["--url", f"127.0.0.1:{free_port()}"], "cannot reach")]:
        done = rollcall("status", *words)
        assert (done.returncode, done.stdout) == (1, "") and reason in done.stderr
    assert "No runs" in status(sidecar, env={"ROLLCALL_TOKEN": "secret"})


def test_public_read_gives_the_list_without_details(start):
    sidecar = start("--public-read", token="secret")
    write(sidecar, "", {"id": "r"})
    write(sidecar, "/r/status", {"status": "ERRORED", "status_detail": "hunter2"})
    text = status(sidecar)
    assert "ERRORED" in text and "hunter2" not in text


def test_a_thousand_ranks_are_a_grid_under_the_first_failure(sidecar):
    with Proxy(sidecar.port, roster=samples.large_roster()) as proxy:
        text = status(proxy)
        proxy.roster = samples.large_roster(20000)
        folded = status(proxy)
    assert (text.index("First failure: rank 417 on bert-417, exit code 137")
            < text.index("Roster: 989 of 1000 here"))
    assert "_ 8 absent: ranks 640-647" in text
    grid = "".join(re.findall(r"^ +\d+  (.*)$", text, re.M)).replace(" ", "")
    odd = {3: "=", 77: "s", 230: "?", 231: "<", 417: "X", **dict.fromkeys(range(640, 648), "_")}
    assert grid == "".join(odd.get(rank, ".") for rank in range(1000))
    assert row(text, "417")[1:5] == ["bert-417", "10.1.1.161", "failed", "exit code 137"]
    assert "    400  .......... .......X.." in folded and len(folded.splitlines()) < 60


def test_watch_sends_a_pipe_each_change_and_outlasts_the_sidecar(start):
    port = free_port()
    first = start(port=port)
    with watching(first.url, *os.pipe()) as await_text:
        await_text("No runs yet")
        write(first, "", {"id": "before"})
        between = await_text("before")
        assert "No runs yet" not in between and "\x1b" not in between
        first.kill()
        await_text("still trying")
        write(start(port=port), "", {"id": "after"})
        await_text("after")


def test_watch_redraws_a_terminal_within_its_height(sidecar):
    samples.add_many_runs(sidecar, 30)
    reader, writer = pty.openpty()
    fcntl.ioctl(writer, termios.TIOCSWINSZ, struct.pack("4H", 20, 80, 0, 0))
    with watching(sidecar.url, reader, writer) as await_text:
        frame = await_text("\x1b[?7h")
        assert frame.startswith("\x1b[H") and frame.count("\n") == 19
        assert "sweep-029" in frame and "more than fits" in frame


@pytest.fixture
def collector(start):
    collector = start_collector(start)
    send(collector, blame(snapshot("a-1", "ERRORED", attempts=["ERRORED"], labels={"size": "7b"},
                                   detail="Rank 3 lost its \x1b[2JGPU")))
    push(collector, "b-1", namespace="team b&", labels={"size": "7b", "by": "x=y"})
    push(collector, "b-2", "FINISHED", namespace="team b&", name="eval")
    return collector


def test_a_collector_shows_its_jobs_and_machines_and_no_task(collector):
    text = status(collector, "--token", READER)
    assert text.split()[:4] == ["RUN", "NAMESPACE", "NAME", "STATUS"] and "Launcher" not in text
    failed = row(text, "a-1")
    assert failed[1:4] == ["team-a", "train", "ERRORED"]
    assert failed[-1].startswith("Rank 3 lost its ") and "\x1b" not in text
    assert row(text, "gpu-7")[1:4] == ["1", "1", "gpu_fault"]
    assert status(collector, "--token", READER, "a-1").startswith("GPU_FAULT on gpu-7")


@pytest.mark.parametrize("flags, listed", [
    (["--namespace", "team b&"], ["b-2", "b-1"]),
    (["--name", "train"], ["b-1", "a-1"]),
    (["--status", "errored", "--status", "FINISHED"], ["b-2", "a-1"]),
    (["--label", "size=7b, by=x=y"], ["b-1"]),
    (["--search", "LOST"], ["a-1"]),
    (["--limit", "1"], ["b-2"]),
    (["--name", "other"], [])])
def test_the_filters_are_those_of_the_list(collector, flags, listed):
    text = status(collector, "--token", READER, *flags, env={"ROLLCALL_NAMESPACE": "a job's"})
    assert re.findall(r"^[ab]-\d", text, re.M) == listed
    assert ("No run matches." in text) == (not listed)


@pytest.mark.parametrize("words, named", [(["--status", "BROKEN"], '"BROKEN"'),
                                          (["--label", "size"], "KEY=VALUE"),
                                          (["a-1", "--name", "train"], "not both")])
def test_a_bad_filter_is_named(collector, words, named):
    done = rollcall("status", "--url", collector.url, "--token", READER, *words)
    assert done.returncode and named in done.stderr and not done.stdout
