"""The task's routes: text for shells, unknown facts, flags, and a posted environment."""

import json
import subprocess

import pytest

from harness import BASE_ENV

POD = {"KUBERNETES_SERVICE_HOST": "10.96.0.1"}
READER = {"SPEC_TYPE": "datasetworker", "JOB_NAME": "j", "MY_POD_NAME": "j-datasetworker-1",
          "MACHINES_CONFIG": '{"dataset_worker": {}, "num_dataset_workers": 2}'}
WORKER = {"MASTER_ADDR": "bert-master-0", "PET_MASTER_ADDR": "bert-master-0",
          "MASTER_PORT": "23456", "RANK": "1", "PET_NODE_RANK": "1", "PET_NNODES": "3"}


def test_text_paths(start):
    sidecar = start(env=READER)
    for path, text in {
        "role": "datasetworker\n",
        "index": "1\n",
        "is_chief": "false\n",
        "data_service/should_start": "true\n",
        "data_service/flight_server_addresses":
            "grpc://j-datasetworker-0:2222\ngrpc://j-datasetworker-1:2222\n",
        "sources/index": "MY_POD_NAME\n",
    }.items():
        answer = sidecar.get(f"/v1/task/{path}")
        assert answer.text == text
        assert answer.headers["Content-Type"].startswith("text/plain")
    assert sidecar.get("/v1/task/data_service").json["port"] == 5050
    assert "colour" in sidecar.get("/v1/task/colour").refusal(404)


@pytest.mark.parametrize("env, path, names", [
    (POD, "launcher", ["--launcher", "--labels-file"]),
    (POD, "node_rank", ["PET_NODE_RANK", "--node-rank"]),
    ({"JOB_COMPLETION_INDEX": "1"}, "num_nodes", ["ROLLCALL_NUM_NODES", "--num-nodes"]),
    ({"JOB_COMPLETION_INDEX": "1", "HOSTNAME": "j-1"}, "peers", ["--subdomain", "--num-nodes"]),
    ({"JOB_COMPLETION_INDEX": "1", "HOSTNAME": "j-1"}, "coordinator", ["--coordinator"]),
    ({"FQ_RAY_IP": "r-head-svc"}, "coordinator", ["RAY_PORT", "--coordinator-port"]),
    ({"SPEC_TYPE": "chief"}, "index", ["MY_POD_NAME", "--index"]),
    ({"SPEC_TYPE": "chief"}, "data_service/url", ["MACHINES_CONFIG"]),
    (READER, "data_service/journaling_dir", ["DATASET_JOURNALING_DIR"]),
])
def test_an_unknown_fact_names_what_would_supply_it(start, env, path, names):
    detail = start(env=env).get(f"/v1/task/{path}").refusal(404)
    assert [name for name in names if name not in detail] == []


def test_an_indexed_job_needs_two_flags(start, tmp_path):
    labels = tmp_path / "labels"
    labels.write_bytes(b'\xef\xbb\xbfbatch.kubernetes.io/job-completion-index="1"\r\n'
                       b'batch.kubernetes.io/job-name="sweep"\r\n')
    sidecar = start("--labels-file", labels, "--num-nodes", 2, "--subdomain", "svc", env=POD)
    assert sidecar.get("/v1/task/peers").text == "sweep-0.svc\nsweep-1.svc\n"
    assert sidecar.get("/v1/task/coordinator").text == "sweep-0.svc:29500\n"


def test_annotations_give_the_size_of_a_leaderworkerset(start, tmp_path):
    prefix = "leaderworkerset.sigs.k8s.io"
    labels, annotations = tmp_path / "labels", tmp_path / "annotations"
    labels.write_text(f'{prefix}/name="s"\n{prefix}/group-index="2"\n{prefix}/worker-index="1"')
    manifest = json.dumps(json.dumps({"script": 'echo "hi"\n' * 10000}))
    annotations.write_text(f'last-applied-configuration={manifest}\n{prefix}/size="4"')
    task = start("--labels-file", labels, "--annotations-file", annotations).get("/v1/task").json
    assert (task["job"], task["node_rank"], task["num_nodes"]) == ("s-2", 1, 4)


@pytest.mark.parametrize("env", [{}, POD])
def test_flags_alone_make_a_task(start, env):
    sidecar = start("--node-rank", 1, "--num-nodes", 4, "--coordinator", "h", "--job", "j", env=env)
    task = sidecar.get("/v1/task").json
    assert (task["job"], task["is_chief"], task["coordinator"]) == ("j", False, "h:29500")
    assert task["sources"]["num_nodes"] == "--num-nodes"


def printed_by(*command):
    return subprocess.run(command, env={**BASE_ENV, **WORKER, "HF_TOKEN": "hunter2"},
                          capture_output=True, check=True).stdout


@pytest.mark.parametrize("body", [
    lambda: printed_by("bash", "-c", "f() {\nRANK=2\n}; export -f f; X=$'\\xff' env -0"),
    lambda: printed_by("env"),
    lambda: printed_by("env").replace(b"\n", b"\r\n"),
    lambda: {**WORKER, "PET_NNODES": 3, "HF_TOKEN": "hunter2"},
], ids=["env -0", "env", "crlf", "json"])
def test_a_posted_environment_is_detected(start, body):
    sidecar = start(env={**POD, "POD_NAMESPACE": "ml"})
    answer = sidecar.post("/v1/task", body())
    task = answer.json
    assert (task["launcher"], task["namespace"]) == ("kubeflow-pytorch", "ml")
    assert (task["node_rank"], task["num_nodes"]) == (1, 3)
    assert sidecar.get("/v1/task").json == task
    assert "hunter2" not in answer.text + sidecar.log


@pytest.mark.parametrize("body, status, cause", [
    ("", 400, "empty"),
    ("SKYPILOT_NODE_IPS=10.0.0.1\n10.0.0.2\n", 400, "env -0"),
    ('{"RANK": ', 400, "JSON"),
    ({"RANK": [1]}, 400, "RANK"),
    ({"PET_NODE_RANK": "3"}, 422, "PET_NODE_RANK"),
])
def test_a_refused_environment_changes_nothing(start, body, status, cause):
    sidecar = start(env=WORKER)
    before = sidecar.get("/v1/task").json
    assert cause in sidecar.post("/v1/task", body).refusal(status)
    assert sidecar.get("/v1/task").json == before
