"""Reads PyTorch's bookkeeping of a process's collectives."""

import json
from typing import TYPE_CHECKING, Any, Dict, List

if TYPE_CHECKING:
    import probe


def groups() -> Dict[Any, str]:
    return dict(probe.find(probe.C10D, "_world", "pg_names") or {})


def uses_nccl() -> bool:
    backends = dict(probe.find(probe.C10D, "_world", "pg_map") or {}).values()
    is_gpu_ready = probe.find("torch.cuda", "_initialized")
    return any("nccl" in name or (name == "undefined" and is_gpu_ready) for name, _ in backends)


def sequence_numbers() -> Dict[str, int]:
    """How many operations each group has issued. gloo counts send and recv among them."""
    numbers = {}
    for group, name in groups().items():
        try:
            numbers[name] = group._get_sequence_number_for_group()
        except (AttributeError, RuntimeError):
            pass
    return numbers


def flight_records(with_entries: bool) -> List[probe.Document]:
    names = ["_dump_fr_trace_json", "_dump_nccl_trace_json"][:1 + uses_nccl()]
    dumps = [probe.find("torch._C._distributed_c10d", name) for name in names] if groups() else []
    return [json.loads(dump(with_entries, False)) for dump in dumps if dump]


def has_open_collective() -> bool:
    return any(int(status["last_enqueued_collective"]) > int(status["last_completed_collective"])
               for record in flight_records(False)
               for status in record.get("pg_status", {}).values())


def collective_counts() -> probe.Document:
    """Takes some 50 ms, so it is for a process whose counts have stopped."""
    numbers = sequence_numbers()
    entries = [entry for record in flight_records(True) for entry in record.get("entries", [])]
    has_all = all(entry.get("record_id") is not None for entry in entries) and any(
        entry["record_id"] == 0 for entry in entries)
    last = {entry["process_group"][0]: entry for entry in entries if not entry.get("is_p2p")}
    waiting = {entry["process_group"][0] for entry in entries if not entry.get("retired", True)}
    members = dict(probe.find(probe.C10D, "_world", "pg_group_ranks") or {})
    counts, uses_p2p = [], any(entry.get("is_p2p") for entry in entries)
    for group, name in groups().items():
        if name in last:
            count = last[name].get("collective_seq_id", numbers.get(name))
        else:
            count = 0 if has_all else None if entries else numbers.get(name)
        if count is None:
            continue
        uses_p2p |= numbers.get(name, count) > count
        # Groups that were split off together can share a name.
        counts.append({"name": f"{name}/{min(members.get(group) or [0])}", "count": count,
                       "is_waiting": name in waiting,
                       "operation": last.get(name, {}).get("profiling_name", "").split(":")[-1]})
    return {"groups": counts, "uses_p2p": uses_p2p}
