"""A thread that tells `rollcall run`, once a second, how this process is getting on.

It prints nothing and handles no signal, and any error of its own ends it for good. Its report is
the message Observation of api/rollcall/v1/diagnosis.proto.
"""

import _thread
import json
import os
import sys
import time
from typing import TYPE_CHECKING, Any, Callable, Dict, List, Optional

if TYPE_CHECKING:
    import collectives
    import exits
    import forks
    import joining
    import native
    import probe
    import progress
    from bootstrap import quietly, uncaught

REPORT_INTERVAL = 1.0
# Its multiples spread evenly, so the samples cannot fall into step with the training loop.
GOLDEN_RATIO = 0.6180339887
# Looks are spaced so that they take no more than this share of the time.
SHARE_OF_LOOKS = 0.002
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
        self.exit = exits.Exit()
        self.joining = joining.Joining()
        self.numbers_at_exit: List[int] = []
        # Python kills a thread that is inside a framework as it exits, and C++ then aborts.
        self.probing = _thread.allocate_lock()
        self.is_launched = self.is_still = False
        self.interval, self.wants_sample = 0.05, False
        self.ticks, self.cost_of_look = 0, 0.0
        self.rank: Optional[int] = None

    def launch(self) -> None:
        forks.stop_awaiting()
        if not self.is_launched and not self.is_stopped:
            self.is_launched = True
            # Some Pythons crash if they have finalized by the time that a thread first runs.
            self.probing.acquire()
            try:
                native.call_without_signals(_thread.start_new_thread,
                                            (native.call_untraced, (self.run,)))
            except RuntimeError:
                self.probing.release()

    def note_exit(self, status: object) -> None:
        if self.is_launched:
            self.exit.note_call(status, self.progress.rank)
            self.numbers_at_exit = collectives.sequence_numbers()

    def review_exit(self) -> bool:
        """Returns whether there is news."""
        error, chain = uncaught(), self.exit.chain
        if error:
            self.exit.note_uncaught(error, self.progress.rank)
        elif self.exit.code and sum(collectives.sequence_numbers()) > sum(
                self.numbers_at_exit) + progress.COLLECTIVES_OF_CLEANUP:
            self.exit.forget_call()
        return chain is not self.exit.chain

    def stop(self) -> None:
        self.is_stopped = True
        self.probing.acquire(timeout=LONGEST_EXIT_WAIT)
        if not self.is_launched:
            return
        self.progress.note_world()
        self.review_exit()
        sample = self.progress.last_sample()
        # A rank can fail to join between two looks, and then only its traceback shows the try.
        error = uncaught()
        codes = [entry.tb_frame.f_code for entry in exits.entries_of(error)] if error else []
        self.joining.look([probe.Place(code.co_filename, 0, code.co_name, False) for code in codes])
        exits.send({**self.progress.identity(), "sample": sample, "setup": self.joining.setup,
                    "exit": {**self.exit.describe(), "is_last": True}}, timeout=0)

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
            self.probing.release()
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

    def look(self) -> bool:
        """Returns whether the report must go at once."""
        began = time.thread_time()
        self.progress.look()
        self.cost_of_look += (time.thread_time() - began - self.cost_of_look) / 8
        # A process that dies young must have said who it was.
        has_new_rank = self.rank is None and self.progress.identity()["rank"] is not None
        has_joined = self.joining.look(self.progress.stack)
        return (self.review_exit() or has_new_rank or has_joined
                or (self.is_still and self.wants_sample and self.progress.has_moved()))

    def observe(self) -> Dict[str, Any]:
        interval = min(max(self.interval, self.cost_of_look / SHARE_OF_LOOKS), REPORT_INTERVAL / 2)
        for _ in range(int(REPORT_INTERVAL / interval + 0.5)):
            self.ticks += 1
            time.sleep(interval * (0.5 + self.ticks * GOLDEN_RATIO % 1))
            if self.guarded(self.look):
                break
        report = self.guarded(lambda: self.progress.report(self.wants_sample))
        self.rank, self.is_still = report["rank"], not self.progress.has_issued
        return {**report, "setup": self.joining.setup,
                "exit": self.exit.describe() if self.exit.chain else None}

    def send(self, report: Dict[str, Any]) -> None:
        answer = exits.send(report, REPORT_INTERVAL)
        # The helper that listens may be restarting.
        if answer:
            orders = json.loads(answer)
            self.joining.setup = None
            self.interval, self.wants_sample = orders["interval_ms"] / 1000, orders["wants_sample"]
