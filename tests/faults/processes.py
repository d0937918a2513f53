"""Finds the processes of a case by a variable that they inherit, since many leave its session."""

import contextlib
import os
import signal
from pathlib import Path

from harness import until

TAG_VARIABLE = "FAULTS_MEMBER"


def tagged(tags):
    entries = {f"{TAG_VARIABLE}={tag}".encode() for tag in tags}
    pids = []
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if entries.intersection((path / "environ").read_bytes().split(b"\0")):
                pids.append(int(path.name))
    return pids


def kill_tagged(*tags):
    def none_left():
        pids = tagged(tags)
        # All are stopped first, so that none lives to report the death of another.
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        return not pids

    until(none_left)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
