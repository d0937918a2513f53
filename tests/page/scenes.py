"""Jobs and collectors for the page to show."""

import time

import protos
import samples
from harness import free_port, until

SECOND = 10**9
MARKUP = '<script>alert(1)</script><img src=x onerror="alert(2)">'
NAN_TRACEBACK = '''step 41: loss 2.31
Traceback (most recent call last):
  File "/app/train.py", line 131, in <module>
    main()
  File "/app/train.py", line 64, in step
    raise ValueError("loss is NaN")
ValueError: loss is NaN
'''
PEER_TRACEBACK = '''Traceback (most recent call last):
  File "/app/train.py", line 70, in step
    dist.all_reduce(loss)
RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.7]:4242
'''
SETTINGS = {
    "framework_versions": {"torch": "2.13.0", "ray": "2.54.0"},
    "run_settings": {
        "train_loop_config": {"optimizer": {"name": "adamw", "lr": 0.0003, "betas": [0.9, 0.95]},
                              "resume_from": None, "shuffle": False,
                              **{f"width_{layer}": 64 * layer for layer in range(1, 7)}},
        "scaling_config": {"num_workers": 4, "use_gpu": True, "resources_per_worker": {"GPU": 1}},
        "run_config": {"storage_path": "s3://checkpoints/bert"}}}


def start_job(start, *flags, size=3, **options):
    """The sidecars of a job that is running, on machines gpu-10 and up."""
    port = free_port()
    members = [start("--job", "bert", "--node-rank", rank, "--num-nodes", size, "--linger", 0,
                     "--chief", f"127.0.0.1:{port}", "--node-name", f"gpu-{10 + rank}", *flags,
                     port=0 if rank else port, env={"HOSTNAME": f"bert-{rank}"}, **options)
               for rank in range(size)]
    assert members[0].get("/v1/wait?for=roster").status == 200
    return members


def fail_job(members, culprit=1, traceback=NAN_TRACEBACK):
    """The victims are heard first."""
    for member in sorted(members, key=lambda member: member is members[culprit]):
        detail = traceback if member is members[culprit] else PEER_TRACEBACK
        assert member.post("/v1/task/exit", {"code": 1, "detail": detail}).json

    def verdict():
        diagnosis = members[0].get("/v1/diagnosis").json
        return (diagnosis["is_final"] and (diagnosis["cause"] or {}).get("member") == culprit
                and diagnosis)

    return until(verdict)


def retry_job(members):
    attempt = members[0].get("/v1/roster").json["attempt"]
    for member in members:
        assert member.post("/v1/task", {}).json
    until(lambda: members[0].get("/v1/roster").json["attempt"] > attempt)


def group(role, kind, **known):
    unknown = ("ranks members rank member local_rank host node pid time_ns exit_code signal line "
               "evidence stack output")
    return {"role": role, "kind": kind, "count": 1, **dict.fromkeys(unknown.split()), **known}


def large_stall(size=4096, culprit=2917):
    """The roster and the diagnosis of a job in which one rank has hung for five minutes."""
    since = time.time_ns() - 300 * SECOND
    members = [{"rank": rank, "host": f"bert-{rank}", "node": f"gpu-{rank // 8}", "ip": "10.1.0.1",
                "state": "present", "exit_code": None, "signal": None, "step": 120,
                "progress_ns": since} for rank in range(size)]
    others = f"0-{culprit - 1},{culprit + 1}-{size - 1}"
    shared = ["train.py:131 in <module>", "train.py:90 in main"]
    return {
        "roster": {**samples.large_roster(size), "members": members, "slowest_rank": None},
        "diagnosis": {
            "job": "bert", "attempt": 1, "state": "stalled", "is_final": False,
            "summary": f"Rank {culprit} (bert-{culprit}, on node gpu-{culprit // 8}) hung: it is "
                       f"at data.py:52 in read_shard. {size - 1} other ranks were left waiting.",
            "cause": group("cause", "hang", rank=culprit, member=culprit, ranks=str(culprit),
                           members=str(culprit), host=f"bert-{culprit}", time_ns=since,
                           node=f"gpu-{culprit // 8}", stack=[*shared, "data.py:52 in read_shard"]),
            "others": [group("victim", "waiting", count=size - 1, ranks=others, members=others,
                             time_ns=since,
                             stack=[*shared, "distributed_c10d.py:2935 in all_reduce"])]}}


NAMESPACES = ["vision", "speech", "llm-pretrain"]
# Job n fares as line n of these, round and round: its status, and any state, kind and words.
FATES = [
    ("RUNNING",), ("FINISHED",),
    ("ERRORED", "FAILED", "GPU_FAULT", "had a GPU fault: uncorrectable ECC error encountered"),
    ("FINISHED",), ("RUNNING", "STALLED", "HANG", "hung: it is at data.py:52 in read_shard"),
    ("FINISHED",), ("ERRORED", "FAILED", "EXCEPTION", "raised ValueError: loss is NaN"),
    ("FINISHED",), ("ABORTED",), ("FINISHED",),
]


def add_collected_job(snapshot, number, began):
    status, *trouble = FATES[number % len(FATES)]
    run_id = f"uid-{number}"
    run = snapshot.runs.add(id=run_id, name=f"train-{number}", status=status, start_time_ns=began)
    origin = snapshot.origins.add(run_id=run_id, namespace_name=NAMESPACES[number % 3],
                                  labels={"team": "red" if number % 4 else "blue"})
    origin.collected.SetInParent()
    if status == "RUNNING":
        snapshot.progress.add(run_id=run_id, updated_ns=began, percent=number * 7 % 100)
    else:
        run.end_time_ns = began + 50 * SECOND
    if not trouble:
        return
    state, kind, words = trouble
    node = f"gpu-{number // 10 % 4 * (number // 10 % 3) + 17}"
    summary = f"Rank 11 (train-{number}-1, on node {node}) {words}. 15 other ranks were affected."
    snapshot.diagnoses.add(
        run_id=run_id, attempt_id="attempt-1", attempt=1, job=run.name, state=state,
        is_final=True, summary=summary,
        cause={"role": "CAUSE", "kind": kind, "count": 1, "rank": 11, "ranks": "11", "node": node,
               "time_ns": began, "stack": ["train.py:131 in <module>", "train.py:64 in step"]})
    if status == "ERRORED":
        run.status_detail = summary
        collected = origin.collected
        collected.failure_ns, collected.failed_attempt_id = run.end_time_ns, "attempt-1"
        collected.failure_kind = snapshot.diagnoses[-1].cause.kind


def start_collector(start, jobs, *flags, **options):
    """Job 0 is the newest, and they began a minute apart."""
    collector = start("--push-token", "push", "--trust-loopback", "--max-runs", 20000, *flags,
                      **{"token": "secret", **options})
    snapshot = protos.Snapshot(format_version=1)
    now = time.time_ns()
    for number in reversed(range(jobs)):
        add_collected_job(snapshot, number, now - (number + 1) * 60 * SECOND)
    assert collector.post("/v1/snapshot", snapshot.SerializeToString()).json["runs"] == jobs
    return collector
