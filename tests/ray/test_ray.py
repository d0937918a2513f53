"""A real Ray Train job, followed through its export log. Runs inside testbed/ray-up.sh."""

import json
import os
import subprocess
from pathlib import Path

from harness import Client, until

HERE = Path(__file__).parent
PYTHON = Path(os.environ["RAY_BIN"]) / "python"
EXPORT_LOG = Path(os.environ["RAY_EXPORT_LOG"])
DASHBOARD = Client(8265)
PATIENCE = 180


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
        return [run for run in dashboard_runs(client) if run["status"] == status]

    return until(reached, PATIENCE)[0]


def check_same_run(sidecar, status):
    ours, rays = await_status(sidecar, status), await_status(DASHBOARD, status)
    # Ray 2.54 has schema 2, which lacks these two.
    assert (ours.pop("framework_versions"), ours.pop("run_settings")) == ({}, None)
    assert ours == rays
    return ours


def check_ray_reads_our_messages(sidecar):
    latest = {}
    for event in map(json.loads, EXPORT_LOG.read_text().splitlines()):
        data = event["event_data"]
        path = (f"/v1/runs/{data['id']}" if "id" in data
                else f"/v1/runs/{data['run_id']}/attempts/{data['attempt_id']}")
        latest[path] = event
    assert len(latest) == 3

    messages = [(event["source_type"], sidecar.get(f"{path}?format=proto").body.hex())
                for path, event in latest.items()]
    decoded = subprocess.run([PYTHON, HERE / "decode.py"], input=json.dumps(messages), text=True,
                             stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout
    assert json.loads(decoded) == [{**event["event_data"], "schema_version": 4}
                                   for event in latest.values()]


def test_job_that_fails_once_is_mirrored_live(start, tmp_path):
    sidecar = start("--follow", EXPORT_LOG)
    job = subprocess.Popen([PYTHON, HERE / "train.py", tmp_path],
                           env={**os.environ, "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2"})
    try:
        [attempt] = check_same_run(sidecar, "RUNNING")["attempts"]
        assert [worker["status"] for worker in attempt["workers"]] == ["ALIVE", "ALIVE"]
        (tmp_path / "go").touch()
        assert job.wait(PATIENCE) == 0
    finally:
        job.kill()

    run = check_same_run(sidecar, "FINISHED")
    failed, finished = run["attempts"]
    assert (failed["status"], finished["status"]) == ("ERRORED", "FINISHED")
    assert "the loss is <NaN> \N{COLLISION SYMBOL}" in failed["status_detail"]
    history = sidecar.get(f"/v1/runs/{run['id']}/history").json["history"]
    assert [entry["status"] for entry in history if not entry["attempt_id"]] == [
        "INITIALIZING", "SCHEDULING", "RUNNING", "RESTARTING", "SCHEDULING", "RUNNING", "FINISHED"]
    check_ray_reads_our_messages(sidecar)
