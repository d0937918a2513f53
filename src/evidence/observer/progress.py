"""Sums up many looks at a process in one report: whether it moves, works or waits."""

import os
import time
from typing import TYPE_CHECKING, Any, Dict, List, Optional

if TYPE_CHECKING:
    import collectives
    import gloo
    import nccl
    import probe

# A thread that used this much of the processor between two reports is at work.
BUSY_SECONDS = 0.02


def cpu_clock(native_id: int) -> int:
    """Linux's name for a thread's. pthread_getcpuclockid() may crash on one that has ended."""
    return ~native_id << 3 | 6


class Progress:
    def __init__(self, watched: int) -> None:
        self.first_thread = self.watched = watched
        self.cpu_clock = cpu_clock(os.getpid())
        self.ticks = self.waits = self.moves = self.activity = self.world_size = 0
        self.cpu_time = 0.0
        self.has_trained = self.has_stack_changed = self.is_busy = False
        self.stack: List[probe.Place] = []
        self.position: object = ([], {})
        self.gloo_counts: Optional[probe.Document] = None
        self.nccl = nccl.Bookkeeping()

    def identity(self) -> Dict[str, Any]:
        self.world_size = probe.world_size() or self.world_size
        return {**probe.identity(self.stack), "moves": self.moves, "activity": self.activity,
                "world_size": self.world_size,
                "has_trained": self.has_trained and not probe.has_other_transport(),
                "uses_gpu": self.nccl.is_in_use, "hides_waits": self.nccl.hides_waits}

    def watch(self, thread: int) -> None:
        native_id = os.getpid() if thread == self.first_thread else probe.native_id(thread)
        if native_id:
            self.watched, self.cpu_clock = thread, cpu_clock(native_id)

    def follow_trainer(self, stacks: Dict[int, List[probe.Place]]) -> None:
        """Ray Train, for one, runs the training loop off the main thread."""
        if self.watched not in stacks:
            self.watch(self.first_thread)
        trainers = [thread for thread, stack in stacks.items() if probe.is_in_backward(stack)]
        if trainers and (not self.has_trained or self.first_thread in trainers):
            self.has_trained = True
            self.watch(self.first_thread if self.first_thread in trainers else trainers[0])

    def look(self) -> None:
        stacks = probe.stacks()
        self.follow_trainer(stacks)
        stack = stacks.get(self.watched, [])
        self.activity += stack != self.stack
        self.has_stack_changed |= stack != self.stack
        self.stack = stack
        if not self.nccl.is_in_use:
            self.ticks += 1
            self.waits += probe.is_in_torch_collective(stack) or gloo.has_open_collective()
        elif self.nccl.is_timed():
            # The processor runs ahead of the GPU, so only the GPU's own time says who waits.
            self.nccl.update()
            self.ticks += 1
            self.waits += self.nccl.is_inside_collective()

    def use_of_cpu(self) -> float:
        try:
            last, self.cpu_time = self.cpu_time, time.clock_gettime(self.cpu_clock)
        except OSError:
            # The thread has just ended.
            return 0
        return self.cpu_time - last

    def note_movement(self) -> None:
        self.nccl.update()
        numbers = [one.issued for one in collectives.backends() if one.issued is not None]
        used = self.use_of_cpu()
        self.is_busy = used > BUSY_SECONDS
        if (numbers, self.nccl.statuses) != self.position:
            self.position, self.gloo_counts = (numbers, self.nccl.statuses), None
            self.moves += 1
        if numbers or self.nccl.is_in_use:
            # A thread that waits for a GPU spins, and is as busy as one that works.
            self.activity += self.is_busy and not self.nccl.is_in_use
        elif used:
            # Without counts, any work inside JAX stands for one.
            self.activity += 1
            self.moves += probe.is_in_jax(self.stack) and not probe.is_joining(self.stack)

    def sample(self) -> probe.Document:
        # A wait can end with no count moving, and costs nothing to look at again.
        if not self.gloo_counts or any(one["is_waiting"] for one in self.gloo_counts["groups"]):
            self.gloo_counts = gloo.counts(
                [backend for backend in collectives.backends() if not backend.is_on_gpu])
        sample = {**probe.describe(self.watched), **self.gloo_counts}
        if nccl.gpu_backends():
            is_asleep = bool(self.stack) and not self.is_busy and not probe.is_in_torch(self.stack)
            if not sample["is_waiting"] and (is_asleep or self.has_stack_changed):
                sample["is_elsewhere"] = True
            on_gpu = self.nccl.sample(self.stack, is_blocked=not sample["is_elsewhere"])
            sample = {**sample, **on_gpu, "groups": sample["groups"] + on_gpu["groups"],
                      "is_waiting": sample["is_waiting"] or on_gpu["is_waiting"]}
        # Only so many are kept.
        sample["groups"] = sorted(sample["groups"],
                                  key=lambda group: (not group["is_waiting"], not group["count"]))
        return sample

    def report(self, wants_sample: bool) -> Dict[str, Any]:
        self.note_movement()
        report: Dict[str, Any] = {
            **self.identity(), "ticks": self.ticks, "waiting_ticks": self.waits}
        if wants_sample:
            report["sample"] = self.sample()
        self.ticks = self.waits = 0
        self.has_stack_changed = False
        return report
