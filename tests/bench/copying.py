"""What `rollcall run` adds to the time and memory of a command that prints a great deal."""

import subprocess
import tempfile
import time
from pathlib import Path

from harness import BASE_ENV, BINARY
from rig import LOAD_CORE, SERVER_CORE, medians, report

SIZE = 400 * 10**6
LINE = b"2026-01-01 12:00:00 INFO step: 12345  loss: 2.34567  grad_norm: 1.2345  tps: 5,432\n"


def seconds(script, path):
    began = time.perf_counter()
    both_cores = ["taskset", "-c", f"{SERVER_CORE},{LOAD_CORE}"]
    subprocess.run([*both_cores, "sh", "-c", script, BINARY, path],
                   env=BASE_ENV, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def peak_mib(path):
    """Of the runner and its helper, as the command finds them when it has printed everything."""
    script = ('cat "$0" >&2; for pid in $PPID $(pgrep -P $PPID rollcall-helper); do '
              'grep VmHWM /proc/$pid/status; done')
    lines = subprocess.check_output([BINARY, "run", "--", "sh", "-c", script, path], env=BASE_ENV,
                                    stderr=subprocess.DEVNULL, text=True).splitlines()
    return sum(int(line.split()[1]) for line in lines) / 1024


def output():
    with tempfile.TemporaryDirectory() as home:
        path = Path(home) / "log"
        for name, unit in ("log lines", LINE), ("text with no newline", b"x" * 100):
            with open(path, "wb") as log:
                for _ in range(SIZE // (10000 * len(unit))):
                    log.write(unit * 10000)
            ours, cat = medians(
                lambda: seconds('"$0" run -- cat "$1" | cat >/dev/null', path),
                lambda: seconds('cat "$1" | cat | cat >/dev/null', path))
            report(f"`run` copying 400 MB of {name} to a pipe",
                   f"{ours:.2f} s, {ours / cat:.1f} × `cat`, {peak_mib(path):.1f} MiB",
                   f"`cat` in its place: {cat:.2f} s", ours <= 3 * cat)
