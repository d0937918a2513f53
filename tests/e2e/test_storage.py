"""--state-dir and --snapshot-on-exit, under kills, full disks and damage."""

import contextlib
import http.client
import itertools
import json
import os
import random
import resource
import shutil
import sqlite3
import subprocess
import threading
import time
from pathlib import Path

import pytest

import protos
from harness import ROOT, free_port, rollcall, until, whole_state
from ray_logs import lines_of, run_id, status_of

KILLS = int(os.environ.get("KILLS", 15))
# Never rewritten. `snapshot.json` says what the other two hold.
SAMPLES = sorted((ROOT / "tests/formats").glob("v*"))


@pytest.fixture
def state(tmp_path):
    return tmp_path / "var/state"


def files_of(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def populate(sidecar):
    sidecar.post("/v1/runs?lease=1h", {"id": "r", "run_settings": {"train_loop_config": {"a": 1}}})
    sidecar.post("/v1/runs/r/attempts", {"attempt_id": "z", "num_workers": 1})
    sidecar.post("/v1/runs/r/attempts", {"attempt_id": "a", "num_workers": 2})
    sidecar.post("/v1/runs/r/attempts/z/status", {"status": "ERRORED"})
    sidecar.post("/v1/runs/r/progress", {"step": 1, "metrics": {"loss": 0.1}})
    sidecar.post("/v1/runs", {"id": "gone"})
    assert sidecar.request("DELETE", "/v1/runs/gone").status == 204


def test_everything_acknowledged_survives_sigkill(start, state):
    first = start("--state-dir", state)
    populate(first)
    task = first.post("/v1/task", {"JOB_COMPLETION_INDEX": "3", "AWS_SECRET": "hunter2"}).json
    before = whole_state(first), first.get("/v1/runs").json
    first.kill()
    assert not any(b"hunter2" in data for data in files_of(state).values())
    assert {path.stat().st_mode & 0o077 for path in (state, *state.iterdir())} == {0}

    second = start("--state-dir", state)
    assert (whole_state(second), second.get("/v1/runs").json) == before
    assert second.get("/v1/task").json == task


def test_the_revision_survives_whatever_the_last_write_was(start, state):
    sidecar = start("--state-dir", state)
    for revision, method in enumerate(["GET", "PUT", "DELETE", "PUT"]):
        assert sidecar.request(method, "/v1/runs/r").status == [404, 201, 204, 201][revision]
        sidecar.kill()
        sidecar = start("--state-dir", state)
        assert sidecar.get("/v1/runs").json["revision"] == revision


def test_kills_at_random_moments_lose_no_acknowledged_write(start, state):
    chance, numbers, acknowledged = random.Random(1), itertools.count(), {}
    # A port from the kernel could pass to another test's sidecar, which would take our writes.
    port = free_port()
    for _ in range(KILLS + 1):
        sidecar = start("--state-dir", state, port=port)
        snapshot = protos.Snapshot.FromString(sidecar.get("/v1/snapshot").body)
        stored = {run.id: int(run.status_detail.split()[0]) for run in snapshot.runs}
        assert all(stored[run] >= number for run, number in acknowledged.items())
        # A record and its history entry are one write.
        assert stored == {entry.run_id: int(entry.status_detail.split()[0])
                          for entry in snapshot.history}

        threading.Timer(chance.uniform(0.005, 0.15), sidecar.process.kill).start()
        with pytest.raises((OSError, http.client.HTTPException)):
            for number in numbers:
                run, padding = f"r{chance.randrange(30)}", "x" * chance.choice([0, 0, 0, 20000])
                sidecar.put(f"/v1/runs/{run}", {
                    "status": "RUNNING", "name": padding, "status_detail": f"{number} "}).json
                acknowledged[run] = number
        sidecar.kill()
    assert acknowledged


def write_until_refused(sidecar, status):
    for number in range(500):
        before = whole_state(sidecar)
        answer = sidecar.put(f"/v1/runs/big-{number}", {"name": "x" * 100000})
        if answer.status != 201:
            assert "--state-dir" in answer.refusal(status)
            assert whole_state(sidecar) == before
            return
    raise AssertionError("the disk never filled")


def check_recovery(sidecar):
    assert sidecar.get("/v1/wait?for=storage").status == 200
    assert sidecar.put("/v1/runs/after", {}).status == 201
    return whole_state(sidecar)


def test_a_failing_disk_refuses_writes_only_and_recovers(start, state):
    sidecar = start("--state-dir", state)
    populate(sidecar)
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (4096, unlimited))
    write_until_refused(sidecar, 503)
    assert sidecar.get("/readyz").status == 200
    assert sidecar.get("/readyz?for=storage,task").refusal(503) == "not ready: storage"
    assert sidecar.metric("rollcall_storage_writable") == 0

    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    before = check_recovery(sidecar)
    sidecar.kill()
    assert whole_state(start("--state-dir", state)) == before


