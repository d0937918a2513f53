"""A thread that tells `rollcall run`, once a second, how this process is getting on.

It prints nothing and handles no signal, and any error of its own ends it for good. Its report is
the message Observation of api/rollcall/v1/diagnosis.proto.
"""

import _thread
import json
import os
import sys
import time
from typing import TYPE_CHECKING, Any, Callable, Dict, Optional

if TYPE_CHECKING:
    import forks
    import native
    import progress
    from bootstrap import quietly

REPORT_INTERVAL = 1.0
# Its multiples spread evenly, so the samples cannot fall into step with the training loop.
GOLDEN_RATIO = 0.6180339887
# A look is over in well under this, even on a machine that is overloaded.
LONGEST_EXIT_WAIT = 2.0


class Observer:
    def __init__(self, watched: int) -> None:
        self.is_stopped = False
        self.reset(watched)
        os.register_at_fork(after_in_child=lambda: quietly(self.follow_fork))
        if sys.version_info >= (3, 12):
            os.register_at_fork(before=lambda: quietly(self.prepare_fork))

    def reset(self, watched: int) -> None:
        self.progress = progress.Progress(watched)
        # Python kills a thread that is inside a framework as it exits, and C++ then aborts.
        self.probing = _thread.allocate_lock()
        self.is_launched = False
        self.interval, self.wants_sample = 0.05, False
        self.ticks = 0
        self.rank: Optional[int] = None

    def launch(self) -> None:
        forks.stop_awaiting()
        if not self.is_launched and not self.is_stopped:
            self.is_launched = True
            native.call_without_signals(_thread.start_new_thread,
                                        (native.call_untraced, (self.run,)))

    def stop(self) -> None:
        was_stopped, self.is_stopped = self.is_stopped, True
        self.probing.acquire(timeout=LONGEST_EXIT_WAIT)
        if self.is_launched and not was_stopped:
            self.send(self.progress.identity(), timeout=0)

    def prepare_fork(self) -> None:
        forks.silence_warning(self.is_launched and not self.is_stopped)

    def follow_fork(self) -> None:
        self.reset(_thread.get_ident())
        if forks.is_started_as_rank():
            self.launch()
        else:
            forks.await_joining(lambda: quietly(self.launch))

    def run(self) -> None:
        try:
            native.name_thread(b"rollcall-obs")
            while not self.is_stopped:
                self.send(self.observe())
        except BaseException:
            self.is_stopped = True

    def guarded(self, look: Callable[[], Any]) -> Any:
        with self.probing:
            if self.is_stopped:
                raise SystemExit
            return look()

    def observe(self) -> Dict[str, Any]:
        ticks = 0
        while ticks * self.interval < REPORT_INTERVAL:
            ticks += 1
            self.ticks += 1
            time.sleep(self.interval * (0.5 + self.ticks * GOLDEN_RATIO % 1))
            self.guarded(self.progress.look)
            # A process that dies young must have said who it was.
            if self.rank is None and self.guarded(self.progress.identity)["rank"] is not None:
                break
        report = self.guarded(lambda: self.progress.report(self.wants_sample))
        self.rank = report["rank"]
        return report

    def send(self, report: Dict[str, Any], timeout: float = REPORT_INTERVAL) -> None:
        request = json.dumps(report, ensure_ascii=False).encode(errors="replace")
        answer = native.exchange(native.ADDRESS, request, int(timeout * 1000))
        # The helper that listens may be restarting.
        if answer:
            orders = json.loads(answer)
            self.interval, self.wants_sample = orders["interval_ms"] / 1000, orders["wants_sample"]
