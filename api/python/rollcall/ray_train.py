"""A Ray Train callback that adds steps and metrics to the run that a sidecar follows."""

from __future__ import annotations

import logging
import sys
from typing import TYPE_CHECKING, Any

import ray.cloudpickle
from ray.train import Checkpoint, UserCallback

from rollcall._reports import ReportBuilder
from rollcall._sender import Sender, Sidecar

if TYPE_CHECKING:
    from ray.train.v2._internal.execution.context import TrainRunContext

__all__ = ["ProgressCallback"]


class ProgressCallback(UserCallback):
    """Posts what rank 0 gives to each ray.train.report(). It never fails or delays the job.

    Args:
        url: The sidecar. The default is ROLLCALL_URL, or else http://127.0.0.1:7655.
        token: Its token. The default is ROLLCALL_TOKEN, or else what ROLLCALL_TOKEN_FILE holds.
        step_key: The metric that holds the step. Until a report has it, the reports are counted.
        total_steps: The last step, unless a report has a metric of this name.

    Raises:
        ValueError: If url or total_steps is malformed.
    """

    def __init__(self, url: str | None = None, *, token: str | None = None,
                 step_key: str = "step", total_steps: int | None = None) -> None:
        # This runs in the driver, whose environment Ray's controller does not inherit.
        self._sidecar = Sidecar(url, token)
        self._builder = ReportBuilder(step_key, total_steps, _warn)
        self._sender: Sender | None = None

    def __getstate__(self) -> dict[str, object]:
        """Ray copies callbacks between processes, and a lock cannot be copied."""
        return {**vars(self), "_sender": None}

    def after_report(self, run_context: TrainRunContext, metrics: list[dict[str, Any]],
                     checkpoint: Checkpoint | None) -> None:
        try:
            self._sender = self._sender or Sender(self._sidecar, _warn)
            self._sender.submit(run_context.run_id, self._builder.build(metrics[0]))
        except Exception as error:  # Ray would end the run.
            _warn(f"skipping a report: {error!r}")


def _warn(message: str) -> None:
    # Ray shows the driver only what its own loggers say.
    logging.getLogger("ray.train.rollcall").warning("rollcall: %s", message)


# Every worker is sent the run's callbacks. With the code inside them, only the driver needs this
# package.
for _module in (__name__, ReportBuilder.__module__, Sender.__module__):
    ray.cloudpickle.register_pickle_by_value(sys.modules[_module])
