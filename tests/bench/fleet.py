"""A collector with 20,000 kept runs, 1,000 live jobs and 20 dashboards."""

import asyncio
import contextlib
import tempfile
import time

from google.protobuf import json_format

import protos
from pushes import ADMIN, PUSHER, READER, blame, snapshot
from rig import cpu_seconds, medians, records, report, resident_mib, sidecar, timed

KEPT_RUNS, LIVE_JOBS, DASHBOARDS, NAMESPACES, NODES = 20000, 1000, 20, 40, 500
# These are a chief's defaults: a push in each interval, and its series with every fourth.
INTERVAL_SECONDS, PUSHES_PER_SERIES = 15, 4
WINDOW_SECONDS = INTERVAL_SECONDS * PUSHES_PER_SERIES
SERIES_POINTS = 256
# The limits are those of k8s/collector.
FLAGS = ["--max-runs", 25000, "--max-state", "768Mi", "--read-token", READER,
         "--push-token", PUSHER]
FILTERS = ["namespace=team-5", "status=ERRORED", "label=model%3Dm3", "name=job-7",
           "namespace=team-5&status=ERRORED", "search=gpu_fault"]
ATTEMPT = json_format.ParseDict(
    {"workers": [{"world_rank": worker["world_rank"], "local_rank": worker["world_rank"],
                  "node_ip": "10.0.0.7", "pid": 88, "gpu_ids": [worker["world_rank"]]}
                 for worker in next(records(1))[1]["workers"]]},
    protos.Snapshot().attempts.add())


def push_of(number, status, sequence=1, has_series=True):
    """The first push holds the whole run, and later ones only its progress."""
    is_whole = sequence == 1
    made = snapshot(f"uid-{number}", status if is_whole else None, name=f"job-{number % 20}",
                    namespace=f"team-{number % NAMESPACES}", labels={"model": f"m{number % 8}"},
                    sequence=sequence, base=sequence - 1, interval=INTERVAL_SECONDS,
                    attempts=[status] if is_whole else [],
                    detail="gpu_fault" if status == "ERRORED" else None)
    now = made.taken_at_ns
    if is_whole:
        made.attempts[0].MergeFrom(ATTEMPT)
        for change in ("INITIALIZING", "SCHEDULING", "RUNNING", status):
            made.history.add(run_id="train", time_ns=now + len(made.history), status=change)
    if status == "ERRORED":
        blame(made, node=f"gpu-{number // 5 % NODES}").diagnoses[0].cause.output = "x" * 3000
    made.progress.add(run_id="train", updated_ns=now, step=sequence).metrics.add(
        name="loss", value=0.5, samples=sequence)
    if has_series:
        points = range(sequence, sequence + SERIES_POINTS)
        made.series.add(run_id="train", name="loss", step=points, time_ns=[now] * SERIES_POINTS,
                        value=[1 / point for point in points])
    return made.SerializeToString()


