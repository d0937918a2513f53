"""rollcall.snapshot in api/python, where there is no Ray. tests/ray reads one beside Ray."""

import os
import pickle
import subprocess
import sys

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

import protos
from harness import ROOT, examples
from ray_logs import lines_of
from rollcall import snapshot
from rollcall.v1 import diagnosis_pb2, snapshot_pb2, train_state_pb2


@pytest.fixture
def data(sidecar):
    sidecar.post("/v1/runs", {"id": "bert", "name": "fine-tune",
                              "run_settings": {"train_loop_config": {"lr": 0.1}}})
    sidecar.post("/v1/runs/bert/progress", {"step": 250, "metrics": {"loss": 0.5}})
    return sidecar.get("/v1/snapshot").body


@pytest.mark.parametrize("module, source", [(train_state_pb2, "ray/train_state.proto"),
                                            (diagnosis_pb2, "rollcall/v1/diagnosis.proto"),
                                            (snapshot_pb2, "rollcall/v1/snapshot.proto")])
def test_the_classes_match_the_proto_files(module, source):
    def definitions(file):
        parsed = FileDescriptorProto.FromString(file.serialized_pb)
        lines = "".join(map(str, [*parsed.message_type, *parsed.enum_type])).splitlines()
        return [line.replace(".ray.rpc.", ".rollcall.v1.") for line in lines
                if "json_name" not in line]

    assert definitions(module.DESCRIPTOR) == definitions(protos.pool.FindFileByName(source)), (
        "run `make python-messages`")


def test_a_snapshot_reads_as_with_rays_names(sidecar):
    sidecar.post("/v1/snapshot", b"".join(lines_of("retry")))
    data = sidecar.get("/v1/snapshot").body
    ours = snapshot.parse(data)
    assert len(ours.attempts) == 2
    assert protos.Snapshot.FromString(ours.SerializeToString()) == protos.Snapshot.FromString(data)
    assert pickle.loads(pickle.dumps(ours)) == ours


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/formats/*/snapshot.pb")), ids=str)
def test_released_snapshots_are_read(path):
    expected = protos.Snapshot.FromString(path.read_bytes()).runs
    assert [run.id for run in snapshot.read(path).runs] == [run.id for run in expected] != []


def test_an_empty_sidecar_has_an_empty_snapshot(sidecar):
    assert not snapshot.parse(sidecar.get("/v1/snapshot").body).runs


def test_every_cut_is_refused(data):
    for size in range(len(data)):
        with pytest.raises(snapshot.SnapshotError, match="cut short"):
            snapshot.parse(data[:size])


def test_an_edited_snapshot_is_read_and_imported(data, start):
    edited = snapshot.parse(data)
    del edited.series[:]
    assert snapshot.parse(edited.SerializeToString()) == edited
    assert start().post("/v1/snapshot", edited.SerializeToString()).json["runs"] == 1


def test_a_newer_releases_lists_count_as_records():
    head = (snapshot.Snapshot(format_version=1, revision=1, record_count=1).SerializeToString()
            + snapshot.Snapshot(taken_at_ns=1).SerializeToString())
    empty_message_in_field_99 = b"\x9a\x06\x00"
    assert snapshot.parse(head + empty_message_in_field_99).record_count == 1
    with pytest.raises(snapshot.SnapshotError, match="record_count is 1, but it holds 0"):
        snapshot.parse(head)


@pytest.mark.parametrize("content, cause", [
    (b'\xef\xbb\xbf\r\n{"format_version": 1}', "got JSON"),
    (b'{"status":401,"detail":"a token is needed"}', "a token is needed"),
    (b"upstream connect error", "not a snapshot"),
    (b"\x08\x02\x18\x01", "format_version 2 needs a newer package")])
def test_another_kind_of_file_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "saved").write_bytes(content)
    with pytest.raises(snapshot.SnapshotError, match=f"saved: .*{cause}"):
        snapshot.read(tmp_path / "saved")


def test_the_manuals_example_prints_what_it_shows(data, tmp_path):
    (tmp_path / "snapshot.pb").write_bytes(data)
    printed = subprocess.check_output(
        [sys.executable, "-B", "-c", examples("api.md", "python")[0]], cwd=tmp_path, text=True,
        env={**os.environ, "PYTHONPATH": ROOT / "api" / "python"})
    assert printed == examples("api.md", "text")[0]
