"""Records against Ray's own conversion, with our bytes decoded by Google's protobuf."""

import base64
import json

import pytest
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor

import protos
from harness import VECTORS, vectors
from ray_logs import lines_of

CASES = vectors("ray-v4.jsonl")


def without_nul(value):
    return json.loads(json.dumps(value).replace("\\u0000", "\\ufffd"))


def store(sidecar, case):
    record = case["input"]
    path = (f"/v1/runs/{record['id']}" if case["kind"] == "run"
            else f"/v1/runs/{record['run_id']}/attempts/{record['attempt_id']}")
    assert sidecar.put(path, record).status in (200, 201)
    return path


def as_read_back(record):
    """Config numbers are doubles, and two empty objects vanish."""
    record = without_nul(record)
    settings = record.get("run_settings")
    if settings:
        settings["train_loop_config"] = json.loads(json.dumps(settings["train_loop_config"]),
                                                   parse_int=float)
        for key in ("resources_per_worker", "bundle_label_selector"):
            if settings["scaling_config"][key] == {}:
                settings["scaling_config"][key] = None
    return record


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_record_exports_as_ray_exports_it(sidecar, case):
    path = store(sidecar, case)
    message = protos.Run if case["kind"] == "run" else protos.Attempt
    rays = message.FromString(base64.b64decode(case["proto_b64"]))
    rays = json_format.ParseDict(without_nul(json_format.MessageToDict(rays)), message())

    assert message.FromString(sidecar.get(f"{path}?format=proto").body) == rays
    assert sidecar.get(f"{path}?format=export").json == without_nul(case["export_json"])
    record = sidecar.get(path).json
    assert sidecar.put(path, record).json == record
    record.pop("attempts", None), record.pop("progress", None)
    assert record == as_read_back(case["input"])


def test_schema_has_rays_numbers_and_types():
    scalars = {value: name[5:].lower() for name, value in vars(FieldDescriptor).items()
               if name.startswith("TYPE_")}

    def type_of(field):
        named = field.message_type or field.enum_type
        if field.message_type and named.GetOptions().map_entry:
            return "map<{},{}>".format(*map(type_of, named.fields))
        return named.full_name.removeprefix("ray.rpc.") if named else scalars[field.type]

    def label_of(field):
        if field.containing_oneof:
            name = field.containing_oneof.name
            return "optional" if name == f"maybe_{field.name}" else f"oneof {name}"
        if field.label == field.LABEL_REPEATED:
            return "map" if type_of(field).startswith("map<") else "repeated"
        return "singular"

    def rows(message):
        owner = message.full_name.removeprefix("ray.rpc.")
        for field in message.fields:
            yield owner, field.name, str(field.number), type_of(field), label_of(field)
        for enum in message.enum_types:
            for value in enum.values:
                yield f"{owner}.{enum.name}", value.name, str(value.number), "enum", "value"
        for nested in message.nested_types:
            if not nested.GetOptions().map_entry:
                yield from rows(nested)

    table = [tuple(line.split("\t"))
             for line in (VECTORS / "ray-v4-wire.tsv").read_text().splitlines()]
    assert {*rows(protos.Run.DESCRIPTOR), *rows(protos.Attempt.DESCRIPTOR)} == {
        row for row in table if row[0].startswith("Export") and row[4] not in ("reserved", "empty")}


def test_snapshot_holds_every_record_in_each_format(sidecar):
    paths = {store(sidecar, case) for case in CASES}
    runs = {path for path in paths if "/attempts/" not in path}

    answer = sidecar.get("/v1/snapshot")
    assert answer.headers["Content-Type"] == "application/x-protobuf"
    snapshot = protos.Snapshot.FromString(answer.body)
    assert snapshot.format_version == 1 and snapshot.taken_at_ns > 0
    assert snapshot.revision == sidecar.get("/v1/runs").json["revision"]
    assert {f"/v1/runs/{run.id}" for run in snapshot.runs} == runs
    assert len(snapshot.attempts) == len(paths - runs)

    as_json = sidecar.get("/v1/snapshot?format=json").json
    assert [run["id"] for run in as_json["runs"]] == [run.id for run in snapshot.runs]

    events = [json.loads(line)
              for line in sidecar.get("/v1/snapshot?format=export").body.splitlines()]
    for event, message in zip(events, [*snapshot.runs, *snapshot.attempts], strict=True):
        assert len(bytes.fromhex(event["event_id"])) == 9
        assert event["timestamp"] >= message.start_time_ns // 10**9
        assert json_format.ParseDict(event["event_data"], type(message)()) == message


def in_schema_2(data):
    later_fields = ("framework_versions", "run_settings")
    return {**{key: data[key] for key in data if key not in later_fields}, "schema_version": 2}


def test_schema_2_is_the_export_without_the_later_fields(sidecar):
    for path in {store(sidecar, case) for case in CASES}:
        newest = sidecar.get(f"{path}?format=export").json
        assert sidecar.get(f"{path}?format=export&schema=2").json == in_schema_2(newest)
        assert sidecar.get(f"{path}?format=export&schema=4").json == newest


@pytest.mark.parametrize("padding", [0, 2 << 20], ids=["small", "made on a thread"])
def test_a_log_of_schema_2_comes_back_as_ray_wrote_it(sidecar, padding):
    def records(lines):
        events = [json.loads(line)["event_data"] for line in lines]
        return {(data.get("id"), data.get("attempt_id")): data for data in events}

    lines = lines_of("retry")
    sidecar.post("/v1/snapshot", b"".join(lines))
    sidecar.put("/v1/runs/large", {"run_settings": {"train_loop_config": {"x": "x" * padding}}})
    newest = sidecar.send("GET", "/v1/snapshot?format=export")
    older = records(sidecar.get("/v1/snapshot?format=export&schema=2").body.splitlines())
    assert older.pop(("large", None)) == in_schema_2(
        records(newest().body.splitlines())["large", None])
    assert older == records(lines)


@pytest.mark.parametrize("path", ["/v1/snapshot", "/v1/runs/r", "/v1/runs/r/attempts/a"])
def test_a_schema_that_cannot_be_given_is_refused(sidecar, path):
    sidecar.put("/v1/runs/r", {})
    sidecar.put("/v1/runs/r/attempts/a", {})
    for schema in ("3", "two", ""):
        detail = sidecar.get(f"{path}?format=export&schema={schema}").refusal(400)
        assert detail.startswith("schema: expected 4, or 2") and f'"{schema}"' in detail
    for query in ("schema=2", "schema=2&format=proto", "schema=4&format=json"):
        assert "format=export" in sidecar.get(f"{path}?{query}").refusal(400)


def test_numbers_keep_their_digits(sidecar):
    sidecar.put("/v1/runs/r", '{"start_time_ns": 1798193029123456789,'
                              ' "end_time_ns": 18446744073709551615,'
                              ' "run_settings": {"train_loop_config": {"lr": 0.1}}}')
    text = sidecar.get("/v1/runs/r").text
    assert '"lr":0.1}' in text and ":1798193029123456789," in text
    assert ":18446744073709551615," in text


def test_accept_header_selects_protobuf_and_key_order_changes_no_byte(sidecar):
    sidecar.put("/v1/runs/r", {"framework_versions": {"a": "1", "b": "2"}})
    first = sidecar.get("/v1/runs/r", headers={"Accept": "application/x-protobuf"}).body
    sidecar.put("/v1/runs/r", {"framework_versions": {"b": "2", "a": "1"}})
    assert sidecar.get("/v1/runs/r?format=proto").body == first
    assert sidecar.get("/v1/runs/r").json["id"] == "r"
