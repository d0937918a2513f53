"""Tells whether the thread that trains prints, reads or writes, from the kernel's counts."""

from typing import TYPE_CHECKING, List, Optional, Tuple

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


def with_descendants(pids: List[str]) -> List[str]:
    for pid in pids:
        if len(pids) < MOST_CHILDREN:
            pids += read(f"{pid}/task/{pid}/children")
    return pids[:MOST_CHILDREN]


class Traffic:
    def __init__(self) -> None:
        self.count = 0
        self.last: Optional[Tuple[object, int]] = None

    def update(self, thread: int, has_handed_over: bool) -> None:
        """A thread that waits for a pool or a child is at work if those are."""
        task = f"self/task/{thread}"
        total = bytes_moved(task)
        if has_handed_over:
            children = with_descendants(read(f"{task}/children"))
            total = (bytes_moved("self") - bytes_moved("thread-self")
                     + sum(map(bytes_moved, children)))
        source = thread, has_handed_over
        if self.last and self.last[0] == source:
            self.count += total - self.last[1] > (BYTES_OF_HELPERS if has_handed_over else 0)
        self.last = source, total
