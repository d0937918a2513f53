"""The observer runs inside users' processes, which must behave as they do without it."""

import pytest

from harness import BINARY
from observed import PRELUDE

# Each report asks for the framework's version, so the program can wait for a few of them.
AWAIT_REPORTS = """
class Version:
    asked = 0
    def __str__(self):
        Version.asked += 1
        return "2.0"

def await_reports():
    torch.__version__, Version.asked = Version(), 0
    await_observer(lambda: Version.asked > 30)
"""

# The calls by which a process joins its peers, as PyTorch and JAX arrange them.
C10D = """
def rendezvous(url):
    if url == "bad":
        raise ValueError("no such scheme")

def _new_process_group_helper():
    pass

def init_process_group(url=None):
    if url:
        rendezvous(url)
    _new_process_group_helper()
"""
JAX_DISTRIBUTED = """
class State:
    def initialize(self):
        pass

global_state = State()

def initialize():
    global_state.initialize()
"""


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


def test_a_program_that_ends_before_the_observers_thread_has_run_does_not_crash(program):
    # On one processor and first in line, it gives the thread no turn until C's exit handlers.
    program.env["PYTHONMALLOC"] = "debug"
    script = program.write("brief.py", """import contextlib, ctypes, os
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(100000), None)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
with contextlib.suppress(PermissionError):
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
import torch
""")
    assert program.compare(program.python, script)[0] == 0


def test_python_is_set_up_the_same(program):
    body = """
import importlib.util, threading
print(sys.builtin_module_names, sys.flags, threading.enumerate()[1:])
print("sitecustomize" in sys.modules, bool(importlib.util.find_spec("sitecustomize")))
print([name for name in sys.modules if "rollcall" in name], sys.gettrace(), sys.getprofile())
"""
    assert program.same_as_alone(body)[0] == 0


@pytest.mark.parametrize("is_patched_first", [True, False])
@pytest.mark.parametrize("module, patch", [
    ("gevent", "import gevent.monkey; gevent.monkey.patch_all()\n"),
    ("eventlet", "import eventlet; eventlet.monkey_patch()\n"),
])
def test_a_signal_handler_runs_under_green_threads(program, module, patch, is_patched_first):
    program.needs(module)
    body = AWAIT_REPORTS + """
import signal
await_reports()
print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
signal.signal(signal.SIGTERM, lambda *_: print("checkpoint"))
os.kill(os.getpid(), signal.SIGTERM)
time.sleep(0.01)
"""
    before, after = (patch, "") if is_patched_first else ("", patch)
    assert program.same_as_alone(after + body, before)[:2] == (0, "set()\ncheckpoint\n")


def test_a_signal_that_the_program_blocks_stays_pending(program):
    body = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.kill(os.getpid(), signal.SIGTERM)
print(signal.sigwait([signal.SIGTERM]) == signal.SIGTERM)
"""
    assert program.same_as_alone(body) == (0, "True\n", "")


def test_a_forked_child_has_no_thread_and_can_unshare(program):
    # CLONE_VM needs no privilege, and like CLONE_NEWUSER it is refused beside another thread.
    body = """
import ctypes
if not os.fork():
    print(len(os.listdir("/proc/self/task")), ctypes.CDLL(None).unshare(0x100))
    sys.exit()
os.wait()
"""
    assert program.same_as_alone(body) == (0, "1 0\n", "")


@pytest.mark.parametrize("join", ["c10d.init_process_group('env://')", "c10d.init_process_group()",
                                  "c10d.init_process_group('bad')", "distributed.initialize()"])
def test_a_forked_child_is_observed_once_it_joins_its_peers(program, join):
    program.write("torch/distributed/distributed_c10d.py", C10D)
    program.write("jax/_src/distributed.py", JAX_DISTRIBUTED)
    program.write("jax/__init__.py", "")
    body = f"""
from torch.distributed import distributed_c10d as c10d
from jax._src import distributed
functions = dict(vars(c10d))
if not os.fork():
    try:
        {join}
    finally:
        await_observer()
        print(functions == vars(c10d))
    sys.exit()
os.wait()
"""
    assert program.same_as_alone(body)[:2] == (0, "True\n")


def test_a_child_that_torch_forks_as_a_rank_is_observed_but_its_own_child_is_not(program):
    program.write("torch/multiprocessing/spawn.py", """
