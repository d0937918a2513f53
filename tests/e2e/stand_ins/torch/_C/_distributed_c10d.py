import json
import os

from torch.version import MINOR

statuses = {}


def dump(with_entries, _only_active):
    if with_entries:
        # The real one queries CUDA events while it holds the GIL.
        os.abort()
    return json.dumps({"pg_status": {
        uid: {f"last_{stage}_collective": str(number) for stage, number in status.items()}
        for uid, status in list(statuses.items())}})


if MINOR >= 5:
    _dump_nccl_trace_json = dump
