"""How the observer gets into Python, past programs that must not notice it on its way."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BINARY, until
from observed import PRELUDE, SYSTEM_PYTHON, Program

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give up its rights")

# It prints its LD_PRELOAD, and then becomes its arguments.
LAUNCHER = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words)
{
    puts(getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "unset");
    fflush(stdout);
    return count > 1 && execvp(words[1], words + 1);
}
"""


@pytest.fixture
def system_program(tmp_path):
    return Program(SYSTEM_PYTHON, tmp_path)


def build(program, name, source, *compiler):
    subprocess.run([*compiler, "-o", name, program.write(f"{name}.c", source)],
                   cwd=program.directory, check=True)
    return program.directory / name


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("path", ["${PYTHONPATH:-$PWD}", "/opt/x:$PYTHONPATH", "$PWD"])
def test_a_script_may_set_pythonpath_in_any_way(program, shell, path):
    program.write("model.py", "")
    program.write("tools/show.py", "import sys, model; print(sys.path)")
    script = f'export PYTHONPATH={path}; "{program.python}" tools/show.py && $TRAIN'
    assert program.shell_same_as_alone(script, shell)[::2] == (0, "")


@pytest.mark.parametrize("flags", ["-I", "-E", "-S", "-OO", "-X dev -W error -bb"])
def test_python_is_observed_whatever_its_flags(program, flags):
    assert program.same_as_alone("print('trained')", flags=flags.split()) == (0, "trained\n", "")


def test_a_script_in_a_virtual_environment_is_observed(program):
    assert program.execute(program.python, "-m", "venv", "--without-pip", "venv")[0] == 0
    script = program.write("train", f"#!{program.directory}/venv/bin/python\n{PRELUDE}")
    script.chmod(0o755)
    assert program.compare(script) == (0, "", "")


@pytest.mark.parametrize("start", [
    "subprocess.run(words)",
    "subprocess.run(words, env={**os.environ, 'PYTHONPATH': '/x'})",
    "subprocess.run(shlex.join(words), shell=True)",
    "os.system(shlex.join(words))",
    "os.execv(words[0], words)",
    "os.waitpid(os.posix_spawn(words[0], words, os.environ), 0)",
    "os.waitpid(os.posix_spawnp('env', ['env', *words], os.environ), 0)",
    "libc.execl(raw[0], *raw)",
    "libc.execlp(b'env', b'env', *raw)",
    "libc.execle(raw[0], *raw, ctypes.c_void_p.in_dll(libc, 'environ'))",
    "libc.pclose(ctypes.c_void_p(libc.popen(shlex.join(words).encode(), b'w')))",
])
def test_a_child_is_observed_however_it_is_started(system_program, start):
    system_program.write("child.py", PRELUDE + "print(sys.argv[1], os.getenv('LD_PRELOAD'))")
    body = """
import ctypes, shlex, subprocess
words = [sys.executable, "child.py", "it's $HOME", *sys.argv[1:]]
libc, raw = ctypes.CDLL(None), [*map(os.fsencode, words), None]
libc.popen.restype = ctypes.c_void_p
"""
    assert system_program.same_as_alone(body + start) == (0, "it's $HOME None\n", "")


def test_the_shell_of_system_ends_and_complains_as_alone(system_program):
    body = """
for command in ["exit 3", "kill $$", "echo $0 $#", "no-such-program", "if", "", ": " + "x" * 99999]:
    print(os.system(command), flush=True)
"""
    assert system_program.same_as_alone(body)[1].startswith("768\n15\nsh 0\n0\n32512\n")


@pytest.mark.parametrize("preload", [None, "", "libm.so.6", "libm.so.6 libdl.so.2:"])
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_the_only_variables_that_are_added_are_rollcalls(system_program, shell, preload):
    # The sanitized binary will not start after another library, so the script sets the variable.
    setting = "" if preload is None else f"export LD_PRELOAD='{preload}';"
    script = f"""{setting} $TRAIN && env {shell} -c env | sed -nE "/^(LD_|PYTHON)/p" &&
                 {SYSTEM_PYTHON} -c 'import os; os.system("printenv LD_PRELOAD")'"""
    status, stdout, stderr = system_program.shell_same_as_alone(script, shell)
    assert (status, stderr) == (0, "")
    assert re.findall("^LD_PRELOAD=(.*)", stdout, re.M) == [preload] * (preload is not None)


@pytest.mark.parametrize("compiler", ["cc -static", "musl-gcc", "cc -fsanitize=address"])
def test_a_program_that_cannot_take_the_library_is_not_offered_it(system_program, compiler):
    launcher = build(system_program, "launcher", LAUNCHER, *compiler.split())
    system_program.write("script", f"#!{launcher} true\n").chmod(0o755)
    assert system_program.compare(launcher, "true") == (0, "unset\n", "")
    script = "./launcher; ./script; PATH=:$PATH env launcher; $TRAIN"
    assert system_program.shell_same_as_alone(script) == (0, "unset\n" * 3 + "trained\n", "")


