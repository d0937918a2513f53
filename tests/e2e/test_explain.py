"""`rollcall explain` on logs, reports and snapshots."""

import gzip
import json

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


@pytest.mark.parametrize("text", [
    "", traceback(NAN) + "step 2 loss 1.5\n", traceback(LOST) + "{'loss': 1.2, 'epoch': 0.1}\n",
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


@pytest.mark.parametrize("contents, reason", [
    (None, "No such file"), (gzip.compress(b"x"), "gzip"), (NAN.encode("utf-16"), "UTF-16"),
    (b'{"attempt": 1, "is_final": tr', "damaged")], ids=["missing", "gzip", "utf-16", "cut"])
def test_unreadable_input(tmp_path, contents, reason):
    if contents:
        (tmp_path / "log").write_bytes(contents)
    done = rollcall("explain", tmp_path / "log")
    assert done.returncode == 1 and reason in done.stderr
