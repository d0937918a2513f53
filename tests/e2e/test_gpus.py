"""Hangs, stragglers and faults on GPUs, with stand-ins for NCCL's books, NVML and /sys."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import BINARY, Client, until
from test_hangs import await_report

STAND_INS = Path(__file__).parent / "stand_ins"
TIMING, BLOCKING = {"TORCH_NCCL_ENABLE_TIMING": "1"}, {"TORCH_NCCL_BLOCKING_WAIT": "1"}


@pytest.fixture(scope="session")
def nvml(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvml")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1",
                    STAND_INS / "nvml.c"], check=True)
    return folder


@pytest.fixture
def launch(new_job, tmp_path, nvml):
    """Two nodes. Each rank is bound to the GPU of its local rank."""
    def launch_job(layout, fault, culprit=3, per_node=2, version="2.13.0", env=(), state=()):
        job = new_job(2, flags=["--token", "t", "--stall-after", "3s",
                                "--report", tmp_path / "report"])
        job.runs = []
        for node in range(2):
            (tmp_path / f"gpu-{node}").mkdir()
            for name, text in dict(state).items() if node else ():
                (tmp_path / "gpu-1" / name).write_text(text)
            job.variables.update(env, STAND_IN_VERSION=version, WORLD_SIZE=str(2 * per_node),
                                 LD_LIBRARY_PATH=str(nvml), NVML_STATE=f"{tmp_path}/gpu-{node}",
                                 NODE_NAME=f"gpu-{node}", PYTHONDONTWRITEBYTECODE="1")
            job.runs.append(job.run(node, "".join(
                f"RANK={node * per_node + local} CUDA_VISIBLE_DEVICES={local} {sys.executable} "
                f"{STAND_INS}/train.py {layout} {fault} {culprit} || kill $$ & "
                for local in range(per_node)) + "trap 'exit 1' TERM; wait"))
        until(lambda: len(list(job.directory.glob("up-*"))) == 2 * per_node)
        job.chief = Client(job.port, token="t")
        job.break_gpu = lambda name, text: break_gpu(job, name, text)
        return job

    return launch_job


def break_gpu(job, name, text):
    job.await_file("gpu-1/watched")
    (job.directory / "draft").write_text(text)
    (job.directory / "draft").rename(job.directory / "gpu-1" / name)


def note_of(report, kind):
    return " ".join(note["text"] for note in report["notes"] if note["kind"] == kind)


def stall_of(job, has_cause=True):
    job.touch("break")
    report = await_report(job, lambda report: report["state"] == "stalled"
                          and (report["cause"] or not has_cause))
    if not has_cause:
        time.sleep(2)  # The last samples would have put a name to it by now.
        report = json.loads((job.directory / "report").read_text())
    return report


@pytest.mark.parametrize("layout, per_node, version", [
    ("data", 2, "2.5.1"), ("grid", 2, "2.8.0"), ("grid", 4, "2.14.0"), ("pipeline", 2, "2.10.0"),
    ("pipeline", 4, "2.11.0")])
def test_a_hang_on_the_host_is_named(launch, layout, per_node, version):
    cause = stall_of(launch(layout, "host", per_node=per_node, version=version))["cause"]
    assert (cause["kind"], cause["rank"]) == ("hang", 3) and cause["stack"][-1].endswith("in hang")


@pytest.mark.parametrize("version, env", [
    ("2.4.1", {}), ("2.15.0", {}), ("2.13.0", BLOCKING), ("2.9.0", {"TORCH_FR_BUFFER_SIZE": "0"})])
def test_where_waits_are_hidden_it_says_so_and_names_no_innocent(launch, version, env):
    report = stall_of(launch("grid", "host", version=version, env=env), has_cause=False)
    assert "counts cannot name a hang" in note_of(report, "blind")
    assert not report["cause"] or (report["cause"]["rank"], report["confidence"]) == (3, "likely")


@pytest.mark.parametrize("fault", ["kernel", "gil"])
def test_equal_counts_and_silence_name_nobody(launch, fault):
    assert stall_of(launch("data", fault), has_cause=False)["cause"] is None


def test_with_timing_a_hang_in_a_kernel_is_named(launch):
    assert stall_of(launch("data", "kernel", env=TIMING))["cause"]["rank"] == 3


def test_sends_alone_are_progress_and_workers_have_their_gpus(launch):
    job = launch("sends", "none")
    time.sleep(6)  # A stall would have been called by now.
    assert "stall" not in job.runs[0].log
    workers = job.chief.get("/v1/runs/bert").json["attempts"][0]["workers"]
    assert [worker["resources"]["resources"] for worker in workers] == [
        {"GPU": 1, "accelerator_type:H100": 0.001}] * 4


def test_a_slow_gpu_is_named_and_explained_by_heat(launch):
    job = launch("data", "slow", env=TIMING, state={"throttle": "1 0x40"})
    job.touch("break")
    report = await_report(job, lambda report: report["state"] == "slow")
    assert report["cause"]["rank"] == 3 and report["confidence"] == "proven"
    assert "GPU 1 of gpu-1 is slowed down by heat" in report["summary"]


def failure_of(job):
    job.touch("break")
    return await_report(job, lambda report: report["is_final"])


@pytest.mark.parametrize("name, value, words", [
    ("xid", "79", "fell off the bus (Xid 79)"), ("ecc", "2", "had an uncorrectable memory error"),
    ("lost", "1", "is lost to its driver"), ("recovery", "1", "needs a reset")])
def test_a_cuda_error_is_the_gpus_where_the_gpu_says_so(launch, name, value, words):
    job = launch("data", "cuda")
    job.break_gpu(name, f"1 {value}")
    await_report(job, lambda report: note_of(report, "hardware"))
    report = failure_of(job)
    assert [report["cause"][key] for key in ("kind", "rank", "node", "line")] == [
        "gpu_fault", 3, "gpu-1", f"GPU 1 of gpu-1 {words}"]
    assert report["confidence"] == "proven"


@pytest.mark.parametrize("fault, xid, state", [
    ("cuda", "1 31", {}), ("cuda", "2 79", {}), ("cuda", "1 13", {"ecc": "1 5", "recovery": "1 1"}),
    ("code", "1 94", {})], ids=["the application's", "an unused GPU's", "old", "another error"])
def test_other_faults_leave_an_exception_what_it_is(launch, fault, xid, state):
    job = launch("data", fault, state=state)
    job.break_gpu("xid", xid)
    until(lambda: not (job.directory / "gpu-1/xid").exists())
    cause = failure_of(job)["cause"]
    assert (cause["kind"], cause["rank"]) == ("exception", 3)


@pytest.mark.parametrize("name, text, words", [
    ("xid", "1 119", "GPU 1 of gpu-1 had a failure of its firmware"),
    ("nvlink", "1 3", "GPU 1 of gpu-1 lost NVLink 2"), ("hang", "", "has stopped answering")])
def test_the_hardware_names_the_machine_where_counts_are_equal(launch, name, text, words):
    job = launch("data", "kernel")
    job.break_gpu(name, text)
    try:
        report = stall_of(job)
    finally:
        (job.directory / "gpu-1/hang").unlink(missing_ok=True)
    assert (report["cause"]["kind"], report["cause"]["node"]) == ("gpu_fault", "gpu-1")
    assert words in report["summary"]


def test_a_link_that_went_down_is_noted_and_one_that_was_never_up_is_not(tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs user namespaces")
    for device, state in (("mlx5_0", "1: DOWN"), ("mlx5_1", "4: ACTIVE")):
        port = tmp_path / "class/infiniband" / device / "ports/1"
        (port / "counters").mkdir(parents=True)
        (port / "state").write_text(state)
        (port / "counters/link_downed").write_text("3")
    flap = ("n=3; until grep -q hardware report; do n=$((n + 1)); sleep 0.1; "
            "for count in class/infiniband/*/ports/1/counters/link_downed; do "
            "echo $n >next; mv next $count; done; done")
    subprocess.run([*unshare, "sh", "-c", 'mount --bind class /sys/class; exec "$@"', "sh", BINARY,
                    "run", "--num-nodes", "1", "--node-rank", "0", "--listen", "127.0.0.1:0",
                    "--node-name", "gpu-1", "--report", "report", "--", "sh", "-c", flap],
                   cwd=tmp_path, check=True, capture_output=True, timeout=60)
    report = json.loads((tmp_path / "report").read_text())
    assert note_of(report, "hardware").endswith("Port 1 of mlx5_1 of gpu-1 lost its link.")
