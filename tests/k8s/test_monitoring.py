"""What others see of a running job: a stranger's pod, and Prometheus."""

import os
import re
import subprocess
from pathlib import Path

from cluster import eventually, job_patch
from prometheus import scraping, spec_of, write_rules
from protos import Snapshot

SLEEPING = job_patch(("/spec/template/spec/containers/0/args", ["exec sleep 600"]))
STRANGER = {
    "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "stranger"},
    "spec": {"containers": [{
        "name": "curl", "image": "localhost/curl:test", "command": ["sleep", "600"],
        "securityContext": {"runAsNonRoot": True, "runAsUser": 1000,
                            "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]},
                            "seccompProfile": {"type": "RuntimeDefault"}}}]}}


def scrape_config(namespace):
    """What the Prometheus Operator would make of our PodMonitor."""
    monitor = spec_of("monitoring/pod-monitor.yaml")
    [endpoint] = monitor["podMetricsEndpoints"]
    secret = endpoint["authorization"]["credentials"]
    token = namespace.kubectl("get", "secret", secret["name"], "-o",
                              "go-template={{.data.%s | base64decode}}" % secret["key"])
    kept = {f"label_{key}": value for key, value in monitor["selector"]["matchLabels"].items()}
    kept["container_port_name"] = endpoint["port"]
    return {
        "job_name": "rollcall", "metrics_path": endpoint["path"],
        "authorization": {"credentials": token},
        "kubernetes_sd_configs": [{"role": "pod", "kubeconfig_file": os.environ["KUBECONFIG"],
                                   "namespaces": {"names": [namespace.name]}}],
        "relabel_configs": [
            *({"action": "keep", "source_labels": [f"__meta_kubernetes_pod_{key}"], "regex": value}
              for key, value in kept.items()),
            {"source_labels": ["__meta_kubernetes_namespace"], "target_label": "namespace"},
            {"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"}]}


def test_a_pod_without_the_token_gets_the_probes_and_nothing_else(namespace):
    namespace.deploy("job.yaml", SLEEPING, job_patch(("/spec/parallelism", 1)))
    namespace.create(STRANGER)
    [chief] = namespace.await_pods(1, "trainer", "running")
    [stranger] = namespace.await_pods(1, "curl", "running")

    def statuses(paths, *flags):
        urls = [word for path in paths
                for word in ("-o", "/dev/null", f"http://{chief.ip}:7655{path}")]
        codes = stranger.exec("curl", "curl", "-sS", "-w", "%{http_code} ", *flags, *urls)
        return dict(zip(paths, map(int, codes.split()), strict=True))

    probes = ["/livez", "/healthz", "/readyz"]
    reads = ["/v1/task", "/v1/env/torchrun", "/v1/roster", "/v1/runs", "/v1/snapshot", "/metrics",
             "/v1/wait?for=task", "/api/train/v2/runs/v1"]
    writes = ["/v1/runs", "/v1/task", "/v1/task/exit", "/v1/snapshot"]
    assert statuses(probes) == dict.fromkeys(probes, 200)
    assert statuses(reads) == dict.fromkeys(reads, 401)
    assert statuses(writes, "-d", "{}") == dict.fromkeys(writes, 401)
    assert statuses(reads, "--oauth2-bearer", namespace.token) == dict.fromkeys(reads, 200)


def test_prometheus_scrapes_the_job_and_the_snapshot_decodes(namespace, tmp_path):
    namespace.deploy("job.yaml", SLEEPING)
    chief, _, last = namespace.await_pods(3, "trainer", "running")
    chief.fetch("/v1/wait?for=roster,running&timeout=120s")
    chief.json("/v1/runs/train/progress", {"step": 5})
    assert [run.name for run in Snapshot.FromString(chief.fetch("/v1/snapshot")).runs] == ["train"]

    with scraping(tmp_path, scrape_config(namespace)) as prometheus:
        def pods_where(query):
            return [labels.get("pod") for labels in prometheus.query(query)]

        eventually(lambda: len(pods_where('rollcall_roster_members{state="present"} == 3')) == 3)
        assert pods_where("rollcall_roster_is_chief == 1") == [chief.name]
        assert pods_where('rollcall_diagnosis_state{state="running"}'
                          " and ignoring (state) rollcall_roster_is_chief == 1") == [chief.name]
        assert pods_where("ALERTS") == []

        last.json("/v1/task/exit", {"code": 9})
        assert eventually(prometheus.firing) == {
            f"Rank 2 failed first in job {namespace.name}/train"}
        sidecar_rules = spec_of("monitoring/alerts.yaml")["groups"][0]
        for metric in set(re.findall(r"rollcall_\w+", str(sidecar_rules))):
            assert pods_where(f"last_over_time({metric}[10m])"), f"nothing exports {metric}"


def test_the_alerts_fire_when_they_should(tmp_path):
    write_rules(tmp_path)
    (tmp_path / "cases.yaml").write_text(Path(__file__).with_name("alerts.yaml").read_text())
    done = subprocess.run(["promtool", "test", "rules", "cases.yaml"], cwd=tmp_path,
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
