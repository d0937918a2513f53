"""A real Prometheus with the shipped alert rules."""

import contextlib
import json
import subprocess
import urllib.parse

import yaml

from harness import ROOT, Client, free_port, until


def spec_of(manifest):
    return yaml.safe_load((ROOT / "k8s" / manifest).read_text())["spec"]


def write_rules(directory):
    (directory / "rules.yaml").write_text(yaml.safe_dump(spec_of("monitoring/alerts.yaml")))


class Prometheus(Client):
    def is_ready(self):
        with contextlib.suppress(ConnectionError):
            return self.get("/-/ready").status == 200

    def query(self, query):
        """The labels of each series that the query gives."""
        answer = self.get("/api/v1/query?" + urllib.parse.urlencode({"query": query}))
        return [result["metric"] for result in answer.json["data"]["result"]]

    def firing(self):
        return {alert["annotations"]["summary"]
                for alert in self.get("/api/v1/alerts").json["data"]["alerts"]
                if alert["state"] == "firing"}


@contextlib.contextmanager
def scraping(directory, scrape_config):
    write_rules(directory)
    (directory / "prometheus.yaml").write_text(json.dumps({
        "global": {"evaluation_interval": "1s", "scrape_interval": "1s"},
        "rule_files": ["rules.yaml"], "scrape_configs": [scrape_config]}))
    prometheus = Prometheus(free_port())
    process = subprocess.Popen(
        ["prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data",
         f"--web.listen-address=127.0.0.1:{prometheus.port}"], cwd=directory)
    try:
        until(prometheus.is_ready)
        yield prometheus
    finally:
        process.kill()
        process.wait()
