"""The export logs that were captured from Ray, by scenario."""

import json

from harness import VECTORS


def lines_of(name):
    return (VECTORS / f"ray-logs/{name}.export.jsonl").read_bytes().splitlines(keepends=True)


def run_id(name):
    return json.loads(lines_of(name)[0])["event_data"]["id"]


def status_of(sidecar, name):
    answer = sidecar.get(f"/v1/runs/{run_id(name)}")
    return answer.status == 200 and answer.json["status"]
