"""Every signal reaches the command once, and no trouble of rollcall's own reaches it at all."""

import contextlib
import os
import signal
import subprocess
import time

import pytest

from harness import BASE_ENV, BINARY, PATIENCE, until
from job import attempts_of, await_run, last_run, pause_until, status_of
from processes import children_of, freeze, has_pending_signal, helper_of, is_gone, state_of
from signal_counter import CATCHABLE, await_counter, counter, finish_counter, received

HOLD_SECONDS = 0.05


@pytest.fixture
def counting(tmp_path):
    started = []

    def start_counter(*words):
        started.append(subprocess.Popen([BINARY, "run", "--", *counter(tmp_path, *words)],
                                        env=BASE_ENV, start_new_session=True))
        await_counter(tmp_path)
        return started[-1]

    yield start_counter
    for run in started:
        run.kill()
        run.wait()


def to_run(run, number):
    run.send_signal(number)


def to_group(run, number):
    os.killpg(run.pid, number)


def to_every_process(run, number):
    for pid in [run.pid, *children_of(run.pid)]:
        os.kill(pid, number)


def by_name(run, number):
    """As `pkill rollcall` would."""
    children = children_of(run.pid)
    for pid in [run.pid, *(pid for pid in children if "rollcall" in children[pid])]:
        os.kill(pid, number)


@pytest.mark.parametrize("words", [[], ["leave-group"]], ids=["", "own group"])
@pytest.mark.parametrize("send", [to_run, to_group, to_every_process, by_name])
def test_a_signal_arrives_once_however_it_was_sent(counting, tmp_path, send, words):
    run = counting(*words)
    slow_sends = 0
    for sent in range(1, 21):
        began = time.monotonic()
        send(run, signal.SIGUSR1)
        # A busy machine can hold this sender up for longer than `run` promises to wait for it.
        slow_sends += send is to_every_process and time.monotonic() - began > HOLD_SECONDS
        until(lambda: len(received(tmp_path)) >= sent)
    assert finish_counter(tmp_path, run) == 0
    assert set(received(tmp_path)) == {signal.SIGUSR1}
    assert 20 <= len(received(tmp_path)) <= 20 + slow_sends


def test_two_signals_that_merge_in_a_witness_arrive_once_each(counting, tmp_path):
    run = counting()
    witness, = (pid for pid, name in children_of(run.pid).items()
                if name == "signal-witness" and os.getpgid(pid) == run.pid)
    freeze(witness)
    to_group(run, signal.SIGUSR1)
    until(lambda: received(tmp_path) and not has_pending_signal(run.pid))
    freeze(run.pid)
    to_group(run, signal.SIGUSR1)
    os.kill(witness, signal.SIGCONT)
    until(lambda: not has_pending_signal(witness))
    run.send_signal(signal.SIGCONT)
    # Signals are passed on in order, so this one comes after any duplicate.
    run.send_signal(signal.SIGUSR2)
    until(lambda: signal.SIGUSR2 in received(tmp_path))
    assert finish_counter(tmp_path, run) == 0
    assert received(tmp_path).count(signal.SIGUSR1) == 2


def test_a_signal_to_the_group_does_not_hide_a_later_one_to_run(counting, tmp_path):
    run = counting()
    processes = [run.pid, *children_of(run.pid)]
    for sent, send in enumerate([to_group, to_run] * 5, 1):
        send(run, signal.SIGUSR1)
        until(lambda: len(received(tmp_path)) == sent)
        until(lambda: all(state_of(pid) == "S" for pid in reversed(processes)))
    assert finish_counter(tmp_path, run) == 0
    assert received(tmp_path) == [signal.SIGUSR1] * 10


def test_real_time_signals_are_counted_exactly_in_a_mixed_burst(counting, tmp_path):
    run = counting()
    for _ in range(50):
        to_group(run, signal.SIGRTMIN)
        to_run(run, signal.SIGRTMIN)
    until(lambda: len(received(tmp_path)) >= 100)
    assert finish_counter(tmp_path, run) == 0
    assert received(tmp_path) == [signal.SIGRTMIN] * 100


def test_every_signal_that_can_be_caught_is_passed_on(counting, tmp_path):
    run = counting()
    for number in CATCHABLE:
        to_run(run, number)
        until(lambda: number in received(tmp_path))
    assert finish_counter(tmp_path, run) == 0
    assert received(tmp_path) == CATCHABLE


def test_sigkill_ends_the_command_and_all_of_our_own(counting):
    run = counting()
    children = children_of(run.pid)
    run.kill()
    until(lambda: all(map(is_gone, children)))


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_the_command_outlives_every_other_process_of_ours(tmp_path, fault):
    script = ("trap 'touch signalled' USR1; echo $$ >pid; echo before; "
              f"{pause_until('signalled')}; seq 300000; exit 7")
    with subprocess.Popen([BINARY, "run", "--", "sh", "-c", script], env=BASE_ENV, cwd=tmp_path,
                          stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"before\n"
        for pid in set(children_of(run.pid)) - {int((tmp_path / "pid").read_text())}:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, fault)
        run.send_signal(signal.SIGUSR1)
        assert len(run.stdout.read().split()) == 300000
        assert run.wait(PATIENCE) == 7


@pytest.mark.parametrize("rank", [0, 1])
def test_a_sidecar_that_is_killed_comes_back_and_blames_nobody(new_job, tmp_path, rank):
    job = new_job(2, flags=["--snapshot-on-exit", tmp_path / "last"])
    runs = [job.run(n, f"touch up-{n}; {pause_until('go')}").await_listening() for n in (0, 1)]
    job.await_file("up-0"), job.await_file("up-1")
    helper = helper_of(runs[rank].process.pid)
    os.kill(helper, signal.SIGKILL)
    until(lambda: runs[rank].log.count(" info rollcall: version") == 2)
    assert attempts_of(await_run(runs[0], "RUNNING")) == ["RUNNING"]
    assert runs[rank].get("/v1/wait?for=roster").status == 200
    job.touch("go")
    assert [status_of(run) for run in runs] == [0, 0]
    assert last_run(tmp_path / "last") == ("FINISHED", "")


@pytest.mark.parametrize("wrapper", [[], [BINARY, "run", "--"]], ids=["alone", "under run"])
def test_a_script_that_leads_its_group_can_end_it(wrapper):
    # Until it is sleep, the child has bash's handler, and may outlive the signal.
    script = ("trap 'kill -- -$$' EXIT; sleep 600 & "
              "until grep -qx sleep /proc/$!/comm; do :; done; echo done")
    done = subprocess.run([*wrapper, "bash", "-c", script], env=BASE_ENV, start_new_session=True,
                          stdout=subprocess.PIPE, timeout=PATIENCE)
    assert done.stdout == b"done\n"
