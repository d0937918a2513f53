"""`rollcall explain` on logs, reports and snapshots."""

import gzip
import json
import pickle

import pytest

import protos
from harness import rollcall, vectors

LOST = "RuntimeError: [gloo/transport/tcp/pair.cc:553] Connection closed by peer [10.0.0.1]:1"
NAN = "ValueError: loss is NaN"


def traceback(error, prefix=""):
    lines = ["Traceback (most recent call last):", '  File "/srv/train.py", line 7, in step',
             "    work()", error]
    return "".join(f"{prefix}{line}\n" for line in lines)


def summary(*entries):
    return "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n" + "".join(
        f"[{rank}]:\n  host      : gpu02\n  rank      : {rank} (local_rank: {rank})\n"
        f"  exitcode  : {code} (pid: {70 + rank})\n" for rank, code in entries)


def explain(*args, text=None):
    done = rollcall("explain", "--format", "json", *(args or ["-"]), input=text)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("sample", vectors("last-words.jsonl"), ids=lambda sample: sample["name"])
def test_last_words(sample):
    code = sample["exit_code"] if "exit_code" in sample else 128 + sample["signal"]
    diagnosis = explain("--exit-code", code, "-", text=sample["stderr"])
    group = diagnosis["cause"] or diagnosis["others"][0]
    assert (group["role"], group["kind"]) == (sample["role"], sample["kind"])
    assert sample["line"] in group["line"] if sample["line"] else group["line"] is None
    assert group["local_rank"] == sample["local_rank"]


@pytest.mark.parametrize("prefix", [
    "[rank{0}]: ", " {0}: [rank{0}]: ", "[default{0}]:[rank{0}]: ", "[1,{0}]<stderr>:[rank{0}]: ",
    "[pod/bert-{0}/main] 2026-03-14T09:26:53.123456789Z [rank{0}]: ", "gpu0{0}: [rank{0}]: ",
    "\x1b[36m(RayTrainWorker pid=8{0}, ip=10.0.0.1)\x1b[0m [rank{0}]: "])
@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
def test_interleaved_ranks(prefix, ending):
    ranks = [traceback(NAN if rank == 2 else LOST, prefix.format(rank)).splitlines()
             for rank in range(4)]
    if not ending and not prefix.startswith("[rank"):
        ending = "\r"
    diagnosis = explain(text="".join(line + ending for lines in zip(*ranks) for line in lines))
    cause = diagnosis["cause"]
    assert (cause["rank"], cause["line"], cause["stack"]) == (2, NAN, ["train.py:7 in step"])
    assert diagnosis["others"][0]["ranks"] == "0-1,3"


FAILURES = {
    "sole unprefixed error": (traceback(NAN) + summary((0, -15), (1, 1)), "exception", 1),
    "unprefixed errors": (traceback(LOST) + traceback(NAN) + summary((0, 1), (1, 1)),
                          "exception", None),
    "killed under torchrun": (traceback(LOST, "[rank0]: ") + summary((0, 1), (1, -9), (2, -15)),
                              "killed", 1),
    "exception group": (
        "  + Exception Group Traceback (most recent call last):\n"
        '  |   File "a.py", line 1, in f\n  | ExceptionGroup: tasks (2 sub-exceptions)\n'
        "  +-+---------------- 1 ----------------\n    | KeyError: 1\n"
        "    +---------------- 2 ----------------\n    | OSError: No space left on device\n",
        "disk", None),
    "nccl's last error": (
        traceback("torch.distributed.DistBackendError: NCCL error in: x, unhandled system error\n"
                  "[rank0]: socketStartConnect: Connect to 10.0.0.2<45763> failed", "[rank0]: ")
        + traceback(NAN, "[rank1]: "), "exception", 1),
    "hydra": ("=   RANK 0 PID 8 RUNNING AT n1\n=   KILLED BY SIGNAL: 9 (Killed)\n"
              "=   RANK 1 PID 9 RUNNING AT n1\n=   KILLED BY SIGNAL: 11 (Segmentation fault)\n",
              "crash", 1),
    "srun": (traceback(LOST, "[rank2]: ") + "srun: error: n1: task 1: Killed\n"
             "srun: error: n2: task 2: Exited with exit code 1\nsrun: Terminating StepId=4.0\n"
             "srun: error: n1: tasks 0,3-5: Terminated\n", "killed", 1),
    "the shell": ("job.sh: line 9:  4727 Killed    python train.py\n", "killed", None),
    "junk": ("\0\x01\x1b[" + "x" * 10**6 + traceback(NAN), "exception", None),
    "pasted": (traceback(NAN, "[rank1]: ").replace(" ", "\xa0"), "exception", 1),
    "interrupt": (traceback("KeyboardInterrupt", "[rank0]: "), "stopped_by_launcher", None),
}


