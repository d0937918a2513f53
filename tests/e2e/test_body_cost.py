"""A large body takes at most 16 times its size in memory, or is refused at a stated limit."""

import itertools
import json
import re
import string
from pathlib import Path

import pytest

import protos
from harness import BINARY, whole_state

MIB = 1024 * 1024
IS_SANITIZED = re.search(rb"__[at]san_init", Path(BINARY).read_bytes())
RUN, ATTEMPT = "/v1/runs/r", "/v1/runs/r/attempts/a"
LIMITS = "limit for its size|65536 values|131072 entries|1000000 values|16384 workers|256 at most"


def peak(sidecar):
    status = Path(f"/proc/{sidecar.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024


def send_within_bounds(sidecar, method, path, body, free=40 * MIB):
    before = peak(sidecar)
    answer = sidecar.request(method, path, body)
    cost = peak(sidecar) - before
    assert IS_SANITIZED or cost <= min(max(16 * len(body), free), 112 * MIB)
    if answer.status >= 300:
        assert re.search(LIMITS, answer.refusal(413))
    return answer


def keys(count):
    letters = itertools.product(string.ascii_letters + string.digits, repeat=4)
    return ("".join(key) for key in itertools.islice(letters, count))


def listed(item, count):
    return "[%s]" % ",".join(item.replace("#", str(n)) for n in range(count))


def keyed(value, count):
    return "{%s}" % ",".join(f'"{key}":{value}' for key in keys(count))


def config(value):
    return RUN, '{"run_settings":{"train_loop_config":{"a":%s}}}' % value


def labels(value):
    return RUN, '{"run_settings":{"scaling_config":{"bundle_label_selector":%s}}}' % value


JSON_BODIES = {
    "zeros": lambda: config(listed("0", 900000)),
    "numbers": lambda: config(listed("#", 900000)),
    "long numbers": lambda: config(listed("0.123456789#", 900000)),
    "empty strings": lambda: config(listed('""', 900000)),
    "strings": lambda: config(listed('"string-#"', 900000)),
    "nulls": lambda: config(listed("null", 900000)),
    "empty objects": lambda: config(listed("{}", 190000)),
    "small objects": lambda: config(listed('{"a":#}', 190000)),
    "short keys": lambda: config(keyed(0, 900000)),
    "the fullest config": lambda: config(keyed('"a"', 65535)),
    "versions": lambda: (RUN, '{"framework_versions":%s}' % keyed('"1.2.3.4.5.6"', 131072)),
    "labels": lambda: labels(listed(keyed('"a"', 8), 16000)),
    "datasets": lambda: (RUN, '{"run_settings":{"datasets":%s}}' % listed('"a"', 900000)),
    "gpu_ids": lambda: (ATTEMPT, '{"workers":[{"gpu_ids":%s}]}' % listed("10", 900000)),
    "empty workers": lambda: (ATTEMPT, '{"workers":%s}' % listed("{}", 190000)),
    "metrics": lambda: (RUN + "/progress", '{"metrics":%s}' % keyed(0, 900000)),
    "most datasets": lambda: (RUN, '{"run_settings":{"datasets":%s}}' % listed('"abcdef"', 800000)),
    "most versions": lambda: (RUN, '{"framework_versions":%s}' % keyed('"1.2.3.4"', 131072)),
    "most gpu_ids": lambda: (ATTEMPT, '{"workers":[{"gpu_ids":%s}]}' % listed("100", 990000)),
    "one string": lambda: (RUN, '{"name":"%s"}' % ("x" * (16 * MIB - 20))),
    "broken UTF-8": lambda: (RUN, '{"name":"%s"}' % ("\xff" * (16 * MIB - 20))),
}


@pytest.mark.parametrize("name", JSON_BODIES)
def test_json(sidecar, name):
    path, body = JSON_BODIES[name]()
    sidecar.put(RUN, {})
    send_within_bounds(sidecar, "POST" if name == "metrics" else "PUT", path,
                       body.encode("latin-1"))


def field(number, payload):
    head, size = [number << 3 | 2], len(payload)
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + payload


def run_with(fields):
    return b"\x08\x01\x18\x01" + field(4, field(2, b"r") + fields)


def attempt_with(fields):
    return run_with(b"") + field(5, field(2, b"r") + field(3, b"a") + fields)


def config_of(entries):
    return run_with(field(15, field(1, entries)))


def list_of(value, count):
    return config_of(field(1, field(1, b"a") + field(2, field(6, field(1, value) * count))))


NULL, NUMBER = b"\x08\x00", b"\x11" + bytes(8)

# A state directory of format 1 may hold each of these.
STORED = {
    "numbers": lambda: list_of(NUMBER, 990000),
    "nulls": lambda: list_of(NULL, 990000),
    "empty strings": lambda: list_of(field(3, b""), 990000),
    "short strings": lambda: list_of(field(3, b"a"), 990000),
    "empty objects": lambda: list_of(field(5, b""), 199000),
    "short keys": lambda: config_of(b"".join(field(1, field(1, key.encode()) + field(2, NULL))
                                             for key in keys(990000))),
    "gpu_ids": lambda: attempt_with(field(9, field(8, bytes(990000)))),
}

NEVER_STORED = {
    "empty values": lambda: list_of(b"", 3000000),
    "empty entries": lambda: config_of(field(1, b"") * 990000),
    "one key": lambda: config_of(field(1, field(1, b"a")) * 990000),
    "empty workers": lambda: attempt_with(field(9, b"") * 900000),
    "gpu_ids": lambda: attempt_with(field(9, field(8, bytes(15 * MIB)))),
    "metrics": lambda: run_with(b"") + field(7, field(1, b"r") + field(8, b"") * 900000),
    "replaced values": lambda: config_of(field(1, field(2, field(3, b"a")) * 3000000)),
    "a message in pieces": lambda: run_with(field(15, field(4, b"a")) * 500000),
}


@pytest.mark.parametrize("name", STORED)
def test_protobuf_that_was_stored_opens_whole(start, tmp_path, name):
    body, flags = STORED[name](), ("--state-dir", tmp_path / "state", "--max-state", "256Mi")
    first = start(*flags)
    assert send_within_bounds(first, "POST", "/v1/snapshot", body).status == 200
    first.stop()
    sent = protos.Snapshot.FromString(body)
    kept = protos.Snapshot.FromString(start(*flags).get("/v1/snapshot").body)
    assert kept.runs[0].run_settings.ByteSize() == sent.runs[0].run_settings.ByteSize()
    assert [list(a.workers) for a in kept.attempts] == [list(a.workers) for a in sent.attempts]


@pytest.mark.parametrize("name", NEVER_STORED)
def test_other_protobuf(sidecar, name):
    send_within_bounds(sidecar, "POST", "/v1/snapshot", NEVER_STORED[name]())


def test_many_small_records_stop_at_twice_max_state(start):
    sidecar = start("--max-state", "16Mi")
    runs = b"".join(field(4, field(2, key.encode())) for key in keys(300000))
    before = peak(sidecar)
    assert "--max-state" in sidecar.post("/v1/snapshot", run_with(b"") + runs).refusal(507)
    assert IS_SANITIZED or peak(sidecar) - before < 40 * MIB


def test_a_config_may_hold_65536_values(sidecar):
    assert sidecar.put(*config(listed("#", 65535))).status == 201
    detail = sidecar.put(*config(listed("#", 65536))).refusal(413)
    assert "train_loop_config" in detail and "65536 values" in detail


def full_worker(rank):
    resources = {"CPU": 8, "GPU": 1, "memory": 2**35, "accelerator_type:H100": 0.001}
    return {"world_rank": rank, "local_rank": rank % 8, "node_rank": rank // 8, "pid": 1000 + rank,
            "actor_id": f"{rank:032x}", "node_id": f"{rank // 8:056x}", "status": "ALIVE",
            "node_ip": f"10.0.{rank // 2048}.{rank // 8 % 256}", "gpu_ids": list(range(8)),
            "resources": {"resources": resources}, "log_file_path": f"/{rank:0150}"}


def terse_worker(rank):
    return {"pid": rank, "gpu_ids": [rank % 8], "resources": {"resources": {"GPU": 1}}}


@pytest.mark.parametrize("worker", [full_worker, terse_worker, lambda rank: {}],
                         ids=["full", "terse", "empty"])
def test_16384_workers_are_taken_in_every_form(start, worker):
    first, workers = start(), [worker(rank) for rank in range(16384)]
    first.put(RUN, {})
    record = {"workers": workers, "resources": [each.get("resources", {}) for each in workers]}
    body = json.dumps(record, separators=(",", ":"))
    assert send_within_bounds(first, "PUT", ATTEMPT, body).status == 201
    for form in ("json", "export", "proto"):
        second, exported = start(), first.get(f"/v1/snapshot?format={form}").body
        assert send_within_bounds(second, "POST", "/v1/snapshot", exported, 64 * MIB).status == 200
        assert whole_state(second)["attempts"] == whole_state(first)["attempts"]
        second.stop()
