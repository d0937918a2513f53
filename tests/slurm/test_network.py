"""Real PyTorch on real Slurm, with links cut in the nodes' namespaces."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BASE_ENV, BINARY, PATIENCE, until

ENV = {**BASE_ENV, "SLURM_CONF": os.environ["SLURM_CONF"], "HOME": tempfile.mkdtemp(dir="/run"),
       "OMP_NUM_THREADS": "1"}
NODES = ["gpu01", "gpu02", "gpu03", "gpu04"]
ADDRESS = {node: f"10.201.0.{10 + index}" for index, node in enumerate(NODES)}

TRAIN = """
import datetime, glob, os, sys, time, torch, torch.distributed as dist
rank, size = os.environ["RANK"], int(os.environ["WORLD_SIZE"])
open(f"imported-{rank}", "w").close()
while len(glob.glob("imported-*")) < size:
    time.sleep(0.05)
dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=int(sys.argv[1])))
while True:
    dist.all_reduce(torch.ones(4096))
    open(f"training-{rank}", "w").close()
    time.sleep(0.05)
"""


@pytest.fixture
def on_node():
    """Runs a command in a node's network, and at the end another that undoes it."""
    undoings = []

    def change(node, command, undoing=None):
        subprocess.run(["ip", "netns", "exec", node, "sh", "-ec", command], check=True)
        if undoing:
            undoings.append((node, undoing))

    yield change
    for node, undoing in reversed(undoings):
        change(node, undoing)


def cut(on_node, node, peers):
    """Frames go to a hardware address that nobody has, so both ends meet only silence."""
    for one, other in (pair for peer in peers for pair in ((node, peer), (peer, node))):
        neighbour = f"{ADDRESS[other]} dev eth0"
        on_node(one, f"ip neigh replace {neighbour} lladdr 02:00:00:00:00:01 nud permanent",
                f"ip neigh del {neighbour}")


def refuse_new_connections(on_node, node):
    """slurmd still takes them, or the job could not start."""
    rule = "INPUT -i eth0 -p tcp --syn ! --dport 6818 -j DROP"
    on_node(node, f"iptables -A {rule}", f"iptables -D {rule}")


class Training:
    def __init__(self, folder, nodes, timeout, prefix, flags):
        self.folder, self.size = folder, len(nodes)
        (folder / "train.py").write_text(TRAIN)
        with open(folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                ["srun", "-l", f"-N{len(nodes)}", "-w", ",".join(nodes), "-J", folder.name, BINARY,
                 "run", "--env=torch", "--report=report.json", *flags, "--", "sh", "-c",
                 f"{prefix} exec {os.environ['TORCH_BIN']}/python train.py {timeout}"],
                env=ENV, cwd=folder, stdout=log, stderr=log, stdin=subprocess.DEVNULL)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def await_training(self):
        until(lambda: len(list(self.folder.glob("training-*"))) == self.size, 2 * PATIENCE)

    def verdict(self, holds=lambda report: report["is_final"]):
        def read():
            path = self.folder / "report.json"
            report = path.exists() and json.loads(path.read_text())
            return report and holds(report) and report

        return until(read, 2 * PATIENCE)


@pytest.fixture
def train(tmp_path, on_node):
    jobs = []

    def start(nodes=NODES[:3], timeout=4, prefix="", flags=()):
        jobs.append(Training(tmp_path, nodes, timeout, prefix, flags))
        return jobs[-1]

    yield start
    for job in jobs:
        subprocess.run(["scancel", "--signal=KILL", "--name", tmp_path.name], env=ENV)
        job.process.terminate()
        job.process.wait(PATIENCE)
        print(job.log, *map(Path.read_text, tmp_path.glob("report.json")))


def blamed(report):
    cause = report["cause"]
    return cause and (cause["kind"], cause["members"], report["confidence"])


def test_a_cut_link_is_named_when_the_job_fails(train, on_node):
    job = train(NODES)
    job.await_training()
    cut(on_node, "gpu02", ["gpu03"])
    report = job.verdict()
    assert blamed(report) == ("network", "1-2", "likely"), report
    assert "gpu02 and gpu03 cannot reach each other; both reach the rest" in report["summary"]
    assert "differ" not in job.log


