"""What a training program is told to do, and the marks by which it shows how far it has come."""

import argparse
import os
import resource
import time
from pathlib import Path

from injections import INJECTIONS


class Plan:
    def __init__(self):
        parser = argparse.ArgumentParser()
        parser.add_argument("--fault", choices=INJECTIONS, required=True)
        parser.add_argument("--culprit", type=int, required=True)
        parser.add_argument("--marks", type=Path, required=True)
        parser.add_argument("--present", type=int, required=True, help="ranks that were started")
        parser.add_argument("--timeout", type=int, required=True, help="seconds to wait for peers")
        parser.add_argument("--steps", type=int, required=True)
        parser.add_argument("--work", type=float, default=0.05, help="seconds of work in a step")
        parser.add_argument("--exchange", default="all-reduce",
                            help="a key of exchanges.py, workloads.py or trainers.py")
        parser.add_argument("--handler", default="uncaught", help="a key of handlers.py")
        parser.add_argument("--backend", default="gloo")
        parser.add_argument("--lazy", action="store_true", help="connect in the first collective")
        parser.add_argument("--spawn", action="store_true")
        parser.parse_args(namespace=self)

    def begin(self, rank, world_size):
        """Waits until every rank has done its imports, whose spread would outlast the timeout."""
        self.rank, self.world_size = rank, world_size
        self.is_injected = False
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        self.mark("ready")
        while len(list(self.marks.glob("ready.*"))) < self.present:
            time.sleep(0.05)

    def mark(self, name):
        draft = self.marks / f"draft.{self.rank}"
        draft.write_text(f"{os.getpid()} {os.getppid()}")
        draft.rename(self.marks / f"{name}.{self.rank}")

    def do_work(self, step):
        """Sleep stands in for a step's own work, so that a busy machine does not change it."""
        time.sleep(self.work)
        if step >= 3:
            self.reach("work")

    def reach(self, point):
        """Runs what the fault holds for this rank at `point`: a step, or a name such as "init"."""
        if point == 1:
            self.mark("training")
        for when, who, action in INJECTIONS[self.fault]:
            if when == point and who(self):
                if action is INJECTIONS[self.fault][-1][2] and not self.is_injected:
                    self.is_injected = True
                    self.mark("injected")
                action()
