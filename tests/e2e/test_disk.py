"""A disk that hangs, fails or loses power, on command."""

import http.client
import itertools
import select
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import PATIENCE, free_port, until, whole_state
from job import attempts_of, await_run, pause_until, roster_of
from openapi import CheckedClient
from pushes import push, pushing_to, runs_of, send, snapshot, start_collector
from ray_logs import lines_of, status_of


class Disk:
    def __init__(self, folder, library):
        self.folder, self.state, self.synced = folder, folder / "state", folder / "synced"
        self.synced.mkdir(parents=True)
        self.env = {"LD_PRELOAD": str(library), "DISK": str(folder),
                    "ASAN_OPTIONS": "verify_asan_link_order=0"}

    def hang(self):
        (self.folder / "hang").touch()

    def await_hanging(self):
        until((self.folder / "hanging").exists)

    def fail(self):
        (self.folder / "fail").touch()

    def mend(self):
        for name in ("fail", "hang"):
            (self.folder / name).unlink(missing_ok=True)


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("disk") / "disk.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", path,
                    Path(__file__).with_name("disk.c")], check=True)
    return path


@pytest.fixture
def disk(tmp_path, library, start, new_job):
    """It asks for the sidecars' fixtures so as to be mended before they are stopped."""
    disk = Disk(tmp_path / "disk", library)
    yield disk
    disk.mend()


def start_on(start, disk, *flags, **options):
    sidecar = start("--state-dir", disk.state, *flags, env=disk.env, **options)
    assert sidecar.get("/v1/wait?for=storage").status == 200
    return sidecar


def run_ids(sidecar):
    return sorted(run["id"] for run in sidecar.get("/v1/runs").json["runs"])


def is_answered(receive):
    return bool(select.select([receive.connection.sock], [], [], 0)[0])


def test_a_power_cut_loses_no_acknowledged_write(start, disk):
    sidecar = start_on(start, disk, port=free_port())
    acknowledged = {}

    def report(run):
        sidecar.post("/v1/runs", {"id": run})
        with pytest.raises((OSError, http.client.HTTPException)):
            for step in itertools.count():
                sidecar.post(f"/v1/runs/{run}/progress", {"step": step, "metrics": {"a": 1}}).json
                acknowledged[run] = step

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(report, f"run-{number}") for number in range(8)]
        try:
            until(lambda: len(acknowledged) == 8 and min(list(acknowledged.values())) >= 20)
        finally:
            sidecar.kill()
    for client in clients:
        client.result()

    survivor = start("--state-dir", disk.synced)
    for run, step in acknowledged.items():
        steps = survivor.get(f"/v1/runs/{run}/progress").json["series"]["a"]["step"]
        assert steps[0] == 0 and steps[-1] >= step


def test_a_power_cut_keeps_the_environment_an_exit_and_an_import(start, disk):
    flags = "--chief", "127.0.0.1:1", "--job", "bert"
    sidecar = start_on(start, disk, *flags)
    sidecar.post("/v1/snapshot", {"format_version": 1, "runs": [{"id": "r", "name": "x" * 200000}]})
    task = sidecar.post("/v1/task", {"NODE_RANK": "0", "NNODES": "2", "MASTER_ADDR": "a"}).json
    answer = sidecar.post("/v1/task/exit", {"code": 3})
    assert "X-Rollcall-Not-Stored" not in answer.headers
    sidecar.kill()
    survivor = start("--state-dir", disk.synced, *flags)
    assert "r" in run_ids(survivor) and survivor.get("/v1/task").json == task
    assert roster_of(survivor)["first_failure"]["exit_code"] == 3


def test_a_hung_disk_holds_writes_unseen_and_never_refuses_the_one_on_its_way(start, disk):
    sidecar = start_on(start, disk)
    sidecar.put("/v1/runs/before", {})
    disk.hang()
    on_its_way = sidecar.send("PUT", "/v1/runs/first", {})
    disk.await_hanging()
    queued = sidecar.send("PUT", "/v1/runs/second", {})
    repeated = sidecar.send("PUT", "/v1/runs/first", {})
    for path in ("/livez", "/readyz", "/metrics", "/v1/task", "/v1/snapshot"):
        assert sidecar.get(path).status == 200
    assert run_ids(sidecar) == ["before"]

    for write in (queued, repeated, sidecar.send("PUT", "/v1/runs/third", {})):
        assert "has not answered" in write().refusal(503)
    assert sidecar.get("/readyz?for=storage").status == 503
    assert run_ids(sidecar) == ["before"] and not is_answered(on_its_way)

    disk.mend()
    assert on_its_way().status == 201
    assert sidecar.put("/v1/runs/after", {}).status == 201
    assert run_ids(sidecar) == ["after", "before", "first"]
    sidecar.kill()
    assert run_ids(start("--state-dir", disk.synced)) == ["after", "before", "first"]


