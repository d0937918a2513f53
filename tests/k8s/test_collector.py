"""k8s/collector, with injected jobs that push to it."""

import json
import secrets
import subprocess
import tempfile
from pathlib import Path

import yaml

from cluster import K8S, Namespace, binary, eventually, example, injected, with_script

RANK_1_LOSES_ITS_GPU = """
    if [ $PET_NODE_RANK = 1 ]; then
      echo 'RuntimeError: CUDA error: uncorrectable ECC error encountered' >&2; exit 1
    fi"""


def secret(name, **values):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def volume_for(namespace):
    """The cluster has no provisioner. Its nodes map users differently, so only one may use this."""
    directory = Path(tempfile.mkdtemp(dir="/run/k8s/tmp"))
    directory.chmod(0o777)
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": namespace.name},
            "spec": {"capacity": {"storage": "2Gi"}, "accessModes": ["ReadWriteOnce"],
                     "hostPath": {"path": str(directory)},
                     "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [
                         {"key": "kubernetes.io/hostname", "operator": "In",
                          "values": ["node1"]}]}]}},
                     "claimRef": {"namespace": namespace.name,
                                  "name": "state-rollcall-collector-0"}}}


def test_one_curl_names_the_cause_after_the_jobs_and_the_collectors_pod_are_gone(namespace):
    main, read = secrets.token_hex(16), secrets.token_hex(16)
    namespace.create(volume_for(namespace),
                     secret("rollcall-collector-tokens", token=main, read=read))
    namespace.kubectl("apply", "--warnings-as-errors", "-k", K8S / "collector")
    # The cluster has no kube-proxy, so only a headless Service works.
    service = yaml.safe_load((K8S / "collector/service.yaml").read_text())
    service["spec"]["clusterIP"] = "None"
    namespace.kubectl("delete", "service", "rollcall-collector")
    namespace.create(service)
    namespace.kubectl("rollout", "status", "statefulset/rollcall-collector")
    name = f"rollcall-collector.{namespace.name}"
    eventually(lambda: "ok" in namespace.kubectl(
        "exec", "rollcall-collector-0", "--", "rollcall", "get", f"--url=http://{name}:7655",
        "/livez", check=False).split())

    failing, healthy = Namespace(namespace.directory), Namespace(namespace.directory)
    for team, script in ((failing, RANK_1_LOSES_ITS_GPU), (healthy, "true")):
        job = example("job.yaml")
        job["spec"].update(completions=2, parallelism=2)
        with_script(job["spec"]["template"], script)
        token = subprocess.check_output([binary(), "token", "--namespace", team.name], text=True,
                                        env={"ROLLCALL_TOKEN": main})
        team.create(secret("rollcall-collector", token=token),
                    *injected(job, f"--collector=http://{name}:7655"))
    failing.await_job("train", "Failed")
    healthy.await_job("train", "Complete")
    machine = failing.pods("train-1")[0].record["spec"]["nodeName"]
    for team in (failing, healthy):
        team.kubectl("delete", "job", "train", "--cascade=foreground")

    [before] = namespace.pods()
    namespace.kubectl("delete", "pod", before.name, "--grace-period=1")
    [after] = namespace.await_pods(1, "rollcall", "running")
    assert after.record["metadata"]["uid"] != before.record["metadata"]["uid"]
    listed = eventually(lambda: subprocess.run(
        ["curl", "-sf", "--oauth2-bearer", read, f"http://{after.ip}:7655/v1/runs?name=train"],
        capture_output=True).stdout)

    runs = {run["namespace"]: run for run in json.loads(listed)["runs"]}
    assert {team: run["status"] for team, run in runs.items()} == {
        failing.name: "ERRORED", healthy.name: "FINISHED"}
    diagnosis = runs[failing.name]["diagnosis"]
    assert (diagnosis["kind"], diagnosis["node"]) == ("gpu_fault", machine)
    assert diagnosis["summary"].startswith(f"Node 1 (train-1, on node {machine})")
    assert machine in after.exec("rollcall", "rollcall", "status")
