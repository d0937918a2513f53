"""Keeps the observer's thread from showing when the program forks.

A child gets no thread, since calls such as unshare() fail beside one. It gets its own only once it
turns out to be a rank.
"""

import os
import re
import sys
import warnings
from typing import TYPE_CHECKING, Any, Callable, List, Tuple

if TYPE_CHECKING:
    import native
    import probe

# To join its peers, a process calls one of these before it can have to wait for them.
JOINING_CALLS = (
    ("torch.distributed.distributed_c10d", "rendezvous"),
    ("torch.distributed.distributed_c10d", "_new_process_group_helper"),
    ("jax._src.distributed", "global_state", "initialize"),
)
NO_FORK_WARNING = ("ignore", re.compile("This process .* is multi-threaded"), DeprecationWarning,
                   None, 0)

replaced: List[Tuple[Any, str, Any]] = []


def is_started_as_rank() -> bool:
    """Whether this child comes straight from torch's start_processes()."""
    functions = [place.function for place in probe.stack_of(sys._getframe())
                 if place.path.endswith("torch/multiprocessing/spawn.py")]
    return functions[:1] == ["start_processes"]


def await_joining(on_joining: Callable[[], None]) -> None:
    stop_awaiting()
    for module, *owners, name in JOINING_CALLS:
        owner = probe.find(module, *owners) if owners else sys.modules.get(module)
        function = getattr(owner, name, None)
        if function:
            replaced.append((owner, name, function))
            setattr(owner, name, native.precede(on_joining, function))


def stop_awaiting() -> None:
    while replaced:
        setattr(*replaced.pop())


def silence_warning(has_our_thread: bool) -> None:
    """From 3.12, Python warns of a fork beside threads. Ours alone must not cause that."""
    # filterwarnings() would make Python repeat the warnings that it has already shown.
    live: Any = sys.modules[warnings.__name__]
    filters = live._get_filters() if hasattr(live, "_get_filters") else live.filters
    if NO_FORK_WARNING in filters:
        filters.remove(NO_FORK_WARNING)
    if has_our_thread and len(os.listdir("/proc/self/task")) == 2:
        filters.insert(0, NO_FORK_WARNING)
