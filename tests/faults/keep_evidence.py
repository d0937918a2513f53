"""Prints, as samples for tests/unit/test_replay.c, what record.c left under a folder."""

import json
import re
import sys
from pathlib import Path

# No rule reads these, and they are most of the bytes.
UNREAD = ("output", "last_output", "evidence", "versions")
BUILD_PATH = re.compile(r"(/[\w.+-]+)+/(?=[\w.+-]+)")


def slim(value):
    if isinstance(value, dict):
        return {key: slim(item[-2:] if key == "stack" else item) for key, item in value.items()
                if key not in UNREAD and (item or key in ("rank", "local_rank", "member", "task",
                                                          "exit_code", "waiting_percent"))}
    if isinstance(value, list):
        return list(map(slim, value))
    return BUILD_PATH.sub("/", value) if isinstance(value, str) else value


def outline(verdict):
    groups = [group for group in (verdict.get("cause"), *verdict.get("others", ())) if group]
    return "; ".join([verdict["state"], *(
        f"{group['kind']} {group.get('ranks', '?')}" for group in groups)]).lower()


def samples_of(path):
    """The last inquiry to have led to each verdict."""
    samples = {}
    for line in path.read_text().splitlines():
        inquiry = json.loads(line)
        verdict = outline(inquiry.pop("verdict"))
        if verdict != "starting":
            samples[verdict] = {"case": path.parent.name, "verdict": verdict, **slim(inquiry)}
    return samples.values()


if __name__ == "__main__":
    for path in sorted(Path(sys.argv[1]).glob("*/evidence.jsonl")):
        for sample in samples_of(path):
            print(json.dumps(sample, separators=(",", ":")))
