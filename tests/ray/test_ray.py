"""A real Ray Train job, followed through its export log. Runs inside testbed/ray-up.sh."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Client, examples, until, vectors

HERE = Path(__file__).parent
PYTHON = Path(os.environ["RAY_BIN"]) / "python"
EXPORT_LOG = Path(os.environ["RAY_EXPORT_LOG"])
DASHBOARD = Client(8265)
PATIENCE = 180
# Only the driver is given our package. Ray's controller and workers must do without it.
DRIVER_ENV = {**os.environ, "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{ROOT}/api/python"}


def run_python(*args, env=None, **options):
    return subprocess.run([PYTHON, *args], text=True, stdout=subprocess.PIPE, check=True,
                          timeout=PATIENCE, env={**DRIVER_ENV, **(env or {})}, **options).stdout


def dashboard_runs(client):
    """Ray's route, less its job and process data, which no export log has."""
    runs = client.get("/api/train/v2/runs/v1").json["train_runs"]
    for run in runs:
        del run["job_details"]
        for worker in (worker for attempt in run["attempts"] for worker in attempt["workers"]):
            del worker["processStats"], worker["gpus"]
    return runs


def await_status(client, status):
    def reached():
        return [run for run in dashboard_runs(client)
                if (run["name"], run["status"]) == ("fails-once", status)]

    return until(reached, PATIENCE)[0]


def check_same_run(sidecar, status):
    ours, rays = await_status(sidecar, status), await_status(DASHBOARD, status)
    # Ray 2.54 has schema 2, which lacks these two.
    assert (ours.pop("framework_versions"), ours.pop("run_settings")) == ({}, None)
    assert ours == rays
    return ours


def records_by_path(log):
    records = [json.loads(line)["event_data"] for line in log.splitlines()]
    return {f"/v1/runs/{data['id']}" if "id" in data
            else f"/v1/runs/{data['run_id']}/attempts/{data['attempt_id']}": data
            for data in records}


def read_with_rays_classes(sidecar, paths, tmp_path):
    (tmp_path / "snapshot.pb").write_bytes(sidecar.get("/v1/snapshot").body)
    forms = [{"is_run": "/attempts/" not in path,
              "proto": sidecar.get(f"{path}?format=proto").body.hex(),
              "schema 2": sidecar.get(f"{path}?format=export&schema=2").text,
              "schema 4": sidecar.get(f"{path}?format=export").text} for path in paths]
    return json.loads(run_python(HERE / "decode.py", tmp_path / "snapshot.pb",
                                 input=json.dumps(forms)))


def check_ray_reads_our_exports(sidecar, tmp_path):
    rays = records_by_path(EXPORT_LOG.read_bytes())
    assert records_by_path(sidecar.get("/v1/snapshot?format=export&schema=2").body) == rays
    decoded = read_with_rays_classes(sidecar, rays, tmp_path)
    for read, data in zip(decoded, rays.values(), strict=True):
        assert read["schema 2"] == data
        assert read["proto"] == read["snapshot"] == {**data, "schema_version": 4}
        if "id" in data:
            assert 'no field named "framework_versions"' in read["schema 4"]


@pytest.fixture
def broken_sidecars(start):
    """One that is down, one that never answers, and one that refuses."""
    with socket.socket() as down, socket.create_server(("127.0.0.1", 0)) as silent:
        down.bind(("127.0.0.1", 0))
        yield [Client(down.getsockname()[1]), Client(silent.getsockname()[1]),
               start(token="not the job's")]


def test_job_that_fails_once_is_mirrored_live(start, broken_sidecars, tmp_path):
    sidecar = start("--follow", EXPORT_LOG)
    down, _, refusing = broken_sidecars
    urls = [client.url for client in (*broken_sidecars, sidecar)]
    output = tmp_path / "driver.log"
    with output.open("w") as log:
        job = subprocess.Popen([PYTHON, HERE / "train.py", tmp_path, *urls], stderr=log, stdout=log,
                               env={**DRIVER_ENV, "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2"})
    try:
        run = check_same_run(sidecar, "RUNNING")
        [attempt] = run["attempts"]
        assert [worker["status"] for worker in attempt["workers"]] == ["ALIVE", "ALIVE"]
        progress_path = f"/v1/runs/{run['id']}/progress"
        for step, go_on in ((20, "fail"), (40, "finish")):
            until(lambda: (sidecar.get(progress_path).json["progress"] or {}).get("step") == step,
                  PATIENCE)
            (tmp_path / go_on).touch()
        assert job.wait(PATIENCE) == 0, output.read_text()
    finally:
        job.kill()

    run = check_same_run(sidecar, "FINISHED")
    failed, finished = run["attempts"]
    assert (failed["status"], finished["status"]) == ("ERRORED", "FINISHED")
    assert "the loss is <NaN> \N{COLLISION SYMBOL}" in failed["status_detail"]
    history = sidecar.get(f"/v1/runs/{run['id']}/history").json["history"]
    assert [entry["status"] for entry in history if not entry["attempt_id"]] == [
        "INITIALIZING", "SCHEDULING", "RUNNING", "RESTARTING", "SCHEDULING", "RUNNING", "FINISHED"]

    reported = sidecar.get(progress_path).json
    assert reported["progress"]["percent"] == 100
    assert reported["progress"]["metrics"] == {"loss": 40.5, "eval/perplexity": "nan", "rank": 0}
    assert reported["series"]["loss"]["step"] == [10, 20, 30, 40]
    for warning in (f"cannot report progress to {down.url}: ConnectionRefusedError",
                    f"cannot report progress to {refusing.url}: 401",
                    "leaving out metrics that are not numbers, such as 'phase'"):
        assert f"rollcall: {warning}" in output.read_text()

    check_ray_reads_our_exports(sidecar, tmp_path)


def test_the_manuals_job_reports_up_to_its_last_step(start, tmp_path):
    for line in examples("ray.md", "sh")[0].splitlines():
        if line.startswith("export "):
            name, value = line.removeprefix("export ").split("=")
            assert os.environ[name] == value
    sidecar = start("--follow", EXPORT_LOG, token="secret")
    (tmp_path / "train.py").write_text(examples("ray.md", "python")[0])
    run_python(tmp_path / "train.py", env={"ROLLCALL_URL": sidecar.url, "ROLLCALL_TOKEN": "secret"})

    [run] = until(lambda: sidecar.get("/v1/runs?name=demo&status=FINISHED").json["runs"])
    assert (run["progress"]["step"], run["progress"]["percent"]) == (4, 100)
    series = sidecar.get(f"/v1/runs/{run['id']}/progress").json["series"]
    assert series["loss"]["value"] == [1, 1 / 2, 1 / 3, 1 / 4]


def test_ray_parses_schema_2_of_records_from_a_newer_ray(sidecar, tmp_path):
    for case in vectors("ray-v4.jsonl"):
        source = "EXPORT_TRAIN_RUN" if case["kind"] == "run" else "EXPORT_TRAIN_RUN_ATTEMPT"
        sidecar.post("/v1/snapshot", {"source_type": source, "event_data": case["export_json"]})
    records = records_by_path(sidecar.get("/v1/snapshot?format=export&schema=2").body)
    decoded = read_with_rays_classes(sidecar, records, tmp_path)
    assert [read["schema 2"] for read in decoded] == list(records.values()) != []
