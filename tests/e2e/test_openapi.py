"""Real answers of every route against api/openapi.json."""

import os
import re
from contextlib import closing

from jsonschema import Draft202012Validator

import openapi
import protos
from harness import until, vectors
from job import PROTOCOL, status_of
from openapi import OPERATIONS, CheckedClient
from ray_logs import lines_of

MILES_RUN = "run_id=demo&run_uuid=0123456789abcdef&namespace=rl"


def get_all(client, *paths):
    for path in paths:
        assert client.get(path).status == 200, path


def visit_a_lone_task(client):
    get_all(client, "/livez", "/healthz", "/readyz", "/v1/wait?for=task&timeout=1s", "/metrics",
            "/", "/page/index.html", "/openapi.json", "/v1/task", "/v1/task/role",
            "/v1/task/data_service", "/v1/env/torchrun", "/v1/env/torchrun?format=json")
    get_all(client, *(f"/v1/addresses{part}?{MILES_RUN}" for part in ("", "/releases", "/run_id")),
            f"/v1/addresses?{MILES_RUN}&trainer=actor&cells=2",
            f"/v1/addresses/release?{MILES_RUN}&component=primary",
            f"/v1/addresses/pool?{MILES_RUN}&component=primary&name=router&port=80")
    unready = client.get("/readyz?for=running")
    assert unready.refusal(503) and "Retry-After" in unready.headers
    for case in vectors("tasks-launchers.jsonl"):
        assert client.post("/v1/task", case["env"]).status in (200, 422)


def visit_a_run(client):
    run, attempt = "/v1/runs/r", "/v1/runs/r/attempts/a"
    client.post("/v1/runs?lease=1h", {"id": "r"})
    client.post("/v1/runs", {"id": "r"})
    get_all(client, run, f"{run}/progress")
    client.post(f"{run}/status", {"status": "SCHEDULING", "num_workers": 1})
    client.post(f"{run}/attempts", {"attempt_id": "a", "num_workers": 1,
                                    "resources_per_worker": {"GPU": 1}})
    client.post(f"{attempt}/status", {"status": "RUNNING", "workers": [{}]})
    client.post(f"{run}/progress", {"metrics": {"loss": "nan", "is_best": True, "f1": None}})
    client.post(f"{run}/progress", {"step": 1, "total_steps": 2, "metrics": {"loss": 0.5}})
    client.post(f"{run}/progress", {"trainerStatus": {"metrics": [{"name": "a", "value": "b"}]}})
    get_all(client, f"{run}/progress", f"{run}/history")
    for query in ("", "?format=proto", "?format=export", "?format=export&schema=2"):
        get_all(client, run + query, attempt + query, "/v1/snapshot" + query)
    client.post(f"{run}/status", {"status": "INITIALIZING"}).refusal(409)
    client.get("/v1/runs/none").refusal(404)
    get_all(client, "/v1/snapshot?format=json")
    client.request("DELETE", run)


def visit_whole_records(client):
    for path in ("/v1/runs/bare", "/v1/runs/bare/attempts/a"):
        client.put(path, {})
        client.put(path, client.get(path).body)
    client.put("/v1/runs/bare", {"run_settings": {}})
    for case in vectors("ray-v4.jsonl"):
        record = case["input"]
        client.put(f"/v1/runs/{record['id']}" if case["kind"] == "run"
                   else f"/v1/runs/{record['run_id']}/attempts/{record['attempt_id']}", record)
    client.post("/v1/snapshot", b"".join(lines_of("retry")))
    get_all(client, "/v1/runs", "/v1/runs?limit=1", "/v1/snapshot?format=json",
            "/api/train/v2/runs/v1")


def visit_a_job(job, checked):
    """Member 0 is driven by hand, member 1 fails under `rollcall run`, and 2 comes and goes."""
    sidecars = [job.sidecar(rank, "--public-read", "--token", "t") for rank in range(2)]
    chief, member = (checked(sidecar, "t") for sidecar in sidecars)
    get_all(chief, "/v1/roster", "/v1/diagnosis", "/v1/roster/hello?job=bert")
    chief.post("/v1/roster/check-in", {"job": "bert", "expected": 3, "rank": 2, "instance": 2,
                                       "protocol": PROTOCOL, "state": "present",
                                       "report": {"command": {"id": 1, "is_wait": True}}})
    get_all(chief, "/v1/wait?for=roster")
    for client in (chief, member):
        client.post("/v1/task/progress", {"step": 1, "metrics": {"loss": 2}})
    assert status_of(job.run_beside(sidecars[1], "echo 'ValueError: bad'; exit 3", "--token", "t",
                                    "--linger", "0")) == 3
    chief.post("/v1/task/exit", {"code": -9, "detail": "killed"})
    until(lambda: (chief.get("/v1/runs").json["runs"][0]["diagnosis"] or {}).get("kind"))

    for client in (chief, member, checked(sidecars[0])):
        get_all(client, "/v1/roster", "/v1/diagnosis", "/v1/diagnosis/state", "/v1/runs")
    get_all(chief, "/v1/runs/bert/goodput")
    get_all(chief, "/v1/diagnosis/cause", "/v1/runs/bert", "/v1/runs/bert/diagnosis?attempt=1",
            "/v1/snapshot?format=json")
    checked(sidecars[0]).get("/v1/snapshot").refusal(401)


