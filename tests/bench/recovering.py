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


def command_of(way, node, ports):
    torchrun = [f"{os.environ['TORCH_BIN']}/torchrun", "--nproc-per-node=1"]
    if way == "torchrun":
        return [*torchrun, f"--nnodes={NODES}", "--max-restarts=20", "--rdzv-backend=c10d",
                f"--rdzv-endpoint=127.0.0.1:{ports[0]}", "--rdzv-id=bench",
                "--local-addr=127.0.0.1", f"--rdzv-conf=is_host={int(not node)}"]
    return [BINARY, "run", "--restarts=20", "--job=bench", f"--node-rank={node}",
            f"--num-nodes={NODES}", f"--coordinator=127.0.0.1:{ports[0]}", f"--node-name=n{node}",
            f"--chief=127.0.0.1:{ports[1]}", f"--stall-after={TIMEOUT - 1}s",
            "--stop-stalled-after=1s",
            *(["--env=torchrun", "--", *torchrun] if way == "around torchrun" else
              ["--env=torch", "--nproc-per-node=1", "--", f"{os.environ['TORCH_BIN']}/python"])]


def train(way, faults):
    """Gives the wall time, the final weights, and the times from a fault to a start and a step."""
    is_ours = way != "torchrun"
    with tempfile.TemporaryDirectory() as name, open(f"{name}/log", "w") as log:
        folder, ports, began = Path(name), [free_port(), free_port()], time.time()
        env = {"HOME": name, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1",
               # Without this, a restart of several nodes meets its last attempt's addresses.
               "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "" if is_ours else "1"}
        nodes = [subprocess.Popen(
            [*command_of(way, node, ports), SCRIPT, name, json.dumps(faults),
             "1800" if is_ours else str(TIMEOUT)], env=env, stdout=log, stderr=log,
            preexec_fn=lambda: os.sched_setaffinity(0, range(os.cpu_count())))
            for node in range(NODES)]
        try:
            assert [node.wait(PATIENCE) for node in nodes] == [0] * NODES, (
                folder / "log").read_text()
        finally:
            for node in nodes:
                node.terminate()
        steps = [float(line.split()[0]) for line in (folder / "steps").read_text().splitlines()]
        starts = sorted(map(float, (folder / "starts").read_text().split()))
        faults_at = [float(path.read_text()) for path in folder.glob("fault-*")]
        return (steps[-1] - began, (folder / "weights").read_text(),
                [[start for start in starts if start > at][NODES - 1] - at for at in faults_at],
                [min(step for step in steps if step > at + 0.5) - at for at in faults_at])


def recovery():
    seeded = random.Random(1)
    clean, weights, *_ = train("torchrun", {})
    for name, kinds in ("kills and exceptions", ["kill", "raise"] * 2), ("hangs", ["hang"] * 2):
        culprits = seeded.sample(range(NODES), NODES) * 2
        faults = {40 * (number + 1) + seeded.randrange(2, 10): (kind, culprits[number])
                  for number, kind in enumerate(kinds)}
        their_loss = None
        for way in "torchrun", "around torchrun", "around the script":
            wall, final, to_start, to_step = train(way, faults)
            assert final == weights
            rig.report(f"{len(kinds)} {name}: {'`run` ' * bool(their_loss)}{way}",
                       f"{wall - clean:.0f} s lost; goodput {clean / wall:.0%}",
                       f"{statistics.median(to_start):.1f} s until all start, "
                       f"{statistics.median(to_step):.1f} s to the next step",
                       their_loss and wall - clean <= their_loss / 2)
            their_loss = their_loss or wall - clean
