"""What the library in preload/ offers. Every module of the observer is given it as `native`."""

from typing import Any, Callable, Dict, TypeVar

Result = TypeVar("Result")

# The name of the socket on which `run` listens.
ADDRESS: str
# The code of each module, in the order in which they are loaded.
SOURCES: Dict[str, bytes]


def call_untraced(function: Callable[[], Result]) -> Result:
    """From 3.12 on, a profiler or a debugger would otherwise be told of calls in any thread."""


def call_without_signals(function: Callable[..., Result], arguments: tuple) -> Result:
    """A thread that is started in this way has every signal blocked from its first moment."""


def name_thread(name: bytes) -> int:
    """Sets what /proc shows as the name of the calling thread."""


def precede(first: Callable[[], Any], function: Callable[..., Result]) -> Callable[..., Result]:
    """Returns a function that calls both, and that adds no frame to a traceback."""


def exchange(address: str, request: bytes, timeout_ms: int) -> bytes:
    """Sends a message to `run`. The answer is empty if none came."""


def read_file(path: bytes) -> bytes:
    """The first megabyte of a plain file, or nothing."""


def precede_builtin(first: Callable[..., Any], function: Callable[..., Any], header: int) -> None:
    """From now on the built-in calls `first` too, and stays the very object that it was.

    `header` is the size of a bare object. There is room for two.
    """
