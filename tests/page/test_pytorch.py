"""The page of a real PyTorch job under plain `rollcall run`, with no separate sidecar."""

import os
import subprocess

import pytest

from harness import BASE_ENV, BINARY, PATIENCE, Client, free_port, until

RANKS = 3
TRAIN = """
import itertools, os, sys, time, torch, torch.distributed as dist
def read_shard():
    if sys.argv[1] == "hang":
        time.sleep(3600)
    raise ValueError("loss is <b>NaN</b>")
dist.init_process_group("gloo")
for step in itertools.count(1):
    if dist.get_rank() == 1 and os.path.exists("fault"):
        read_shard()
    dist.all_reduce(torch.ones(8))
    print(f"step: {step}  loss: {1 / step:.4f}", flush=True)
    open("training", "w").close()
    time.sleep(0.05)
"""


@pytest.fixture
def break_job(page, tmp_path):
    """Trains with the chief's page open, and then has rank 1 meet the fault."""
    runs = []

    def start(fault):
        chief, coordinator = free_port(), free_port()
        (tmp_path / "train.py").write_text(TRAIN)
        runs.extend(subprocess.Popen(
            [BINARY, "run", "--env=torch", "--job=bert", f"--node-rank={rank}",
             f"--num-nodes={RANKS}", f"--chief=127.0.0.1:{chief}",
             f"--coordinator=127.0.0.1:{coordinator}", "--nproc-per-node=1", "--stall-after=3s",
             "--", f"{os.environ['TORCH_BIN']}/python", "train.py", fault],
            cwd=tmp_path, env={**BASE_ENV, "GLOO_SOCKET_IFNAME": "lo"}) for rank in range(RANKS))
        until((tmp_path / "training").exists, 3 * PATIENCE)
        page.get(Client(chief).url)
        page.await_text("#diagnosis", "The job is running.")
        (tmp_path / "fault").touch()

    yield start
    for run in runs:
        run.terminate()
    for run in runs:
        run.wait(PATIENCE)


def test_a_rank_that_raises_is_shown_after_the_job_has_gone(page, break_job):
    break_job("raise")
    page.await_text(".connection", "Ended")
    card = page.texts("#diagnosis")[0]
    assert "raised ValueError: loss is <b>NaN</b>" in card and "Retry." in card
    assert page.texts(".tiles li.cause strong") == ["Rank 1"]
    assert page.title.startswith("Failed")


def test_a_rank_that_hangs_is_shown_beside_its_waiters(page, break_job):
    break_job("hang")
    assert page.await_text("#diagnosis h2", "hung").startswith("Rank 1")
    assert "read_shard" in page.await_text(".panel", "Rank 1")
    assert "all_reduce" in page.await_text(".panel", "Ranks 0, 2")
    assert page.title.startswith("Stalled")
