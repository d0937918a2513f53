"""Finds a process's groups in PyTorch, and the backends that carry out their collectives."""

from typing import TYPE_CHECKING, Any, Dict, List, NamedTuple, Optional

if TYPE_CHECKING:
    import probe

GLOO = "ProcessGroupGloo"


class Backend(NamedTuple):
    """A group has one for each kind of device, and each counts for itself."""
    group: Any
    group_name: str
    kind: str
    is_on_gpu: bool
    uid: Optional[int]
    # How many operations it has issued, if it says.
    issued: Optional[int]


def groups() -> Dict[Any, str]:
    return dict(probe.find(probe.C10D, "_world", "pg_names") or {})


def sequence_number(backend: Any) -> Optional[int]:
    try:
        return backend._get_sequence_number_for_group()
    except (AttributeError, RuntimeError):
        return None


def backends_of(group: Any, name: str) -> List[Backend]:
    found = {}
    for device in getattr(group, "_device_types", ()):
        backend = group._get_backend(device)
        kind = type(backend).__name__
        is_on_gpu = device.type != "cpu" and kind != GLOO
        if kind not in found or not is_on_gpu:
            found[kind] = Backend(group, name, kind, is_on_gpu, getattr(backend, "uid", None),
                                  sequence_number(backend))
    return list(found.values()) or [Backend(group, name, "", False, None, sequence_number(group))]


def backends() -> List[Backend]:
    try:
        return [one for group, name in groups().items() for one in backends_of(group, name)]
    except RuntimeError:
        # The program is destroying a group.
        return []


def world_name() -> str:
    """Every world calls its first group 0, so its size and its store tell it from the others."""
    world = probe.find(probe.C10D, "_world", "default_pg")
    _, store = (probe.find(probe.C10D, "_world", "pg_map") or {}).get(world, (None, None))
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    return f"{probe.world_size()}:{getattr(store, 'port', '')}"


def group_count(backend: Backend, count: int, is_waiting: bool,
                operation: str = "") -> probe.Document:
    """The message GroupCount. Groups that were split off together can share a name."""
    ranks = (probe.find(probe.C10D, "_world", "pg_group_ranks") or {}).get(backend.group)
    name = f"{backend.group_name}/{min(ranks or [0])}/{world_name()}/{backend.is_on_gpu:d}"
    return {"name": name, "count": count, "is_waiting": is_waiting, "operation": operation}
