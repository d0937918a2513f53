"""Imports and exports that are too large for the event loop, and ones that are not whole."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import protos
from harness import until, whole_state
from ray_logs import lines_of, run_id


def many_runs(count, prefix="old"):
    return {"format_version": 1, "runs": [
        {"id": f"{prefix}-{number}", "status": "FINISHED", "start_time_ns": number + 1,
         "name": "x" * 2000} for number in range(count)]}


@pytest.fixture(params=["memory", "disk"])
def flags(request, tmp_path):
    return ["--max-runs", 5000] + ["--state-dir", tmp_path / "state"] * (request.param == "disk")


def test_writes_and_exports_beside_large_imports_lose_nothing_and_see_no_half(start, flags):
    sidecar = start(*flags)
    sidecar.post("/v1/snapshot", many_runs(600))

    def write_and_read_back(run):
        for number in range(15):
            sidecar.put(f"/v1/runs/{run}", {"name": str(number)})
            runs = protos.Snapshot.FromString(sidecar.get("/v1/snapshot").body).runs
            assert {one.id: one.name for one in runs}[run] == str(number)
            assert sum(one.id.startswith("new") for one in runs) % 200 == 0

    def import_and_export():
        for number in range(4):
            assert sidecar.post("/v1/snapshot", many_runs(200, f"new-{number}")).json["runs"] == 200
            assert len(sidecar.get("/api/train/v2/runs/v1").json["train_runs"]) >= 800

    with ThreadPoolExecutor() as pool:
        for work in [pool.submit(import_and_export), *(
                pool.submit(write_and_read_back, f"live-{number}") for number in range(3))]:
            work.result()
    kept = whole_state(sidecar)
    assert len(kept["runs"]) == 1403
    if "--state-dir" in flags:
        sidecar.kill()
        assert whole_state(start(*flags)) == kept


def test_a_large_export_has_the_etag_of_what_it_holds(start, flags):
    sidecar = start(*flags)
    sidecar.post("/v1/snapshot", many_runs(600))
    etag = sidecar.get("/v1/snapshot").headers["ETag"]
    assert sidecar.get("/v1/snapshot", headers={"If-None-Match": etag}).status == 304
    poll = sidecar.send("GET", "/v1/snapshot?wait=1m", headers={"If-None-Match": etag})
    sidecar.put("/v1/runs/new", {})
    assert len(protos.Snapshot.FromString(poll().body).runs) == 601
    assert sidecar.get("/v1/snapshot?format=json", headers={"If-None-Match": "*"}).status == 304


def bytes_queued_by(port):
    """What the kernel holds of the answers that the server on `port` has written."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    own = [row for row in rows if row[1].endswith(f":{port:04X}")]
    return max((int(row[4].split(":")[0], 16) for row in own), default=0)


def test_a_reader_that_pauses_leaves_little_in_the_kernel_and_still_gets_all(start):
    sidecar = start("--max-runs", 5000)
    sidecar.post("/v1/snapshot", many_runs(3000))
    receive = sidecar.send("GET", "/v1/snapshot")
    until(lambda: bytes_queued_by(sidecar.port))
    # The loop answers this only once its write to the reader has returned.
    assert sidecar.get("/livez").status == 200
    assert until(lambda: bytes_queued_by(sidecar.port)) < 512 * 1024
    assert len(protos.Snapshot.FromString(receive().body).runs) == 3000


def test_a_large_import_stands_or_falls_whole_even_if_its_client_leaves(start, flags):
    sidecar = start(*flags)
    sidecar.post("/v1/snapshot", many_runs(100))
    before = whole_state(sidecar)
    spoiled = many_runs(300)
    spoiled["runs"][0]["name"], spoiled["runs"][-1]["id"] = "changed", ".."
    assert "runs[299]" in sidecar.post("/v1/snapshot", spoiled).refusal(400)
    assert whole_state(sidecar) == before
    sidecar.send("POST", "/v1/snapshot", many_runs(2000)).connection.close()
    assert len(whole_state(sidecar)["runs"]) in (100, 2000)


def test_a_large_import_evicts_and_says_how_many(start):
    sidecar = start("--max-runs", 150)
    sidecar.post("/v1/snapshot", many_runs(100))
    assert sidecar.post("/v1/snapshot", many_runs(100, "new")).json["evicted_runs"] == 50
    assert sidecar.metric("rollcall_runs_evicted_total") == 50


def test_a_long_log_of_one_run_counts_for_what_it_leaves(start):
    event = json.loads(lines_of("finish")[0])
    lines = []
    for number in range(160):
        event["event_data"]["name"] = f"{number} " + "\t" * 50000
        lines.append(json.dumps(event))
    sidecar = start("--max-state", "4Mi")
    assert sidecar.post("/v1/snapshot", "\n".join(lines)).json["runs"] == 160
    assert sidecar.get(f"/v1/runs/{run_id('finish')}").json["name"].startswith("159 ")


def test_a_snapshot_that_is_cut_anywhere_is_refused(start):
    source, target = start(), start()
    for run in "ab":
        source.post("/v1/runs", {"id": run})
    snapshot = source.get("/v1/snapshot").body
    for size in range(len(snapshot)):
        assert target.post("/v1/snapshot", snapshot[:size]).status == 400, size
    assert target.get("/v1/runs").json["runs"] == []
    assert "empty" in target.post("/v1/snapshot", b"").refusal(400)


def test_a_snapshot_that_a_program_has_thinned_still_imports(start):
    source = start()
    for run in "ab":
        source.post("/v1/runs", {"id": run})
    snapshot = protos.Snapshot.FromString(source.get("/v1/snapshot").body)
    del snapshot.runs[1], snapshot.history[1]
    assert start().post("/v1/snapshot", snapshot.SerializeToString()).json["runs"] == 1


def test_a_gzipped_log_is_named_as_one(sidecar):
    body = gzip.compress(b"".join(lines_of("finish")))
    assert "gzip" in sidecar.post("/v1/snapshot", body).refusal(400)


@pytest.mark.parametrize("padding", [0, 200000])
def test_a_refused_import_renews_no_lease(sidecar, padding):
    record = sidecar.post("/v1/runs?lease=1s", {"id": "r"}).json
    body = {"format_version": 1, "runs": [{"id": "r", "name": "x" * padding}, {"id": ".."}]}
    assert record["status"] == "INITIALIZING"
    until(lambda: sidecar.post("/v1/snapshot", body).refusal(400)
          and sidecar.get("/v1/runs/r").json["status"] == "ABORTED")
