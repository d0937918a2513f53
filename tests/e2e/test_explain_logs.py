"""`rollcall explain` on whole jobs' logs, as files, folders and dumps."""

import gzip
import json

import pytest

from harness import rollcall, vectors
from test_explain import LOST, NAN, NCCL, explain, summary, traceback, uncaught


@pytest.mark.parametrize("sample", vectors("whole-logs.jsonl"), ids=lambda sample: sample["name"])
def test_whole_logs(sample):
    diagnosis = explain(text=sample["log"])
    cause = diagnosis["cause"]
    assert diagnosis["state"] == sample["state"].replace("none", "finished")
    assert cause["kind"] in sample["kinds"] if sample["kinds"] else cause is None
    if sample["ranks"]:
        assert [cause["rank"]] == sample["ranks"]
    if sample["line"]:
        assert sample["line"] in (cause or diagnosis["others"][0])["line"]
    assert cause is None or "probably" in diagnosis["summary"]
    assert ("would settle it" in diagnosis["summary"]) == (sample["state"] == "failed")


def named(*args, **options):
    cause = explain(*args, **options)["cause"]
    return cause and (cause["kind"], cause["ranks"])


def timeout(rank, number=9, operation="ALLREDUCE", prefix="[rank{}]:", in_group=None):
    return (f"{prefix.format(rank)}[E105 10:10:00.1 ProcessGroupNCCL.cpp:683] "
            f"[Rank {rank if in_group is None else in_group}] Watchdog caught collective operation "
            f"timeout: WorkNCCL(SeqNum={number}, OpType={operation}, Timeout(ms)=9) ran for 9\n")


def signal(rank, enqueued, completed):
    return (f"[rank{rank}]:[E105 10:10:01.1 ProcessGroupNCCL.cpp:1858] [PG ID 0 PG GUID "
            f"0(default_pg) Rank {rank}] Received a dump signal due to a collective timeout from "
            f" rank 0. Last enqueued NCCL work: {enqueued}, "
            f"last completed NCCL work: {completed}.\n")


WATCHDOGS = {
    "another operation": ([timeout(0), timeout(1, 9, "BROADCAST"), timeout(2)], ("mismatch", "1")),
    "no majority": ([timeout(0), timeout(1, 9, "BROADCAST")], ("mismatch", None)),
    "no prefixes": ([timeout(rank, prefix="") for rank in (0, 1, 3)], ("hang", "2")),
    "quoted again": ([timeout(rank, prefix=prefix) for rank in (0, 1, 3) for prefix in (
        "[rank{}]:", "[rank{0}]:[Rank {0}] NCCL watchdog thread terminated with exception: ")],
        ("hang", "2")),
    "never any": ([timeout(0, 1), signal(1, -1, -1)], ("hang", "1")),
    "the relay waits too": ([timeout(0), timeout(1), signal(2, 9, 8)], None),
    "two are silent": ([timeout(0), timeout(3)], None),
    "more were ended": ([timeout(1), *(f"Sending process {pid} closing signal SIGTERM\n"
                                       for pid in (70, 80, 81))], None),
    "all time out": ([timeout(rank) for rank in range(4)], None),
    "sends": ([timeout(0, 9, "SEND"), timeout(1, 9, "RECV"), timeout(2, 9, "RECV")], None),
    "in a subgroup": ([timeout(0), signal(0, 4, 4), signal(1, 4, 4)], None),
    "ranks of a subgroup": ([timeout(0), timeout(1, 9, "BROADCAST", in_group=0), timeout(2)], None),
    "a number twice": ([timeout(rank, prefix="") for rank in (0, 1, 3, 0)], None),
}


@pytest.mark.parametrize("name", WATCHDOGS)
def test_the_watchdogs_counts(name):
    lines, expected = WATCHDOGS[name]
    assert named(text="".join(lines)) == expected


def test_counts_are_compared_across_files(tmp_path):
    (tmp_path / "a.log").write_text(timeout(0) + timeout(1))
    (tmp_path / "b.log").write_text(timeout(2) + signal(3, 8, 8))
    assert named(tmp_path) == ("hang", "3")


@pytest.mark.parametrize("log", [
    traceback("ray.exceptions.ActorDiedError: The actor died unexpectedly before finishing"),
    traceback("vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue."),
    traceback("RuntimeError: NCCL timeout in: NCCLUtils.cpp:12"),
    traceback("RuntimeError: EI0002: The wait execution of the Notify register times out."),
    "[FATAL] CUDASymmetricMemory::barrier: rank 1 failed to receive signal from rank 0\n"
    + traceback("RuntimeError: CUDA error: unspecified launch failure"),
    traceback("RuntimeError: CUDA error: unspecified launch failure")
    + "DeepEP dispatch NVL receiver timeout, channel: 1, RDMA: 0\n"])
