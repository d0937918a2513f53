"""Pushes made by hand, and a collector to send them to."""

import re
import time

import protos
from harness import Client

ADMIN, READER, PUSHER = "admin-token", "read-token", "push-token"
SECOND = 10**9
LONG_AGO = time.time_ns() - 10**5 * SECOND


def start_collector(start, *flags, **options):
    return start("--read-token", READER, "--push-token", PUSHER, *flags, token=ADMIN, **options)


def pushing_to(collector, namespace="team-a"):
    """A job's flags."""
    return ["--collector", collector.url, "--collector-token", PUSHER, "--namespace", namespace]


def snapshot(uid, status="RUNNING", *, namespace="team-a", name="train", source=1, sequence=1,
             base=0, interval=100, attempts=(), labels=None, detail=None, **push):
    """`attempts` are statuses. A later source is one with a higher number."""
    now = time.time_ns()
    made = protos.Snapshot(format_version=1, taken_at_ns=now)
    made.push.MergeFrom(type(made.push)(
        run_id=uid, source=source, source_began_ns=LONG_AGO + 60 * SECOND * (source % 1000),
        sequence=sequence, base_sequence=base, interval_ns=int(interval * SECOND), **push))
    made.origins.add(namespace_name=namespace, labels=labels or {})
    if status:
        run = made.runs.add(id="train", name=name, status=status, start_time_ns=now,
                            status_detail=detail)
        if status in ("FINISHED", "ERRORED", "ABORTED"):
            run.end_time_ns = now
    for number, attempt in enumerate(attempts, 1):
        made.attempts.add(run_id="train", attempt_id=f"attempt-{number}", status=attempt)
    return made


def blame(made, kind="GPU_FAULT", node="gpu-7", attempt=1, reporter=0, member=0):
    diagnosis = made.diagnoses.add(
        run_id="train", attempt=attempt, attempt_id=f"attempt-{attempt}", state="FAILED",
        is_final=True, summary=f"{kind} on {node}", reporter=reporter)
    if kind:
        diagnosis.cause.MergeFrom(type(diagnosis.cause)(
            role="CAUSE", kind=kind, node=node, member=member, time_ns=time.time_ns()))
    return made


def send(collector, made, **options):
    return Client(collector.port, PUSHER).post("/v1/push", made.SerializeToString(), **options)


def push(collector, *args, **options):
    return send(collector, snapshot(*args, **options)).json["sequence"]


def runs_of(collector, query=""):
    return {run["id"]: run for run in collector.get(f"/v1/runs?limit=1000&{query}").json["runs"]}


def outcomes_of(collector):
    rows = re.findall(r'^rollcall_recent_outcomes{job_namespace="(.*)",job_name="(.*)",'
                      r'outcome="(\w+)",kind="(\w+)"} (\d+)$', collector.get("/metrics").text, re.M)
    assert len({row[:4] for row in rows}) == len(rows)
    return {row[:4]: int(row[4]) for row in rows}
