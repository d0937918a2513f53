"""A thread that tells `rollcall run`, once a second, how this process is getting on.

It prints nothing and handles no signal, and any error of its own ends it for good. Its report is
the message Observation of api/rollcall/v1/diagnosis.proto.
"""

import _thread
import json
import os
import signal
import socket
import struct
import sys
import threading
import time
import warnings
from typing import TYPE_CHECKING, Any, Callable, Dict, List, Optional

if TYPE_CHECKING:
    import collectives
    import progress

REPORT_INTERVAL = 1.0
# Its multiples spread evenly, so the samples cannot fall into step with the training loop.
GOLDEN_RATIO = 0.6180339887
# A look is over in well under this, even on a machine that is overloaded.
LONGEST_EXIT_WAIT = 2.0


class Observer:
    def __init__(self, address: str) -> None:
        self.address = address
        self.fork_filter: object = None
        self.reset(threading.main_thread().ident or 0)

    def reset(self, watched: int) -> None:
        self.progress = progress.Progress(watched)
        # Python kills a thread that is inside a framework as it exits, and C++ then aborts.
        self.probing = _thread.allocate_lock()
        self.is_stopped = False
        self.interval, self.wants_sample = 0.05, False
        self.ticks = 0
        self.rank: Optional[int] = None

    def launch(self) -> None:
        _thread.start_new_thread(self.run, ())

    def stop(self) -> None:
        try:
            was_stopped, self.is_stopped = self.is_stopped, True
            self.probing.acquire(timeout=LONGEST_EXIT_WAIT)
            if not was_stopped and self.rank is None:
                self.send(self.progress.identity(), timeout=0)
        except Exception:
            pass

    def prepare_fork(self) -> None:
        """From 3.12, Python warns of a fork beside threads. Ours alone must not cause that."""
        try:
            filters: Any = warnings.filters
            if self.fork_filter in filters:
                filters.remove(self.fork_filter)
            if not self.is_stopped and len(os.listdir("/proc/self/task")) == 2:
                warnings.filterwarnings("ignore", "This process .* is multi-threaded",
                                        DeprecationWarning)
                self.fork_filter = filters[0]
        except Exception:
            pass

    def follow_fork(self) -> None:
        """The child of a rank only works for it, but a launcher's may become one."""
        try:
            was_stopped = self.is_stopped
            self.reset(_thread.get_ident())
            self.is_stopped = was_stopped or bool(collectives.groups())
            if not self.is_stopped:
                self.launch()
        except Exception:
            pass

    def run(self) -> None:
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            with open("/proc/thread-self/comm", "w", encoding="ascii") as name:
                name.write("rollcall-obs")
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
        # No descriptor is kept between reports, for the program to close or a child to inherit.
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as channel:
                channel.settimeout(timeout)
                channel.connect(self.address)
                peer = channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                if struct.unpack("iIi", peer)[1] != os.geteuid():
                    return
                channel.send(json.dumps(report, ensure_ascii=False).encode(errors="replace"),
                             socket.MSG_NOSIGNAL)
                answer = json.loads(channel.recv(1024))
        except (OSError, ValueError):
            # The helper that listens may be restarting.
            return
        self.interval, self.wants_sample = answer["interval_ms"] / 1000, answer["wants_sample"]


def start(name: str, at_exit: List[Callable[[], None]]) -> None:
    observer = Observer(f"\0{name}")
    at_exit.append(observer.stop)
    os.register_at_fork(after_in_child=observer.follow_fork)
    if sys.version_info >= (3, 12):
        os.register_at_fork(before=observer.prepare_fork)
    observer.launch()
