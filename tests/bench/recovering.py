"""The same faults under torchrun's own --max-restarts, and under rollcall's --restarts."""

import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import rig
from harness import BINARY, free_port

NODES, TIMEOUT, PATIENCE = 3, 15, 240
SCRIPT = Path(__file__).parent / "checkpointing.py"


def command_of(is_ours, node, ports):
    torchrun = [f"{os.environ['TORCH_BIN']}/torchrun", "--nproc-per-node=1"]
    if not is_ours:
        return [*torchrun, f"--nnodes={NODES}", "--max-restarts=20", "--rdzv-backend=c10d",
                f"--rdzv-endpoint=127.0.0.1:{ports[0]}", "--rdzv-id=bench", "--local-addr=127.0.0.1",
                f"--rdzv-conf=is_host={int(not node)}"]
    return [BINARY, "run", "--env=torchrun", "--restarts=20", "--job=bench", f"--node-rank={node}",
            f"--num-nodes={NODES}", f"--coordinator=127.0.0.1:{ports[0]}", f"--node-name=n{node}",
            f"--chief=127.0.0.1:{ports[1]}", f"--stall-after={TIMEOUT - 1}s",
            "--stop-stalled-after=1s", "--", *torchrun]


def train(is_ours, faults):
    """Gives the wall time, the time from each fault to the next step, and the final weights."""
    with tempfile.TemporaryDirectory() as name, open(f"{name}/log", "w") as log:
        folder, ports, began = Path(name), [free_port(), free_port()], time.time()
        env = {"HOME": name, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1",
               # Without this, a restart of several nodes meets its last attempt's addresses.
               "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "" if is_ours else "1"}
        nodes = [subprocess.Popen(
            [*command_of(is_ours, node, ports), SCRIPT, name, json.dumps(faults),
             "1800" if is_ours else str(TIMEOUT)], env=env, stdout=log, stderr=log,
            preexec_fn=lambda: os.sched_setaffinity(0, range(os.cpu_count())))
            for node in range(NODES)]
        try:
            assert [node.wait(PATIENCE) for node in nodes] == [0] * NODES, (folder / "log").read_text()
        finally:
            for node in nodes:
                node.terminate()
        steps = [float(line.split()[0]) for line in (folder / "steps").read_text().splitlines()]
        gaps = []
        for path in folder.glob("fault-*"):
            at = float(path.read_text())
            gaps.append(min(step for step in steps if step > at + 0.5) - at)
        return steps[-1] - began, gaps, (folder / "weights").read_text()


def recovery():
    seeded = random.Random(1)
    clean, _, weights = train(False, {})
    for name, kinds in ("kills and exceptions", ["kill", "raise"] * 2), ("hangs", ["hang"] * 2):
        culprits = seeded.sample(range(NODES), NODES) * 2
        faults = {40 * (number + 1) + seeded.randrange(2, 10): (kind, culprits[number])
                  for number, kind in enumerate(kinds)}
        results = [train(is_ours, faults) for is_ours in (True, False)]
        assert [each[2] for each in results] == [weights] * 2
        ours, theirs = (f"{wall - clean:.0f} s lost, {statistics.median(gaps):.1f} s to the next "
                        f"step, goodput {clean / wall:.0%}" for wall, gaps, _ in results)
        rig.report(f"Training through {len(kinds)} {name}", ours,
                   f"torchrun: {theirs}; target half its loss",
                   results[0][0] - clean <= (results[1][0] - clean) / 2)
