"""Servers on one core, load on another, and the usual workload."""

import contextlib
import ctypes
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import Client, Sidecar, free_port, until, vectors

HERE = Path(__file__).resolve().parent
SERVER_CORE, LOAD_CORE = (str(core) for core in sorted(os.sched_getaffinity(0))[:2])
ROUNDS = int(os.environ.get("ROUNDS", 5))
SECONDS = 1

misses = []


def records(count, workers=8):
    """Runs with one attempt each, as the captured Ray wrote them. 100 of them make about 461 KB."""
    run, attempt = (next(case["input"] for case in vectors("ray-v4.jsonl") if case["name"] == name)
                    for name in ("run-upstream-mock", "attempt-running"))
    worker = {**attempt["workers"][0], "log_file_path": "/tmp/ray/logs/train/" + "w" * 140}
    for number in range(count):
        run_id = f"run-{number}"
        yield ({**run, "id": run_id, "run_settings": None,
                "start_time_ns": run["start_time_ns"] + number},
               {**attempt, "run_id": run_id, "resources": attempt["resources"][:1] * workers,
                "workers": [{**worker, "world_rank": rank} for rank in range(workers)]})


def workload(count, workers=8):
    runs, attempts = zip(*records(count, workers))
    return json.dumps({"format_version": 1, "runs": runs, "attempts": attempts})


@contextlib.contextmanager
def sidecar(*flags, runs=0, **options):
    with tempfile.TemporaryDirectory() as home:
        server = Sidecar(Path(home) / "log", flags, prefix=["taskset", "-c", SERVER_CORE], cwd=home,
                         **options)
        try:
            server.await_listening()
            if runs:
                assert server.post("/v1/snapshot", workload(runs)).json["runs"] == runs
            yield server
            server.stop()
        finally:
            server.kill()


def place_in_pair(rank, port):
    """The variables of one member of a job of two, whose chief listens on `port`."""
    return {"ROLLCALL_JOB": "bench", "HOSTNAME": f"bench-{rank}", "ROLLCALL_LINGER": "0",
            "ROLLCALL_NODE_RANK": str(rank), "ROLLCALL_NUM_NODES": "2",
            "ROLLCALL_CHIEF": f"127.0.0.1:{port}"}


@contextlib.contextmanager
def as_in_manifest():
    """A chief and a member, set up as by k8s/sidecar/sidecar.yaml but listening on loopback."""
    port = free_port()
    with tempfile.NamedTemporaryFile("w") as token, contextlib.ExitStack() as stack:
        print(os.urandom(16).hex(), file=token, flush=True)
        settings = {"ROLLCALL_TOKEN_FILE": token.name, "ROLLCALL_TRUST_LOOPBACK": "true",
                    "ROLLCALL_STATE_DIR": "state", "ROLLCALL_MAX_STATE": "32Mi"}
        pair = [stack.enter_context(sidecar(binary=os.environ["ROLLCALL_STATIC"],
                                            port=0 if rank else port,
                                            env={**settings, **place_in_pair(rank, port)}))
                for rank in range(2)]
        for member in pair:
            assert member.get("/v1/wait?for=roster").status == 200
        yield pair


def fill(server):
    """Stores ended runs until one is evicted."""
    for run, attempt in records(1000, 256):
        path = f"/v1/runs/{run['id']}"
        server.put(path, {**run, "status": "FINISHED"}).json
        server.put(f"{path}/attempts/{attempt['attempt_id']}", attempt).json
        if server.metric("rollcall_runs_evicted_total"):
            return


@contextlib.contextmanager
def nginx(files, small="ok"):
    """One worker, with `return 200` at /small and each of `files` at its name."""
    port = free_port()
    with tempfile.TemporaryDirectory() as home:
        for name, data in files.items():
            (Path(home) / name).write_bytes(data)
        temporary = "".join(f"{kind}_temp_path {home};"
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (Path(home) / "conf").write_text(f"""
            daemon off; master_process off; pid {home}/pid; events {{ worker_connections 4096; }}
            http {{ access_log off; sendfile on; tcp_nopush on; keepalive_requests 100000000;
                default_type application/json; {temporary}
                server {{ listen 127.0.0.1:{port}; root {home};
                    location = /small {{ return 200 '{small}'; }} }} }}""")
        program = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
        process = subprocess.Popen(["taskset", "-c", SERVER_CORE, program, "-e", "stderr",
                                    "-c", f"{home}/conf"])
        try:
            until(lambda: is_open(port))
            server = Client(port)
            server.process = process
            yield server
        finally:
            process.terminate()
            process.wait()


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_wrk(url, connections=32, seconds=SECONDS, header=None, script=()):
    """`script` is a mode of load.lua, with its arguments."""
    return subprocess.Popen(
        ["taskset", "-c", LOAD_CORE, "wrk", "-t1", f"-c{connections}", f"-d{seconds}s",
         "--timeout", "30s", *(["-H", header] if header else []),
         *(["-s", HERE / "load.lua"] if script else []), url, *map(str, script)],
        stdout=subprocess.PIPE, text=True)


def rate_of(process):
    report = process.communicate()[0]
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])


def wrk(url, **options):
    return rate_of(start_wrk(url, **options))


def timed(action):
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def medians(*measurements, rounds=ROUNDS):
    """Takes the measurements in turn, round after round, so that drift hits them all alike."""
    taken = [[measure() for measure in measurements] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*taken)]


def status_field(process, name):
    return int(re.search(rf"^{name}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text(),
                         re.M)[1])


def resident_mib(process, field="VmRSS"):
    return status_field(process, field) / 1024


def cpu_seconds(process):
    """Counts every thread, and those that have ended."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock)):
        raise ProcessLookupError(process.pid)
    return time.clock_gettime(clock.value)


def report(work, figure, compared="", met=None):
    """`met` is None for a figure that has no target."""
    print(f"| {work} | {figure} | {compared} |", flush=True)
    if met is not None and not met:
        misses.append(f"{work}: {figure} ({compared})")