def test_a_waiter_alone_names_nobody(log):
    diagnosis = explain(text=log)
    assert (diagnosis["state"], diagnosis["cause"]) == ("failed", None)


@pytest.mark.parametrize("kind, words, log", [
    ("exception", "busy", traceback("RuntimeError: CUDA error: device(s) busy or unavailable")),
    ("exception", "ibv_reg_mr",
     traceback(NCCL + "Call to ibv_reg_mr failed with error Cannot allocate memory")),
    ("host_out_of_memory", "/dev/shm", traceback(
        NCCL + "Error: failed to extend /dev/shm/a to 9 bytes, error: No space left on device")),
    ("host_out_of_memory", "memory limit", "slurmstepd: error: Exceeded job memory limit\n"
     "slurmstepd: error: *** JOB 4 ON n1 CANCELLED AT 2026-01-05 ***\n"),
    ("killed", "Killed", " 14%|#  | 3/22 [00:06<00:38,  2.02s/it]Killed\n"),
    ("unknown", "MPI_Bcast", "0: [n1:7] *** An error occurred in MPI_Bcast\n"
     "0: slurmstepd: error: *** STEP 4.0 ON n1 CANCELLED AT 2026-01-05 ***\n"),
    ("exception", "symbol", traceback("RuntimeError: The actor A failed to import on the worker.")
     + traceback("ImportError: undefined symbol") + traceback("AssertionError: no worker")),
    ("exception", "No module", "/env/bin/python3: No module named trainer\n"),
    ("unknown", "not found", "job.sh: line 4: python: command not found\n"),
    ("unknown", "execve", "slurmstepd: error: execve(): torchrun: No such file or directory\n"),
    ("unknown", "pyxis", "slurmstepd: error: pyxis: failed to import docker image: a/b\n"),
    ("exception", "transient", "Rank 3, node n, device 3, iteration #9: Possible transient error!"),
    ("exception", "NaN", traceback(NAN, "12:00:01 | trainer | ERROR | ")),
    ("exception", "NaN", traceback(NAN, "(Actor(a) pid=7) ")),
    ("exception", "NaN", traceback("Accuracy: 0.9\n" + NAN)),
    ("disk", "No space", uncaught("OSError: [Errno 28] No space left on device")
     + uncaught("FileNotFoundError: [Errno 2] No such file or directory: 'ckpt'"))])
def test_the_kind_and_the_words(kind, words, log):
    cause = explain(text=log)["cause"]
    assert cause["kind"] == kind and words in cause["line"]


@pytest.mark.parametrize("log", [
    "job.sh: line 2: module: command not found\nstep 1 loss 2\n",
    traceback(NAN, "WARNING 01-05 10:00:05 [loader.py:9] "),
    traceback(NAN, "(Scorer pid=7) ") * 2,
    uncaught(NAN) + "step 1 loss 2.5\n" * 3,
    "step 1 loss 2.5\n" + uncaught(NAN) + "step 2 loss 2.5\n" * 600])
def test_harmless_noise(log):
    assert explain(text=log)["state"] == "finished"


def test_a_missed_heartbeat_yields_to_that_ranks_own_error(tmp_path):
    missed = ("F0105 10:00:05.0 7 client.h:80] The following tasks are unhealthy (stopped sending "
              "heartbeats):\n/job:jax_worker/replica:0/task:1\nThe tasks have crashed.\n")
    for rank in (0, 2):
        (tmp_path / f"rank{rank}.log").write_text(missed)
    assert named(tmp_path) == ("vanished", "1")
    (tmp_path / "rank1.log").write_text(uncaught(NAN))
    assert named(tmp_path) == ("exception", "1")


@pytest.mark.parametrize("error", [
    "RuntimeError: One of the subprocesses has abruptly died during map operation.",
    "RuntimeError: DataLoader worker (pid(s) 7) exited unexpectedly"])
def test_an_oom_kill_explains_a_child_that_died(error):
    kill = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.\n"
    assert named(text=traceback(error, "[rank1]: ")) == ("exception", "1")
    assert named(text=traceback(error, "[rank1]: ") + kill) == ("host_out_of_memory", "1")


def test_an_error_while_handling_an_interrupt_is_no_failure():
    handling = "\nDuring handling of the above exception, another exception occurred:\n\n"
    log = (2 * traceback("KeyboardInterrupt") + handling
           + traceback("RuntimeError: release unlocked lock")
           + ", line 9 in Fatal Python error: runAborted\n")
    assert explain(text=log)["state"] == "stopped"


def test_a_stop_is_quoted_without_the_line_that_it_lands_in():
    log = "step 9 " + "x" * 900 + "slurmstepd: error: *** JOB 7 ON a CANCELLED AT 2026-01-05 ***\n"
    assert "JOB 7 ON a CANCELLED" in explain(text=log)["summary"]


