"""Random records, made and compared by Google's protobuf, through every form that we store."""

import json
import math
import random
import struct
from urllib.parse import quote

import pytest
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field

import protos
from harness import whole_state

ALPHABET = "ab AZ09\"'\\/%<>&{}[],:\t\r\n\x01\x7f\xe9\u2028\ufeff\uffff\U0001f4a5"
INTEGER_RANGES = {Field.TYPE_INT32: (-2**31, 2**31 - 1), Field.TYPE_UINT32: (0, 2**32 - 1),
                  Field.TYPE_UINT64: (0, 2**64 - 1)}
NEVER_EMPTY = ("resources_per_worker", "label_selector_single")  # as in Ray, these would vanish

pytestmark = pytest.mark.parametrize("seed", range(3))


def random_text(rng):
    return "".join(rng.choices(ALPHABET, k=rng.choice([0, 1, 5, 40])))


def random_number(rng):
    number, = struct.unpack("d", rng.randbytes(8))
    return rng.choice([number if math.isfinite(number) else 0.0, rng.random(), 0.1, 5e-324, 1e22,
                       float(rng.randrange(-9, 9))])


def random_config(rng, depth=3):
    def value(depth):
        kinds = [lambda: None, lambda: rng.random() < 0.5, lambda: random_text(rng),
                 lambda: random_number(rng), lambda: random_config(rng, depth - 1),
                 lambda: [value(depth - 1) for _ in range(rng.randrange(4))]]
        return rng.choice(kinds if depth > 0 else kinds[:4])()

    return {random_text(rng): value(depth) for _ in range(rng.randrange(4))}


def random_scalar(rng, field):
    if field.type in INTEGER_RANGES:
        low, high = INTEGER_RANGES[field.type]
        return rng.choice([low, high, 0, 1, rng.randint(low, high)])
    if field.enum_type:
        return rng.choice(field.enum_type.values[1:]).number
    return {Field.TYPE_STRING: random_text(rng), Field.TYPE_BYTES: rng.randbytes(rng.randrange(9)),
            Field.TYPE_BOOL: rng.random() < 0.5,
            Field.TYPE_DOUBLE: rng.choice([random_number(rng)] * 3 + [math.inf])}[field.type]


def fill_map(rng, entries, value_field, count):
    for key in (random_text(rng) for _ in range(count)):
        if value_field.message_type:
            fill(rng, entries[key])
        else:
            entries[key] = random_scalar(rng, value_field)


def fill(rng, message, is_never_empty=False):
    message.SetInParent()
    if message.DESCRIPTOR.full_name == "google.protobuf.Struct":
        json_format.ParseDict(random_config(rng), message)
        return message
    for field in rng.sample(list(message.DESCRIPTOR.fields), len(message.DESCRIPTOR.fields)):
        member, count = getattr(message, field.name), rng.randint(is_never_empty, 3)
        if field.message_type and field.message_type.GetOptions().map_entry:
            fill_map(rng, member, field.message_type.fields_by_name["value"], count)
        elif field.label == Field.LABEL_REPEATED and field.message_type:
            for _ in range(count):
                fill(rng, member.add())
        elif field.label == Field.LABEL_REPEATED:
            member.extend(random_scalar(rng, field) for _ in range(count))
        elif count and field.message_type:
            fill(rng, member, field.name in NEVER_EMPTY)
        elif count:
            setattr(message, field.name, random_scalar(rng, field))
    return message


def random_snapshot(seed):
    rng, snapshot = random.Random(seed), protos.Snapshot(format_version=1)
    for number in range(30):
        run = fill(rng, snapshot.runs.add())
        run.id = f"{number}{run.id}"
        run.train_run_panels.add(id="1")  # a run with none would be given Ray's
        for index in range(rng.randrange(3)):
            attempt = fill(rng, snapshot.attempts.add())
            attempt.run_id, attempt.attempt_id = run.id, f"{index}{attempt.attempt_id}"
    for record in (*snapshot.runs, *snapshot.attempts):
        record.schema_version, record.ray_train_version = 4, rng.choice([1, 2])
    return snapshot


def by_id(runs, attempts):
    return {**{run.id: run for run in runs},
            **{(attempt.run_id, attempt.attempt_id): attempt for attempt in attempts}}


