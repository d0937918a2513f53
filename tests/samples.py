"""Runs and rosters for the tests of the page and of `rollcall status`."""

import math
import time

TRACEBACK = ("Traceback (most recent call last):\n"
             + "".join(f'  File "/app/{"deep/" * 30}layer{i}.py", line {i}, in forward\n'
                       "    return self.inner(x)\n" for i in range(60))
             + "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB\n")


def workers(count):
    return [{"world_rank": rank, "node_rank": rank // 8, "local_rank": rank % 8, "pid": 100 + rank,
             "node_ip": f"10.0.{rank // 2048}.{rank // 8 % 256}", "gpu_ids": [rank % 8],
             "status": "ALIVE"} for rank in range(count)]


def write(sidecar, path, body):
    return sidecar.post(f"/v1/runs{path}", body).json


def start_attempt(sidecar, run, attempt, size):
    write(sidecar, f"/{run}/attempts", {"attempt_id": attempt, "num_workers": size})
    write(sidecar, f"/{run}/attempts/{attempt}/status",
          {"status": "RUNNING", "workers": workers(size)})
    write(sidecar, f"/{run}/status", {"status": "RUNNING"})


def add_retried_run(sidecar):
    """Its first attempt, of 2 workers, ran out of memory. Its second, of 4, is at step 40."""
    run = "bert"
    write(sidecar, "", {"id": run, "name": "bert-large"})
    start_attempt(sidecar, run, "first", 2)
    write(sidecar, f"/{run}/attempts/first/status",
          {"status": "ERRORED", "status_detail": TRACEBACK})
    write(sidecar, f"/{run}/status", {"status": "RESTARTING"})
    start_attempt(sidecar, run, "second", 4)
    for step in range(1, 41):
        write(sidecar, f"/{run}/progress", {"step": step, "total_steps": 100, "metrics": {
            "loss": 10 / step, "accuracy": round(math.tanh(step / 30), 3)}})


def add_many_runs(sidecar, count):
    for i in range(count):
        write(sidecar, "", {"id": f"r{i}", "name": f"sweep-{i:03}"})
        write(sidecar, f"/r{i}/progress", {"step": i * 37 % 100, "total_steps": 100})
        status = ["FINISHED", "RUNNING", "ERRORED", "ABORTED", "SCHEDULING"][i % 5]
        write(sidecar, f"/r{i}/status",
              {"status": status, **({"status_detail": TRACEBACK} if status == "ERRORED" else {})})


def large_roster(size=1000, host="bert-{}"):
    """Rank 417 failed first, 3 has finished, 230 is lost, 231 left, 640-647 never came."""
    now = time.time_ns()
    odd = {3: "finished", 230: "lost", 231: "left", 417: "failed"}
    members = [{"rank": rank, "host": host.format(rank), "ip": f"10.1.{rank // 256}.{rank % 256}",
                "state": odd.get(rank, "present"), "exit_code": {3: 0, 417: 137}.get(rank),
                "signal": None, "step": 90 if rank == 77 else 120, "progress_ns": now}
               for rank in range(size) if rank not in range(640, 648)]
    return {"job": "bert", "expected": size, "complete": False, "attempt": 1, "members": members,
            "chief_reachable": True, "chief_error": None, "slowest_rank": 77,
            "first_failure": {"rank": 417, "host": host.format(417), "exit_code": 137,
                              "signal": None, "time_ns": now, "detail": TRACEBACK}}
