"""Saves NCCL's bookkeeping as PyTorch gives it, to check the observer and its stand-in against."""

import json
import sys
import threading
import time

import torch
from torch.distributed import distributed_c10d as c10d


def read(device):
    groups = [{"name": name, "ranks": list(c10d._world.pg_group_ranks[group]),
               "uid": getattr(group._get_backend(device), "uid", None),
               "sequence_number": group._get_sequence_number_for_group()}
              for group, name in list(c10d._world.pg_names.items())]
    name = "_dump_nccl_trace_json" if device.type == "cuda" else "_dump_fr_trace_json"
    frame = sys._current_frames()[threading.main_thread().ident]
    return {"time": round(time.time(), 2), "groups": groups, "function": frame.f_code.co_name,
            "cpu": time.clock_gettime(time.pthread_getcpuclockid(threading.main_thread().ident)),
            "dump": json.loads(getattr(torch._C._distributed_c10d, name)(False, False))}


def record(path, device):
    """Returns a function that stops the recording, which must precede the groups' end."""
    stopped = threading.Event()

    def loop():
        with open(path, "w", buffering=1) as out:
            while not stopped.wait(0.5) and threading.main_thread().is_alive():
                try:
                    print(json.dumps(read(device)), file=out)
                except (KeyError, RuntimeError) as error:
                    print(json.dumps({"error": repr(error)}), file=out)

    thread = threading.Thread(target=loop)
    thread.start()

    def stop():
        stopped.set()
        thread.join()

    return stop
