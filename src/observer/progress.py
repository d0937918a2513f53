"""Sums up many looks at a process in one report: whether it moves, works or waits."""

import time
from typing import TYPE_CHECKING, Any, Dict, List, Optional

if TYPE_CHECKING:
    import collectives
    import probe

# A thread that used this much of the processor between two reports is at work.
BUSY_SECONDS = 0.02


class Progress:
    def __init__(self, watched: int) -> None:
        self.watched = watched
        self.cpu_clock = time.pthread_getcpuclockid(watched)
        self.ticks = self.waits = self.moves = self.stirs = 0
        self.cpu_time = 0.0
        self.stack: List[probe.Place] = []
        self.numbers: Dict[str, int] = {}
        self.counts: Optional[probe.Document] = None

    def identity(self) -> Dict[str, Any]:
        return {**probe.identity(self.stack), "moves": self.moves, "stirs": self.stirs}

    def look(self) -> None:
        stack = probe.stacks().get(self.watched, [])
        self.stirs += stack != self.stack
        self.stack = stack
        self.ticks += 1
        self.waits += probe.is_in_torch_collective(stack) or collectives.has_open_collective()

    def note_movement(self) -> None:
        numbers, cpu_time = collectives.sequence_numbers(), time.clock_gettime(self.cpu_clock)
        used, self.cpu_time = cpu_time - self.cpu_time, cpu_time
        if numbers != self.numbers:
            self.numbers, self.counts = numbers, None
            self.moves += 1
        if numbers:
            # Under NCCL a thread that waits is as busy as one that works.
            self.stirs += used > BUSY_SECONDS and not collectives.uses_nccl()
        elif used:
            # Without counts, any work inside JAX stands for one.
            self.stirs += 1
            self.moves += probe.is_in_jax(self.stack) and not probe.is_joining(self.stack)

    def report(self, wants_sample: bool) -> Dict[str, Any]:
        self.note_movement()
        report = self.identity()
        report.update(ticks=self.ticks, waiting_ticks=self.waits)
        self.ticks = self.waits = 0
        if wants_sample:
            # A wait can end with no count moving, and costs nothing to look at again.
            if not self.counts or any(group["is_waiting"] for group in self.counts["groups"]):
                self.counts = collectives.collective_counts()
            report["sample"] = {**probe.describe(self.watched), **self.counts}
        return report
