"""Members that are set up unlike their peers."""

import json
import re
import sys

import pytest

from harness import until
from job import pause_until, status_of

MISMATCH = "echo 'RuntimeError: op.preamble.length <= op.nbytes. 8 vs 4' >&2; exit 1"


def run_all(job, variables, script=pause_until("end"), command="run", hosts=None, flags=()):
    """`variables` has those of each member."""
    words = ["--report", "report.json", "--", "sh", "-c", script] if command == "run" else []
    return [job.launch(*flags, *words, command=command, cwd=job.directory, start_new_session=True,
                       env={**job.placement(rank, hosts and hosts[rank]), "ROLLCALL_LISTEN": "",
                            "ROLLCALL_LINGER": "60", **own})
            for rank, own in enumerate(variables)]


def last_report(job, runs):
    job.touch("end")
    for run in runs:
        status_of(run)
    return json.loads((job.directory / "report.json").read_text())


def notes(new_job, variables, **options):
    job = new_job(len(variables))
    report = last_report(job, run_all(job, variables, **options))
    return [note["text"] for note in report["notes"]]


@pytest.mark.parametrize("usual, odd, words", [
    ({"NCCL_DEBUG": "WARN"}, {"NCCL_DEBUG": "INFO"}, "NCCL_DEBUG=INFO, where they have WARN"),
    ({}, {"NCCL_ALGO": "Tree"}, "NCCL_ALGO=Tree, where they have it unset"),
    ({"WIDTH": "1234"}, {"WIDTH": "5678"}, "another value of WIDTH"),
    ({"WIDTH": "1234"}, {}, "WIDTH unset, where they have it set"),
    ({}, {"NCCL_API_KEY": "hunter22"}, "NCCL_API_KEY set, where they have it unset"),
    ({}, {"NCCL_NET": "a://b:hunter22@c"}, "NCCL_NET set, where they have it unset")])
@pytest.mark.parametrize("member", [0, 2])
def test_the_one_that_differs_is_noted(new_job, usual, odd, words, member):
    assert notes(new_job, [odd if rank == member else usual for rank in range(3)]) == [
        f"Node {member} (bert-{member}) differs from the other 2: {words}."]


def test_the_chief_says_so_once_while_the_job_runs_and_does_not_fail_it(new_job):
    job = new_job(3)
    runs = run_all(job, [{}, {"NCCL_A": "1", "NCCL_B": "1"}, {}])
    until(lambda: "NCCL_B=1" in runs[0].log)
    assert last_report(job, runs)["state"] == "finished"
    assert [run.log.count("differs from") for run in runs] == [2, 0, 0]


@pytest.mark.parametrize("variables", [
    [{"ANYTHING": str(rank)} for rank in range(3)],
    [{"MY_POD_IP": "a"}, {"MY_POD_IP": "b"}],
    [{"TRACE": "0123456789abcdef"}, {"TRACE": "fedcba9876543210"}],
    [{"MASTER_ADDR": "localhost"}, {"MASTER_ADDR": "a"}, {"MASTER_ADDR": "a"}],
    [{"ROLLCALL_ROLE": "reward", "WIDTH": "1"}, {"ROLLCALL_ROLE": "a"}, {"ROLLCALL_ROLE": "a"}],
    [{"STAGE": "0"}, {"STAGE": "0"}, {"STAGE": "1"}, {"STAGE": "1"}],
    [{"HF_TOKEN": "a"}, {"HF_TOKEN": "b"}, {"HF_TOKEN": "b"}]])
def test_what_differs_by_design_is_no_note(new_job, variables):
    assert notes(new_job, variables) == []


def test_the_first_task_of_each_node_is_no_odd_one(new_job):
    assert notes(new_job, [{"LOGS": "1"}, {}, {}] * 2, hosts="aaabbb") == []


def test_two_nodes_have_no_majority(new_job):
    job = new_job(2)
    runs = run_all(job, [{"NCCL_ALGO": "Ring"}, {"NCCL_ALGO": "Tree"}], MISMATCH)
    report = last_report(job, runs)
    assert [note["text"] for note in report["notes"]] == [
        "Nodes 0-1 differ, with no majority: "
        "NCCL_ALGO=Ring on bert-0, and NCCL_ALGO=Tree on bert-1."]
    assert (report["cause"]["kind"], report["cause"]["members"]) == ("mismatch", None)


MANY = {f"V{number}": "1" for number in range(20)}


@pytest.mark.parametrize("variables, script, expected", [
    ([{}, {"WIDTH": "2"}, {}], MISMATCH, ("differs", "1")),
    ([{"A": "1"}, {"WIDTH": "2"}, {}], MISMATCH, ("mismatch", None)),
    ([MANY, {}, {}], MISMATCH, ("mismatch", None)),
    ([{}, {"WIDTH": "2"}, {"ROLLCALL_X": "1"}],
     '[ -z "$ROLLCALL_X" ] || kill -SEGV $$; ' + MISMATCH, ("crash", "2"))])
def test_it_is_the_cause_only_where_all_else_are_witnesses(new_job, variables, script, expected):
    job = new_job(3)
    report = last_report(job, run_all(job, variables, script))
    assert (report["cause"]["kind"], report["cause"]["members"]) == expected
    assert expected[0] != "differs" or report["confidence"] == "likely"


def test_ranks_that_fail_to_join_between_two_looks_are_compared(new_job):
    job = new_job(3)
    (job.directory / "torch").mkdir()
    (job.directory / "torch/distributed_c10d.py").write_text(
        "def init_process_group():\n    raise RuntimeError('Network is unreachable')\n")
    (job.directory / "train.py").write_text(
        "import torch.distributed_c10d as c10d\nc10d.init_process_group()\n")
    script = f"[ $HOSTNAME != bert-1 ] || export NCCL_ALGO=Tree; {sys.executable} train.py"
    report = last_report(job, run_all(job, [{}] * 3, script))
    assert "NCCL_ALGO=Tree, where they have it unset" in str(report["notes"])


def test_a_script_is_compared_by_its_contents(new_job):
    job = new_job(3)
    runs = []
    for rank, text in enumerate(["true", "true", "true # old"]):
        (job.directory / str(rank)).mkdir()
        (job.directory / str(rank) / "train.sh").write_text(text)
        runs.append(job.launch("--report=report.json", "sh", f"{rank}/train.sh", command="run",
                               cwd=job.directory, start_new_session=True,
                               env={**job.placement(rank), "ROLLCALL_LISTEN": "",
                                    "ROLLCALL_LINGER": "60"}))
    assert [note["text"] for note in last_report(job, runs)["notes"]] == [
        "Node 2 (bert-2) differs from the other 2: another version of train.sh."]


@pytest.mark.parametrize("odd, status", [({}, 0), ({"NCCL_DEBUG": "INFO"}, 1)])
def test_check_exits_by_what_it_finds(new_job, odd, status):
    checks = run_all(new_job(3), [{}, odd, {}], command="check", flags=["--timeout=60s"])
    has_flaw = status_of(checks[0]) is not None and "/dev/shm has only" in checks[0].log
    assert [status_of(check) for check in checks] == [status or has_flaw] * 3
    assert re.search(rf"^variables +\d+ +{'differs' if odd else 'alike'}$", checks[0].log, re.M)
    assert re.search(r"^Python +3\.\S+ +alike$", checks[0].log, re.M)


def test_check_names_the_node_that_did_not_come(new_job):
    check, = run_all(new_job(2), [{}], command="check", flags=["--timeout=200ms"])
    assert status_of(check) == 1
    assert "not every node could be checked: 1 of 2 here; rank 1" in check.log
