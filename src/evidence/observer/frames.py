"""What a thread's stack says of what it is doing."""

import linecache
import os
from typing import TYPE_CHECKING, Dict, List, Optional, Tuple

if TYPE_CHECKING:
    import probe

Stack = List[probe.Place]

STANDARD_LIBRARY = os.path.dirname(os.__file__)
MOST_FRAMES = 32
MOST_LINES_KEPT = 1000
SENDS = ("send", "recv", "isend", "irecv", "batch_isend_irecv", "send_object_list",
         "recv_object_list")
# Files that are on a stack only while something is compiled, or tuned for its first use.
COMPILERS = ("torch/_dynamo/convert_frame.py", "torch/_inductor/graph.py",
             "torch/_inductor/async_compile.py", "torch/utils/cpp_extension.py",
             "triton/compiler/compiler.py", "triton/testing.py")
PROMPTS = ("interaction", "do_wait_suspend")
# A thread that stands in one of these has handed its work to other threads or processes.
POOLS = ("/subprocess.py", "/pool.py", "/futures/_base.py", "/futures/process.py",
         "/futures/thread.py", "/joblib/parallel.py")
# A server stands in one of these until its next request comes.
INBOXES = ("/queue.py", "/queues.py", "/selectors.py", "/socket.py", "/connection.py",
           "/zmq/sugar/socket.py", "/zmq/sugar/poll.py")

lines: Dict[Tuple[str, int], str] = {}


def is_standard(place: probe.Place) -> bool:
    return place.path.startswith((STANDARD_LIBRARY, "<frozen")) and "-packages" not in place.path


def is_within(place: probe.Place, package: str) -> bool:
    """An environment or a user's folder may have the package's name too."""
    folders = probe.find(package, "__path__") or ()
    return any(place.path.startswith(f"{folder}/") for folder in folders)


def is_users(place: probe.Place) -> bool:
    is_entry_point = place.function == "<module>" and os.path.dirname(place.path).endswith("/bin")
    return not (is_standard(place) or "-packages/" in place.path or is_entry_point)


def source_of(stack: Stack) -> str:
    """The innermost line, without its comment, unless that is the standard library's."""
    if not stack or is_standard(stack[0]):
        return ""
    key = stack[0].path, stack[0].line
    if key not in lines:
        if len(lines) == MOST_LINES_KEPT:
            lines.clear()
        lines[key] = linecache.getline(*key).partition("#")[0]
    return lines[key]


def is_in_torch_collective(stack: Stack) -> bool:
    functions = [place.function for place in stack if place.path.endswith("distributed_c10d.py")]
    return bool(functions) and "destroy_process_group" not in functions


def is_in_send(stack: Stack) -> bool:
    return any(place.function in SENDS and place.path.endswith("_c10d.py") for place in stack)


def waits_on_request(stack: Stack) -> bool:
    """That is a call into C++, which leaves no frame, so only the line can tell."""
    if not stack or not stack[0].may_wait:
        return False
    source = source_of(stack).replace("os.wait(", "")
    return ".wait(" in source or ".is_completed(" in source


def is_in_torch(stack: Stack) -> bool:
    return bool(stack) and is_within(stack[0], "torch")


def is_in_jax(stack: Stack) -> bool:
    return bool(stack) and is_within(stack[0], "jax") and stack[0].function != "shutdown"


def is_in_backward(stack: Stack) -> bool:
    return any(place.function == "backward" and place.path.endswith("torch/autograd/__init__.py")
               for place in stack)


def is_compiling(stack: Stack) -> bool:
    # The lock that an extension's build waits for may be one that a dead process left behind.
    return any(place.path.endswith(COMPILERS) for place in stack) and not any(
        place.path.endswith("file_baton.py") for place in stack)


def is_at_prompt(stack: Stack) -> bool:
    return any(place.function in PROMPTS and ("db" in place.path or "pydevd" in place.path)
               for place in stack)


def library_calls(stack: Stack) -> Stack:
    """The frames within the user's innermost. With none of the user's, only plumbing counts."""
    depths = [depth for depth, place in enumerate(stack) if is_users(place)] or [
        depth for depth, place in enumerate(stack)
        if not is_standard(place) and not is_within(place, "tqdm")]
    return stack[:depths[0]] if depths else []


def has_handed_over(stack: Stack) -> bool:
    return "os.system(" in source_of(stack) or any(
        place.path.endswith(POOLS) for place in library_calls(stack))


def awaits_threads(stack: Stack) -> bool:
    return any(place.path.endswith(("/futures/_base.py", "/futures/thread.py")) or (
        place.function in ("join", "_shutdown") and place.path.endswith("/threading.py"))
        for place in library_calls(stack) or stack[:3])


def awaits_input(stack: Stack) -> bool:
    calls = library_calls(stack)
    return any(place.path.endswith(INBOXES) for place in calls) and not any(
        is_within(place, "torch") or "/http/client" in place.path for place in calls)


def is_blocked_elsewhere(stack: Stack) -> bool:
    source = source_of(stack)
    return bool(stack) and (is_standard(stack[0]) or any(
        call in source for call in ("sleep(", "acquire(", "os.wait")))


def error_in_words(error: Optional[BaseException]) -> Optional[str]:
    """None for a way of trying something: an import, or one within the standard library."""
    entry = error.__traceback__ if isinstance(error, Exception) else None
    if not entry or isinstance(error, ImportError):
        return None
    handler = probe.Place(entry.tb_frame.f_code.co_filename, 0, "", False)
    if is_standard(handler) and not entry.tb_next:
        return None
    return ": ".join([type(error).__name__, *str(error).splitlines()[:1]])[:500]


def in_words(stack: Stack) -> List[str]:
    """Outermost first, from the first frame that is not the standard library's."""
    places = stack[::-1]
    while places[1:] and is_standard(places[0]):
        del places[0]
    return [f"{os.path.basename(place.path)}:{place.line} in {place.function}"
            for place in places[-MOST_FRAMES:]]
