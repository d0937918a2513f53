"""What a collector makes of pushes: late, repeated, hostile and too many."""

import time

import pytest

import protos
from harness import Client, until, whole_state
from job import attempts_of
from pushes import (PUSHER, SECOND, blame, outcomes_of, push, runs_of, send, snapshot,
                    start_collector)


@pytest.fixture
def collector(start):
    return start_collector(start)


def run_of(collector, uid="u"):
    return collector.get(f"/v1/runs/{uid}").json


def test_a_late_or_repeated_push_never_turns_a_run_back(collector):
    assert push(collector, "u", attempts=["RUNNING"]) == 1
    assert push(collector, "u", "ERRORED", sequence=3, attempts=["ERRORED"]) == 3
    ended = whole_state(collector)
    for sequence in (1, 2, 3):
        assert push(collector, "u", sequence=sequence, attempts=["RUNNING"]) == 3
    assert whole_state(collector) == ended


def test_changes_are_taken_only_on_top_of_the_push_that_they_follow(collector):
    assert "all of the run" in send(collector, snapshot("u", sequence=2, base=1)).refusal(409)
    assert not runs_of(collector)
    push(collector, "u", attempts=["RUNNING"])
    send(collector, snapshot("u", sequence=5, base=4)).refusal(409)
    assert push(collector, "u", "RESTARTING", sequence=5, base=1) == 5
    assert (run_of(collector)["status"], attempts_of(run_of(collector))) == (
        "RESTARTING", ["RUNNING"])


def test_a_push_with_no_news_stores_nothing(collector):
    push(collector, "u")
    revision = collector.get("/v1/runs").json["revision"]
    assert push(collector, "u", None, sequence=2, base=1) == 1
    assert collector.get("/v1/runs").json["revision"] == revision


def test_a_new_chief_adds_its_attempts_after_the_old_ones(collector):
    send(collector, blame(snapshot("u", attempts=["ERRORED", "RUNNING"]))).json
    started = run_of(collector)["start_time_ns"]
    push(collector, "u", "SCHEDULING", source=2)
    second = snapshot("u", "ERRORED", source=2, sequence=2, attempts=["ERRORED"])
    send(collector, blame(second, "DISK")).json
    assert push(collector, "u", sequence=9, attempts=["RUNNING"]) == 0

    run = run_of(collector)
    assert (run["status"], run["start_time_ns"]) == ("ERRORED", started)
    assert [(attempt["attempt_id"], attempt["status"]) for attempt in run["attempts"]] == [
        ("attempt-1", "ERRORED"), ("attempt-2", "ABORTED"), ("attempt-3", "ERRORED")]
    for attempt, kind in ((1, "gpu_fault"), (3, "disk")):
        diagnosis = collector.get(f"/v1/runs/u/diagnosis?attempt={attempt}").json
        assert (diagnosis["attempt"], diagnosis["cause"]["kind"]) == (attempt, kind)


def test_a_chief_that_takes_up_an_attempt_makes_no_second_one(collector):
    send(collector, blame(snapshot("u", attempts=["ERRORED", "RUNNING"]))).json
    resumed = snapshot("u", source=2, attempts=["RUNNING"] * 2, continues_attempts=True)
    send(collector, blame(resumed, "UNKNOWN")).json
    assert attempts_of(run_of(collector)) == ["ERRORED", "RUNNING"]
    assert collector.get("/v1/runs/u/diagnosis?attempt=1").json["cause"]["kind"] == "gpu_fault"


