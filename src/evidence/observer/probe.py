"""Reads what a training process is doing, from another of its threads.

It imports no framework and looks only at what the program has loaded. Most of the names are
private to their frameworks, so any that is missing is done without.
"""

import gc
import operator
import os
import sys
from types import FrameType
from typing import Any, Dict, List, NamedTuple, Optional

C10D = "torch.distributed.distributed_c10d"
FRAMEWORKS = ("torch", "jax", "lightning", "pytorch_lightning", "transformers", "deepspeed")
INHERITED_RANK = os.environ.get("RANK")
# Through these a process can share its training with others, unseen by us.
OTHER_TRANSPORTS = ("horovod", "mpi4py", "ray", "hivemind", "torchft", "torch_xla")

Document = Dict[str, Any]


class Place(NamedTuple):
    path: str
    line: int
    function: str
    may_wait: bool


def find(module: str, *names: str) -> Any:
    # A module's own dictionary is read, since getattr() can make it import something.
    found = getattr(sys.modules.get(module), "__dict__", {}).get(names[0])
    for name in names[1:]:
        found = getattr(found, name, None)
    return found


def ask_of_threads(question: Any) -> Dict[int, Any]:
    # Python 3.11 deadlocks if it collects garbage inside these calls (CPython's gh-106883).
    if sys.version_info[:2] == (3, 11) and gc.isenabled():
        try:
            return list(map(getattr(operator, "call"), (gc.disable, question, gc.enable)))[1]
        except Exception:
            gc.enable()
            raise
    return question()


def stack_of(frame: Optional[FrameType]) -> List[Place]:
    """Innermost first."""
    places: List[Place] = []
    while frame is not None:
        code = frame.f_code
        may_wait = not places and ("wait" in code.co_names or "is_completed" in code.co_names)
        places.append(Place(code.co_filename, frame.f_lineno or 0, code.co_name, may_wait))
        frame = frame.f_back
    return places


def stacks() -> Dict[int, List[Place]]:
    # Without the GIL, a thread may free the frames that another is reading.
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        return {}
    return {thread: stack_of(frame)
            for thread, frame in ask_of_threads(sys._current_frames).items()}


def native_id(thread: int) -> Optional[int]:
    return getattr((find("threading", "_active") or {}).get(thread), "native_id", None)


def is_joining(stack: List[Place]) -> bool:
    return any((place.function == "init_process_group" and place.path.endswith("_c10d.py"))
               or (place.function == "initialize" and place.path.endswith("_src/distributed.py"))
               for place in stack)


def has_other_transport() -> bool:
    return any(name in sys.modules for name in OTHER_TRANSPORTS)


def is_launcher_or_loader(stack: List[Place]) -> bool:
    """These inherit a rank's variables, and are no ranks."""
    return find("torch.utils.data._utils.worker", "_worker_info") is not None or any(
        place.path.endswith("torch/distributed/launcher/api.py")
        or (place.function == "join" and place.path.endswith("torch/multiprocessing/spawn.py"))
        for place in stack)


def exception_in(thread: int) -> Optional[BaseException]:
    """The one that the thread is handling."""
    question = getattr(sys, "_current_exceptions", None)
    error = ask_of_threads(question).get(thread) if question else None
    return error[1] if isinstance(error, tuple) else error


def number(text: Optional[str]) -> Optional[int]:
    return int(text) if text and text.isdecimal() and len(text) < 10 else None


def joined_rank() -> Optional[int]:
    world = find(C10D, "_world", "default_pg")
    if world is not None:
        return world.rank()
    jax = find("jax._src.distributed", "global_state")
    return jax.process_id if getattr(jax, "client", None) else None


def world_size() -> int:
    """0 until every rank has come."""
    world = find(C10D, "_world", "default_pg")
    if world is not None:
        return world.size()
    jax = find("jax._src.distributed", "global_state")
    return jax.num_processes if getattr(jax, "preemption_sync_manager", None) else 0


def gpu_ids() -> List[int]:
    visible = [number(part) for part in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")]
    bound = find(C10D, "_world", "default_pg", "bound_device_id", "index")
    if isinstance(bound, int):
        visible = visible[bound:bound + 1] if "CUDA_VISIBLE_DEVICES" in os.environ else [bound]
    return [one for one in visible if one is not None]


def identity(stack: List[Place], earlier_rank: Optional[int]) -> Document:
    rank, local_rank = joined_rank(), number(os.environ.get("LOCAL_RANK"))
    has_joined = rank is not None or is_joining(stack)
    rank = earlier_rank if rank is None else rank
    process = find("multiprocessing.process", "_current_process")
    target = getattr(process, "_target", None)
    is_spawned = getattr(target, "__module__", None) == "torch.multiprocessing.spawn"
    if is_spawned:
        local_rank = process._args[1]
    if rank is None and not (is_spawned and os.environ.get("RANK") == INHERITED_RANK):
        rank = number(os.environ.get("RANK"))
    may_be_rank = (rank, local_rank) != (None, None) and not is_launcher_or_loader(stack)
    return {"is_candidate": has_joined or may_be_rank, "has_joined": has_joined, "rank": rank,
            "local_rank": local_rank, "parent": os.getppid(), "gpu_ids": gpu_ids(),
            "restarts": number(os.environ.get("TORCHELASTIC_RESTART_COUNT")),
            "may_be_restarted": bool(number(os.environ.get("TORCHELASTIC_MAX_RESTARTS"))),
            "versions": [{"name": name, "version": str(find(name, "__version__"))}
                         for name in FRAMEWORKS if find(name, "__version__")]}