def visit_as_rollcall_run(client):
    command = {"pid": os.getpid(), "env": "{}", "report": {"command": {"id": 1}}}
    # A command is attached for as long as its connection is open.
    with closing(client.send("POST", "/v1/task/attach", command).connection) as attached:
        assert attached.getresponse().status == 200
        client.post("/v1/task/report", {"command": {"id": 1}, "sequence": 1})
        client.post("/v1/task/attach", command)


def visit_a_collector(collector, job, checked):
    reader, pusher = checked(collector, "read"), checked(collector, "push")
    job.variables = {"NODE_NAME": "gpu07"}
    chief = job.sidecar(0, "--collector", collector.url, "--collector-token", "push",
                        "--namespace", "ml", "--label", "team=nlp")
    job.sidecar(1)
    get_all(chief, "/v1/wait?for=roster")
    chief.post("/v1/task/exit", {"code": -11})
    until(lambda: reader.get("/v1/nodes").json["nodes"])
    get_all(reader, "/v1/goodput")
    [run] = reader.get("/v1/runs?name=pushed&namespace=ml&label=team=nlp&search=push").json["runs"]
    get_all(reader, f"/v1/runs/{run['id']}", "/v1/namespaces?limit=5", "/v1/snapshot?format=json")
    chief.stop()

    for (method, path), operation in OPERATIONS.items():
        if operation["x-access"] != "open":
            client = reader if operation["x-access"] == "push" else pusher
            client.request(method, re.sub(r"{\w+}", "x", path)).refusal(403)

    hello = protos.Snapshot(format_version=1, taken_at_ns=1, push={})
    pusher.post("/v1/push", hello.SerializeToString())
    answers = (pusher.post("/v1/push", bytes(2 << 20)) for _ in range(100))
    assert "Retry-After" in next(answer for answer in answers if answer.status == 429).headers


def test_every_route_gives_each_of_its_documented_answers(start, new_job):
    seen = set()

    def checked(sidecar, token=None):
        return CheckedClient(sidecar, seen, token)

    visit_a_lone_task(checked(start()))
    visit_a_run(checked(start()))
    visit_whole_records(checked(start()))
    visit_a_job(new_job(3), checked)
    visit_as_rollcall_run(checked(new_job(1, name="alone").sidecar(0)))
    visit_a_collector(start("--read-token", "read", "--push-token", "push"),
                      new_job(2, name="pushed"), checked)
    assert openapi.documented_answers() - seen == set()


def answer_schemas():
    for operation in OPERATIONS.values():
        for response in operation["responses"].values():
            for content in response.get("content", {}).values():
                if "schema" in content:
                    yield content["schema"]


def optional_fields(schema):
    schema = openapi.merged(schema)
    properties = schema.get("properties", {})
    yield from properties.keys() - schema.get("required", [])
    inner = [value for name, value in properties.items() if name != "run_settings"]
    for part in [*inner, *schema.get("anyOf", []), *schema.get("oneOf", []), schema.get("items"),
                 schema.get("additionalProperties")]:
        if isinstance(part, dict):
            yield from optional_fields(part)


def test_a_field_that_is_always_there_is_required():
    optional = set()
    for schema in answer_schemas():
        Draft202012Validator.check_schema(schema)
        optional.update(optional_fields(schema))
    assert optional == {
        "namespace", "labels",
        # Of an imported record in a snapshot.
        "schema_version", "ray_train_version", "train_run_panels", "train_worker_panels",
        "timing",
        # Of a problem.
        "code"}


def test_the_check_refuses_a_missing_a_mistyped_and_an_unknown_field(new_job):
    roster = new_job(1).sidecar(0).get("/v1/roster").json
    schema = OPERATIONS["GET", "/v1/roster"]["responses"]["200"]["content"]["application/json"]
    assert not openapi.faults(roster, schema["schema"])
    for wrong in ({}, {**roster, "expected": "1"}, {**roster, "members": [{}]}, {**roster, "x": 1}):
        assert openapi.faults(wrong, schema["schema"])