def test_a_silent_job_is_aborted_and_a_later_push_takes_it_up(collector):
    push(collector, "u", interval=0.05, attempts=["RUNNING"])
    until(lambda: run_of(collector)["status"] == "ABORTED")
    assert "stopped pushing with no outcome" in run_of(collector)["status_detail"]
    assert outcomes_of(collector) == {("team-a", "train", "silent", "none"): 1}

    push(collector, "u", attempts=["RUNNING"])
    send(collector, snapshot("u", None, sequence=2, base=1)).refusal(409)
    assert run_of(collector)["status"] == "ABORTED"
    push(collector, "u", sequence=3, attempts=["RUNNING"])
    run = run_of(collector)
    assert (run["status"], run["end_time_ns"], attempts_of(run)) == ("RUNNING", None, ["RUNNING"])
    assert collector.get("/v1/runs/u/history").json["history"][-1]["status"] == "RUNNING"
    assert outcomes_of(collector) == {}


def verdict(kind, reporter, member=0, source=1):
    return blame(snapshot("u", source=source, is_verdict=True), kind, reporter=reporter,
                 member=member)


def test_the_verdict_of_the_member_that_knows_most_stands(collector):
    late = snapshot("u", sequence=2, attempts=["RUNNING"])
    push(collector, "u", attempts=["RUNNING"])
    for made, kept in [(verdict(None, 1), None), (verdict("VANISHED", 2), "vanished"),
                       (verdict("KILLED", 4), "vanished"), (verdict("DISK", 3, 3), "disk"),
                       (verdict("VANISHED", 1), "disk")]:
        send(collector, made).json
        assert runs_of(collector)["u"]["diagnosis"]["kind"] == kept
    send(collector, late).refusal(409)
    run = run_of(collector)
    assert (run["status"], attempts_of(run)) == ("ERRORED", ["ERRORED"])
    assert run["status_detail"] == run["attempts"][0]["status_detail"] == "DISK on gpu-7"
    assert outcomes_of(collector) == {("team-a", "train", "failed", "disk"): 1}


def test_a_member_cannot_overrule_its_chief_or_a_later_one(collector):
    send(collector, blame(snapshot("u", "ERRORED", attempts=["ERRORED"]))).json
    send(collector, verdict("DISK", 3, 3)).json
    assert runs_of(collector)["u"]["diagnosis"]["kind"] == "gpu_fault"
    push(collector, "u", source=2, attempts=["RUNNING"])
    send(collector, verdict("DISK", 3, 3)).json
    assert run_of(collector)["status"] == "RUNNING"


def test_a_push_cannot_touch_a_run_that_is_not_its_own(collector):
    collector.put("/v1/runs/mine", {"status": "RUNNING"})
    push(collector, "u")
    before = whole_state(collector)
    assert "not pushed" in send(collector, snapshot("mine", "ERRORED")).refusal(403)
    assert "--job-uid" in send(collector, snapshot("u", namespace="team-b", source=2)).refusal(403)
    assert whole_state(collector) == before

    smuggling = snapshot("v", attempts=["RUNNING"])
    smuggling.runs[0].id = smuggling.attempts[0].run_id = smuggling.origins[0].run_id = "mine"
    smuggling.supervision.add(run_id="mine", lease_ns=1)
    smuggling.origins[0].collected.outcome = 2
    send(collector, smuggling).json
    assert run_of(collector, "mine")["attempts"] == [] and len(run_of(collector, "v")["attempts"])
    assert [lease["run_id"] for lease in whole_state(collector)["supervision"]] == ["u", "v"]


def without(made, field):
    made.ClearField(field)
    return made


def with_two_runs():
    made = snapshot("u")
    made.runs.add(id="other")
    return made


