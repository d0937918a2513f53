"""How long things take: probes under load, fan-out, starting, and growth with size."""

import contextlib
import http.client
import os
import selectors
import socket
import statistics
import subprocess
import sys
import time

from harness import BASE_ENV, BINARY, free_port, until
from rig import (is_open, medians, nginx, rate_of, report, resident_mib, sidecar, start_wrk, timed,
                 workload)


def probe_p99(server, heavy, probe):
    """A new connection for each probe, as the kubelet makes."""
    load, times = start_wrk(server.url + heavy, connections=10, seconds=2), []
    while load.poll() is None:
        times.append(timed(lambda: server.get(probe)))
        time.sleep(0.002)
    rate_of(load)
    return statistics.quantiles(times, n=100, method="inclusive")[98]


def probes():
    """The writes keep every snapshot from being served from the cache."""
    def while_writing(server):
        writes = start_wrk(server.url, connections=1, seconds=2, script=["status", 1000])
        p99 = probe_p99(server, snapshot, "/readyz")
        rate_of(writes)
        return p99

    snapshot = "/v1/snapshot?format=json"
    with (sidecar("--state-dir", "state", runs=1000) as ours,
          nginx({"file": ours.get(snapshot).body}) as peer):
        p99 = medians(lambda: while_writing(ours), lambda: probe_p99(peer, "/file", "/small"))
    report("A probe's p99 while one client writes and 10 pull JSON snapshots of 1,000 runs",
           f"{p99[0]:.1f} ms", f"nginx: {p99[1]:.1f} ms; target 10 ms, or 2 × nginx",
           p99[0] < max(10, 2 * p99[1]))


def receive_all(clients):
    """Each answer is small enough to come in one piece."""
    with selectors.DefaultSelector() as waiting:
        for client in clients:
            waiting.register(client, selectors.EVENT_READ)
        while waiting.get_map():
            for key, _ in waiting.select():
                assert key.fileobj.recv(65536).startswith(b"HTTP/1.1 200")
                waiting.unregister(key.fileobj)


def fan_out():
    with sidecar(runs=100) as ours, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", ours.port)))
                   for _ in range(1000)]
        serialized = []

        def ask(query="", header=""):
            for client in clients:
                client.sendall(f"GET /v1/runs/run-0{query} HTTP/1.1\r\nHost: localhost\r\n"
                               f"{header}\r\n".encode())

        def one_change():
            ask("?wait=1m", f"If-None-Match: {ours.get('/v1/runs/run-0').headers['ETag']}\r\n")
            until(lambda: ours.metric("rollcall_http_held_requests") == len(clients))
            before = ours.metric("rollcall_serializations_total")
            change = {"status": "RUNNING", "status_detail": str(len(serialized))}
            took = timed(lambda: (ours.post("/v1/runs/run-0/status", change), receive_all(clients)))
            serialized.append(ours.metric("rollcall_serializations_total") - before)
            return took

        held, plain = medians(one_change, lambda: timed(lambda: (ask(), receive_all(clients))))
    report("One change reaching 1,000 held pollers",
           f"{held:.1f} ms, {max(serialized):.0f} serialization",
           f"{held / plain:.2f} × 1,000 plain reads; target 2",
           held <= 2 * plain and max(serialized) == 1)


def starting():
    def until_first_answer():
        port, began = free_port(), time.perf_counter()
        with subprocess.Popen([BINARY, "serve", "--listen", f"127.0.0.1:{port}"], env=BASE_ENV,
                              stderr=subprocess.DEVNULL) as server:
            while not is_open(port):
                assert server.poll() is None
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
                client.request("GET", "/v1/task")
                assert client.getresponse().status == 200
            took = (time.perf_counter() - began) * 1000
            server.terminate()
        return took

    first = statistics.median(until_first_answer() for _ in range(21))
    report("From start to the first answer", f"{first:.1f} ms", "target 20 ms", first < 20)

    def command(*words):
        quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]

        def once():
            pid = os.posix_spawn(words[0], words, {"SPEC_TYPE": "chief"}, file_actions=quiet)
            assert os.waitpid(pid, 0)[1] == 0

        return lambda: statistics.median(timed(once) for _ in range(41))

    ours, python = medians(
        command(os.environ["ROLLCALL_STATIC"], "task", "role"),
        command(sys.executable, "-c", "import os; print(os.environ['SPEC_TYPE'])"))
    report("`rollcall task role`, static", f"{ours:.2f} ms",
           f"{ours / python:.3f} × Python's {python:.1f} ms; target 0.1", ours <= python / 10)


def growth():
    def cost(body):
        with sidecar() as ours:
            idle = resident_mib(ours.process)
            took = timed(lambda: (ours.post("/v1/snapshot", body).json,
                                  ours.get("/v1/snapshot?format=export")))
            return took, resident_mib(ours.process, "VmHWM") - idle

    for name, usual, tenfold in [("1,000 runs", workload(100), workload(1000)),
                                 ("10,000 workers", workload(1, 1000), workload(1, 10000))]:
        less, more = ([statistics.median(column) for column in zip(*(cost(body) for _ in range(5)))]
                      for body in (usual, tenfold))
        report(f"Importing and exporting {name}",
               f"{more[0]:.0f} ms, {more[1]:.0f} MiB at the peak",
               f"{more[0] / less[0]:.1f} × the time and {more[1] / less[1]:.1f} × the memory of a "
               "tenth; target 10, give or take 2",
               more[0] < 12 * less[0] and more[1] < 12 * less[1])
