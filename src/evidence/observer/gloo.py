"""Reads PyTorch's record of the collectives that run on the processor."""

import json
from typing import TYPE_CHECKING, List

if TYPE_CHECKING:
    import collectives
    import probe


def flight_record(with_entries: bool) -> probe.Document:
    dump = probe.find("torch._C._distributed_c10d", "_dump_fr_trace_json")
    return json.loads(dump(with_entries, False)) if dump and collectives.groups() else {}


def has_open_collective() -> bool:
    return any(int(status["last_enqueued_collective"]) > int(status["last_completed_collective"])
               for status in flight_record(False).get("pg_status", {}).values())


def counts(backends: List[collectives.Backend]) -> probe.Document:
    """Takes some 50 ms, so it is for a process whose counts have stopped."""
    entries = flight_record(True).get("entries", []) if backends else []
    has_all = all(entry.get("record_id") is not None for entry in entries) and any(
        entry["record_id"] == 0 for entry in entries)
    last = {entry["process_group"][0]: entry for entry in entries if not entry.get("is_p2p")}
    waiting = {entry["process_group"][0] for entry in entries if not entry.get("retired", True)}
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
        uses_p2p |= (backend.issued or 0) > count
        operation = last.get(name, {}).get("profiling_name", "").split(":")[-1]
        groups.append(collectives.group_count(backend, count, name in waiting, operation))
    return {"groups": groups, "uses_p2p": uses_p2p}
