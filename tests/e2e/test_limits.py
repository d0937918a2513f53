"""Each limit takes what is just within it, and refuses what is beyond by name."""

import contextlib
import http.client
import resource
import socket

import pytest

import protos
from harness import PATIENCE, Client, until, whole_state

MIB = 1024 * 1024


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels


def test_a_client_that_is_still_uploading_receives_its_413(sidecar):
    padding = 16 * MIB - len('{"name":""}')
    assert sidecar.put("/v1/runs/r", '{"name":"%s"}' % ("x" * padding)).status == 201
    assert "16 MiB" in sidecar.put("/v1/runs/r", b" " * (16 * MIB + 1)).refusal(413)

    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", sidecar.port)) as chunked:
        chunked.request("PUT", "/v1/runs/r", (b" " * MIB for _ in range(20)))
        assert chunked.getresponse().status == 413
    asks_first = {"Content-Length": str(2**40), "Expect": "100-continue"}
    assert "--max-state" in sidecar.post("/v1/snapshot", headers=asks_first).refusal(413)


def test_configs_may_be_30_levels_deep(sidecar):
    def put(levels):
        return sidecar.put("/v1/runs/r", """{"run_settings": {"data_config": {
            "data_execution_options": {"per_dataset_execution_options": {"train": {
            "resource_limits": %s}}}}}}""" % nested(levels))

    assert put(30).status == 201
    for form in ("json", "export", "proto"):
        exported = sidecar.get(f"/v1/snapshot?format={form}").body
        assert sidecar.post("/v1/snapshot", exported).json["runs"] == 1
    assert protos.Snapshot.FromString(exported).runs[0].id == "r"
    detail = put(31).refusal(400)
    assert "resource_limits" in detail and "30 levels" in detail
    assert "30 levels" in put(100000).refusal(400)


def test_an_attempt_may_have_16384_workers(start):
    sidecar = start()
    sidecar.post("/v1/runs", {"id": "r"})
    resources = {"CPU": 8, "GPU": 1, "memory": 2**35}
    plan = {"attempt_id": "a", "num_workers": 16384, "resources_per_worker": resources}
    assert sidecar.post("/v1/runs/r/attempts", plan).status == 201
    worker = {"actor_id": "ab" * 16, "node_id": "cd" * 28, "gpu_ids": list(range(8)),
              "resources": {"resources": resources}, "log_file_path": "/" * 150}
    path = "/v1/runs/r/attempts/a/status"
    assert sidecar.post(path, {"status": "RUNNING", "workers": [worker] * 16384}).status == 200
    too_many = {"status": "RUNNING", "workers": [{}] * 16385}
    assert "16384" in sidecar.post(path, too_many).refusal(413)
    assert "16384" in sidecar.post("/v1/runs/r/attempts", {"num_workers": 2**40}).refusal(413)
    exported = sidecar.get("/v1/snapshot?format=export").body
    assert start().post("/v1/snapshot", exported).json["attempts"] == 1


def test_attempts_are_refused_and_history_is_trimmed_at_1000(sidecar):
    snapshot = protos.Snapshot(format_version=1, runs=[protos.Run(id="r")], attempts=[
        protos.Attempt(run_id="r", attempt_id=str(n), status="RUNNING") for n in range(1000)])
    sidecar.post("/v1/snapshot", snapshot.SerializeToString())
    assert "1000 attempts" in sidecar.post("/v1/runs/r/attempts", {"num_workers": 1}).refusal(507)
    sidecar.post("/v1/runs/r/status", {"status": "RUNNING"})
    assert sidecar.post("/v1/runs/r/status", {"status": "FINISHED"}).status == 200
    history = sidecar.get("/v1/runs/r/history").json["history"]
    assert len(history) == 1000 and {entry["status"] for entry in history} == {"FINISHED"}


def test_too_many_values_or_metrics(sidecar):
    assert "values" in sidecar.put("/v1/runs/r", "[" + "0," * 1000001 + "0]").refusal(413)
    sidecar.put("/v1/runs/r", {})
    many = {"metrics": {str(n): n for n in range(256)}}
    assert sidecar.post("/v1/runs/r/progress", many).status == 200
    assert "256" in sidecar.post("/v1/runs/r/progress", {"metrics": {"more": 1}}).refusal(413)


@pytest.mark.parametrize("filler", ["x", "\x01"])
def test_a_full_store_can_end_runs_and_be_imported_again(start, filler):
    full = start("--max-state", "20Mi")
    for size in (1000000, 10000):
        while (answer := full.post("/v1/runs", {"name": filler * size})).status == 201:
            last = answer.json["id"]
        assert "--max-state" in answer.refusal(507)
    assert full.post(f"/v1/runs/{last}/status", {"status": "ERRORED"}).status == 200
    for form in ("proto", "json", "export"):
        second = start("--max-state", "20Mi")
        exported = full.get(f"/v1/snapshot?format={form}").body
        assert second.post("/v1/snapshot", exported).json["evicted_runs"] == 0
        assert whole_state(second)["runs"] == whole_state(full)["runs"]


def test_a_probe_gets_in_when_every_place_is_taken(start):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    sidecar = start(token="t", preexec_fn=few_descriptors)
    with contextlib.ExitStack() as stack:
        for _ in range(150):
            waiter = sidecar.send("GET", "/v1/wait?for=running")
            stack.callback(waiter.connection.close)
        assert "held requests" in waiter().refusal(503)
        held = sidecar.metric("rollcall_http_held_requests")
        for opening in (b"", b"GET /livez HTTP/1.1\r\nHo", b"GET /livez HTTP/1.1\r\n\r\n",
                        b"POST /v1/runs HTTP/1.1\r\nContent-Length: 9\r\n\r\n{") * 100:
            squatter = socket.create_connection(("127.0.0.1", sidecar.port))
            stack.enter_context(squatter).sendall(opening)
        assert Client(sidecar.port).get("/readyz").status == 200
        assert sidecar.metric("rollcall_http_connections_evicted_total") > 0
        assert sidecar.metric("rollcall_http_held_requests") == held
    until(lambda: sidecar.metric("rollcall_http_connections") == 1)


def test_idle_and_dripping_clients_time_out(sidecar):
    with (socket.create_connection(("127.0.0.1", sidecar.port), PATIENCE) as idle,
          socket.create_connection(("127.0.0.1", sidecar.port)) as dripping):
        dripping.sendall(b"GET /livez HTTP/1.1\r\nX-Slow: ")

        def is_cut_off():
            try:
                return not dripping.send(b"a")
            except OSError:
                return True

        until(is_cut_off)
        assert idle.recv(1) == b""