def test_a_sidecar_stops_on_a_hung_disk_without_a_word_on_the_write(start, disk):
    sidecar = start_on(start, disk)
    disk.hang()
    on_its_way = sidecar.send("PUT", "/v1/runs/r", {})
    disk.await_hanging()
    sidecar.process.terminate()
    with pytest.raises(ConnectionError):
        on_its_way()
    assert sidecar.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("first_body", [{"id": "r"}, {"id": "r", "name": "x" * 200000}],
                         ids=["small", "large"])
def test_a_failed_sync_refuses_its_batch_and_all_that_built_on_it(start, disk, first_body):
    sidecar = start_on(start, disk)
    before = whole_state(sidecar)
    disk.hang()
    first = sidecar.send("POST", "/v1/snapshot", {"format_version": 1, "runs": [first_body]})
    disk.await_hanging()
    second = sidecar.send("PUT", "/v1/runs/r/attempts/a", {})
    until(lambda: sidecar.metric("rollcall_http_held_requests") == 2 or is_answered(second))
    disk.fail()
    (disk.folder / "hang").unlink()
    for write in (first, second):
        assert "--state-dir" in write().refusal(503)
    assert whole_state(sidecar) == before
    disk.mend()
    assert sidecar.get("/v1/wait?for=storage").status == 200
    sidecar.kill()
    assert whole_state(start("--state-dir", disk.state)) == before


@pytest.mark.parametrize("trouble", [Disk.hang, Disk.fail])
def test_the_roster_and_the_diagnosis_go_on_and_the_run_catches_up(new_job, disk, trouble):
    job = new_job(2)
    job.variables = disk.env
    chief = job.sidecar(0, "--state-dir", disk.state)
    job.variables = {}
    assert chief.get("/v1/wait?for=storage").status == 200
    await_run(chief, "SCHEDULING")
    trouble(disk)
    member = job.sidecar(1)
    assert member.get("/v1/wait?for=roster").status == 200
    member.post("/v1/task/exit", {"code": 1, "detail": "ValueError: loss is NaN"})
    until(lambda: (chief.get("/v1/diagnosis").json["cause"] or {}).get("member") == 1)
    until(lambda: chief.metric("rollcall_storage_writable") == 0)
    assert chief.get("/v1/runs/bert").json["status"] == "SCHEDULING"
    disk.mend()
    assert attempts_of(await_run(chief, "RESTARTING")) == ["ERRORED"]


def test_an_exit_does_not_wait_for_a_hung_disk_and_is_stored_later(start, disk):
    flags = "--chief", "127.0.0.1:1", "--num-nodes", 2, "--node-rank", 0
    sidecar = start_on(start, disk, *flags)
    disk.hang()
    answer = CheckedClient(sidecar, set()).post("/v1/task/exit", {"code": 3})
    assert answer.json["state"] == "failed" and answer.headers["X-Rollcall-Not-Stored"]
    disk.mend()
    sidecar.stop()
    assert roster_of(start("--state-dir", disk.synced, *flags))["members"][0]["exit_code"] == 3


def test_followed_lines_that_the_disk_refuses_are_read_again(start, disk, tmp_path):
    log = tmp_path / "export.log"
    sidecar = start_on(start, disk, "--follow", log)
    disk.fail()
    log.write_bytes(b"".join(lines_of("finish")))
    until(lambda: sidecar.metric("rollcall_storage_writable") == 0)
    assert sidecar.metric("rollcall_follow_lines_total") == 0
    disk.mend()
    until(lambda: sidecar.metric("rollcall_follow_lines_total") == len(lines_of("finish")))
    assert status_of(sidecar, "finish") == "FINISHED"


def test_a_chief_whose_disk_hangs_still_tells_the_collector_the_cause(start, new_job, disk):
    collector = start_collector(start)
    job = new_job(1, flags=[*pushing_to(collector), "--job-uid", "u", "--state-dir", disk.state])
    job.variables = disk.env
    chief = job.sidecar(0)
    run = job.run_beside(chief, f"{pause_until('go')}; echo 'ValueError: bad batch' >&2; exit 1")
    until(lambda: runs_of(collector, "status=RUNNING"))
    disk.hang()
    job.touch("go")
    assert "bad batch" in until(lambda: runs_of(collector, "status=ERRORED"))["u"]["status_detail"]
    assert run.process.wait(PATIENCE) == 1


def test_a_push_is_answered_only_once_it_is_on_the_disk(start, disk):
    collector = start_collector(start, "--state-dir", disk.state, env=disk.env)
    push(collector, "u")
    disk.fail()
    assert send(collector, snapshot("u", "ERRORED", sequence=2)).status in (503, 507)
    assert runs_of(collector)["u"]["status"] == "RUNNING"
    disk.mend()
    until(lambda: send(collector, snapshot("u", "ERRORED", sequence=2)).status == 200)
    assert runs_of(collector)["u"]["status"] == "ERRORED"
