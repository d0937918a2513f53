"""Two real torchrun nodes on loopback, told nothing but what rollcall tells them."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

import protos
from harness import BASE_ENV, BINARY, free_port, until
from signal_counter import await_counter, counter, finish_counter, received

SCRIPT = Path(__file__).parent / "all_reduce.py"
PATIENCE = 180


class Node:
    def __init__(self, log_path, command, env):
        self.log_path = log_path
        path = os.pathsep.join([str(Path(BINARY).parent), os.environ["TORCH_BIN"],
                                BASE_ENV["PATH"]])
        with open(log_path, "wb") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, start_new_session=True,
                env={"PATH": path, "GLOO_SOCKET_IFNAME": "lo", **env})

    @property
    def log(self):
        return self.log_path.read_text()

    def check_success(self):
        assert self.process.wait(PATIENCE) == 0, self.log


@pytest.fixture
def launch(tmp_path):
    nodes = []

    def launch_one(command, env):
        nodes.append(Node(tmp_path / f"node-{len(nodes)}.log", command, env))
        return nodes[-1]

    yield launch_one
    for node in nodes:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(node.process.pid, signal.SIGTERM)
        node.process.wait(PATIENCE)


def pod_env(index, coordinator_port):
    """What one pod of an Indexed Job would be given."""
    return {"JOB_COMPLETION_INDEX": str(index), "HOSTNAME": f"bert-{index}",
            "ROLLCALL_NUM_NODES": "2", "ROLLCALL_NPROC_PER_NODE": "2",
            "ROLLCALL_COORDINATOR": f"127.0.0.1:{coordinator_port}"}


def check_all_reduce(folder):
    seen = {int(path.stem): json.loads(path.read_text()) for path in folder.glob("?.json")}
    assert seen == {rank: {"node": rank // 2, "total": 0b1111} for rank in range(4)}


def test_wait_and_env_configure_torchrun(start, launch, tmp_path):
    port = free_port()
    script = ('rollcall wait coordinator; rollcall env torchrun >"$0"; . "$0"; '
              'exec torchrun "$@"')

    def launch_pod(index):
        env = pod_env(index, port)
        return launch(["sh", "-ec", script, tmp_path / f"{index}.sh", SCRIPT, tmp_path],
                      {**env, "ROLLCALL_URL": start(env=env).url})

    worker = launch_pod(1)
    until(lambda: f"127.0.0.1:{port}" in worker.log)
    assert not (tmp_path / "1.sh").exists()
    chief = launch_pod(0)

    chief.check_success()
    worker.check_success()
    check_all_reduce(tmp_path)


def test_run_leaves_a_snapshot_of_the_finished_job(launch, tmp_path):
    port, chief, snapshot_path = free_port(), f"127.0.0.1:{free_port()}", tmp_path / "last.pb"

    def launch_pod(index, *flags):
        return launch(["rollcall", "run", "--env", "torchrun", "--chief", chief, *flags,
                       "--", "torchrun", SCRIPT, tmp_path], pod_env(index, port))

    nodes = [launch_pod(1), launch_pod(0, "--listen", chief, "--snapshot-on-exit", snapshot_path)]
    for node in nodes:
        node.check_success()
    check_all_reduce(tmp_path)

    snapshot = protos.Snapshot.FromString(snapshot_path.read_bytes())
    [run], [attempt] = snapshot.runs, snapshot.attempts
    assert (run.id, run.status) == ("bert", protos.Run.FINISHED)
    assert (attempt.run_id, attempt.status) == ("bert", protos.Attempt.FINISHED)
    assert "torch" in run.framework_versions
    assert [(worker.world_rank, worker.node_rank, worker.local_rank, worker.node_ip, worker.status)
            for worker in attempt.workers] == [
        (rank, rank // 2, rank % 2, "127.0.0.1", protos.Attempt.DEAD) for rank in range(4)]


def test_torchrun_ends_its_workers_on_sigterm_as_it_would_alone(launch, tmp_path):
    def outcome(*wrapper):
        folder = tmp_path / str(len(wrapper))
        folder.mkdir()
        node = launch([*wrapper, "torchrun", "--standalone", "--no-python", *counter(folder)], {})
        await_counter(folder)
        os.killpg(node.process.pid, signal.SIGTERM)
        until(lambda: received(folder))
        return finish_counter(folder, node.process), received(folder)

    assert outcome("rollcall", "run", "--") == outcome() == (1, [signal.SIGTERM])