@pytest.mark.parametrize("name", FAILURES)
def test_failures(name):
    text, kind, rank = FAILURES[name]
    cause = explain(text=text)["cause"]
    assert (cause["kind"], cause["rank"]) == (kind, rank)


NCCL = "torch.distributed.DistBackendError: NCCL error in: x, internal error\nLast error:\n"
JAX = "jax.errors.JaxRuntimeError: "
VICTIMS = [
    ("collective_timeout", "RuntimeError: Rank 0 timed out in monitoredBarrier after 900 ms."),
    ("collective_timeout", "RuntimeError: Rank 2 successfully reached monitoredBarrier, but "
                           "received errors while waiting for send/recv from rank 0."),
    ("collective_timeout", "RuntimeError: This is typically caused by a remote worker hanging"),
    ("collective_timeout", "RuntimeError: Operation timed out!"),
    ("collective_timeout", "torch.distributed.DistStoreError: barrier timeout after 9ms, key: a"),
    ("collective_timeout", "RuntimeError: Timeout waiting for key: a"),
    ("collective_timeout", "RuntimeError: DDP expects same model across all ranks, but Rank 0 has "
                           "12 params, while rank 1 has inconsistent 0 params."),
    ("collective_timeout", JAX + "INTERNAL: GetKeyValue() timed out with key: a and duration: 2m"),
    ("collective_timeout", "DeadlineExceededError: Collective has timed out during execution."),
    ("peer_lost", "torch.AcceleratorError: CUDA error: Invalid access of peer GPU memory over "
                  "nvlink or a hardware error"),
    ("peer_lost", NCCL + "NET/IB: Got CQE with error"),
    ("peer_lost", NCCL + "NET/OFI Request 0x7f00 completed with error. RC: 103."),
    ("peer_lost", NCCL + "Socket recv failed while polling for opId=0x7f00"),
    ("peer_lost", NCCL + "ncclOsSocketPollConnect: connect to 10.0.0.2<4000> returned "
                         "Connection refused"),
    ("peer_lost", "RuntimeError: The client socket has failed to connect to any network address "
                  "of (n1, 29500)."),
    ("peer_lost", JAX + "UNAVAILABLE: Task 1 heartbeat timeout. This indicates that the remote "
                        "task has failed, got preempted, or crashed unexpectedly."),
    ("peer_lost", JAX + "UNAVAILABLE: Failed to send RPC to coordination service."),
    ("peer_lost", JAX + "INTERNAL: Coordination service has stopped. WaitForAllTasks() failed."),
    ("peer_lost", JAX + "ABORTED: Leader incarnation ID mismatch"),
    ("peer_lost", JAX + "INTERNAL: Barrier failed because service is shutting down."),
    ("peer_lost", "InternalError: Error reported from /job:worker/task:1: failed"),
]


@pytest.mark.parametrize("kind, error", VICTIMS)
def test_a_victim_is_not_blamed(kind, error):
    lines = traceback(error).splitlines(keepends=True)
    diagnosis = explain(text="".join(f"[rank0]: {line}" for line in lines)
                        + summary((0, 1), (1, -9)))
    assert (diagnosis["cause"]["kind"], diagnosis["cause"]["rank"]) == ("killed", 1)
    assert [(group["kind"], group["rank"]) for group in diagnosis["others"]] == [(kind, 0)]


