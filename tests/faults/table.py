"""Every fault, where it is injected, and what the diagnosis must say of it."""

from dataclasses import dataclass
from typing import Callable, Optional

from faults import outside

# Who is to blame. With NODE it is enough to name the culprit's member, if that has several ranks.
RANK, NODE, NOBODY = "rank", "node", "nobody"

PLAIN = ("plain",)
TORCH = ("plain", "torchrun", "spawn")
ALL = (*TORCH, "jax")
STOP = ("--on-failure", "stop", "--kill-after", "2s")


def is_final(report):
    return report["is_final"]


@dataclass(frozen=True)
class Fault:
    name: str
    modes: tuple
    # Any one of these is right, and a healthy job has none.
    kinds: tuple
    blame: str = RANK
    state: str = "failed"
    # A key of programs/injections.py, where that is not the fault's own name.
    injection: Optional[str] = None
    # A function of outside.py. The job trains until it has acted.
    outside: Optional[Callable] = None
    flags: tuple = ()
    # The culprit's member is never started.
    is_absent: bool = False
    # The culprit never exits, so the case does not wait for it.
    lingers: bool = False
    # Seconds from the launch to SLURM_JOB_END_TIME.
    time_limit: Optional[int] = None
    # The first report of which this holds is the one that is judged.
    judge_when: Callable = is_final


EXCEPTION = ("exception",)

FAULTS = {fault.name: fault for fault in [
    Fault("raise", ALL, EXCEPTION),
    # Under JAX the peers would wait in silence, as the culprit's heartbeat goes on.
    Fault("raise-slow-atexit", ("plain", "torchrun"), EXCEPTION, lingers=True),
    Fault("raise-stuck-thread", ("plain", "torchrun"), EXCEPTION, lingers=True),
    Fault("raise-finally-destroy", TORCH, EXCEPTION),
    Fault("raise-after-bar", ("plain", "torchrun"), EXCEPTION),
    Fault("raise-long-traceback", TORCH, EXCEPTION),
    Fault("raise-chained", ("plain", "spawn"), EXCEPTION),
    Fault("raise-before-init", ALL, EXCEPTION),
    Fault("raise-after-last-step", ("plain", "jax"), EXCEPTION),
    Fault("raise-after-handled", ALL, EXCEPTION),
    Fault("raise-then-stop", PLAIN, EXCEPTION, injection="raise-slow-atexit", flags=STOP),
    Fault("bad-shapes", ("plain", "jax"), EXCEPTION),
    Fault("gpu-out-of-memory", TORCH, ("gpu_out_of_memory",)),
    Fault("gpu-ecc", ("plain", "torchrun"), ("gpu_fault",)),
    Fault("disk-full", ("plain", "jax"), ("disk",)),
    Fault("memory-error", ("plain", "jax"), ("host_out_of_memory",)),
    Fault("allocator-refuses", PLAIN, ("host_out_of_memory",)),
    Fault("loader-raises", ("plain", "torchrun"), EXCEPTION),
    Fault("loader-killed", ("plain", "torchrun"), ("killed", "exception", "host_out_of_memory")),
    Fault("segfault", ALL, ("crash",)),
    Fault("abort", ("plain", "torchrun", "jax"), ("crash",)),
    Fault("sigkill", ALL, ("killed",)),
    Fault("sigkill-after-handled", ("plain", "torchrun"), ("killed",)),
    Fault("silent-exit", ALL, ("unknown",)),
    Fault("exit-0-early", ("plain", "torchrun"), ("exited_early",), NODE),
    Fault("sleep", PLAIN, ("hang",), lingers=True),
    Fault("sleep-before-init", ("plain", "jax"), ("hang",), lingers=True),
    Fault("sigstop", ("plain", "jax"), ("suspended",), lingers=True),
    Fault("sigstop-then-stop", PLAIN, ("suspended",), injection="sigstop", flags=STOP),
    Fault("run-killed", ("plain", "torchrun", "jax"), ("vanished",), NODE, injection="none",
          outside=outside.kill_member),
    Fault("never-starts", PLAIN, ("never_came",), NODE, injection="none", is_absent=True,
          flags=("--wait-timeout", "2s")),
    Fault("never-starts-others-do", PLAIN, ("never_came",), NODE, injection="none", is_absent=True,
          flags=("--wait-timeout", "2s", "--on-timeout", "start")),
    Fault("all-raise", ALL, EXCEPTION, NOBODY),
    Fault("cancelled", TORCH, ("stopped_by_launcher",), NOBODY, "stopped", injection="none",
          outside=outside.cancel, time_limit=86400),
    Fault("time-limit", ("plain", "torchrun"), ("time_limit",), NOBODY, "stopped", injection="none",
          outside=outside.reach_time_limit, time_limit=8),
    Fault("healthy-handled", ALL, (), NOBODY, "finished"),
    Fault("healthy-handled-last", PLAIN, (), NOBODY, "finished"),
    Fault("healthy-thread-dies", PLAIN, (), NOBODY, "finished"),
    Fault("healthy-warnings", ("plain", "torchrun"), (), NOBODY, "finished"),
]}
