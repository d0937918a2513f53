"""Run under `rollcall run`. Prints the median ms of Python's start, observed and then not."""

import os
import statistics
import subprocess
import sys
import time


def milliseconds(env):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "pass"], env=env, check=True)
    return 1000 * (time.perf_counter() - began)


observed, alone = dict(os.environ), dict(os.environ)
assert alone.pop("ROLLCALL_OBSERVED_BY", None), "there is no observer"
# The two take turns, so that drift hits them alike.
taken = [(milliseconds(observed), milliseconds(alone)) for _ in range(int(sys.argv[1]))]
print(*map(statistics.median, zip(*taken)))