@pytest.mark.parametrize("full_at_start", [False, True])
def test_a_disk_that_fills_and_is_freed_loses_nothing(start, tmp_path, full_at_start):
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs user namespaces, for a small file system")
    disk = tmp_path / "disk"
    disk.mkdir()
    ballast = 4096 if full_at_start else 3000
    sidecar = start("--state-dir", disk, prefix=[*unshare, "sh", "-ec", (
        f'mount -t tmpfs -o size=4m tmpfs {disk}; head -c {ballast}K /dev/zero >{disk}/ballast;'
        ' exec "$@"'), "-"])
    write_until_refused(sidecar, 507)
    inside = Path(f"/proc/{sidecar.process.pid}/root{disk}")
    (inside / "ballast").unlink()
    before = check_recovery(sidecar)
    shutil.copytree(inside, tmp_path / "copy")
    assert whole_state(start("--state-dir", tmp_path / "copy")) == before


def test_a_second_process_and_a_newer_format_are_refused_untouched(start, state):
    def refusal():
        before = files_of(state)
        result = rollcall("serve", "--listen", "127.0.0.1:0", "--state-dir", state)
        assert result.returncode == 1 and files_of(state) == before
        return result.stderr

    first = start("--state-dir", state)
    populate(first)
    assert "in use by another" in refusal()
    first.stop()
    database = sqlite3.connect(state / "state.db")
    database.execute("PRAGMA user_version = 99")
    database.close()
    assert "format 99" in refusal()


@pytest.mark.parametrize("damage", [
    lambda data: b"garbage" * 1000,
    lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
    lambda data: data[:len(data) // 2],
    lambda data: b"",
    lambda data: data.replace(b"ERRORED", b"ERR0RED"),
], ids=["header", "pages", "cut", "empty", "one byte"])
def test_a_damaged_file_is_kept_and_reported_and_the_sidecar_starts(start, state, damage):
    first = start("--state-dir", state)
    populate(first)
    first.stop()
    damaged = damage((state / "state.db").read_bytes())
    (state / "state.db").write_bytes(damaged)

    second = start("--state-dir", state)
    assert second.get("/v1/wait?for=storage").status == 200
    assert [path.read_bytes() for path in state.glob("damaged-*.db")] == [damaged]
    assert "damaged" in second.log and second.metric("rollcall_storage_damaged_files") == 1
    assert second.post("/v1/runs").status == 201


def test_a_damaged_byte_costs_only_the_rows_around_it(start, state):
    first = start("--state-dir", state)
    for number in range(300):
        assert first.post("/v1/runs", {"id": f"run-{number}"}).status == 201
    first.stop()
    whole = (state / "state.db").read_bytes()
    page = whole.index(b"run-150") // 2048 * 2048
    in_first_page = [0, 16, 18, 20, 30, 31, 47, 59, 60, 68, 100, 108, whole.index(b"TABLE parts"),
                     whole.index(b"CREATE TABLE parts") - 1, whole.index(b"checksum INTEGER"),
                     *range(whole.rindex(b"slot INTEGER PRIMARY"), 2000, 4)]
    for place in whole.index(b"run-150"), page, page + 3, page + 8, page + 2047, *in_first_page:
        shutil.rmtree(state)
        state.mkdir()
        (state / "state.db").write_bytes(
            whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1:])
        for _ in range(2):
            again = start("--state-dir", state)
            assert len(again.get("/v1/runs?limit=1000").json["runs"]) >= 290, place
            again.stop()


def test_a_directory_remembers_its_limits_and_only_a_flag_lowers_them(start, state):
    def count_after_a_write(*flags):
        sidecar = start("--state-dir", state, *flags)
        assert sidecar.post("/v1/runs").status == 201
        count = len(sidecar.get("/v1/runs?limit=5000").json["runs"])
        sidecar.stop()
        return count

    first = start("--state-dir", state, "--max-runs", 1102)
    runs = [{"id": f"r{number}", "status": "FINISHED"} for number in range(1100)]
    assert first.post("/v1/snapshot", {"format_version": 1, "runs": runs}).status == 200
    first.stop()
    assert [count_after_a_write() for _ in range(3)] == [1101, 1102, 1102]
    with contextlib.closing(sqlite3.connect(state / "state.db")) as database, database:
        database.execute("UPDATE notes SET text = '1002 1102' WHERE name = 'max-runs'")
    assert count_after_a_write() == 1103
    assert count_after_a_write("--max-runs", 50) == 50


