"""Every committed manifest renders, and the API server accepts whatever of it is built in."""

import pytest
import yaml

from cluster import K8S, inject, render

NEED_AN_OPERATOR = {"PyTorchJob", "JobSet", "TrainingRuntime", "RayCluster", "PodMonitor",
                    "PrometheusRule", "ServiceMonitor"}
SOURCES = [*sorted((K8S / "examples").iterdir()), K8S / "network-policy", K8S / "monitoring",
           K8S / "collector", K8S / "collector" / "monitoring"]


def pod_templates(node):
    if isinstance(node, dict) and "containers" in node.get("spec", {}):
        yield node
    elif isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from pod_templates(child)


def test_every_manifest_passes_a_restricted_dry_run(namespace):
    for source in SOURCES:
        objects = render(source) if source.is_dir() else list(
            yaml.safe_load_all(inject(source.read_text(), "--token-secret=rollcall-token")))
        assert not {"Secret", "Role", "ClusterRole"} & {each["kind"] for each in objects}
        # An operator's kind cannot be checked without it, but the pods in it can.
        templates = list(pod_templates(objects))
        # The collector's pod gets its volume from its StatefulSet, so it cannot stand alone.
        pods = [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"pod-{number}"},
                 "spec": template["spec"]} for number, template in enumerate(templates)
                if source.name != "collector"]
        built_in = [each for each in objects if each["kind"] not in NEED_AN_OPERATOR] + pods
        if built_in:
            accepted = namespace.create(*built_in, dry_run="server")
            assert len(accepted.splitlines()) == len(built_in)

        specs = [each["spec"] for each in templates if "rollcall" in each["metadata"]["labels"]]
        assert bool(specs) == (source.parent.name == "examples")
        for spec in specs:
            assert spec["initContainers"][0]["restartPolicy"] == "Always"
            assert spec["automountServiceAccountToken"] is False


def test_the_dry_run_would_notice_an_unrestricted_pod(namespace):
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        namespace.kubectl("run", "careless", "--image=localhost/busybox:test", "--dry-run=server")
