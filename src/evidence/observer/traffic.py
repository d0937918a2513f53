"""Tells whether the thread that trains prints, reads or writes, from the kernel's counts."""

from typing import TYPE_CHECKING, Dict, List

if TYPE_CHECKING:
    import native

# Loggers and heartbeats in other threads and processes move less than this between two reports.
BYTES_OF_HELPERS = 32 * 1024
MOST_CHILDREN = 64


def read(path: str) -> List[str]:
    return native.read_file(f"/proc/{path}".encode()).decode().split()


def bytes_moved(task: str) -> int:
    # The file begins with "rchar: N" and "wchar: N".
    return sum(map(int, read(f"{task}/io")[1:4:2]))


def bytes_written(task: str) -> int:
    return sum(map(int, read(f"{task}/io")[3:4]))


def with_descendants(roots: List[str]) -> List[str]:
    pids = list(roots)
    for pid in pids:
        if len(pids) < MOST_CHILDREN:
            pids += read(f"{pid}/task/{pid}/children")
    return pids[:MOST_CHILDREN]


class Traffic:
    def __init__(self) -> None:
        self.count = 0
        self.totals: Dict[str, int] = {}
        self.children: List[str] = []
        # These were there while it trained, as a logger's service is.
        self.helpers: List[str] = []

    def update(self, thread: int, has_handed_over: bool, has_issued: bool) -> None:
        """A thread that waits for a pool or a child is at work if those are."""
        task = f"self/task/{thread}"
        if has_issued:
            self.helpers = self.children
        self.children = read(f"{task}/children")
        totals = {task: bytes_moved(task)}
        if has_handed_over:
            totals["all"] = (bytes_moved("self") - bytes_moved("thread-self")
                             + sum(map(bytes_moved, with_descendants(self.children))))
            workers = with_descendants([pid for pid in self.children if pid not in self.helpers])
            # A script that only polls reads a library at each start of `sleep`.
            totals.update((pid, bytes_written(pid)) for pid in workers)
        self.count += any(
            total - self.totals.get(source, total) > (BYTES_OF_HELPERS if source == "all" else 0)
            for source, total in totals.items())
        self.totals = totals
