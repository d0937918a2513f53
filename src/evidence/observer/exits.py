"""Describes the exception that ends a program, as the message Exit of diagnosis.proto has it.

Any Python may need this as it fails, so it imports nothing that a file of the user's could shadow.
"""

import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Any, Dict, List, Optional, Tuple

    import native

    Document = Dict[str, Any]

MOST_FRAMES, MOST_LINKS, MOST_TEXT = 32, 6, 1500
ESCAPES = {0: " ", **{code: f"\\u{code:04x}" for code in (*range(1, 32), *b'"\\')}}
# The helper decides which of these are secret.
MAYBE_SECRET = (b"KEY", b"TOKEN", b"SECRET", b"PASS", b"_PWD", b"CRED", b"AUTH")
# Their exceptions only say that a child has failed.
LAUNCHERS = (("torch/distributed/launcher/api.py", "launch_agent"),
             ("torch/multiprocessing/spawn.py", "join"),
             ("accelerate/commands/launch.py", "simple_launcher"),
             ("accelerate/commands/launch.py", "deepspeed_launcher"))


def to_json(value: "Any") -> str:
    if isinstance(value, dict):
        return "{%s}" % ",".join(f'"{key}":{to_json(item)}' for key, item in value.items()
                                 if item is not None)
    if isinstance(value, list):
        return "[%s]" % ",".join(map(to_json, value))
    if isinstance(value, str):
        return f'"{value.translate(ESCAPES)}"'
    return str(value).lower()


def send(report: "Document", timeout: float) -> bytes:
    return native.exchange(native.ADDRESS, to_json(report).encode(errors="replace"),
                           int(timeout * 1000))


def entries_of(error: BaseException) -> "List[TracebackType]":
    entries, entry = [], error.__traceback__
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def stack_of(error: BaseException) -> "List[str]":
    """Outermost first, from the program's own top."""
    places = [(entry.tb_frame.f_code, entry.tb_lineno) for entry in entries_of(error)]
    return [f"{code.co_filename.rpartition('/')[2]}:{line} in {code.co_name}"[-200:]
            for code, line in places if "runpy" not in code.co_filename][-MOST_FRAMES:]


def text_of(error: BaseException) -> str:
    kind = type(error)
    is_plain = kind.__module__ in ("builtins", "__main__", "__mp_main__")
    name = kind.__name__ if is_plain else f"{kind.__module__}.{kind.__name__}"
    try:
        message = str(error).strip()
    except Exception:
        message = ""
    # A DataLoader repeats its worker's exception under that worker's traceback.
    if "\nOriginal Traceback" in message:
        quoted = [line for line in message.split("Traceback (most recent")[-1].splitlines()[1:]
                  if line[:1].strip()]
        return "\n".join([*quoted, message.partition("\n")[0]])[:MOST_TEXT]
    return f"{name}: {message}"[:MOST_TEXT] if message else name


def wrapped_in(error: BaseException) -> "Tuple[Optional[BaseException], str]":
    """The exception before this one, and how the two are linked."""
    members = getattr(error, "exceptions", None)
    if type(error).__name__.endswith("ExceptionGroup") and members:
        return members[0], "CAUSE"
    if error.__cause__:
        return error.__cause__, "CAUSE"
    earlier = error.__context__
    if earlier is None:
        return None, ""
    handler = [entry.tb_frame for entry in entries_of(earlier)[:1]]
    is_direct = handler == [entry.tb_frame for entry in entries_of(error)[-1:]]
    return earlier, "REPLACED" if is_direct or error.__suppress_context__ else "HANDLED"


def checkpoint_failure(error: "Any", rank: "Optional[int]") -> "Document":
    """Every rank raises this, with the errors of those that failed."""
    if rank not in error.failures:
        ranks = ", ".join(map(str, sorted(error.failures)[:8]))
        return {"text": f"CheckpointException: the checkpoint failed on rank {ranks}",
                "stack": stack_of(error), "is_peers": True}
    own, frames = error.failures[rank]
    return {"text": text_of(own), "stack": stack_of(error) + [
        f"{frame.filename.rpartition('/')[2]}:{frame.lineno} in {frame.name}"
        for frame in frames][-MOST_FRAMES // 2:]}


def chain_of(error: "Optional[BaseException]", rank: "Optional[int]") -> "List[Document]":
    """The last to be raised comes first."""
    chain: "List[Document]" = []
    link = None
    for _ in range(4 * MOST_LINKS):
        if error is None:
            break
        if any((path, entry.tb_frame.f_code.co_name) == (
                entry.tb_frame.f_code.co_filename[-len(path):], function)
               for entry in entries_of(error) for path, function in LAUNCHERS):
            return []
        if type(error).__name__ == "CheckpointException" and hasattr(error, "failures"):
            chain.append({**checkpoint_failure(error, rank), "link": link})
            break
        if not isinstance(error, SystemExit):
            chain.append({"text": text_of(error), "stack": stack_of(error), "link": link})
        error, link = wrapped_in(error)
    return chain if len(chain) <= MOST_LINKS else chain[:2] + chain[2 - MOST_LINKS:]


def number(text: "Any") -> "Optional[int]":
    return int(text) if text and text.isdigit() and len(text) < 10 else None


def code_of(status: object) -> int:
    return status & 255 if isinstance(status, int) else int(status is not None)


def is_script_in_pipeline() -> bool:
    """Whether a shell sends this script's output into a pipe, and so drops its status."""
    try:
        output, parent = posix.readlink("/proc/self/fd/1"), f"/proc/{posix.getppid()}"
        return (output.startswith("pipe:") and output != posix.readlink(f"{parent}/fd/1")
                and posix.readlink(f"{parent}/exe").endswith("sh")
                and sys.argv[:1] not in (["-c"], ["-"], [""]))
    except OSError:
        return False


class Exit:
    """What is known so far of how the program is ending. It holds no object of the program's."""

    def __init__(self) -> None:
        self.code = 0
        self.chain: "List[Document]" = []
        self.is_uncaught = False

    def note_call(self, status: object, rank: "Optional[int]") -> None:
        """multiprocessing, for one, catches a SystemExit and then exits again with its code."""
        self.code = code_of(status)
        self.chain = self.code and (chain_of(sys.exc_info()[1], rank) or self.chain) or []

    def note_uncaught(self, error: BaseException, rank: "Optional[int]") -> None:
        if not self.is_uncaught:
            self.code, self.chain, self.is_uncaught = 1, chain_of(error, rank), True

    def forget_call(self) -> None:
        """The program has gone on, so something caught its SystemExit."""
        if not self.is_uncaught:
            self.code, self.chain = 0, []

    def describe(self) -> "Document":
        variables = [(name + b"=" + value).decode(errors="replace")[:MOST_TEXT]
                     for name, value in list(posix.environ.items()) if self.chain
                     and any(word in name.upper() for word in MAYBE_SECRET)]
        return {"code": self.code, "chain": self.chain, "variables": variables[:MOST_FRAMES]}

    def send_alone(self) -> None:
        """For a program that has no framework, and so no observer."""
        rank, local_rank = (number(posix.environ.get(name)) for name in (b"RANK", b"LOCAL_RANK"))
        send({"is_candidate": (rank, local_rank) != (None, None), "rank": rank,
              "local_rank": local_rank, "parent": posix.getppid(),
              "exit": {**self.describe(), "is_last": True, "is_piped": is_script_in_pipeline()}},
             timeout=0)
