"""What the Python observer adds to an interpreter's start, and to a training job."""

import os
import subprocess
import sys
from pathlib import Path

from harness import BASE_ENV, BINARY, free_port
from rig import HERE, LOAD_CORE, ROUNDS, SERVER_CORE, report

RUN = ["taskset", "-c", f"{SERVER_CORE},{LOAD_CORE}", BINARY, "run"]
TRAINING_SECONDS = 20


def start_up():
    times = subprocess.check_output(
        [*RUN, "--", sys.executable, HERE / "observed_starts.py", str(20 * ROUNDS)], env=BASE_ENV)
    observed, alone = map(float, times.split())
    report("Python's start under the observer", f"{observed - alone:+.1f} ms",
           f"{alone:.1f} ms without it", observed - alone < 10)


def thread_share(python, groups):
    chief, coordinator = (f"127.0.0.1:{free_port()}" for _ in range(2))
    members = [subprocess.Popen(
        [*RUN, "--env", "torch", "--job", "bench", "--node-rank", str(rank),
         "--num-nodes", "2",
         "--nproc-per-node", "1", "--coordinator", coordinator, "--chief", chief,
         *(("--listen", chief) if rank == 0 else ()),
         "--", python, HERE / "observed_training.py", str(TRAINING_SECONDS), str(groups)],
        env={**BASE_ENV, "HOSTNAME": f"bench-{rank}", "GLOO_SOCKET_IFNAME": "lo",
             "OMP_NUM_THREADS": "1"}, stdout=subprocess.PIPE) for rank in range(2)]
    try:
        share = max(float(member.communicate(timeout=TRAINING_SECONDS + 120)[0])
                    for member in members)
    finally:
        for member in members:
            member.terminate()
            member.wait()
    report(f"The observer's thread, on gloo with {groups} process group{'s' * (groups > 1)}",
           f"{share:.2%} of the wall time", met=share < 0.005)


def observer():
    start_up()
    python = Path(os.environ["TORCH_BIN"]) / "python"
    if python.exists():
        thread_share(python, 1)
        thread_share(python, 600)
    else:
        report("The observer's thread", "not measured; `make torch-programs` installs PyTorch")