import os, sys

def _wrap(function):
    function()
    sys.exit()

def start_processes(function):
    os.wait() if os.fork() else _wrap(function)
""")
    body = """
from torch.multiprocessing.spawn import start_processes

def rank():
    await_observer()
    os.wait() if os.fork() else print(len(os.listdir("/proc/self/task")))

start_processes(rank)
"""
    assert program.same_as_alone(body) == (0, "1\n", "")


def test_a_child_that_another_thread_forks_before_the_import_is_observed(program):
    code = """
import os, threading

def fork():
    if not os.fork():
        exec(open("rank.py").read(), {})
        os._exit(0)
    print(os.wait()[1])

threading.Thread(target=fork).start()
"""
    program.write("rank.py", PRELUDE)
    result = program.compare(program.python, "-W", "ignore", program.write("train.py", code))
    assert result == (0, "0\n", "")


def test_a_fork_does_not_make_a_warning_show_again(program):
    body = """
import warnings
for _ in range(3):
    warnings.warn("shown once")
    os.wait() if os.fork() else os._exit(0)
"""
    assert program.same_as_alone(body)[2].count("UserWarning: shown once") == 1


def test_a_profiler_sees_only_the_programs_calls(program):
    body = AWAIT_REPORTS + """
import cProfile, pstats
with cProfile.Profile() as profile:
    await_reports()
calls = pstats.Stats(profile).stats
print([place for place in calls if "rollcall" in place[0] or place[2] == "__str__"])
"""
    assert program.same_as_alone(body) == (0, "[]\n", "")


def test_coverage_reports_the_same_files(program):
    program.needs("coverage")
    script = """
        "${TRAIN%% *}" -m coverage run ${TRAIN#* } && "${TRAIN%% *}" -m coverage report >report &&
        cut -d ' ' -f 1 report"""
    status, stdout, _ = program.shell_same_as_alone(script)
    assert status == 0 and "train.py" in stdout


@pytest.mark.parametrize("is_patched_first", [True, False])
def test_the_observer_calls_nothing_that_the_program_has_patched(program, is_patched_first):
    patch = """
import _thread, importlib
from unittest import mock
callers = set()

def spy(target, main=_thread.get_ident(), get_ident=_thread.get_ident):
    module, _, name = target.rpartition(".")
    real = getattr(importlib.import_module(module), name)
    def note(*args, **keywords):
        if get_ident() != main:
            callers.add(target)
        return real(*args, **keywords)
    mock.patch(target, note).start()

for target in ["time.sleep", "time.monotonic", "time.clock_gettime", "json.dumps", "json.loads",
               "socket.socket", "os.getppid", "os.geteuid", "os.fspath", "os.path.basename",
               "builtins.open", "builtins.any", "sys._current_frames", "linecache.getline"]:
    spy(target)
"""
    body = AWAIT_REPORTS + "await_reports()\nprint(callers)"
    before, after = (patch, "") if is_patched_first else ("", patch)
    assert program.same_as_alone(after + body, before) == (0, "set()\n", "")


def test_a_file_that_takes_the_number_of_the_observers_socket_is_left_alone(program):
    # While `run` is frozen, the observer waits for its answer with the socket open.
    body = AWAIT_REPORTS + """
import signal, stat

def sockets():
    found = []
    for fd in range(3, 100):
        try:
            found += [fd] * stat.S_ISSOCK(os.fstat(fd).st_mode)
        except OSError:
            pass
    return found

def signal_run(number):
    if "observed" in sys.argv:
        run = os.getppid()
        for pid in map(int, open(f"/proc/{run}/task/{run}/children").read().split()):
            if pid != os.getpid():
                os.kill(pid, number)

await_reports()
signal_run(signal.SIGSTOP)
await_observer(sockets)
os.closerange(3, 100)
files = [os.open("data", os.O_RDWR | os.O_CREAT) for _ in range(3, 100)]
signal_run(signal.SIGCONT)
await_reports()
print(files == list(range(3, 100)), {os.fstat(fd).st_size for fd in files})
"""
    assert program.same_as_alone(body) == (0, "True {0}\n", "")
