"""Reads what GET /v1/snapshot answers and --snapshot-on-exit writes."""

from __future__ import annotations

import os
from pathlib import Path

from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from rollcall.v1.snapshot_pb2 import Snapshot

__all__ = ["Snapshot", "SnapshotError", "parse", "read"]

_FORMAT_VERSION = 1


class SnapshotError(ValueError):
    """The bytes are not a whole snapshot that this package can read."""


def read(path: str | os.PathLike[str]) -> Snapshot:
    """Reads the snapshot in a file."""
    try:
        return parse(Path(path).read_bytes())
    except SnapshotError as error:
        raise SnapshotError(f"{path}: {error}") from None


def parse(data: bytes) -> Snapshot:
    """Decodes a snapshot. Unlike Snapshot.FromString, it refuses one that is cut short."""
    if data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        raise SnapshotError(f"expected a snapshot in protobuf, got JSON: {data[:200]!r}")
    snapshot = Snapshot()
    try:
        snapshot.ParseFromString(data)
    except DecodeError:
        raise SnapshotError("this is not a snapshot, or it is cut short or damaged") from None
    if snapshot.format_version > _FORMAT_VERSION:
        raise SnapshotError(f"format_version {snapshot.format_version} needs a newer package")
    if not snapshot.format_version or not snapshot.taken_at_ns:
        raise SnapshotError("this is not a snapshot, or it is cut short")
    count = _count_records(snapshot)
    if count < snapshot.record_count and _has_count_ahead(data, snapshot):
        raise SnapshotError(f"the snapshot is cut short: record_count is {snapshot.record_count},"
                            f" but it holds {count}")
    return snapshot


def _count_records(snapshot: Snapshot) -> int:
    """The lists that a newer rollcall has added are among the unknown fields."""
    lists = range(Snapshot.RUNS_FIELD_NUMBER, Snapshot.RECORD_COUNT_FIELD_NUMBER)
    known = sum(len(value) for field, value in snapshot.ListFields() if field.number in lists)
    return known + sum(field.field_number in lists for field in UnknownFieldSet(snapshot))


def _has_count_ahead(data: bytes, snapshot: Snapshot) -> bool:
    """A program that edits a snapshot writes the count last, and may leave it stale."""
    head = Snapshot(format_version=snapshot.format_version, revision=snapshot.revision,
                    record_count=snapshot.record_count)
    return data.startswith(head.SerializeToString())
