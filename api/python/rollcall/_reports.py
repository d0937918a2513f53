"""Turns whatever a training loop reports into a body for POST /v1/runs/{id}/progress."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

# The sidecar refuses a whole report that is over one of these limits.
MAX_METRICS = 256
MAX_NAME_BYTES = 256
MAX_STEP = 2**63 - 1

MAX_DEPTH = 4


class ReportBuilder:
    """Builds the reports of one run, since the limit on metrics holds for a run in all."""

    def __init__(self, step_key: str, total_steps: int | None, warn: Callable[[str], None]) -> None:
        if total_steps is not None and _as_step(total_steps) is None:
            raise ValueError(f"total_steps: expected a whole number, got {total_steps!r}")
        self._step_key = step_key
        self._total_steps = total_steps
        self._warn = warn
        self._report_count = 0
        self._has_own_steps = False
        self._names: set[str] = set()
        self._reasons_given: set[str] = set()

    def build(self, reported: Mapping[Any, object]) -> dict[str, object]:
        values = dict(_flatten(reported))
        step = self._take_step(values, self._step_key)
        total_steps = self._take_step(values, "total_steps")
        self._report_count += 1
        self._has_own_steps |= step is not None
        return {
            "step": step if self._has_own_steps else self._report_count,
            "total_steps": _as_step(self._total_steps) if total_steps is None else total_steps,
            "metrics": dict(self._numbers_in(values)),
        }

    def _take_step(self, values: dict[str, object], name: str) -> int | None:
        """A value that is no whole number stays among the metrics."""
        step = _as_step(values.get(name))
        if step is not None:
            del values[name]
        return step

    def _numbers_in(self, values: dict[str, object]) -> Iterator[tuple[str, float]]:
        for name, value in values.items():
            number = _as_number(value)
            if number is None:
                self._leave_out(name, "that are not numbers")
            elif not 0 < len(name.encode()) <= MAX_NAME_BYTES:
                self._leave_out(name, f"whose names are not 1 to {MAX_NAME_BYTES} bytes long")
            elif name not in self._names and len(self._names) >= MAX_METRICS:
                self._leave_out(name, f"after the first {MAX_METRICS}")
            else:
                self._names.add(name)
                yield name, number

    def _leave_out(self, name: str, reason: str) -> None:
        if reason not in self._reasons_given:
            self._reasons_given.add(reason)
            self._warn(f"leaving out metrics {reason}, such as {name[:60]!r}")


def _flatten(values: Mapping[Any, object], prefix: str = "",
             depth: int = 1) -> Iterator[tuple[str, object]]:
    """{"eval": {"loss": 1}} becomes eval/loss."""
    for key, value in values.items():
        # The sidecar would replace these characters too, and then count the bytes.
        name = prefix + str(key).encode(errors="replace").decode().replace("\0", "?")
        if isinstance(value, Mapping) and depth < MAX_DEPTH:
            yield from _flatten(value, f"{name}/", depth + 1)
        else:
            yield name, value


def _as_number(value: Any) -> float | None:
    """Takes NumPy's scalars too, but no text that looks like a number."""
    if isinstance(value, (str, bytes)):
        return None
    try:
        return float(value)
    except Exception:  # Each array library has its own error for a value that is not a scalar.
        return None


def _as_step(value: object) -> int | None:
    number = _as_number(value)
    if number is None or not number.is_integer() or not 0 <= number <= MAX_STEP:
        return None
    return int(number)
