"""Whoever waits for `rollcall run` sees it end as its command would alone."""

import os
import resource
import signal
import subprocess

import pytest

from harness import BASE_ENV, BINARY, PATIENCE, until

RUN = [BINARY, "run", "--"]


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "ABRT", "KILL", "SEGV", "PIPE", "TERM",
                                  "XFSZ", "RTMIN"])
def test_run_dies_of_its_commands_signal(name):
    command = ["bash", "-c", f"ulimit -c 0; exec sh -c 'kill -{name} $$'"]
    alone, under_run = (subprocess.run([*wrapper, *command], env=BASE_ENV, timeout=PATIENCE)
                        for wrapper in ([], RUN))
    assert under_run.returncode == alone.returncode == -signal.Signals[f"SIG{name}"]


def test_an_exit_code_that_looks_like_a_signal_stays_a_code():
    assert subprocess.run([*RUN, "sh", "-c", "exit 130"], env=BASE_ENV).returncode == 130


def test_run_leaves_no_core_of_its_own(tmp_path):
    def allow_cores():
        most = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.setrlimit(resource.RLIMIT_CORE, (most, most))

    with subprocess.Popen([*RUN, "sh", "-c", "ulimit -c 0; kill -SEGV $$"], cwd=tmp_path,
                          env={**BASE_ENV, "ASAN_OPTIONS": "disable_coredump=0"},
                          preexec_fn=allow_cores) as run:
        ending = os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOWAIT)
    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, signal.SIGSEGV)
    assert not list(tmp_path.iterdir())


def test_as_pid_1_it_exits_with_128_and_the_signal():
    alone_in_namespace = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*alone_in_namespace, "true"]).returncode:
        pytest.skip("this user may not make namespaces")
    result = subprocess.run([*alone_in_namespace, *RUN, "sh", "-c", "kill -TERM $$"], env=BASE_ENV,
                            timeout=PATIENCE)
    assert result.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize("wrapper", [[], RUN], ids=["alone", "under run"])
def test_ctrl_c_ends_a_shells_loop(tmp_path, wrapper):
    script = """for lr in 1 2 3; do "$@" sh -c ">job-$lr; [ $lr != 1 ] || exec sleep 600"; done
                >published"""
    with subprocess.Popen(["bash", "-c", script, "-", *wrapper], env=BASE_ENV, cwd=tmp_path,
                          start_new_session=True) as shell:
        until((tmp_path / "job-1").exists)
        os.killpg(shell.pid, signal.SIGINT)
        assert shell.wait(PATIENCE) == -signal.SIGINT
    assert [path.name for path in tmp_path.iterdir()] == ["job-1"]
