"""Sums up many looks at a process in one report: whether it moves, works or waits."""

import os
import time
from typing import TYPE_CHECKING, Any, Dict, List, Optional

if TYPE_CHECKING:
    import collectives
    import frames
    import gloo
    import nccl
    import probe
    import traffic

# A thread that used this much of the processor between two reports is at work.
BUSY_SECONDS = 0.02
# A process that exits this soon after a wait this long has most likely given up on it.
LONG_WAIT, SOON_AFTER = 1.0, 2.0
# A program that issues more than these after an error or a call of sys.exit() has gone on.
COLLECTIVES_OF_CLEANUP = 3


def cpu_clock(native_id: int) -> int:
    """Linux's name for a thread's. pthread_getcpuclockid() may crash on one that has ended."""
    return ~native_id << 3 | 6


class Progress:
    def __init__(self, watched: int) -> None:
        self.first_thread = self.watched = watched
        self.native_id = os.getpid()
        self.ticks = self.waits = self.send_waits = 0
        self.moves = self.activity = self.world_size = 0
        self.cpu_time = self.unhindered_at = self.long_wait_at = 0.0
        self.has_trained = self.has_stack_changed = self.is_busy = self.has_issued = False
        self.rank: Optional[int] = None
        self.error: Optional[str] = None
        self.operations_at_error = 0
        self.stack: List[probe.Place] = []
        self.numbers: List[int] = []
        self.statuses: object = {}
        self.gloo_counts: Optional[probe.Document] = None
        self.nccl = nccl.Bookkeeping()
        self.traffic = traffic.Traffic()

    def note_world(self) -> None:
        """A program may leave its world before it fails, and is still that rank of it."""
        if probe.world_size():
            self.world_size, self.rank = probe.world_size(), probe.joined_rank()
            collectives.note_world()

    def identity(self) -> Dict[str, Any]:
        self.note_world()
        return {**probe.identity(self.stack, self.rank), "moves": self.moves,
                "activity": self.activity, "traffic": self.traffic.count,
                "world_size": self.world_size, "operations": sum(self.numbers),
                "has_trained": self.has_trained and not probe.has_other_transport(),
                "uses_gpu": self.nccl.is_in_use, "hides_waits": self.nccl.hides_waits}

    def watch(self, thread: int) -> None:
        native_id = os.getpid() if thread == self.first_thread else probe.native_id(thread)
        if native_id:
            self.watched, self.native_id = thread, native_id

    def follow_trainer(self, stacks: Dict[int, List[probe.Place]]) -> None:
        """Ray Train, for one, runs the training loop off the main thread."""
        if self.watched not in stacks:
            self.watch(self.first_thread)
        trainers = [thread for thread, stack in stacks.items() if frames.is_in_backward(stack)]
        if trainers and (not self.has_trained or self.first_thread in trainers):
            self.has_trained = True
            self.watch(self.first_thread if self.first_thread in trainers else trainers[0])
        elif not self.has_trained and frames.awaits_threads(stacks.get(self.watched, [])):
            others = [thread for thread, stack in stacks.items() if thread != self.watched
                      and not stack[-1].path.startswith("<rollcall>")
                      and any(map(frames.is_users, stack))]
            others = [one for one in others if frames.is_in_torch_collective(stacks[one])] or others
            if len(others) == 1:
                self.watch(others[0])

    def look_on_processor(self, stack: List[probe.Place]) -> bool:
        """Returns whether it waits for a peer."""
        if frames.is_in_torch_collective(stack):
            self.send_waits += frames.is_in_send(stack)
            return True
        if gloo.has_open_collective():
            return True
        waits_for_send = frames.waits_on_request(stack) and gloo.has_sent(self.numbers)
        self.send_waits += waits_for_send
        return waits_for_send

    def look(self) -> None:
        stacks = probe.stacks()
        self.note_world()
        self.follow_trainer(stacks)
        stack = stacks.get(self.watched, [])
        has_changed = stack != self.stack
        self.activity += has_changed
        self.has_stack_changed |= has_changed
        self.stack = stack
        is_waiting = probe.is_joining(stack)
        if not self.nccl.is_in_use:
            is_waiting |= self.look_on_processor(stack)
            self.ticks += 1
            self.waits += is_waiting
        elif self.nccl.is_timed():
            # The processor runs ahead of the GPU, so only the GPU's own time says who waits.
            self.nccl.update()
            self.ticks += 1
            self.waits += self.nccl.is_inside_collective()
            self.send_waits += frames.is_in_send(stack)
        now = time.monotonic()
        if not is_waiting:
            self.unhindered_at = now
        elif now - self.unhindered_at >= LONG_WAIT and not has_changed:
            self.long_wait_at = now

    def use_of_cpu(self) -> float:
        try:
            last, self.cpu_time = self.cpu_time, time.clock_gettime(cpu_clock(self.native_id))
        except OSError:
            # The thread has just ended.
            return 0
        return self.cpu_time - last

    def has_moved(self) -> bool:
        """Leaving its groups is no move."""
        return collectives.sequence_numbers() not in (self.numbers, [])

    def note_movement(self) -> None:
        self.nccl.update()
        numbers = collectives.sequence_numbers()
        used = self.use_of_cpu()
        self.is_busy = used > BUSY_SECONDS
        self.has_issued = numbers not in (self.numbers, [])
        if self.has_issued or self.nccl.statuses not in (self.statuses, {}):
            self.numbers, self.statuses, self.gloo_counts = numbers, self.nccl.statuses, None
            self.moves += 1
            self.unhindered_at, self.long_wait_at = time.monotonic(), 0.0
        if numbers or self.nccl.is_in_use:
            # A thread that waits for a GPU spins, and is as busy as one that works.
            self.activity += self.is_busy and not self.nccl.is_in_use
        elif used:
            # Without counts, any work inside JAX stands for one.
            self.activity += 1
            self.moves += frames.is_in_jax(self.stack) and not probe.is_joining(self.stack)

    def note_handling(self) -> None:
        error = frames.error_in_words(probe.exception_in(self.watched))
        if error != self.error:
            self.error, self.operations_at_error = error, sum(self.numbers)

    def unfinished_error(self) -> Optional[str]:
        """A program may do all its training within a handler."""
        has_gone_on = sum(self.numbers) > self.operations_at_error + COLLECTIVES_OF_CLEANUP
        return None if has_gone_on else self.error

    def describe_stack(self, uses_p2p: bool) -> probe.Document:
        every = probe.stacks()
        stack = every.get(self.watched, [])
        # On the processor, only a send is a request that the bookkeeping does not show.
        may_hold_request = uses_p2p or self.nccl.is_in_use or not gloo.has_recorder()
        is_waiting = (any(map(frames.is_in_torch_collective, every.values()))
                      or probe.is_joining(stack) or frames.is_in_jax(stack)
                      or (may_hold_request and frames.waits_on_request(stack)))
        calls = [] if is_waiting else frames.library_calls(stack)
        return {"stack": frames.in_words(stack[len(calls):]),
                "library_call": "".join(frames.in_words(calls[:1])) or None,
                "is_waiting": is_waiting, "exception": self.unfinished_error(),
                "is_compiling": any(map(frames.is_compiling, every.values())),
                "is_at_prompt": any(map(frames.is_at_prompt, every.values())),
                "awaits_input": frames.awaits_input(stack) and not self.has_trained,
                "is_elsewhere": frames.is_blocked_elsewhere(stack)}

    def sample(self) -> probe.Document:
        # A wait can end with no count moving, and costs nothing to look at again.
        if not self.gloo_counts or any(one["is_waiting"] for one in self.gloo_counts["groups"]):
            self.gloo_counts = gloo.counts(
                [backend for backend in collectives.backends() if not backend.is_on_gpu])
        sample = {**self.describe_stack(self.gloo_counts["uses_p2p"]), **self.gloo_counts}
        if nccl.gpu_backends():
            is_asleep = bool(self.stack) and not self.is_busy and not frames.is_in_torch(self.stack)
            if not sample["is_waiting"] and (is_asleep or self.has_stack_changed):
                sample["is_elsewhere"] = True
            on_gpu = self.nccl.sample(self.stack, is_blocked=not sample["is_elsewhere"])
            sample = {**sample, **on_gpu, "groups": sample["groups"] + on_gpu["groups"],
                      "is_waiting": sample["is_waiting"] or on_gpu["is_waiting"]}
        sample["groups"] = collectives.most_telling(sample["groups"])
        return sample

    def last_sample(self) -> probe.Document:
        """The counts with which the process exits."""
        self.note_movement()
        sample = gloo.last_counts(self.numbers) if self.world_size else {"groups": []}
        groups = sample["groups"] + self.nccl.sample([], is_blocked=False)["groups"]
        return {**sample, "groups": collectives.most_telling(groups),
                "is_waiting": time.monotonic() - self.long_wait_at < SOON_AFTER}

    def report(self, wants_sample: bool) -> Dict[str, Any]:
        self.note_movement()
        self.traffic.update(self.native_id, frames.has_handed_over(self.stack), self.has_issued)
        self.note_handling()
        report: Dict[str, Any] = {**self.identity(), "ticks": self.ticks,
                                  "waiting_ticks": self.waits, "sending_ticks": self.send_waits}
        if wants_sample:
            report["sample"] = self.sample()
        self.ticks = self.waits = self.send_waits = 0
        self.has_stack_changed = False
        return report