@pytest.mark.parametrize("loss, word", [
    (shutil.rmtree, "removed"),
    (lambda state: (state / "state.db-wal").unlink(), "removed"),
    (lambda state: os.truncate(state / "state.db", 0), "cut short"),
    (lambda state: os.truncate(state / "state.db-wal", 100), "cut short"),
], ids=["directory", "log", "database cut", "log cut"])
@pytest.mark.parametrize("is_idle", [False, True])
def test_files_that_are_lost_while_it_runs_are_noticed_and_made_anew(start, state, loss, word,
                                                                     is_idle):
    sidecar = start("--state-dir", state)
    populate(sidecar)
    loss(state)
    if not is_idle:
        assert sidecar.put("/v1/runs/next", {}).status in (201, 503)
    until(lambda: sidecar.metric("rollcall_storage_rewrites_total") == 1)
    assert word in sidecar.log
    before = check_recovery(sidecar)
    sidecar.kill()
    assert whole_state(start("--state-dir", state)) == before


def bytes_written(sidecar):
    return int(Path(f"/proc/{sidecar.process.pid}/io").read_text().split()[3])


def test_a_report_of_many_metrics_writes_little_and_every_point_survives(start, state):
    sidecar = start("--state-dir", state)
    sidecar.post("/v1/runs", {"id": "r"})
    costs = []
    for step in range(300):
        before = bytes_written(sidecar)
        sidecar.post("/v1/runs/r/progress", {
            "step": step, "metrics": {f"metric-{n}": step * n for n in range(100)}})
        costs.append(bytes_written(sidecar) - before)
        if step % 70 == 45:
            kept = whole_state(sidecar)
            sidecar.kill()
            sidecar = start("--state-dir", state)
            assert whole_state(sidecar) == kept
    assert sum(costs) / len(costs) < 64 * 1024


def test_many_noisy_metrics_write_little_once_their_series_are_thinned(start, state):
    sidecar = start("--state-dir", state)
    sidecar.post("/v1/runs", {"id": "r"})
    noise, written = random.Random(1), []
    for step in range(600):
        sidecar.post("/v1/runs/r/progress", {"step": step, "metrics": {
            f"metric-{n}": noise.random() - step / 10 for n in range(100)}})
        written.append(bytes_written(sidecar))
    assert (written[-1] - written[-200]) / 200 < 64 * 1024


def test_a_thinned_series_is_the_same_after_a_restart(start, state):
    sidecar = start("--state-dir", state)
    sidecar.post("/v1/runs", {"id": "r"})
    odd = {301: 1e6, 403: "nan"}
    for step in range(700):
        sidecar.post("/v1/runs/r/progress",
                     {"step": step, "metrics": {"loss": odd.get(step, step * 37 % 101)}})
        if step % 100 == 99:
            kept = whole_state(sidecar)
            sidecar.kill()
            sidecar = start("--state-dir", state)
            assert whole_state(sidecar) == kept
    loss = sidecar.get("/v1/runs/r/progress").json["series"]["loss"]
    assert odd.items() <= set(zip(loss["step"], loss["value"]))


def test_a_lease_survives_a_restart(start, state):
    first = start("--state-dir", state)
    first.post("/v1/runs?lease=1s", {"id": "r"})
    first.kill()
    second = start("--state-dir", state)
    until(lambda: second.get("/v1/runs/r").json["status"] == "ABORTED")


