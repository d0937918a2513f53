"""How fast `rollcall explain` reads, and in how much memory."""

import subprocess
import tempfile
import time
from pathlib import Path

from harness import BASE_ENV, BINARY
from rig import SERVER_CORE, medians, report

SIZE = 200 * 10**6
TRAINING = ("2026-01-01 12:00:00 INFO step: 12345  loss: 2.34567  grad_norm: 1.2345  tps: 5,432\n"
            "[rank3]: gpu02:88:131 [3] NCCL INFO Channel 04/0 : 9[1] -> 10[2] via P2P/IPC/read\n"
            "\r 45%|████▌     | 450/1000 [01:23<01:41,  5.42it/s, loss=0.1]\n").encode()
HANDLED = b'Traceback (most recent call last):\n  File "a.py", line 1, in f\nKeyError: 1\n'


def seconds(*command):
    began = time.perf_counter()
    subprocess.run(["taskset", "-c", SERVER_CORE, *command], env=BASE_ENV, capture_output=True)
    return time.perf_counter() - began


def peak_mib(path):
    """Read while it waits for the end of its input."""
    with subprocess.Popen([BINARY, "explain", "-"], env=BASE_ENV, stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL) as process:
        subprocess.run(["cat", path], stdout=process.stdin, check=True)
        status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def logs():
    with tempfile.TemporaryDirectory() as home:
        path = Path(home) / "log"
        for name, start in ("training output", b""), ("the same after a handled error", HANDLED):
            with open(path, "wb") as log:
                log.write(start)
                for _ in range(SIZE // (1000 * len(TRAINING))):
                    log.write(TRAINING * 1000)
            ours, grep = medians(lambda: seconds(BINARY, "explain", path),
                                 lambda: seconds("grep", "-cE", "Error|Traceback", path))
            rate = SIZE / ours / 1e6
            report(f"`explain` reading 200 MB of {name}",
                   f"{rate:.0f} MB/s, {peak_mib(path):.1f} MiB",
                   f"`grep` for two words: {SIZE / grep / 1e6:.0f} MB/s", rate >= 200)
