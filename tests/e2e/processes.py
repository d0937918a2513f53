"""The processes of one `rollcall run`, as /proc shows them."""

import os
import signal
from pathlib import Path

from harness import until


def state_of(pid):
    """A letter such as S, T or Z; None if there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_gone(pid):
    return state_of(pid) in (None, "Z")


def freeze(pid):
    os.kill(pid, signal.SIGSTOP)
    until(lambda: state_of(pid) == "T")


def has_pending_signal(pid):
    return "ShdPnd:\t0000000000000000" not in Path(f"/proc/{pid}/status").read_text()


def children_of(pid):
    """Each child's name, by its pid."""
    children = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            head, _, tail = stat.read_text().rpartition(") ")
        except (FileNotFoundError, ProcessLookupError):
            continue
        if tail and int(tail.split()[1]) == pid and tail[0] != "Z":
            children[int(stat.parent.name)] = head.partition(" (")[2]
    return children


def helper_of(pid):
    return until(lambda: [child for child, name in children_of(pid).items()
                          if name == "rollcall-helper"])[0]
