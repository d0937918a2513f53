"""Reads PyTorch's record of the collectives that run on the processor."""

import json
import time
from typing import TYPE_CHECKING, Any, Dict, List

if TYPE_CHECKING:
    import collectives
    import probe

# With hundreds of groups a dump is dear, so the last one stands for a while.
REST_PER_GROUP, GROUPS_WITHOUT_REST = 0.005, 32

last_statuses: List[Dict[str, str]] = []
rests_until = 0.0


def recorder() -> Any:
    return probe.find("torch._C._distributed_c10d", "_dump_fr_trace_json")


def has_recorder() -> bool:
    return bool(recorder())


def flight_record(with_entries: bool) -> probe.Document:
    return json.loads(recorder()(with_entries, False)) if recorder() else {}


def statuses() -> List[Dict[str, str]]:
    global last_statuses, rests_until
    if not probe.find(probe.C10D, "_world", "pg_names"):
        return []
    if time.monotonic() >= rests_until:
        last_statuses = list(flight_record(False).get("pg_status", {}).values())
        rests_until = time.monotonic() + REST_PER_GROUP * (len(last_statuses) - GROUPS_WITHOUT_REST)
    return last_statuses


def has_open_collective() -> bool:
    return any(int(status["last_enqueued_collective"]) > int(status["last_completed_collective"])
               for status in statuses())


def has_sent(numbers: List[int]) -> bool:
    """Whether any send or receive has followed its last collective, or it may be inside one."""
    enqueued = sum(int(status["last_enqueued_collective"]) for status in statuses())
    return any(numbers) and sum(collectives.sequence_numbers()) > enqueued


def last_entries(entries: List[probe.Document]) -> Dict[str, probe.Document]:
    return {entry["process_group"][0]: entry for entry in entries if not entry.get("is_p2p")}


def waiting_groups(entries: List[probe.Document]) -> Any:
    return {entry["process_group"][0] for entry in entries if not entry.get("retired", True)}


def operation_of(entry: probe.Document) -> str:
    return entry.get("profiling_name", "").split(":")[-1]


def counts(backends: List[collectives.Backend]) -> probe.Document:
    """Takes some 50 ms, so it is for a process whose counts have stopped."""
    entries = flight_record(True).get("entries", []) if backends else []
    has_all = all(entry.get("record_id") is not None for entry in entries) and any(
        entry["record_id"] == 0 for entry in entries)
    last, waiting = last_entries(entries), waiting_groups(entries)
    groups, uses_p2p = [], any(entry.get("is_p2p") for entry in entries)
    for backend in backends:
        name = backend.group_name
        if name in last:
            count = last[name].get("collective_seq_id", backend.issued)
        else:
            count = 0 if has_all else None if entries else backend.issued
        if count is None:
            continue
        # gloo's sequence number has sends and receives in it too.
        uses_p2p |= (backend.issued or 0) > count or (not entries and count > 0)
        groups.append({"name": collectives.name_of(name), "count": count,
                       "is_waiting": name in waiting,
                       "operation": operation_of(last.get(name, {}))})
    return {"groups": groups, "uses_p2p": uses_p2p}


def last_counts(numbers: List[int]) -> probe.Document:
    """The record outlives the groups, which a program often destroys on its way out."""
    entries = [entry for entry in flight_record(True).get("entries", [])
               if entry.get("profiling_name", "").startswith("gloo:")
               and "collective_seq_id" in entry]
    last, waiting = last_entries(entries), waiting_groups(entries)
    groups = [{"name": collectives.name_of(name), "count": entry["collective_seq_id"],
               "is_waiting": name in waiting, "operation": operation_of(entry),
               "is_latest": entry is entries[-1]} for name, entry in last.items()]
    return {"groups": groups, "uses_p2p": sum(numbers) > sum(group["count"] for group in groups)}