def records_in(sidecar):
    snapshot = protos.Snapshot.FromString(sidecar.get("/v1/snapshot").body)
    return by_id(snapshot.runs, snapshot.attempts)


def load(sidecar, body):
    assert sidecar.post("/v1/snapshot", body).json["skipped_fields"] == 0
    return sidecar


def test_protobuf_survives_each_kind_of_snapshot(start, seed):
    snapshot = random_snapshot(seed)
    records = by_id(snapshot.runs, snapshot.attempts)
    first = load(start(), snapshot.SerializeToString())
    assert records_in(first) == records
    for form in ("proto", "json", "export"):
        second = load(start(), first.get(f"/v1/snapshot?format={form}").body)
        assert records_in(second) == records, form


def test_export_log_is_protobufs_own_json(sidecar, seed):
    snapshot, rng = random_snapshot(seed), random.Random(seed)
    events = [{"source_type": source, "event_data": json_format.MessageToDict(
                  record, preserving_proto_field_name=rng.random() < 0.5,
                  use_integers_for_enums=rng.random() < 0.5)}
              for source, records in (("EXPORT_TRAIN_RUN", snapshot.runs),
                                      ("EXPORT_TRAIN_RUN_ATTEMPT", snapshot.attempts))
              for record in records]
    rng.shuffle(events)
    load(sidecar, "\n".join(map(json.dumps, events)))

    exported = {"EXPORT_TRAIN_RUN": [], "EXPORT_TRAIN_RUN_ATTEMPT": []}
    for event in map(json.loads, sidecar.get("/v1/snapshot?format=export").body.splitlines()):
        message = protos.Run() if event["source_type"] == "EXPORT_TRAIN_RUN" else protos.Attempt()
        exported[event["source_type"]].append(json_format.ParseDict(event["event_data"], message))
    assert by_id(*exported.values()) == by_id(snapshot.runs, snapshot.attempts)


def test_json_reads_back_as_written(sidecar, seed):
    rng = random.Random(seed)
    for _ in range(100):
        detail, config, time_ns = random_text(rng), random_config(rng, 5), rng.getrandbits(64)
        body = json.dumps({"status_detail": detail, "start_time_ns": time_ns,
                           "run_settings": {"train_loop_config": config}},
                          ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1]))
        run = sidecar.put("/v1/runs/r", body.encode()).json
        assert (run["status_detail"], run["start_time_ns"]) == (detail, time_ns)
        assert run["run_settings"]["train_loop_config"] == config
        assert (run["name"], run["job_id"], run["end_time_ns"]) == ("", "", None)


def test_records_can_be_mirrored_by_get_and_put(start, seed):
    first, second = load(start(), random_snapshot(seed).SerializeToString()), start()
    runs = first.get("/api/train/v2/runs/v1").json["train_runs"]
    for run in runs:
        path = f"/v1/runs/{quote(run['id'], safe='')}"
        assert second.put(path, run).status == 201
        for attempt in run["attempts"]:
            attempt_id = quote(attempt["attempt_id"], safe="")
            assert second.put(f"{path}/attempts/{attempt_id}", attempt).status == 201
    assert second.get("/api/train/v2/runs/v1").json["train_runs"] == runs


def test_state_directory_restores_everything(start, tmp_path, seed):
    rng, flags = random.Random(seed), ("--state-dir", tmp_path / "state")
    sidecar = start(*flags)
    for life in range(3):
        load(sidecar, random_snapshot(seed + life % 2).SerializeToString())
        for run in rng.sample(sidecar.get("/v1/runs").json["runs"], 5):
            assert sidecar.request("DELETE", f"/v1/runs/{quote(run['id'], safe='')}").status == 204
        assert sidecar.post("/v1/runs?lease=1h", {"id": "live"}).status in (200, 201)
        for step in range(10):
            route, body = rng.choice([
                ("status", {"status": "RUNNING", "status_detail": random_text(rng)}),
                ("attempts", {"attempt_id": rng.choice("xy"), "num_workers": step}),
                ("progress", {"step": step, "metrics": {rng.choice("xy"): random_number(rng)}})])
            assert sidecar.post(f"/v1/runs/live/{route}", body).status in (200, 201)

        state = whole_state(sidecar)
        sidecar.kill()
        sidecar = start(*flags)
        assert whole_state(sidecar) == state