@pytest.mark.parametrize("body, status, words", [
    (b"", 400, "format_version"),
    (b'{"runs": []}', 400, "protobuf"),
    (snapshot("u").SerializeToString()[:-3], 400, "protobuf"),
    (without(snapshot("u"), "push"), 400, "/v1/snapshot"),
    (without(snapshot("u", attempts=["RUNNING"]), "runs"), 400, "expected the run"),
    (with_two_runs(), 400, "one run"),
    (snapshot(""), 400, "id"),
    (snapshot(".."), 400, "path"),
    (snapshot("a\nb"), 400, "one line"),
    (snapshot("u", interval=0), 400, "interval_ns"),
    (snapshot("u", is_verdict=True), 400, "verdict"),
    (snapshot("u", namespace="a\nb"), 400, "namespace"),
    (snapshot("u", labels={str(number): "" for number in range(17)}), 400, "labels"),
    (snapshot("u", attempts=["RUNNING"] * 5000), 413, "more parts"),
    (b"\0" * (2 * 2**20 + 1), 413, "2 MiB"),
], ids=range(15))
def test_a_bad_push_is_refused_and_changes_nothing(collector, body, status, words):
    before = whole_state(collector)
    body = body if isinstance(body, bytes) else body.SerializeToString()
    assert words in Client(collector.port, PUSHER).post("/v1/push", body).refusal(status)
    assert whole_state(collector) == before


def test_an_address_that_pushes_too_fast_slows_only_itself(collector):
    large = snapshot("").SerializeToString() + b"\xfa\x7f\x80\x80\x78" + bytes(0x1E0000)
    flooder = Client(collector.port, PUSHER)
    answer = until(lambda: (sent := flooder.post("/v1/push", large, source="127.0.0.6")).status
                   == 429 and sent)
    assert "127.0.0.6" in answer.refusal(429) and answer.headers["Retry-After"]
    assert push(collector, "u") == 1


@pytest.mark.parametrize("status", ["FINISHED", "RUNNING"])
@pytest.mark.parametrize("limit, detail", [("--max-runs=40", ""),
                                           ("--max-state=512Ki", "x" * 5000)],
                         ids=["runs", "bytes"])
@pytest.mark.parametrize("invents_namespaces", [False, True])
def test_a_flood_leaves_another_namespace_its_share(start, status, limit, detail,
                                                    invents_namespaces):
    collector = start_collector(start, limit)
    for number in range(25):
        push(collector, f"old-{number}", "ERRORED", detail=detail)
    statuses = {send(collector, snapshot(f"flood-{number}", status, detail=detail,
                                         namespace=f"b{number * invents_namespaces}")).status
                for number in range(150)}
    assert len(runs_of(collector, "namespace=team-a")) >= (1 if invents_namespaces else 19)
    replaces_its_own = status == "FINISHED" and not invents_namespaces
    assert statuses == ({200} if replaces_its_own else {200, 507})
    assert bool(collector.metric("rollcall_pushes_without_room_total")) != replaces_its_own
    if not invents_namespaces:
        push(collector, "newcomer", namespace="team-c")


