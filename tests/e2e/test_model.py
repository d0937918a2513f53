"""Random requests to the lifecycle routes, each checked against a model of the rules."""

import copy
import random

import pytest

MAX_RUNS = 3
LIVE = ["INITIALIZING", "SCHEDULING", "RUNNING", "RESTARTING", "RESIZING"]
PASSING = ["RESCHEDULING", "SHUTTING_DOWN"]
FINAL = ["FINISHED", "ERRORED", "ABORTED"]


def scheduling(plan):
    return (f"Scheduling {plan['num_workers']} workers, "
            f"each requiring: {plan['resources_per_worker']}.")


class Model:
    """Each method takes one request, and returns the HTTP status that it deserves."""

    def __init__(self):
        self.runs = {}  # oldest first

    def create(self, run_id):
        if run_id in self.runs:
            return 409 if self.runs[run_id]["status"] in FINAL else 200
        if len(self.runs) == MAX_RUNS:
            ended = [key for key, run in self.runs.items() if run["status"] in FINAL]
            if not ended:
                return 507
            del self.runs[ended[0]]
        self.runs[run_id] = {"status": "INITIALIZING", "detail": None, "versions": {}, "step": None,
                             "attempts": {}, "history": [(None, "INITIALIZING", None)]}
        return 201

    def delete(self, run_id):
        return 204 if self.runs.pop(run_id, None) else 404

    @staticmethod
    def move(run, attempt_id, body):
        record = run["attempts"][attempt_id] if attempt_id else run
        kept = record["detail"] if body["status"] == record["status"] else None
        stage = body["status"], body.get("status_detail", kept)
        if stage != (record["status"], record["detail"]):
            record["status"], record["detail"] = stage
            run["history"].append((attempt_id, *stage))

    def run_status(self, run, body):
        status = body["status"]
        if run["status"] in FINAL:
            return 200 if status == run["status"] else 409
        if status in PASSING:
            return 200
        if status == "INITIALIZING" != run["status"]:
            return 409
        if status == "SCHEDULING" and "num_workers" in body and not body.get("status_detail"):
            body = {**body, "status_detail": scheduling(body)}
        if status in FINAL:
            for attempt_id in run["attempts"]:
                self.attempt_status(run, body, attempt_id)
        self.move(run, None, body)
        return 200

    def attempt(self, run, body):
        attempt_id = body["attempt_id"]
        if run["status"] in FINAL or run["attempts"].get(attempt_id, {}).get("status") in FINAL:
            return 409
        run["attempts"][attempt_id] = {
            "status": "PENDING", "detail": scheduling(body), "workers": [],
            "resources": [{"resources": body["resources_per_worker"]}] * body["num_workers"]}
        run["history"].append((attempt_id, "PENDING", scheduling(body)))
        return 201

    def attempt_status(self, run, body, attempt_id):
        attempt = run["attempts"].get(attempt_id)
        if not attempt:
            return 404
        if attempt["status"] in FINAL:
            return 200 if body["status"] == attempt["status"] else 409
        self.move(run, attempt_id, body)
        if "workers" in body:
            attempt["workers"] = [(worker["pid"], "ALIVE") for worker in body["workers"]]
        if body["status"] in FINAL:
            attempt["workers"] = [(pid, "DEAD") for pid, _ in attempt["workers"]]
        run["versions"].update(body.get("framework_versions", {}))
        return 200

    def progress(self, run, body):
        if run["status"] in FINAL:
            return 409
        run["step"] = body["step"]
        return 200


def some_of(rng, **members):
    return {key: value for key, value in members.items() if rng.random() < 0.5}


