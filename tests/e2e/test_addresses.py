"""The address book, against what Miles itself computed."""

import json
import subprocess
from urllib.parse import urlencode

import pytest

from harness import rollcall, vectors

DEMO = {"run_id": "demo", "run_uuid": "0123456789abcdef", "namespace": "rl"}
FLAGS = [word for key, value in DEMO.items() for word in ("--" + key.replace("_", "-"), value)]


def test_vectors(sidecar):
    for case in vectors("addresses.jsonl"):
        query = urlencode([tuple(pair) for pair in case["query"]])
        answer = sidecar.get(f"/v1/addresses?{query}")
        if case.get("refused"):
            answer.refusal(400)
        for path, expected in case.get("expect", {}).items():
            value = answer.json
            for key in path.split("/"):
                value = value[key]
            assert value == expected, (query, path)
            part = sidecar.get(f"/v1/addresses/{path}?{query}")
            if expected is None:
                assert "cells" in part.refusal(404)
            else:
                assert part.text == expected + "\n"


def test_the_query_overrides_the_flags(start):
    sidecar = start(*FLAGS, "--trainer", "a:x,b", "--trainer", "c", "--cluster-domain", "corp.io")
    assert list(sidecar.get("/v1/addresses/trainer_controllers").json) == ["a", "b", "c"]
    book = sidecar.get("/v1/addresses?run_id=other&trainer=z").json
    assert list(book["trainer_controllers"]) == ["z"]
    assert book["object_store"] == "miles-run-other-primary-mooncake-master.rl.svc.corp.io:50051"


def test_a_miles_pod_needs_only_the_uuid(start):
    env = {"MILES_K8S_RELEASE": "miles-run-my-trainer-2-inference-a", "MILES_K8S_NAMESPACE": "rl"}
    book = start("--run-uuid", DEMO["run_uuid"], env=env).get("/v1/addresses").json
    assert (book["run_id"], book["namespace"]) == ("my-trainer-2", "rl")


def test_any_release_or_pool(start):
    sidecar = start(*FLAGS)
    book = sidecar.get("/v1/addresses?trainer=actor:east").json
    for query, text in {
        "release?component=all": "miles-run-demo-all",
        "release?component=inference&instance=b2": "miles-run-demo-inference-b2",
        "pool?component=trainer&instance=east&name=trainer-controller-actor&cell=0":
            book["trainer_controllers"]["actor"],
        "pool?component=primary&name=mooncake-master&port=50051": book["object_store"],
        "pool?component=all&name=e&cell=12&port=1":
            "miles-run-demo-all-e-12.miles-run-demo-all-e.rl.svc.cluster.local:1",
    }.items():
        assert sidecar.get(f"/v1/addresses/{query}").text == text + "\n"


def test_flags_survive_eval(start):
    args = start(*FLAGS, "--cells", 2).get("/v1/addresses/args/primary").text
    words = subprocess.run(["sh", "-c", 'args=$1; eval "set -- $args"; printf "%s\\n" "$@"', "sh",
                            args], capture_output=True, text=True, check=True).stdout.splitlines()
    assert json.loads(words[3])["master_server_address"].endswith(":50051")
    assert words[-2:] == ["--init-expected-num-cells", "2"]


@pytest.mark.parametrize("name", DEMO)
def test_the_identity_is_required(sidecar, name):
    query = urlencode({key: value for key, value in DEMO.items() if key != name})
    detail = sidecar.get(f"/v1/addresses?{query}").refusal(400)
    assert name in detail and "--" + name.replace("_", "-") in detail


def test_every_refusal_names_its_parameter(start):
    sidecar = start(*FLAGS)
    for route, name, values in [
        ("?", "run_id", ["Demo", "-a", "a-", "a_b", "a.b", "é", "r" * 34]),
        ("?", "run_uuid", ["0123", "0123456789ABCDEF", "0123456789abcdef0", "g" * 16]),
        ("?", "namespace", ["a b", "n" * 64]),
        ("?", "cells", ["0", "-1", "1.5", "many", "9" * 30]),
        ("?", "cell_index_digits", ["0", "10", "x"]),
        ("?", "trainer", ["A", "a,a", "a,", "a:", ":x", "a:b:c", "a:x-all", "a:" + "i" * 29]),
        ("/release?", "component", ["worker", "Primary"]),
        ("/release?component=primary&", "instance", ["a"]),
        ("/release?component=trainer&", "instance", ["primary", "A", "i" * 29]),
        ("/pool?component=all&", "name", ["A", "a.b"]),
        ("/pool?component=all&name=p&", "cell", ["-1", "100000", "x"]),
        ("/pool?component=all&name=p&", "port", ["0", "65536"]),
    ]:
        for value in values:
            answer = sidecar.get(f"/v1/addresses{route}{urlencode({name: value})}")
            assert answer.refusal(400).startswith(name), value
    assert "component" in sidecar.get("/v1/addresses/release").refusal(400)
    assert "name" in sidecar.get("/v1/addresses/pool?component=all").refusal(400)


def test_the_object_stores_protocol_and_sizes(start):
    sidecar = start(*FLAGS, "--object-store-protocol", "rdma",
                    "--object-store-segment-size", "64gb", "--object-store-buffer-size", "512MB")
    piece = sidecar.get("/v1/addresses/args/shared_object_store").text
    assert json.loads(piece.split("'")[1]) == {
        "protocol": "rdma", "global_segment_size": "64gb", "local_buffer_size": "512MB",
        "master_server_address": sidecar.get("/v1/addresses").json["object_store"]}


@pytest.mark.parametrize("name, value", [
    ("protocol", "it's"), ("segment-size", "gb"), ("segment-size", "2Gi"), ("buffer-size", '2gb"')])
def test_a_bad_object_store_flag_is_named(name, value):
    result = rollcall("addresses", *FLAGS, f"--object-store-{name}", value)
    assert result.returncode == 2 and f"--object-store-{name}" in result.stderr