def test_filters_narrow_the_list_and_page_through_it(collector):
    for number in range(12):
        push(collector, f"u{number}", "ERRORED" if number % 2 else "RUNNING",
             namespace=f"ns{number % 3}", name=f"job{number % 4}", detail=f"Detail <{number}>",
             labels={"team": "nlp", "size": str(number // 6)})
    for query, numbers in [
        ("namespace=ns0", [9, 6, 3, 0]), ("name=job1&status=ERRORED", [9, 5, 1]),
        ("label=team=nlp&label=size%3D1&namespace=ns1", [10, 7]), ("search=detail+<1", [11, 10, 1]),
        ("namespace=ns", []), ("name=job1&name=job2", []), ("label=team=", []),
    ]:
        found, after = [], ""
        while after is not None:
            page = collector.get(f"/v1/runs?{query}&limit=2&after={after}").json
            found, after = found + [run["id"] for run in page["runs"]], page["next"]
        assert found == [f"u{number}" for number in numbers], query
    assert "KEY=VALUE" in collector.get("/v1/runs?label=team").refusal(400)

    answer = collector.get("/v1/namespaces")
    assert answer.json == {"is_collector": True, "team": None, "namespaces": [
        {"namespace": f"ns{number}", "runs": 4, "stalled": 0,
         "statuses": {"RUNNING": 2, "ERRORED": 2}}
        for number in range(3)]}
    held = collector.send("GET", "/v1/namespaces?wait=60s",
                          headers={"If-None-Match": answer.headers["ETag"]})
    assert collector.request("DELETE", "/v1/runs/u1").status < 300
    assert held().json["namespaces"][2]["runs"] == 3


def test_the_public_cannot_read_a_detail_by_searching_for_it(start):
    collector = start_collector(start, "--public-read")
    send(collector, blame(snapshot("u", "ERRORED", detail="hunter2"))).json
    public = Client(collector.port)
    assert runs_of(collector, "search=hunter") and not runs_of(public, "search=hunter")
    assert runs_of(public)["u"]["diagnosis"] == {
        "state": "failed", "kind": "gpu_fault", "node": "gpu-7", "summary": None}


def test_a_machine_is_counted_once_for_each_job_that_it_broke(collector):
    twice = blame(blame(snapshot("a", attempts=["ERRORED"] * 2)), "DISK", attempt=2)
    for made in (twice, blame(snapshot("b")), blame(snapshot("c"), "VANISHED", "gpu-1"),
                 blame(snapshot("d"), "EXCEPTION", "gpu-1"),
                 blame(snapshot("e"), "GPU_OUT_OF_MEMORY", "gpu-2")):
        send(collector, made).json
    nodes = collector.get("/v1/nodes").json["nodes"]
    assert [(node["node"], node["jobs_blamed"], node["kinds"]) for node in nodes] == [
        ("gpu-7", 2, ["gpu_fault", "disk"]), ("gpu-1", 1, ["vanished"])]
    assert collector.get("/v1/nodes?limit=1").json["nodes"] == nodes[:1]
    assert collector.metric('rollcall_node_jobs_blamed{job_node="gpu-7"}') == 2


def test_a_failure_is_an_outcome_even_if_the_job_goes_on(collector):
    send(collector, blame(snapshot("u", attempts=["ERRORED", "RUNNING"]))).json
    push(collector, "u", "FINISHED", sequence=2, base=1)
    push(collector, "ray", "ERRORED", name='a"b')
    old = snapshot("old", "ERRORED")
    old.runs[0].end_time_ns = time.time_ns() - 7200 * SECOND
    send(collector, old).json
    assert outcomes_of(collector) == {("team-a", "train", "failed", "gpu_fault"): 1,
                                      ("team-a", "train", "finished", "none"): 1,
                                      ("team-a", r'a\"b', "failed", "unknown"): 1}


def test_outcomes_have_bounded_labels_and_lose_no_count(collector):
    push(collector, "first", "ERRORED")
    for number in range(100):
        push(collector, f"x{number}", "ERRORED", namespace="noisy", name=f"job{number}")
    assert ("team-a", "train", "failed", "unknown") in outcomes_of(collector)
    assert outcomes_of(collector)["noisy", "(others)", "failed", "unknown"] == 75
    for number in range(600):
        push(collector, f"y{number}", "ERRORED", namespace=f"ns{number}")
    assert sum(outcomes_of(collector).values()) == 701
    assert len(collector.get("/metrics").text.splitlines()) < 700


def test_a_restart_and_a_snapshot_keep_what_was_collected(start, tmp_path):
    first = start_collector(start, "--state-dir", tmp_path / "state")
    send(first, blame(snapshot("u", "ERRORED", sequence=5, labels={"k": "v"}))).json
    push(first, "live")
    before, exported = whole_state(first), first.get("/v1/snapshot?format=proto").body
    assert protos.Snapshot.FromString(exported).origins[0].labels == {"k": "v"}
    first.kill()
    restarted = start_collector(start, "--state-dir", tmp_path / "state")
    copy = start_collector(start)
    copy.post("/v1/snapshot", exported)
    for collector in (restarted, copy):
        assert push(collector, "u", sequence=4) == 5
        assert push(collector, "live", None, sequence=2, base=1) == 1
        assert whole_state(collector) == before
        assert list(runs_of(collector, "label=k=v")) == ["u"]
        assert outcomes_of(collector) == {("team-a", "train", "failed", "gpu_fault"): 1}
