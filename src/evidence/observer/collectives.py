"""Finds a process's groups in PyTorch, and the backends that carry out their collectives."""

from typing import TYPE_CHECKING, Any, Dict, List, NamedTuple, Optional

if TYPE_CHECKING:
    import probe

GLOO = "ProcessGroupGloo"
MOST_GROUPS, FEW_GROUPS = 64, 8

# Every world calls its first group 0, so its size and its store tell it from the others.
world_name = ""
last_numbers: List[int] = []
lively: List[int] = []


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


def may_use_gpu() -> bool:
    """Some hundreds of groups make their backends dear to list."""
    configs = probe.find(probe.C10D, "_world", "pg_backend_config")
    return not configs or any(
        not part.endswith(":gloo") for text in set(configs.values()) for part in text.split(","))


def numbers_of(group: Any, name: str, is_mixed: bool) -> int:
    try:
        numbers = ([one.issued for one in backends_of(group, name)] if is_mixed
                   else [sequence_number(group)])
    except RuntimeError:
        return 0
    return sum(filter(None, numbers))


def sequence_numbers() -> List[int]:
    """Of many groups, the rest are left as they were while one that moved last time moves again."""
    global last_numbers, lively
    every, is_mixed = list(groups().items()), may_use_gpu()
    numbers = last_numbers[:] if len(last_numbers) == len(every) > MOST_GROUPS else []
    for index in lively[:FEW_GROUPS] if numbers else ():
        numbers[index] = numbers_of(*every[index], is_mixed)
    if not numbers or numbers == last_numbers:
        numbers = [numbers_of(group, name, is_mixed) for group, name in every]
        lively = [index for index, pair in enumerate(zip(numbers, last_numbers))
                  if pair[0] != pair[1]]
    last_numbers = numbers
    return numbers


def note_world() -> None:
    global world_name
    world = probe.find(probe.C10D, "_world", "default_pg")
    _, store = (probe.find(probe.C10D, "_world", "pg_map") or {}).get(world, (None, None))
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    if store or not world_name:
        world_name = f"{probe.world_size()}:{getattr(store, 'port', '')}"


def name_of(group_name: str) -> str:
    return f"{group_name}/{world_name}"


def gpu_group_count(backend: Backend, count: int, is_waiting: bool) -> probe.Document:
    """The message GroupCount. Groups that were split off together can share a name."""
    ranks = (probe.find(probe.C10D, "_world", "pg_group_ranks") or {}).get(backend.group)
    return {"name": f"{name_of(backend.group_name)}/{min(ranks or [0])}", "count": count,
            "is_waiting": is_waiting}


def most_telling(counts: List[probe.Document]) -> List[probe.Document]:
    return sorted(counts, key=lambda one: (not one["is_waiting"], not one.get("is_latest"),
                                           -one["count"]))[:MOST_GROUPS]
