"""The ports that the harness hands out. A bad one would fail some other test, and only rarely."""

import os
import subprocess
import sys

from harness import PATIENCE, ROOT, free_port

# The highest of the Fetch standard's "bad ports", which Chromium and Firefox refuse to open.
LAST_PORT_THAT_BROWSERS_BLOCK = 10080
TWICE_ROUND_A_SLICE = 1000


def test_browsers_open_every_port():
    assert min(free_port() for _ in range(TWICE_ROUND_A_SLICE)) > LAST_PORT_THAT_BROWSERS_BLOCK


def test_suites_that_run_side_by_side_share_no_port():
    ours = {free_port() for _ in range(TWICE_ROUND_A_SLICE)}
    program = f"import harness; print(*(harness.free_port() for _ in range({TWICE_ROUND_A_SLICE})))"
    printed = subprocess.check_output([sys.executable, "-B", "-c", program], timeout=PATIENCE,
                                      env={**os.environ, "PYTHONPATH": ROOT / "tests"})
    theirs = set(map(int, printed.split()))
    assert theirs
    assert not ours & theirs
