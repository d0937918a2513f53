"""Plain manifests, through `rollcall inject` and onto the cluster."""

import copy
import os
import re
import subprocess

import pytest
import yaml

from cluster import PATIENCE, binary, eventually, example, injected, with_script

SAY_PLACE = 'echo "node $PET_NODE_RANK of $PET_NNODES, led by $PET_MASTER_ADDR"'


def headless(name, selector, **spec):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
            "spec": {"clusterIP": "None", "selector": selector, **spec}}


def test_one_line_and_describe_names_the_cause(namespace, tmp_path):
    job = example("job.yaml")
    with_script(job["spec"]["template"], """
        if [ $PET_NODE_RANK = 1 ]; then echo 'ValueError: loss is NaN' >&2; exit 1; fi
        until [ "$(wget -qO- $ROLLCALL_URL/v1/roster | grep -c '"failed":[1-9]')" = 1 ]; do
          sleep 0.2
        done
        echo 'RuntimeError: Connection closed by peer [10.0.0.1]:4242' >&2; exit 1""")
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    subprocess.run(
        f"rollcall inject job.yaml | kubectl apply -n {namespace.name} --warnings-as-errors -f -",
        shell=True, check=True, cwd=tmp_path, timeout=PATIENCE,
        env={**os.environ, "PATH": f"{binary().parent}:{os.environ['PATH']}"})

    namespace.await_job("train", "Failed")
    for pod in namespace.await_pods(3, "trainer", "terminated"):
        described = namespace.kubectl("describe", "pod", pod.name)
        assert re.search(r"Message: +Node 1 \(train-1, on node \S+\) raised ValueError: loss is",
                         described), described


@pytest.mark.parametrize("error, reason, pods", [("ImportError: no x", "PodFailurePolicy", 1),
                                                 ("ValueError: x", "BackoffLimitExceeded", 2)])
def test_a_bug_fails_its_job_at_once_and_the_rest_is_retried(namespace, error, reason, pods):
    job = example("job.yaml")
    job["spec"] = {"backoffLimit": 1, "template": with_script(
        job["spec"]["template"], f"printf mine > /dev/why; echo '{error}' >&2; exit 1")}
    job["spec"]["template"]["spec"]["containers"][0]["terminationMessagePath"] = "/dev/why"
    namespace.create(*injected(job, "--exit-codes=advice"))
    namespace.await_job("train", "Failed")
    assert reason in namespace.kubectl("get", "job", "train", "-o", "jsonpath={.status.conditions}")
    assert len(namespace.pods()) == pods
    message = namespace.pods()[0].status("trainer")["state"]["terminated"]["message"]
    assert message.startswith("mine\n") and error in message


def test_commands_restart_within_their_pods(namespace):
    job = example("job.yaml")
    job["spec"].update(completions=2, parallelism=2)
    with_script(job["spec"]["template"], """
        [ $ROLLCALL_ATTEMPT = 1 ] || exit 0
        [ $PET_NODE_RANK = 0 ] || kill -9 $$$$
        sleep 600""")
    namespace.create(*injected(job, "--restarts=1"))
    namespace.await_job("train", "Complete")
    assert ["restarting the job" in pod.log("trainer") for pod in namespace.pods()] == [True] * 2


def test_two_submissions_of_a_generated_name_do_not_meet(namespace):
    job = example("job.yaml")
    job["metadata"] = {"generateName": "sweep-"}
    job["spec"].update(completions=2, parallelism=2)
    # The collector's Secret does not exist, which must not keep a pod from starting.
    job["spec"]["template"]["spec"]["initContainers"] = [{"name": "rollcall", "env": [
        {"name": "ROLLCALL_COLLECTOR", "value": "http://127.0.0.1:9"}]}]
    names = [re.search(r"job.batch/(\S+)", namespace.create(*injected(job)))[1] for _ in range(2)]
    for name in names:
        namespace.await_job(name, "Complete")
        for rank, pod in enumerate(namespace.pods(name)):
            assert f"node {rank} of 2, led by {name}-0.rollcall-sweep-" in pod.log("trainer")


def test_an_ordered_statefulset_gathers_though_its_coordinator_is_no_pod(namespace):
    template = with_script(example("job.yaml")["spec"]["template"], f"{SAY_PLACE}; exec sleep 600")
    template["metadata"] = {"labels": {"app": "ring"}}
    template["spec"]["containers"][0]["env"].append({"name": "MASTER_ADDR", "value": "balancer"})
    del template["spec"]["restartPolicy"]
    namespace.create(*injected({
        "apiVersion": "apps/v1", "kind": "StatefulSet",
        "metadata": {"name": "ring", "labels": {"rollcall": "enabled"}},
        "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "ring"}},
                 "template": template}}))
    for rank, pod in enumerate(namespace.await_pods(2, "trainer", "running")):
        eventually(lambda: f"node {rank} of 2, led by balancer\n" in pod.log("trainer"))


@pytest.mark.parametrize("namespace", ["privileged"], indirect=True)
def test_on_the_hosts_network_loopback_needs_the_token(namespace):
    job = example("job.yaml")
    job["spec"].update(completions=2, parallelism=2)
    with_script(job["spec"]["template"], f"{SAY_PLACE}; wget -qO- $ROLLCALL_URL/v1/task; true")
    job["spec"]["template"]["spec"]["hostNetwork"] = True
    namespace.create(*injected(job, "--listen=:7700"))
    namespace.await_job("train", "Complete")
    for rank, pod in enumerate(namespace.pods()):
        assert f"node {rank} of 2, led by train-0.rollcall-train\n" in pod.log("trainer")
        assert "401 Unauthorized" in pod.log("trainer")


def test_a_pytorchjobs_pods_gather_when_made_as_its_operator_makes_them(namespace):
    manifest = example("pytorchjob.yaml")
    with_script(manifest["spec"]["pytorchReplicaSpecs"]["Master"]["template"], SAY_PLACE)
    secret, job = injected(manifest)
    namespace.create(secret)
    for rank, (role, index) in enumerate([("Master", 0), ("Worker", 0), ("Worker", 1)]):
        pod = copy.deepcopy(job["spec"]["pytorchReplicaSpecs"][role]["template"])
        name = pod["metadata"]["name"] = f"bert-{role.lower()}-{index}"
        labels = {f"training.kubeflow.org/{key}": value for key, value in {
            "operator-name": "pytorchjob-controller", "job-name": "bert",
            "replica-type": role.lower(), "replica-index": str(index)}.items()}
        pod["metadata"]["labels"].update(labels)
        pod["spec"]["containers"][0]["env"] += [
            {"name": key, "value": str(value)} for key, value in dict(
                MASTER_ADDR="bert-master-0", PET_MASTER_ADDR="bert-master-0", MASTER_PORT=23456,
                PET_MASTER_PORT=23456, WORLD_SIZE=3, RANK=rank, PET_NODE_RANK=rank, PET_NNODES=3,
                PET_NPROC_PER_NODE="auto").items()]
        namespace.create(headless(name, labels), {"apiVersion": "v1", "kind": "Pod", **pod})

    for rank, pod in enumerate(namespace.await_pods(3, "pytorch", "terminated")):
        assert f'member {rank} of 3 in the job "bert"' in pod.log("pytorch")
        assert pod.status("pytorch")["state"]["terminated"]["exitCode"] == 0