def take_step(rng, sidecar, model, step):
    """Sends one request to both. Returns its kind, the model's status and the answer."""
    run_id, attempt_id = rng.choice("abcd"), rng.choice("xy")
    path = f"/v1/runs/{run_id}"
    kind, = rng.choices(["create", "delete", "run_status", "attempt", "attempt_status", "progress"],
                        [4, 1, 6, 4, 7, 1])
    if kind == "create":
        return kind, model.create(run_id), sidecar.post("/v1/runs", {"id": run_id})
    if kind == "delete":
        return kind, model.delete(run_id), sidecar.request("DELETE", path)

    detail = some_of(rng, status_detail=rng.choice([None, "disk full", "preempted"]))
    plan = {"num_workers": rng.randrange(3),
            "resources_per_worker": some_of(rng, GPU=1, CPU=0.25)}
    route, body, *more = {
        "run_status": ("status", {"status": rng.choice(LIVE * 3 + PASSING + FINAL), **detail,
                                  **rng.choice([{}, plan])}),
        "attempt": ("attempts", {"attempt_id": attempt_id, **plan}),
        "attempt_status": (f"attempts/{attempt_id}/status", {
            "status": rng.choice(["PENDING"] + ["RUNNING"] * 5 + FINAL), **detail,
            **some_of(rng, workers=[{"pid": step + rank} for rank in range(rng.randrange(3))],
                      framework_versions=some_of(rng, ray=str(step), torch="2"))}, attempt_id),
        "progress": ("progress", {"step": step}),
    }[kind]
    run = model.runs.get(run_id)
    expected = getattr(model, kind)(run, body, *more) if run else 404
    return kind, expected, sidecar.post(f"{path}/{route}", body)


def stage_of(record):
    assert (record["end_time_ns"] is not None) == (record["status"] in FINAL)
    assert 0 < record["start_time_ns"] <= (record["end_time_ns"] or record["start_time_ns"])
    return {"status": record["status"], "detail": record["status_detail"]}


def observe(sidecar):
    """The revision, and the sidecar's state in the model's terms."""
    snapshot = sidecar.get("/v1/snapshot?format=json").json
    runs = {run["id"]: {**stage_of(run), "versions": run["framework_versions"], "step": None,
                        "attempts": {}, "history": []} for run in snapshot["runs"]}
    for attempt in snapshot["attempts"]:
        runs[attempt["run_id"]]["attempts"][attempt["attempt_id"]] = {
            **stage_of(attempt), "resources": attempt["resources"],
            "workers": [(worker["pid"], worker["status"]) for worker in attempt["workers"]]}
    for entry in snapshot["history"]:
        runs[entry["run_id"]]["history"].append(
            (entry["attempt_id"], entry["status"], entry["status_detail"]))
    for progress in snapshot["progress"]:
        runs[progress["run_id"]]["step"] = progress["step"]
    return snapshot["revision"], runs


def check_list(sidecar, model):
    assert [(run["id"], run["status"], run["num_attempts"], run["num_live_workers"])
            for run in sidecar.get("/v1/runs").json["runs"]] == [
        (run_id, run["status"], len(run["attempts"]),
         sum(status == "ALIVE" for attempt in run["attempts"].values()
             for _, status in attempt["workers"]))
        for run_id, run in reversed(model.runs.items())]


@pytest.mark.parametrize("seed", range(2))
def test_lifecycle_follows_the_model(start, seed):
    rng, sidecar, model = random.Random(seed), start("--max-runs", MAX_RUNS), Model()
    revision, _ = observe(sidecar)
    outcomes = set()
    for step in range(800):
        before = copy.deepcopy(model.runs)
        kind, expected, answer = take_step(rng, sidecar, model, step)
        assert answer.status == expected, (step, kind, answer.text)
        outcomes.add((kind, expected))

        revision += model.runs != before
        assert observe(sidecar) == (revision, model.runs), (step, kind)
        check_list(sidecar, model)

    assert outcomes >= {("create", 507), ("delete", 204), ("attempt", 201), *(
        (kind, status) for kind in ("create", "run_status", "attempt_status", "progress")
        for status in (200, 409))}