def test_a_script_with_no_interpreter_is_observed(system_program):
    system_program.write("train.py", PRELUDE)
    system_program.write("launch", f'{SYSTEM_PYTHON} train.py "$@"').chmod(0o755)
    assert system_program.compare("env", "./launch") == (0, "", "")


def test_ldd_does_not_list_the_library(system_program):
    script = "(ldd /bin/sh; LD_TRACE_LOADED_OBJECTS=1 /bin/sh) | cut -d '(' -f 1"
    assert "libc.so" in system_program.shell_same_as_alone(script)[1]


@pytest.mark.parametrize("path", ["/proc/$$/fd/1", "/proc/$$/fd/99", "/proc/0/fd/3"])
def test_where_the_path_is_not_the_librarys_nothing_is_loaded(system_program, path):
    # So it is on another host, to which sbatch has carried the variables.
    script = f"ROLLCALL_OBSERVED_BY=${{ROLLCALL_OBSERVED_BY%:*}}:{path} env echo ran"
    assert system_program.shell_same_as_alone(script) == (0, "ran\n", "")


def test_a_process_that_outlives_run_starts_programs_in_silence(system_program):
    script = "(while [ -e /proc/$PPID/fd/1 ]; do :; done; env echo ran) >late 2>&1 &"
    os.mkfifo(system_program.directory / "late")
    outer = '"$0" run -- sh -c "$1" >/dev/null 2>&1 & cat late'
    assert system_program.execute("sh", "-c", outer, BINARY, script) == (0, "ran\n", "")


@needs_root
@pytest.mark.parametrize("launcher", ["setpriv --reuid 65534", "setpriv --bounding-set -all",
                                      "setpriv --euid 65534", "unshare --user",
                                      "unshare --pid --fork --mount-proc"])
def test_a_program_with_other_rights_starts_in_silence(system_program, launcher):
    script = f"{launcher} sh -c 'env echo ${{LD_PRELOAD-unset}}'"
    assert system_program.shell_same_as_alone(script)[1] in ("unset\n", "")


@needs_root
def test_a_setuid_program_starts_in_silence(system_program):
    launcher = build(system_program, "launcher", LAUNCHER, "cc")
    os.chown(launcher, 65534, 65534)
    launcher.chmod(0o4755)
    assert system_program.shell_same_as_alone("./launcher env true") == (0, "unset\n", "")


def test_a_nested_run_passes_the_observer_on(system_program):
    body = r"""
import re
loaded = set(re.findall(r"rollcall-observer-\w+", open("/proc/self/maps").read()))
print(loaded == {os.environ["ROLLCALL_OBSERVED_BY"].split(":")[0]}, os.getenv("LD_PRELOAD"))
"""
    command = SYSTEM_PYTHON, system_program.write("train.py", PRELUDE + body), "observed"
    result = system_program.execute(BINARY, "run", "--", BINARY, "run", "--wait-timeout=0", "--",
                                    *command)
    assert result == (0, "True None\n", "")


@pytest.mark.parametrize("outer", [[], [BINARY, "run", "--"]])
def test_without_the_observer_nothing_is_added(system_program, outer):
    script = "(env; cat /proc/self/maps) | grep -c -e rollcall-observer -e LD_PRELOAD"
    result = system_program.execute(*outer, BINARY, "run", "--observer=false", "--wait-timeout=0",
                                    "--", "sh", "-c", script)
    assert result == (1, "0\n", "")


def test_the_library_asks_for_no_version_of_glibc(system_program):
    script = 'readelf --dynamic --version-info "${ROLLCALL_OBSERVED_BY#*:}"'
    status, stdout, _ = system_program.execute(BINARY, "run", "--", "sh", "-c", script)
    assert status == 0 and re.findall(r"Shared library: \[(.*)]", stdout) == ["libdl.so.2"]
    assert set(re.findall(r"GLIBC_2\.(\d+)", stdout)) <= {"2", "17"}, "only libdl's first will do"


@needs_root
def test_it_works_for_a_user_who_can_write_to_neither_tmpdir_nor_home():
    # Only their owner may enter pytest's own directories.
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o755)
        program = Program(SYSTEM_PYTHON, Path(home))
        program.binary = shutil.copy(BINARY, home)
        program.env = {"TMPDIR": home, "HOME": home}
        program.options = {"user": 65534, "group": 65534, "extra_groups": []}
        body = "print(os.getuid(), os.access(os.environ['TMPDIR'], os.W_OK))"
        assert program.same_as_alone(body) == (0, "65534 False\n", "")


def test_the_diagnosis_says_when_there_is_no_observer(system_program, new_job, tmp_path):
    report = tmp_path / "report"
    job = new_job(2, flags=["--nproc-per-node", 1, "--report", report, "--stall-after", "1s"])
    code = "import sys, time; sys.path.append('.'); import torch; time.sleep(600)"
    for rank in range(2):
        job.run(rank, shlex.join(["exec", "env", "-i", SYSTEM_PYTHON, "-c", code]))
    until(lambda: report.exists() and "no counts" in json.loads(report.read_text())["summary"])