OWN_ERRORS = [
    ("gpu_out_of_memory", JAX + "RESOURCE_EXHAUSTED: Error loading program 'jit_step'"),
    ("host_out_of_memory", "ResourceExhaustedError: OOM when allocating tensor with shape[9] on "
                           "/device:CPU:0 by allocator mklcpu"),
    ("host_out_of_memory", "ray.exceptions.OutOfMemoryError: 1 worker was killed"),
    ("disk", "ray.exceptions.OutOfDiskError: Local disk is full"),
    ("exception", "torch.distributed.DistNetworkError: The server socket has failed to listen on "
                  "any local network address. port: 80, name: EACCES"),
    ("exception", "ConnectionError: the server is busy or unavailable"),
    ("exception", "ConnectionError: Connection closed by peer"),
    ("exception", "ValueError: File too large for the tokenizer"),
    ("exception", "ValueError: the sweep was CANCELLED AT step 3"),
    ("disk", "OSError: [Errno 27] File too large"),
]


@pytest.mark.parametrize("kind, error", OWN_ERRORS)
def test_an_own_error_is_blamed(kind, error):
    cause = explain(text=traceback(LOST, "[rank0]: ") + traceback(error, "[rank1]: "))["cause"]
    assert (cause["kind"], cause["rank"]) == (kind, 1)


@pytest.mark.parametrize("error", [
    "RuntimeError: DDP expects same model across all ranks, but Rank 1 has 12 params, while rank 0 "
    "has inconsistent 10 params.",
    "RuntimeError: [enforce fail at /src/gloo/pair.cc:456] op.preamble.length <= op.nbytes. 9 vs 4",
])
def test_a_witness_is_not_blamed(error):
    report = explain(text=traceback(LOST, "[rank0]: ") + traceback(error, "[rank1]: "))
    assert (report["cause"]["kind"], report["cause"]["ranks"]) == ("mismatch", None)
    assert "/src/" not in report["summary"]


ABORT = "MPI_ABORT was invoked on rank 2 in communicator MPI_COMM_WORLD\n"
NOTICES = [
    ("time_limit", None, "[mpiexec@n1] APPLICATION TIMED OUT, TIMEOUT = 60s"),
    ("stopped_by_launcher", None, "[mpiexec@n1] Sending Ctrl-C to processes as requested"),
    ("stopped_by_launcher", None, "TERM_OWNER: job killed by owner."),
    ("stopped_by_launcher", None, "Detected KeyboardInterrupt, attempting graceful shutdown ..."),
    ("host_out_of_memory", None,
     "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit."),
    ("host_out_of_memory", None, "=>> PBS: job killed: mem 900kb exceeded limit 800kb"),
    ("host_out_of_memory", None, "=>> PBS: job killed: vmem 900 exceeded limit 800"),
    ("host_out_of_memory", None,
     "slurmstepd: error: Job 4 exceeded memory limit (900 > 800), being killed\n"
     "slurmstepd: error: *** JOB 4 ON n1 CANCELLED AT 2026-03-14T09:26:53 ***"),
    ("unknown", 2, ABORT + "with errorcode 1."),
    ("unknown", 2, ABORT + "  Proc: [[7,1],2]\n  Errorcode: -1"),
    ("exception", 2, traceback(NAN) + ABORT + "with errorcode 1."),
    ("unknown", 2, "Abort(3) on node 2 (rank 2 in comm 0): application called "
                   "MPI_Abort(MPI_COMM_WORLD, 3) - process 2"),
]


@pytest.mark.parametrize("kind, rank, notice", NOTICES)
def test_notices(kind, rank, notice):
    cause = explain(text=f"step 1 loss 2.5\n{notice}\n")["cause"]
    assert (cause["kind"], cause["rank"]) == (kind, rank)


def test_a_lost_daemon_names_its_node():
    cause = explain(text="ORTE has lost communication with a remote daemon.\n"
                         "  HNP daemon   : [[7,0],0] on node n1\n"
                         "  Remote daemon: [[7,0],3] on node n4\n")["cause"]
    assert (cause["kind"], cause["host"], cause["rank"]) == ("vanished", "n4", None)