def test_a_node_that_takes_no_new_connections_is_named_in_the_stall(train, on_node):
    refuse_new_connections(on_node, "gpu02")
    report = train(timeout=300, flags=["--stall-after=3s"]).verdict(
        lambda report: "reach" in report["summary"])
    assert blamed(report) == ("network", "1", "likely"), report
    assert report["state"] == "stalled" and "gpu02" in report["summary"]


@pytest.mark.parametrize("node, members, words", [
    ("gpu02", "1", "nothing can reach gpu02"),
    ("gpu01", None, "gpu01 cannot reach 2 other nodes, and may itself be cut off")])
def test_a_node_that_is_cut_off_accuses_nobody(train, on_node, node, members, words):
    job = train(timeout=300, flags=["--lost-after=3s"])
    job.await_training()
    cut(on_node, node, [peer for peer in NODES[:3] if peer != node])
    report = job.verdict(lambda report: report["is_final"] and report["reporter"] == 0)
    assert blamed(report) == ("network", members, "likely"), report
    assert words in report["summary"] and "OOM" not in job.log


def test_an_interface_that_nobody_can_reach(train, on_node):
    """Of two ranks, gloo has the one with the lower address listen."""
    on_node("gpu02", "ip link add docker0 type bridge; ip addr add 10.88.0.1/16 dev docker0; "
            "ip link set docker0 up", "ip link del docker0")
    job = train(prefix='[ "$(hostname)" != gpu02 ] || export GLOO_SOCKET_IFNAME=docker0;',
                timeout=300)
    report = job.verdict()
    assert blamed(report) == ("differs", "1", "likely"), report
    assert "GLOO_SOCKET_IFNAME=docker0, where they have it unset" in report["summary"]


def check(nodes=NODES, prefix="", tasks=1):
    return subprocess.run(
        ["srun", "--quiet", f"-N{len(nodes)}", "-w", ",".join(nodes), f"--ntasks-per-node={tasks}",
         "sh", "-c", f"{prefix} exec {BINARY} check --timeout 20s"],
        env=ENV, text=True, capture_output=True, stdin=subprocess.DEVNULL, timeout=PATIENCE)


@pytest.mark.parametrize("nodes, tasks", [(NODES, 1), (NODES[:2], 2)])
def test_check_finds_nothing_on_nodes_that_are_alike(nodes, tasks):
    done = check(nodes, tasks=tasks)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("Nothing was found.") == 1 and "differs" not in done.stdout


def test_check_finds_a_link_an_mtu_and_a_missing_interface(on_node):
    cut(on_node, "gpu02", ["gpu03"])
    on_node("gpu04", "ip link set eth0 mtu 1400", "ip link set eth0 mtu 1500")
    done = check(prefix="NCCL_SOCKET_IFNAME=ib0")
    assert done.returncode == 1
    for words in ("gpu02 and gpu03 cannot reach each other; both reach the rest",
                  "Rank 3 (gpu04) differs from the other 3: MTU 1400, where they have 1500.",
                  "Ranks 0-3: NCCL_SOCKET_IFNAME=ib0 names an interface that does not exist."):
        assert words in done.stdout


def test_check_finds_a_name_that_leads_to_loopback_and_a_small_shm(tmp_path):
    (tmp_path / "hosts").write_text("127.0.1.1 gpu02\n10.201.0.10 gpu01\n")
    mounts = f"mount --bind {tmp_path}/hosts /etc/hosts; mount -t tmpfs -o size=64m none /dev/shm"
    done = check(NODES[:3], f"""[ $(hostname) != gpu02 ] || exec unshare -m sh -c '{mounts}
                                exec {BINARY} check --timeout 20s';""")
    assert done.returncode == 1
    assert "Rank 1 (gpu02): the host's name leads to 127.0.1.1" in done.stdout
    assert "Rank 1 (gpu02): /dev/shm has only 64 MiB" in done.stdout