SAID = "0: 2026-01-05T10:00:05.123Z rollcall: "
STALL = f"{SAID}the job has stalled: Rank 2 (gpu02) hung: it is at train.py:9 in load.\n"

RESTART = (traceback(LOST, "[rank0]: ") + f"{SAID}Rank 1 (gpu01) raised {NAN}.\n"
           f"{SAID}restarting the job (1 of 3)\n")


def test_a_failure_that_a_restart_mended_is_told_as_past():
    assert explain(text=RESTART)["summary"] == (
        f"No failure was found after the last restart. Before it: Rank 1 (gpu01) raised {NAN}.")


@pytest.mark.parametrize("log, state, expected", [
    (RESTART, "finished", None),
    (RESTART + STALL, "stalled", ("hang", "2")),
    (RESTART + traceback("KeyError: 7", "[rank3]: "), "failed", ("exception", "3")),
    (STALL, "stalled", ("hang", "2")),
    (STALL + traceback(LOST, "[rank0]: "), "failed", ("hang", "2")),
    (f"{STALL}{SAID}the stall has ended, and the job is running again\n", "finished", None),
    (f"{SAID}Rank 0 (gpu01): working alone.\n", "finished", None),
    (traceback(NAN, "[rank0]: ") + f"{SAID}Ranks 2-3 were killed by SIGKILL.\n", "failed",
     ("killed", "2-3"))])
def test_rollcalls_own_lines_are_read(log, state, expected):
    assert (explain(text=log)["state"], named(text=log)) == (state, expected)


def test_an_error_past_the_last_process_that_is_told_apart_is_still_found():
    victims = "".join(f"[rank{rank}]: {LOST}\n" for rank in range(50000))
    diagnosis = explain(text=victims + traceback(NAN, "[rank50000]: "))
    assert diagnosis["cause"]["line"] == NAN and "not told apart" in diagnosis["summary"]


def test_an_empty_log_is_called_that():
    assert rollcall("explain", "-", input="").stdout == "The log is empty.\n"


def test_a_gzipped_log_is_a_log(tmp_path):
    log = "step 1 loss 2\n" * 20000 + traceback(NAN) + summary((1, 1))
    (tmp_path / "log.gz").write_bytes(gzip.compress(log.encode()))
    assert explain(tmp_path / "log.gz") == explain(text=log)


@pytest.mark.parametrize("path", ["none_x/attempt_{old}/{rank}/std{stream}.log",
                                  "7{old}_{rank}_log.{stream}"], ids=["torchrun", "submitit"])
def test_a_folder_gives_the_ranks_of_its_last_attempt(tmp_path, path):
    for old, cause in enumerate((0, 2)):
        for rank in range(3):
            for stream, text in (("out", "step 1 loss 2\n" * 9),
                                 ("err", traceback(NAN if rank == cause else LOST))):
                file = tmp_path / path.format(old=old, rank=rank, stream=stream)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)
    (tmp_path / "71_0_result.pkl").write_bytes(b"\x80\x04")
    assert named(tmp_path) == ("exception", "2")


def test_a_folder_with_no_logs_is_refused(tmp_path):
    done = rollcall("explain", tmp_path)
    assert done.returncode == 1 and "no file that is named like a log" in done.stderr


def dump(issued, completed):
    return json.dumps({"version": "2.10", "entries": [
        {"collective_seq_id": number, "process_group": ["0", "default_pg"], "is_p2p": False,
         "profiling_name": "nccl:all_reduce", "retired": True,
         "state": "completed" if number <= completed else "scheduled"}
        for number in range(1, issued + 1)], "pg_config": {"0": {"ranks": "[0, 1, 2]"}}})


@pytest.mark.parametrize("dumps, expected, words", [
    ([(6, 4), (4, 4), (5, 4)], ("hang", "1"), "probably"),
    ([(5, 4), None, (5, 4)], None, "Rank 1 left no dump"),
    ([(4, 4)] * 3, None, "No rank waits")])
def test_the_flight_recorders_dumps(tmp_path, dumps, expected, words):
    for rank, counts in enumerate(dumps):
        if counts:
            (tmp_path / f"nccl_trace_rank_{rank}").write_text(dump(*counts))
    assert named(tmp_path) == expected and words in explain(tmp_path)["summary"]


@pytest.mark.parametrize("noise", [
    traceback("ConnectionError: no plots"),
    '[rank1]:[W105 10:00:05.1 a.cpp:1] Failed to check the "should dump" flag on TCPStore\n'])
def test_noise_does_not_outrank_a_time_limit(noise):
    stop = "slurmstepd: error: *** JOB 4 ON n1 CANCELLED AT 2026-01-05 DUE TO TIME LIMIT ***\n"
    assert named(text=noise + stop) == ("time_limit", None)
