"""The two Indexed Job examples: a good start, a late pod, a failure, and a killed sidecar."""

import os
import re
import signal

import pytest

from cluster import eventually, job_patch

TRAINER = "/spec/template/spec/containers/0"
# A trainer that runs until the test gives it an exit code.
OBEDIENT = job_patch((f"{TRAINER}/args", [
    'echo training; until [ -s /tmp/code ]; do sleep 0.2; done; '
    'cat /tmp/words >&2; exit "$(cat /tmp/code)"']))
PEER_LOST = "RuntimeError: Connection closed by peer [10.0.0.1]:4242"


def end_training(pod, code, words=""):
    # The container may end before the exec has returned.
    pod.exec("trainer", "sh", "-c", f"echo '{words}' >/tmp/words; echo {code} >/tmp/code",
             check=False)


def start_training(namespace):
    namespace.deploy("job.yaml", OBEDIENT)
    pods = namespace.await_pods(3, "trainer", "running")
    for pod in pods:
        eventually(lambda: "training" in pod.log("trainer"))
    return pods


@pytest.mark.parametrize("example, waiter, service", [("indexed-job", "wait", "train"),
                                                      ("job.yaml", "trainer", "rollcall-train")])
def test_a_late_pod_is_named_and_then_the_job_completes(namespace, example, waiter, service):
    namespace.deploy(example, job_patch(("/spec/parallelism", 2)))
    for pod in namespace.await_pods(2, waiter, "running"):
        eventually(lambda: re.search(r"\brank 2\b", pod.log(waiter)))
        assert "led by" not in pod.log("trainer")

    namespace.kubectl("patch", "job", "train", "-p", '{"spec": {"parallelism": 3}}')
    namespace.await_job("train", "Complete")
    for rank, pod in enumerate(namespace.await_pods(3, "rollcall", "terminated")):
        assert f"node {rank} of 3, led by train-0.{service}:29500\n" in pod.log("trainer")
        assert pod.status("rollcall")["state"]["terminated"]["exitCode"] == 0
        assert pod.status("rollcall")["restartCount"] == 0
        assert pod.sidecar_pid() is None


def test_describing_the_chief_names_the_cause_and_its_machine(namespace):
    chief, culprit, bystander = start_training(namespace)
    # A victim may well be the first to exit.
    end_training(bystander, 1, PEER_LOST)
    eventually(lambda: chief.json("/v1/roster")["first_failure"])
    end_training(culprit, 1, "ValueError: loss is NaN")
    eventually(lambda: chief.json("/v1/diagnosis")["cause"])
    end_training(chief, 1, PEER_LOST)

    namespace.await_job("train", "Failed")
    described = namespace.kubectl("describe", "pod", chief.name)
    assert re.search(r"Message: +Node 1 \(train-1, on node \S+\) raised ValueError: loss is NaN",
                     described), described


@pytest.mark.parametrize("rank", [0, 1])
def test_a_killed_sidecar_comes_back_with_its_state(namespace, rank):
    pods = start_training(namespace)
    victim = pods[rank]
    victim.json("/v1/runs", {"id": "kept"})
    victim.json("/v1/runs/kept/progress", {"step": 70})

    os.kill(victim.sidecar_pid(), signal.SIGKILL)
    eventually(lambda: (sidecar := namespace.pods()[rank].status("rollcall"))["restartCount"] == 1
               and sidecar["started"])
    assert victim.json("/v1/runs/kept")["progress"]["step"] == 70
    for pod in pods:
        pod.fetch("/v1/wait?for=roster&timeout=60s")
        assert pod.json("/v1/roster")["first_failure"] is None

    for pod in pods:
        end_training(pod, 0)
    namespace.await_job("train", "Complete")


def test_the_installed_binary_resolves_names_in_an_image_without_libraries(namespace):
    worker = start_training(namespace)[2]
    assert worker.exec("trainer", "find", "/", "-xdev", "-name", "*.so*") == ""
    assert worker.exec("trainer", "/opt/rollcall/rollcall", "get", "/v1/task/node_rank",
                       "--url=http://train-1.rollcall-train:7655",
                       f"--token={namespace.token}") == "1\n"
    assert "train-1" in worker.exec("rollcall", "rollcall", "status")
