"""The exception that ends a Python is seen from inside, whatever becomes of the output."""

import json
import re
import subprocess
import sys

import pytest

from harness import BASE_ENV, BINARY, PATIENCE
from test_hangs import C10D

PYTHON = f"{sys.executable} train.py"
GLOO = "[/build/gloo/transport/tcp/pair.cc:553] Connection closed by peer [::1]:1. Sorry. GLHF!"
JOIN = "import torch.distributed.distributed_c10d\n"
LOAD = "import torch\ntorch.__version__ = '2.99'\n"
FAIL = "def step():\n    raise ValueError('loss is NaN')\n"


@pytest.fixture
def diagnose(tmp_path):
    package = tmp_path / "torch/distributed"
    package.mkdir(parents=True)
    (package / "distributed_c10d.py").write_text(C10D)

    def run(program, script=f"{PYTHON} 2>/dev/null"):
        (tmp_path / "train.py").write_text(program)
        done = subprocess.run(
            [BINARY, "run", "--num-nodes", "1", "--node-rank", "0", "--listen", "127.0.0.1:0",
             "--report", "report", "--", "sh", "-c", script], env={**BASE_ENV, "RANK": "0"},
            cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
        assert not re.search("Sanitizer|runtime error", done.stderr), done.stderr
        return done, json.loads((tmp_path / "report").read_text())

    return run


@pytest.mark.parametrize("framework", ["", JOIN])
@pytest.mark.parametrize("ending", [
    "step()",
    "try: step()\nexcept Exception: sys.exit('see the log')",
    "try: step()\nexcept Exception: os._exit(3)",
    "try: step()\nexcept Exception as error: raise RuntimeError('') from error",
    f"def clean_up(): raise RuntimeError({GLOO!r})\ntry: step()\nfinally: clean_up()",
])
def test_the_first_error_and_its_stack_are_known_with_no_output(diagnose, framework, ending):
    _, report = diagnose(f"import os, sys\n{framework}{FAIL}{ending}\n")
    cause = report["cause"]
    assert (cause["kind"], cause["line"]) == ("exception", "ValueError: loss is NaN")
    assert cause["stack"][-1].endswith(" in step") and report["confidence"] == "proven"


@pytest.mark.parametrize("program, kind, line", [
    ("try: open('/dev/full', 'wb', 0).write(b'x')\nexcept OSError: raise KeyError from None",
     "disk", "OSError: [Errno 28] No space left on device"),
    ("try: {}['a']\nexcept KeyError: raise ValueError('no such model')",
     "exception", "ValueError: no such model"),
    ("import subprocess, sys; subprocess.run([sys.executable, '-c', '1 / 0'], check=True)",
     "exception", "subprocess.CalledProcessError: "),
    ("raise ValueError('\\n \"a\" \\\\ \\0 \\udc80 é\\nmore')", "exception", 'ValueError: "a" \\'),
    ("class Odd(Exception):\n    __str__ = None\nraise Odd", "exception", "Odd"),
    ("def (", "exception", "SyntaxError: "),
])
def test_the_line_is_that_which_says_most(diagnose, program, kind, line):
    cause = diagnose(program)[1]["cause"]
    assert cause["kind"] == kind and cause["line"].startswith(line)


def test_a_hidden_error_of_a_peers_makes_a_victim(diagnose):
    _, report = diagnose(f"{JOIN}try: raise RuntimeError({GLOO!r})\n"
                         "except Exception: raise ValueError('lost') from None")
    assert (report["cause"], report["confidence"]) == (None, None)
    assert [group["kind"] for group in report["others"]] == ["peer_lost"]
    assert "/build" not in report["summary"]


def test_a_rank_that_raised_has_failed_though_a_pipe_hides_it(diagnose):
    done, report = diagnose(f"{JOIN}{FAIL}step()", f"{PYTHON} 2>&1 | tee log")
    assert done.returncode == 0
    assert (report["state"], report["cause"]["rank"]) == ("failed", 0)
    assert re.search(r"^\S+Z rollcall: Rank 0 .*raised ValueError", done.stderr, re.M)


@pytest.mark.parametrize("status, state", [("'see the log'", "failed"), (99, "finished")])
def test_so_has_one_that_exits_with_1(diagnose, status, state):
    _, report = diagnose(f"import sys\n{JOIN}sys.exit({status})", f"{PYTHON} 2>&1 | tee log")
    assert report["state"] == state


@pytest.mark.parametrize("framework", ["", LOAD])
@pytest.mark.parametrize("before", ["", "unset RANK; "])
def test_so_has_a_program_that_raised_before_it_joined_any_world(diagnose, before, framework):
    _, report = diagnose(f"{framework}{FAIL}step()", f"{before}{PYTHON} 2>&1 | tee log")
    assert (report["state"], report["cause"]["line"]) == ("failed", "ValueError: loss is NaN")


@pytest.mark.parametrize("program, script", [
    (f"{FAIL}step()", f"{PYTHON} || true"),
    ("", f"found=$({sys.executable} -c 'import absent') || true"),
    (f"import subprocess, sys\n{FAIL}sys.argv[1:] and step()\n"
     "subprocess.run([sys.executable, 'train.py', 'probe'], capture_output=True)", PYTHON),
    (f"import sys\n{LOAD}{FAIL}sys.argv[1:] or step()", f"{PYTHON} well; {PYTHON} || true"),
    (f"import sys\n{LOAD}{FAIL}sys.argv[1:] or step()", f"{PYTHON} || {PYTHON} well"),
    (f"import sys\n{JOIN}{FAIL}try: step()\nexcept Exception: sys.exit(0)", PYTHON),
    (f"import sys, threading\n{JOIN}{FAIL}def main():\n    try: step()\n"
     "    except Exception: sys.exit(1)\nthreading.Thread(target=main).start()", PYTHON),
    (f"import sys\n{JOIN}{FAIL}def test():\n    try: step()\n"
     "    except Exception as error: sys.last_value = error\ntest()", PYTHON),
])
def test_an_error_that_ended_no_rank_is_no_failure(diagnose, program, script):
    assert diagnose(program, script)[1]["state"] == "finished"


def test_a_helper_that_failed_earlier_is_not_why_the_command_did(diagnose):
    _, report = diagnose(f"{FAIL}step()", f"unset RANK; {PYTHON} 2>/dev/null; exit 7")
    assert (report["cause"]["kind"], report["cause"]["exit_code"]) == ("unknown", 7)


def test_the_functions_that_exit_are_still_pythons_own(diagnose):
    done, _ = diagnose(
        "import os, pickle, sys\n"
        "print(sys.exit, os._exit, pickle.loads(pickle.dumps(sys.exit)) is sys.exit, flush=True)\n"
        "try: sys.exit(1, 2)\nexcept TypeError: os._exit(status=5)")
    assert done.stdout == "<built-in function exit> <built-in function _exit> True\n"
    assert done.returncode == 5


@pytest.mark.parametrize("framework", ["", JOIN])
def test_a_traceback_before_an_exit_of_the_programs_choice_is_no_proof(diagnose, framework):
    _, report = diagnose(f"{framework}{FAIL}import sys, traceback\ntry: step()\n"
                         "except Exception: traceback.print_exc()\nsys.exit('too low')", PYTHON)
    assert (report["state"], report["confidence"]) == ("failed", "likely")
