"""The kustomize component, against what `rollcall inject` makes of the same workload."""

import json
import os

import pytest
import yaml

from cluster import K8S, inject, render

OWN_ENTRY = {
    "name": "rollcall", "image": "registry.example/rollcall:mine", "args": ["serve", "--linger=1"],
    "env": [{"name": "ROLLCALL_MAX_STATE", "value": "128Mi"},
            {"name": "ROLLCALL_STATE_DIR",
             "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}},
            {"name": "ROLLCALL_JOB", "value": "$(POD_NAMESPACE)"},
            {"name": "OCTAL", "value": "010"}, {"name": "NORWAY", "value": "no"}],
    "envFrom": [{"configMapRef": {"name": "settings"}}],
    "resources": {"requests": {"memory": "768Mi"}},
    "livenessProbe": {"tcpSocket": {"port": 7655}},
    "securityContext": {"runAsUser": 1000680000},
    "volumeMounts": [{"name": "data", "mountPath": "/data"}]}
OWN_VOLUMES = [{"name": "data", "emptyDir": {}},
               {"name": "rollcall-state", "persistentVolumeClaim": {"claimName": "state"}},
               {"name": "rollcall-token", "secret": {"secretName": "mine"}}]


def job(name, **pod):
    return {"apiVersion": "batch/v1", "kind": "Job",
            "metadata": {"name": name, "labels": {"rollcall": "enabled"}},
            "spec": {"completionMode": "Indexed", "template": {"spec": {
                "containers": [{"name": "trainer", "image": "trainer", "command": ["train"]}],
                **pod}}}}


def through_component(directory, *workloads, **more):
    (directory / "jobs.yaml").write_text(yaml.safe_dump_all(workloads))
    (directory / "kustomization.yaml").write_text(json.dumps({
        "resources": ["jobs.yaml"], "components": [os.path.relpath(K8S / "sidecar", directory)],
        **more}))
    return {each["metadata"]["name"]: each for each in render(directory)}


def pod_of(workload):
    return workload["spec"]["template"]["spec"]


def by_name(items, without=()):
    named = {item["name"]: item for item in items if item["name"] not in without}
    assert len({item["name"] for item in items}) == len(items)
    return named


def sidecar_of(workload):
    """The sidecar and its volumes, without what only `inject` adds, and in no order."""
    sidecar = by_name(pod_of(workload)["initContainers"])["rollcall"]
    return {**sidecar, "env": by_name(sidecar["env"], ["ROLLCALL_NUM_NODES", "ROLLCALL_SUBDOMAIN"]),
            "volumeMounts": by_name(sidecar["volumeMounts"]),
            "volumes": by_name(pod_of(workload)["volumes"], ["rollcall-bin"])}


def test_own_settings_win_and_stay_with_their_workload(tmp_path):
    fetch = {"name": "fetch", "image": "fetch"}
    other = {**job("other"), "metadata": {"name": "other"}}
    rendered = through_component(
        tmp_path, job("own", initContainers=[fetch, OWN_ENTRY], volumes=OWN_VOLUMES), job("bare"),
        other)

    own = sidecar_of(rendered["own"])
    for field in "image", "args", "envFrom", "resources", "livenessProbe":
        assert own[field] == OWN_ENTRY[field]
    for field, items in ("env", OWN_ENTRY["env"]), ("volumes", OWN_VOLUMES):
        assert by_name(items).items() <= own[field].items()
    assert list(own["env"]).index("POD_NAMESPACE") < list(own["env"]).index("ROLLCALL_JOB")
    assert own["securityContext"]["runAsUser"] == 1000680000
    assert own["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert pod_of(rendered["own"])["initContainers"][1] == fetch

    definition = yaml.safe_load((K8S / "sidecar/sidecar.yaml").read_text())
    assert sidecar_of(rendered["bare"]) == sidecar_of(definition)
    assert rendered["bare"].keys() == job("bare").keys()
    assert rendered["other"] == other


@pytest.mark.parametrize("pod", [{}, {"initContainers": [OWN_ENTRY], "volumes": OWN_VOLUMES}])
def test_it_makes_the_same_sidecar_as_inject(tmp_path, pod):
    workload = job("train", **pod)
    *_, injected = yaml.safe_load_all(
        inject(yaml.safe_dump(workload), "--token-secret=rollcall-token"))
    assert sidecar_of(through_component(tmp_path, workload)["train"]) == sidecar_of(injected)


def test_an_images_entry_reaches_the_sidecar(tmp_path):
    rendered = through_component(tmp_path, job("train"), images=[
        {"name": "localhost/rollcall", "newName": "registry.example/rollcall", "newTag": "1"}])
    assert sidecar_of(rendered["train"])["image"] == "registry.example/rollcall:1"
