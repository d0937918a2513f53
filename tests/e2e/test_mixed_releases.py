"""Rosters in which some of the processes are release 0.1.0, built from its commit."""

import os
from pathlib import Path

import pytest

from harness import BINARY, until
from job import attempts_of, await_run, pause_until, roster_of, status_of

RELEASED = str(Path(os.environ.get("ROLLCALL_RELEASED", "build/released/rollcall")).resolve())

pytestmark = pytest.mark.skipif(not Path(RELEASED).exists(), reason="needs release 0.1.0")
either_way = pytest.mark.parametrize(
    "binaries", [(BINARY, RELEASED, BINARY), (RELEASED, BINARY, RELEASED)],
    ids=["new chief", "old chief"])


@either_way
def test_sidecars_share_progress_and_the_first_failure(new_job, binaries):
    job = new_job(3)
    members = [job.sidecar(rank, binary=binary) for rank, binary in enumerate(binaries)]
    for member in members:
        assert member.get("/v1/wait?for=roster").status == 200
    members[1].post("/v1/task/progress", {"step": 7, "metrics": {"loss": 2}})
    assert until(lambda: await_run(members[0], "RUNNING")["progress"])["metrics"] == {"loss": 2}
    members[1].post("/v1/task/exit", {"code": 3, "detail": "boom"})
    for member in members:
        first = until(lambda: roster_of(member)["first_failure"])
        assert (first["rank"], first["exit_code"], first["detail"]) == (1, 3, "boom")
    members[1].post("/v1/task", {})
    assert attempts_of(await_run(members[0], "RUNNING")) == ["ERRORED", "RUNNING"]
    for member in members:
        member.post("/v1/task/exit", {"code": 0})
    assert attempts_of(await_run(members[0], "FINISHED")) == ["ERRORED", "FINISHED"]


@either_way
def test_a_chain_of_runs_waits_for_its_last_rank(new_job, binaries, tmp_path):
    job = new_job(3)
    for name in "prepare", "train":
        runs = [job.run(rank, f"touch {name}", binary=binaries[rank]) for rank in (0, 1)]
        until(lambda: "2 of 3 here" in runs[1].log)
        assert not (tmp_path / name).exists()
        runs.append(job.run(2, "true", binary=binaries[2]))
        assert [status_of(run) for run in runs] == [0, 0, 0]


@pytest.mark.parametrize("sidecar, run", [(BINARY, RELEASED), (RELEASED, BINARY)],
                         ids=["old run", "old sidecar"])
def test_a_run_attaches_to_a_sidecar_of_the_other_release(new_job, sidecar, run):
    job = new_job(2)
    chief = job.sidecar(0, binary=sidecar)
    first = job.run_beside(chief, f"{pause_until('go')}; exit 4", binary=run)
    until(lambda: "1 of 2 here" in first.log)
    second = job.run_beside(job.sidecar(1), "touch go")
    assert (status_of(first), status_of(second)) == (4, 0)
    assert roster_of(chief)["first_failure"]["exit_code"] == 4


@pytest.mark.parametrize("sidecar", [BINARY, RELEASED], ids=["new sidecar", "old sidecar"])
def test_an_old_run_that_gets_ahead_in_a_chain_holds_nobody_up(new_job, sidecar):
    job = new_job(2)
    chief, member = job.sidecar(0), job.sidecar(1, binary=sidecar)
    for beside, binary in (member, RELEASED), (chief, BINARY):
        for _ in range(3):
            assert status_of(job.run_beside(beside, "true", binary=binary)) == 0
