"""A file as stdout or stderr stays the command's own, and `run` reads it back."""

import json
import os
import signal
import subprocess
import sys

import pytest

from harness import BASE_ENV, BINARY, PATIENCE, until
from job import pause_until
from test_run_output import RUN, outcome, shell, without_ours

TRACEBACK = ("Traceback (most recent call last):\\n  File \"a.py\", line 1, in <module>\\n"
             "ValueError: {}\\n")


def python(program):
    return f"{sys.executable} -c '{program}'"


@pytest.mark.parametrize("script, redirections", [
    ("ulimit -f 40; seq 50000", ">log"),
    ("seq 50000", ">/dev/full"),
    (python("import os, sys; print(1, flush=True); os.fsync(1); print(sys.stdout.tell())"), ">log"),
    (python("import os; os.write(1, b\"abcdef\"); os.lseek(1, 1, 0); os.write(1, b\"X\")"), ">log"),
    (python("import sys; print(sys.stdout.tell(), file=sys.stderr)"), ">/dev/null"),
    ("test -f /dev/stdout && test -f /dev/stderr", ">a 2>b"),
])
def test_the_outcome_is_the_same(tmp_path, script, redirections):
    def without_pids(result):
        return result[0], result[3]

    assert (without_pids(outcome(RUN, script, redirections, tmp_path / "run"))
            == without_pids(outcome([], script, redirections, tmp_path / "alone")))


def test_long_records_of_several_workers_stay_whole(tmp_path):
    worker = python("import os, sys\nfor _ in range(300): "
                    "os.write(1, sys.argv[1].encode() * 10000 + b\"\\n\")")
    files = outcome(RUN, f"for letter in a b c d; do {worker} $letter & done; wait", ">>log",
                    tmp_path / "run")[3]
    records = files["log"].split()
    assert len(records) == 1200 and all(record == record[:1] * 10000 for record in records)


@pytest.mark.parametrize("destination", ["pipe", "file"])
def test_a_flushed_line_survives_a_kill_of_the_group(tmp_path, destination):
    for _ in range(20):
        with open(tmp_path / "log", "w+b") as log:
            process = shell(RUN, "echo last words; kill -KILL 0", start_new_session=True,
                            stdout=subprocess.PIPE if destination == "pipe" else log)
            output, _ = process.communicate(timeout=PATIENCE)
            assert process.returncode == -signal.SIGKILL
            assert (output or (tmp_path / "log").read_bytes()) == b"last words\n"


def cause_in(tmp_path, name="report"):
    return json.loads((tmp_path / name).read_text())["cause"]


def run_to_log(tmp_path, script):
    """`RUN` in the script stands for `rollcall run` with a report."""
    script = script.replace("RUN", f"{BINARY} run --report report --")
    with open(tmp_path / "log", "ab") as log:
        return subprocess.Popen(["bash", "-c", script], env=BASE_ENV, cwd=tmp_path, stdout=log,
                                stderr=log)


def test_an_error_in_the_commands_own_file_is_read(tmp_path):
    (tmp_path / "fail.sh").write_text(f"printf '{TRACEBACK.format('ours')}'; exit 1")
    earlier = f"printf '{TRACEBACK.format('from an earlier command')}'"
    assert run_to_log(tmp_path, f"{earlier}; RUN sh fail.sh; exit $?").wait(PATIENCE) == 1
    assert cause_in(tmp_path)["line"] == "ValueError: ours"


def test_a_neighbours_error_in_the_same_file_is_not_ours(tmp_path):
    neighbour = f"({pause_until('up')}; printf '{TRACEBACK.format('theirs')}'; touch printed; " \
                f"{pause_until('end')})"
    ours = f"touch up; {pause_until('printed')}; exit 3"
    job = run_to_log(tmp_path, f"{neighbour} & RUN sh -c '{ours}'; touch end; wait")
    assert job.wait(PATIENCE) == 0
    cause = cause_in(tmp_path)
    assert (cause["exit_code"], cause["line"], cause["output"]) == (3, None, None)


def test_an_error_that_another_machine_appends_is_not_ours(tmp_path):
    job = run_to_log(tmp_path, f"RUN sh -c 'touch up; {pause_until('printed')}; exit 3'")
    until((tmp_path / "up").exists)
    with open(tmp_path / "log", "a") as log:
        log.write(TRACEBACK.format("theirs").replace("\\n", os.linesep))
    (tmp_path / "printed").touch()
    assert job.wait(PATIENCE) == 3
    assert cause_in(tmp_path)["line"] is None
    assert without_ours((tmp_path / "log").read_bytes()).count(b"theirs") == 1


def test_a_shared_stdout_casts_no_doubt_on_a_stderr_of_its_own(tmp_path):
    with open(tmp_path / "log", "a") as log, subprocess.Popen(["cat"], stdin=subprocess.PIPE,
                                                              stdout=log):
        done = subprocess.run([BINARY, "run", "--observer=false", sys.executable, "-c", "1/0"],
                              env=BASE_ENV, stdout=log, stderr=subprocess.PIPE, text=True)
    assert "raised ZeroDivisionError" in done.stderr
