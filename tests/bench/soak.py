"""Mixed reads, writes and dropped clients, through which memory and descriptors must stay flat."""

import concurrent.futures
import itertools
import os
import random
import socket
import statistics
import struct
import sys
import time

from rig import records, resident_mib, sidecar

SECONDS = int(sys.argv[1])
READS = ["/v1/runs", "/v1/runs?status=RUNNING&limit=5", "/v1/snapshot", "/v1/snapshot?format=json",
         "/v1/snapshot?format=export", "/api/train/v2/runs/v1", "/metrics", "/v1/task", "/"]
(RUN, ATTEMPT), = records(1)
numbers = itertools.count()


def write(server, chance):
    run_id = f"run-{next(numbers)}"
    run = f"/v1/runs/{run_id}"
    server.post("/v1/runs?lease=1m", {**RUN, "id": run_id, "start_time_ns": 0}).json
    server.post(f"{run}/attempts", {"attempt_id": "a", "num_workers": 8}).json
    server.post(f"{run}/attempts/a/status",
                {"status": "RUNNING", "workers": ATTEMPT["workers"]}).json
    for step in range(5):
        server.post(f"{run}/progress", {"step": step, "metrics": {"loss": chance.random()}}).json
    server.post(f"{run}/status", '{"status": ').refusal(400)
    server.post(f"{run}/status", {"status": "ERRORED", "status_detail": "x" * 2000}).json


def read(server, chance):
    path = chance.choice(READS)
    answer = server.get(path)
    assert answer.status == 200
    if path == "/v1/runs":
        polled = server.get(f"{path}?wait=1s", headers={"If-None-Match": answer.headers["ETag"]})
        assert polled.status in (200, 304)


def drop(server, chance):
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(chance.choice([
            b"GET /v1/wait?for=coordinator HTTP/1.1\r\nHost: localhost\r\n\r\n",
            b"GET /v1/snapshot?format=json HTTP/1.1\r\nHost: localhost\r\n\r\n",
            b"PUT /v1/runs/x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999\r\n\r\n{",
            b"GET /v1/ru", b"\x16\x03\x01\r\n\r\n"]))
        time.sleep(chance.uniform(0, 0.02))
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                          struct.pack("ii", chance.randrange(2), 0))


def repeat(action, server, deadline, pause):
    chance, count = random.Random(action.__name__), 0
    while time.monotonic() < deadline:
        action(server, chance)
        count += 1
        time.sleep(pause)
    return f"{count:,} × {action.__name__}"


def main():
    samples = []

    def probe(server, _):
        assert server.get("/readyz?for=storage").status == 200
        samples.append((resident_mib(server.process),
                        len(os.listdir(f"/proc/{server.process.pid}/fd"))))

    with (sidecar("--state-dir", "state", "--max-runs", 100, "--node-rank", 1,
                  "--coordinator", "127.0.0.1:1") as server,
          concurrent.futures.ThreadPoolExecutor(4) as pool):
        deadline = time.monotonic() + SECONDS
        jobs = [pool.submit(repeat, action, server, deadline, pause)
                for action, pause in [(write, 0.03), (read, 0.01), (drop, 0.01), (probe, 0.1)]]
        print(", ".join(job.result() for job in jobs))

    fifth = len(samples) // 5
    early, late = ([statistics.median(column) for column in zip(*part)]
                   for part in (samples[fifth:2 * fifth], samples[-fifth:]))
    print(f"second fifth: {early[0]:.1f} MiB, {early[1]:.0f} descriptors; "
          f"last fifth: {late[0]:.1f} MiB, {late[1]:.0f} descriptors")
    assert late[0] < early[0] + 1 and late[1] <= early[1] + 2


main()
