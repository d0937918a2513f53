"""Launch variables, read back by a real shell."""

import json
import subprocess

import pytest

from harness import BASE_ENV

NODE = ["--node-rank", 1, "--num-nodes", 2, "--job", "j", "--subdomain", "s"]


@pytest.fixture(params=["sh", "dotenv", "json"])
def variables(request, tmp_path):
    """Fetches a target's variables in one format, and loads them as a user would."""
    def run_shell(script):
        output = subprocess.run(["sh", "-ec", f"{script}\nenv -0"], cwd=tmp_path, env=BASE_ENV,
                                capture_output=True, check=True).stdout.decode()
        return {tuple(entry.split("=", 1)) for entry in output.split("\0") if entry}

    def load(sidecar, target):
        answer = sidecar.get(f"/v1/env/{target}?format={request.param}")
        if request.param == "json":
            return answer.json
        assert answer.status == 200, answer.text
        (tmp_path / "vars").write_bytes(answer.body)
        script = 'eval "$(cat vars)"' if request.param == "sh" else "set -a; . ./vars"
        return dict(run_shell(script) - run_shell(":"))

    return load


def test_each_target(start, variables):
    sidecar = start(*NODE, "--nproc-per-node", 1)
    assert variables(sidecar, "torchrun") == {
        "PET_NNODES": "2", "PET_NODE_RANK": "1", "PET_MASTER_ADDR": "j-0.s",
        "PET_MASTER_PORT": "29500", "PET_NPROC_PER_NODE": "1"}
    assert variables(sidecar, "torch") == {
        "MASTER_ADDR": "j-0.s", "MASTER_PORT": "29500", "RANK": "1", "WORLD_SIZE": "2",
        "LOCAL_RANK": "0", "NODE_RANK": "1"}
    assert variables(sidecar, "jax") == {
        "JAX_COORDINATOR_ADDRESS": "j-0.s:29500", "JAX_NUM_PROCESSES": "2", "JAX_PROCESS_ID": "1"}
    assert json.loads(variables(sidecar, "tensorflow")["TF_CONFIG"]) == {
        "cluster": {"worker": ["j-0.s:29500", "j-1.s:29500"]},
        "task": {"type": "worker", "index": 1}}


def test_ipv6_is_bracketed_before_a_port(start, variables):
    sidecar = start(env={"SKYPILOT_NODE_RANK": "0", "SKYPILOT_NODE_IPS": "fd00::1\nfd00::2"})
    assert variables(sidecar, "torchrun")["PET_MASTER_ADDR"] == "fd00::1"
    assert variables(sidecar, "jax")["JAX_COORDINATOR_ADDRESS"] == "[fd00::1]:29500"
    assert '"[fd00::2]:29500"' in variables(sidecar, "tensorflow")["TF_CONFIG"]


@pytest.mark.parametrize("note", ["$(echo a) `echo b` $HOME # é", "it's \\ \"$(echo a)\" `echo b`"])
def test_any_value_stays_text(start, variables, note):
    config = json.dumps({"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 0},
                         "note": note}, indent=1, ensure_ascii=False)
    assert variables(start(env={"TF_CONFIG": config}), "tensorflow") == {"TF_CONFIG": config}


def test_posting_our_own_variables_back_changes_no_fact(start, variables):
    sidecar = start("--num-nodes", 2, "--subdomain", "s", "--nproc-per-node", 1,
                    env={"JOB_COMPLETION_INDEX": "1", "HOSTNAME": "sweep-1"})
    before = sidecar.get("/v1/task").json
    env = {name: value for target in ("torchrun", "torch", "jax")
           for name, value in variables(sidecar, target).items()}
    assert {**sidecar.post("/v1/task", env).json, "sources": None} == {**before, "sources": None}


def test_the_default_format_is_sh(start):
    assert start(*NODE).get("/v1/env/torchrun").text.startswith("export PET_NNODES='2'\n")


def test_refusals(start):
    sidecar = start("--node-rank", 1, "--coordinator", "h")
    assert "--num-nodes" in sidecar.get("/v1/env/torchrun").refusal(404)
    assert "--nproc-per-node" in sidecar.get("/v1/env/torch").refusal(404)
    assert "tensorflow" in sidecar.get("/v1/env/mxnet").refusal(404)
    assert "dotenv" in start().get("/v1/env/jax?format=yaml").refusal(400)