@pytest.mark.parametrize("text", [
    ABORT + "with errorcode 0.\n", "slurmstepd: error: Exceeded job memory limit at some point.\n",
    "\n", traceback(NAN) + "step 2 loss 1.5\n", traceback(LOST) + "{'loss': 1.2, 'epoch': 0.1}\n",
    "Exception ignored in: <function f>\n" + traceback(NAN),
    "CUDA out of memory, retrying with a smaller batch\n",
    traceback(NAN, "[rank0]:W0314 09:26:53.493000 71 torch/_dynamo/convert_frame.py:12] "),
    traceback(NAN) + "".join(f"\r {n}%|#| {n}/100 [00:01<00:09]" for n in range(5))])
def test_healthy_logs(text):
    assert rollcall("explain", "-", input=text).stdout == "No failure was found.\n"


def test_a_file_for_each_rank(tmp_path):
    for rank in range(3):
        (tmp_path / f"rank_{rank}.log").write_text("step 1\n" if rank == 1 else traceback(LOST))
    assert explain(*tmp_path.iterdir())["cause"]["rank"] == 1


JAX_ABORT = ("F1226 16:53:41.318528 1027 client.h:80] Terminating process because the JAX "
             "distributed service detected fatal errors.\n")


def uncaught(error):
    return traceback(error).replace("in step", "in <module>")


@pytest.mark.parametrize("victims_end", [JAX_ABORT, uncaught(LOST)])
@pytest.mark.parametrize("last_log, cause", [
    (uncaught(NAN) + JAX_ABORT, (2, "exception")), ("step 1\n", (2, "vanished")),
    (JAX_ABORT, (0, "exception"))], ids=["raises", "is silent", "is a victim too"])
def test_a_caught_error_is_the_cause_only_if_no_other_rank_can_be(tmp_path, victims_end, last_log,
                                                                  cause):
    for rank, log in enumerate([traceback("KeyError: 'x'") + victims_end, victims_end, last_log]):
        (tmp_path / f"rank_{rank}.log").write_text(log)
    named = explain(*tmp_path.iterdir())["cause"]
    assert (named["rank"], named["kind"]) == cause


def test_reports_and_snapshots(tmp_path):
    report = explain(text=traceback(NAN, "[rank3]: "))
    assert explain(text=json.dumps(report, indent=2)) == report
    snapshot = {"format_version": 1, "runs": [], "diagnoses": [report]}
    assert explain(text=json.dumps(snapshot)) == report
    message = protos.Snapshot(format_version=1, revision=2)
    message.diagnoses.add(summary="Rank 3 fell over.", run_id="bert", attempt=1)
    path = tmp_path / "snapshot.pb"
    path.write_bytes(message.SerializeToString())
    assert rollcall("explain", path).stdout == "Run bert, attempt 1:\nRank 3 fell over.\n"


@pytest.mark.parametrize("form", ["```json\n{}\n```\n", "// last night\n{}"])
def test_a_report_within_other_text_is_not_called_healthy(form):
    report = json.dumps(explain(text=traceback(NAN, "[rank3]: ")))
    done = rollcall("explain", "-", input=form.format(report))
    assert done.returncode == 1 and "within other text" in done.stderr
    assert explain(text=traceback(NAN, "[rank3]: ") + form.format(report))["cause"]["rank"] == 3


@pytest.mark.parametrize("contents, reason", [
    (None, "No such file"), (gzip.compress(b"x")[:-3], "unfinished gzip"),
    (NAN.encode("utf-16"), "UTF-16"),
    (b'{"is_final": true, "summary": "Ra', "damaged"), (bytes(range(256)) * 9, "binary"),
    (pickle.dumps({"entries": []}), "pickle")],
    ids=["missing", "gzip", "utf-16", "cut", "binary", "pickle"])
def test_unreadable_input(tmp_path, contents, reason):
    if contents:
        (tmp_path / "log").write_bytes(contents)
    done = rollcall("explain", tmp_path / "log")
    assert done.returncode == 1 and reason in done.stderr