async def call(port, line, token, body=b"", header="", source="127.0.0.1"):
    """Returns the head of the answer."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port, local_addr=(source, 0))
    with contextlib.closing(writer):
        writer.write(f"{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{header}"
                     f"Authorization: Bearer {token}\r\nContent-Length: {len(body)}\r\n\r\n"
                     .encode() + body)
        answer = await reader.read()
    assert answer.split()[1] in (b"200", b"304"), answer
    return answer.split(b"\r\n\r\n")[0].decode()


async def push(port, number, body):
    """Each job has an address of its own, since the rate of pushes is limited for each."""
    await call(port, "POST /v1/push", PUSHER, body,
               source=f"127.1.{number // 250}.{number % 250 + 1}")


async def add_runs(port, numbers, status_of):
    async def sender(share):
        for number in share:
            await push(port, number, push_of(number, status_of(number)))

    await asyncio.gather(*(sender(numbers[first::16]) for first in range(16)))


def add_ended_runs(collector, numbers):
    asyncio.run(add_runs(collector.port, numbers,
                         lambda number: "FINISHED" if number % 5 else "ERRORED"))


async def live_job(port, number):
    await asyncio.sleep(INTERVAL_SECONDS * (number % LIVE_JOBS) / LIVE_JOBS)
    for turn in range(PUSHES_PER_SERIES):
        await push(port, number, push_of(number, "RUNNING", turn + 2,
                                         has_series=turn == number % PUSHES_PER_SERIES))
        if turn < PUSHES_PER_SERIES - 1:
            await asyncio.sleep(INTERVAL_SECONDS)


async def poll(port, targets, seconds_apart, delay):
    await asyncio.sleep(delay)
    headers = dict.fromkeys(targets, "")
    for _ in range(WINDOW_SECONDS // seconds_apart):
        pause = asyncio.create_task(asyncio.sleep(seconds_apart))
        for target in targets:
            head = await call(port, f"GET {target}", READER, header=headers[target])
            headers[target] = "".join(line.replace("ETag", "If-None-Match") + "\r\n"
                                      for line in head.split("\r\n") if line.startswith("ETag"))
        await pause


async def busy_minute(collector):
    """Returns the share of a core that it takes."""
    port, jobs = collector.port, range(KEPT_RUNS, KEPT_RUNS + LIVE_JOBS)
    await add_runs(port, jobs, lambda number: "RUNNING")
    cpu, began = cpu_seconds(collector.process), time.monotonic()
    await asyncio.gather(
        poll(port, ["/metrics"], 15, 0), *(live_job(port, number) for number in jobs),
        *(poll(port, [f"/v1/runs?limit=50&{FILTERS[window % len(FILTERS)]}&_={window}",
                      "/v1/namespaces", "/v1/nodes"], 1, window / DASHBOARDS)
          for window in range(DASHBOARDS)))
    return (cpu_seconds(collector.process) - cpu) / (time.monotonic() - began)


def page_ms(collector, query, expected=50):
    """A write before each read keeps the answer from coming out of the cache."""
    collector.post("/v1/runs", {"id": "probe"}).json
    assert collector.request("DELETE", "/v1/runs/probe").status == 204
    answers = []
    took = timed(lambda: answers.append(collector.get(f"/v1/runs?limit=50&{query}")))
    assert len(answers[0].json["runs"]) == expected, query
    return took


def report_pages(ours):
    with sidecar(*FLAGS, token=ADMIN) as tenth:
        add_ended_runs(tenth, range(KEPT_RUNS // 10))
        page, page_at_tenth = max(
            medians(lambda: page_ms(ours, query), lambda: page_ms(tenth, query), rounds=41)
            for query in FILTERS)
    report("A collector's slowest filtered page of 50, at 20,000 runs", f"{page:.1f} ms",
           f"{page / page_at_tenth:.2f} × the time at 2,000; target 10 ms, and 1 give or take 0.2",
           page < 10 and page < 1.2 * page_at_tenth)
    [search] = medians(lambda: page_ms(ours, "search=nowhere", expected=0), rounds=41)
    report("A search there that matches nothing, and so reads every run", f"{search:.1f} ms")


def report_load(ours):
    share = asyncio.run(busy_minute(ours))
    memory = resident_mib(ours.process, "VmHWM")
    assert ours.metric('rollcall_runs{status="RUNNING"}') == LIVE_JOBS
    assert ours.metric("rollcall_runs_evicted_total") == 0
    report("That collector with 1,000 live jobs and 20 dashboards",
           f"{share:.1%} of a core, {memory:.0f} MiB at the peak",
           f"{ours.metric('rollcall_state_bytes') / 2**20:.0f} MiB of `--max-state`; "
           "target 50%, 512 MiB", share < 0.5 and memory < 512)


def report_restart(state):
    began = time.monotonic()
    with sidecar(*FLAGS, "--state-dir", state, token=ADMIN) as ours:
        assert ours.get("/livez").status == 200
        probe = time.monotonic() - began
        namespaces = ours.get("/v1/namespaces").json["namespaces"]
        whole = time.monotonic() - began
        assert sum(namespace["runs"] for namespace in namespaces) == KEPT_RUNS + LIVE_JOBS
        report("Its restart",
               f"Probes answer after {probe * 1000:.0f} ms; whole after {whole:.1f} s",
               "target 1 s, 10 s", probe < 1 and whole < 10)
        size = len(ours.get("/v1/snapshot?format=json").body) / 2**20
        report(f"Its whole state as {size:.0f} MiB of JSON",
               f"{resident_mib(ours.process, 'VmHWM'):.0f} MiB at the peak")


def collector():
    with tempfile.TemporaryDirectory() as state:
        with sidecar(*FLAGS, "--state-dir", state, token=ADMIN) as ours:
            add_ended_runs(ours, range(KEPT_RUNS))
            report_pages(ours)
            report_load(ours)
        report_restart(state)