def test_writes_that_the_disk_refuses_still_renew_a_lease(start, state):
    sidecar = start("--state-dir", state)
    sidecar.post("/v1/runs?lease=5s", {"id": "alive"})
    sidecar.post("/v1/runs?lease=5s", {"id": "silent"})
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (1024, unlimited))
    leases_run_out = time.monotonic() + 5
    until(lambda: sidecar.post("/v1/runs/alive/progress", {"step": 1}).refusal(503)
          and time.monotonic() > leases_run_out)
    resource.prlimit(sidecar.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    until(lambda: sidecar.post("/v1/runs/alive/progress").status == 200
          and sidecar.get("/v1/runs/silent").json["status"] == "ABORTED")
    assert sidecar.get("/v1/runs/alive").json["status"] == "INITIALIZING"


def test_state_that_cannot_be_opened_is_not_passed_off_as_empty(start, state, tmp_path):
    flags = "--state-dir", state, "--snapshot-on-exit", tmp_path / "last"
    first = start(*flags)
    populate(first)
    before = whole_state(first)
    first.stop()
    last = (tmp_path / "last").read_bytes()
    # Root can open any file, but not a link to itself.
    (state / "state.db").rename(state / "away")
    (state / "state.db").symlink_to("state.db")

    second = start(*flags)
    second.process.terminate()
    assert second.process.wait() == 1 and (tmp_path / "last").read_bytes() == last
    third = start(*flags)
    for path in ("/v1/runs", "/v1/runs/r", "/v1/snapshot", "/api/train/v2/runs/v1"):
        assert "not loaded" in third.get(path).refusal(503)
    (state / "away").replace(state / "state.db")
    assert third.get("/v1/wait?for=storage").status == 200 and whole_state(third) == before


def test_a_database_that_opens_late_restores_what_a_normal_start_does(start, state, tmp_path):
    log = tmp_path / "export.log"
    log.write_bytes(b"".join(lines_of("finish")))
    flags = "--state-dir", state, "--follow", log, "--chief", "127.0.0.1:1", "--job", "bert"
    first = start(*flags)
    task = first.post("/v1/task", {"NODE_RANK": "0", "NNODES": "2", "MASTER_ADDR": "a"}).json
    first.post("/v1/task/exit", {"code": 3, "detail": "loss is NaN"})
    until(lambda: status_of(first, "finish") == "FINISHED")
    first.request("DELETE", f"/v1/runs/{run_id('finish')}")
    first.kill()
    (state / "state.db").rename(state / "away")
    (state / "state.db").symlink_to("state.db")

    second = start(*flags)
    assert second.get("/v1/task").json != task
    (state / "away").replace(state / "state.db")
    assert second.get("/v1/wait?for=storage").status == 200
    assert second.get("/v1/task").json == task
    assert second.get("/v1/roster").json["first_failure"]["detail"] == "loss is NaN"
    with log.open("ab") as more:
        more.writelines(lines_of("error"))
    until(lambda: status_of(second, "error") == "ERRORED")
    assert not status_of(second, "finish")


def test_lowered_limits_lose_nothing_and_runs_can_still_end(start, state):
    first = start("--state-dir", state)
    for run in "abc":
        first.post("/v1/runs", {"id": run})
    first.stop()
    second = start("--state-dir", state, "--max-runs", 1)
    assert second.post("/v1/runs/a/status", {"status": "FINISHED"}).status == 200
    assert len(second.get("/v1/runs").json["runs"]) == 3


def test_snapshot_on_exit_is_the_only_file_written(start, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    first = start("--snapshot-on-exit", "last.pb", cwd=home)
    populate(first)
    before = whole_state(first)
    assert not files_of(home)
    first.stop()
    assert list(files_of(home)) == ["last.pb"] and (home / "last.pb").stat().st_mode & 0o077 == 0
    second = start()
    second.post("/v1/snapshot", (home / "last.pb").read_bytes())
    assert whole_state(second) == before


def holds_all_of(state, expected):
    """Later releases may add fields, but must keep every one that the sample has."""
    if isinstance(expected, dict):
        return all(key in state and holds_all_of(state[key], expected[key]) for key in expected)
    if isinstance(expected, list):
        return len(state) == len(expected) and all(map(holds_all_of, state, expected))
    return state == expected


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_every_released_format_opens_whole(start, state, sample):
    expected = json.loads((sample / "snapshot.json").read_text())
    del expected["format_version"], expected["revision"], expected["taken_at_ns"]
    shutil.copytree(sample / "state", state)
    opened = start("--state-dir", state)
    assert holds_all_of(whole_state(opened), expected)
    assert opened.get("/v1/task/node_rank").text == "0\n"
    for name in ("snapshot.pb", "snapshot.json"):
        importer = start()
        importer.post("/v1/snapshot", (sample / name).read_bytes())
        assert holds_all_of(whole_state(importer), expected)

    opened.stop()
    chief = start("--state-dir", state, "--job", "train", "--num-nodes", 2,
                  "--chief", "127.0.0.1:1")
    assert chief.get("/v1/roster").json["first_failure"]["detail"] == "loss is NaN"
