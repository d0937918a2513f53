"""Real frameworks form a group from rollcall's variables, and sum 2**rank over it."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BASE_ENV, BINARY, free_port, until

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
PATIENCE = 300


def tool(environment, name):
    return Path(os.environ["TOOLS"], environment, "bin", name)


def program(framework):
    return [tool(framework, "python"), PROGRAMS / f"sum_{framework}.py"]


def after_env(target, flags=""):
    """A prefix that gives a command the variables of `rollcall env`."""
    script = f'variables=$("$0" env {flags} {target}); eval "$variables"; exec "$@"'
    return ["sh", "-ec", script, BINARY]


def group_of(size):
    """What a whole group reports: each rank once, with the size and the sum."""
    return [[rank, size, 2 ** size - 1] for rank in range(size)]


@pytest.fixture
def reports(tmp_path):
    """Runs commands side by side until all succeed, and returns what their processes reported."""
    logs = {}

    def have_succeeded():
        statuses = [process.poll() for process in logs]
        assert not any(statuses)
        return None not in statuses

    def run(*commands, **env):
        env = {**BASE_ENV, "HOME": str(tmp_path), "HOSTNAME": "localhost", "OMP_NUM_THREADS": "1",
               "GLOO_SOCKET_IFNAME": "lo", "PYTHONDONTWRITEBYTECODE": "1", **env}
        for command in commands:
            path = tmp_path / f"{len(logs)}.log"
            with open(path, "wb") as log:
                logs[subprocess.Popen(
                    list(map(str, command)), cwd=tmp_path, env=env, stdin=subprocess.DEVNULL,
                    stdout=log, stderr=log, start_new_session=True)] = path
        until(have_succeeded, PATIENCE)
        return sorted(json.loads(path.read_text()) for path in tmp_path.glob("*.json"))

    yield run
    for process in logs:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
    for process, path in logs.items():
        print(f"{process.args}:\n{path.read_text(errors='replace')}")
        process.wait(PATIENCE)


def torch_rank():
    """Gives only free ports: the coordinator's host must follow from there being one node."""
    return [BINARY, "run", "--env", "torch", "--chief", f"127.0.0.1:{free_port()}",
            "--coordinator-port", free_port(), "--", *program("torch")]


def test_torch_under_open_mpi(reports):
    mpirun = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-np", 2]
    assert reports([*mpirun, *torch_rank()]) == group_of(2)


def test_torch_under_mpich(reports):
    mpiexec = [tool("mpich", "mpiexec"), "-localhost", "127.0.0.1", "-n", 2]
    assert reports([*mpiexec, *torch_rank()]) == group_of(2)


def test_jax(reports):
    flags = f"--num-nodes 2 --coordinator 127.0.0.1:{free_port()}"
    nodes = [[*after_env("jax", f"{flags} --node-rank {node}"), *program("jax")]
             for node in range(2)]
    assert reports(*nodes, JAX_PLATFORMS="cpu") == group_of(2)


@pytest.mark.parametrize("devices", [1, 2])
def test_lightning_gives_each_node_its_own_ranks(reports, devices):
    """With one device, Lightning sees a LOCAL_RANK. With two, it starts the other rank itself."""
    chief, coordinator = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    nodes = [[BINARY, "run", "--node-rank", node, "--num-nodes", 2, "--nproc-per-node", devices,
              "--env", "torch", "--chief", chief, "--coordinator", coordinator,
              "--", *program("lightning"), 2, devices] for node in range(2)]
    assert reports(*nodes) == group_of(2 * devices)


def test_tensorflow(reports):
    """Every worker has the same port and listens on every address, so each needs its own host."""
    node = ["sh", "-c", 'SKYPILOT_NODE_RANK=$NODE exec "$@"', "sh",
            *after_env("tensorflow"), *program("tensorflow")]
    assert reports([HERE / "two-hosts.sh", *node], SKYPILOT_NUM_NODES="2",
                   SKYPILOT_NODE_IPS="192.0.2.1\n192.0.2.2") == group_of(2)


def test_two_torchruns_of_one_node_share_a_machine(reports):
    """All four processes wait for each other, so both jobs hold their ports at once."""
    job = [BINARY, "run", "--env=torchrun", tool("torch", "torchrun"), "--nproc-per-node", 2,
           "--local-addr", "127.0.0.1", PROGRAMS / "sum_torch.py", 4]
    assert reports(job, job) == sorted(2 * group_of(2))
