"""Runs the demo as a terminal would."""

import contextlib
import os
import re
import signal
import subprocess

from harness import BASE_ENV, BINARY, PATIENCE, ROOT, Client


@contextlib.contextmanager
def running_demo(**env):
    """Gives the process and a client of its chief. The demo leads a process group of its own."""
    with subprocess.Popen([ROOT / "tests/demo/demo.sh", BINARY], env={**BASE_ENV, **env},
                          stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield process, Client(int(re.search(r":(\d+)/$", process.stdout.readline())[1]))
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
