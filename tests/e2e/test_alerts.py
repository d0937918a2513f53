"""A collector's alerts and dashboard, under a real Prometheus."""

import json
import re

import pytest

from harness import ROOT, free_port, rollcall, until
from prometheus import scraping, spec_of
from pushes import READER, push, pushing_to, start_collector

FAULTS = {
    "gpu_fault": "echo 'RuntimeError: CUDA error: uncorrectable ECC error encountered' >&2; exit 1",
    "killed": "kill -KILL $$"}
GRAFANA_VARIABLES = {"$namespace": ".*", "$__range": "1h", "$__rate_interval": "1m"}


@pytest.fixture
def restart(start, tmp_path):
    """Starts the collector, on the same port and state each time."""
    port = free_port()
    return lambda: start_collector(start, "--state-dir", tmp_path / "state", port=port)


@pytest.fixture
def collector(restart):
    return restart()


@pytest.fixture
def prometheus(collector, tmp_path):
    with scraping(tmp_path, {
            "job_name": "rollcall-collector", "authorization": {"credentials": READER},
            "static_configs": [{"targets": [f"127.0.0.1:{collector.port}"]}]}) as started:
        until(lambda: started.query("up == 1"))
        yield started


def run_job(collector, name, script):
    return rollcall("run", "--job", name, "--node-name", "gpu-7", *pushing_to(collector), "--",
                    "sh", "-c", script).returncode


def test_ten_of_ten_instant_failures_fire_across_a_restart(collector, restart, prometheus):
    expected = set()
    assert run_job(collector, "healthy", "true") == 0
    for number, kind in enumerate([*FAULTS] * 5):
        if number == 5:
            collector.kill()
            collector = restart()
        assert run_job(collector, f"train-{number}", FAULTS[kind])
        expected.add(f"Job team-a/train-{number} failed; the kind of cause is {kind}")
    expected.add("Machine gpu-7 has broken 10 jobs in 24 hours")
    until(lambda: prometheus.firing() == expected)


def test_every_query_of_the_dashboard_and_the_rules_finds_series(collector, prometheus):
    assert run_job(collector, "broken", FAULTS["gpu_fault"])
    assert run_job(collector, "healthy", "true") == 0
    push(collector, "live")
    dashboard = json.loads((ROOT / "k8s/collector/monitoring/dashboard.json").read_text())
    for panel in dashboard["panels"]:
        [target] = panel["targets"]
        query = re.sub(r"\$\w+", lambda name: GRAFANA_VARIABLES[name[0]], target["expr"])
        # A default would hide a query that finds nothing.
        series = until(lambda: prometheus.query(query.removesuffix(" or vector(0)")))
        assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= set(series[0])

    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)",
                                 dashboard["templating"]["list"][1]["query"]).groups()
    assert {labels[label] for labels in prometheus.query(metric)} == {"team-a"}
    for metric in re.findall(r"rollcall_\w+", str(spec_of("monitoring/alerts.yaml")["groups"][1])):
        assert prometheus.query(metric), metric
