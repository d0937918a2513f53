"""Every fault, where it is injected, and what the diagnosis must say of it."""

from dataclasses import dataclass
from typing import Callable, Optional

from faults import outside

# Who is to blame. With NODE it is enough to name the culprit's member, if that has several ranks.
RANK, NODE, NOBODY = "rank", "node", "nobody"

PLAIN, LIBRARY = ("plain",), ("library",)
TORCH = ("plain", "torchrun", "spawn")
ALL = (*TORCH, "jax")
STOP = ("--on-failure", "stop", "--kill-after", "2s")

STALL_AFTER = 4
# A stall must be named within this many seconds of its injection.
DEADLINE = STALL_AFTER + 5
ENDLESS = 100000


def is_final(report):
    return report["is_final"]


def is_stalled(report):
    return report["state"] == "stalled"


def names_stall(report):
    return is_stalled(report) and report["cause"] is not None


def explains_stall(report):
    return names_stall(report) and bool(report["cause"]["stack"])


def has_note(kind):
    return lambda report: kind in [note["kind"] for note in report["notes"]]


def names_straggler(report):
    return report["state"] == "slow" and report["cause"] is not None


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
    # The job is diagnosed while it runs, so only the reports that follow the injection count.
    is_live: bool = False
    # This must hold of some report by the deadline.
    due: Optional[Callable] = None
    # Seconds that the framework waits for a peer, in place of the case's own.
    timeout: Optional[int] = None
    steps: int = 6
    # The summary or a note must have these words.
    says: str = ""
    # These go to the training program.
    arguments: tuple = ()
    env: tuple = ()
    # The culprit's member alone has these variables, and a script with this text replaced.
    odd_env: tuple = ()
    odd_script: tuple = ()

    @property
    def is_judged_alive(self):
        return self.state in ("running", "stalled", "slow")


EXCEPTION, HANG = ("exception",), ("hang",)


def live(name, modes, kinds, flags=(), timeout=300, **fields):
    return Fault(name, modes, kinds, is_live=True, timeout=timeout,
                 flags=("--stall-after", f"{STALL_AFTER}s", *flags), **fields)


def stall(name, modes, injection, kinds=HANG, due=explains_stall, **fields):
    return live(f"stall-{name}", modes, kinds, state="stalled", injection=injection, due=due,
                judge_when=due, **fields)


def fatal_stall(name, **fields):
    return live(f"stall-{name}", PLAIN, HANG, injection="sleep", due=explains_stall, **fields)


def slow(name, modes, arguments=()):
    return live(f"slow-{name}", modes, ("slow",), state="slow", injection="work-longer",
                judge_when=names_straggler, steps=ENDLESS, arguments=("--work", 0.1, *arguments))


def calm(name, modes, injection, **fields):
    return live(f"calm-{name}", modes, (), blame=NOBODY, state="finished", injection=injection,
                **fields)


def exchange(name):
    return ("--exchange", name)


FAULTS = {fault.name: fault for fault in [
    Fault("raise", ALL, EXCEPTION),
    # Under JAX the peers would wait in silence, as the culprit's heartbeat goes on.
    Fault("raise-slow-atexit", ("plain", "torchrun"), EXCEPTION, lingers=True),
    Fault("raise-stuck-thread", ("plain", "torchrun"), EXCEPTION, lingers=True),
    Fault("raise-finally-destroy", TORCH, EXCEPTION),
    Fault("raise-after-bar", ("plain", "torchrun"), EXCEPTION),
    Fault("raise-long-traceback", TORCH, EXCEPTION),
    Fault("raise-chained", ("plain", "spawn"), EXCEPTION, says="KeyError"),
    Fault("raise-before-init", ALL, EXCEPTION),
    Fault("raise-after-last-step", ("plain", "jax"), EXCEPTION),
    Fault("raise-after-handled", ALL, EXCEPTION),
    Fault("raise-then-stop", PLAIN, EXCEPTION, injection="raise-slow-atexit", flags=STOP),
    *(Fault(name, PLAIN, EXCEPTION, says=words) for name, words in (
        ("raise-after-many", "loss is NaN"), ("busy-server", "ConnectionError"),
        ("large-file", "ValueError"), ("closed-stream", "ConnectionError"),
        ("says-cancelled", "loss is NaN"), ("child-fails", "CalledProcessError"))),
    Fault("raise-after-disk-error", LIBRARY, EXCEPTION,
          arguments=(*exchange("ddp"), "--handler", "log-and-exit")),
    Fault("raise-in-stage", LIBRARY, EXCEPTION, injection="raise", arguments=exchange("pipeline"),
          says="loss is NaN"),
    Fault("raise-after-sigterm", PLAIN, EXCEPTION, outside=outside.cancel),
    Fault("agree-to-stop", ("plain", "torchrun"), EXCEPTION),
    Fault("skip-collective", ("plain", "torchrun"), ("mismatch",), NOBODY),
    Fault("old-script", ("plain", "trio"), ("differs",), NODE, injection="none",
          odd_script=('"OUTPUTS", 1', '"OUTPUTS", 4'), says="another version of train_torch.py"),
    Fault("odd-variable", ("plain", "trio"), ("differs",), NODE, injection="none",
          odd_env=(("OUTPUTS", "4"),), arguments=exchange("ddp"), says="OUTPUTS set"),
    Fault("raise-beside-odd-variable", PLAIN, EXCEPTION, NOBODY, injection="all-raise",
          odd_env=(("UNUSED", "1"),)),
    Fault("disk-full-saving", LIBRARY, ("disk",), arguments=exchange("checkpoints")),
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
    Fault("sigkill-after-handled", ("plain", "torchrun", "jax"), ("killed",)),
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
    stall("sleep", (*ALL, "pair", "lightning"), "sleep"),
    stall("busy-loop", ("plain", "jax"), "busy-loop"),
    stall("lock", PLAIN, "deadlock"),
    # Neither of the next two can run the thread that would give its stack.
    stall("gil", ("plain", "pair"), "hold-gil", due=names_stall),
    stall("sigstop", ("plain", "torchrun"), "sigstop", ("suspended",), due=names_stall),
    stall("loader", PLAIN, "loader-sleeps"),
    stall("before-init", ("plain", "torchrun"), "sleep-before-init"),
    stall("mismatch", PLAIN, "stray-barrier", ("mismatch",)),
    stall("finally", PLAIN, "raise-finally-sleep", EXCEPTION),
    stall("finally-barrier", PLAIN, "raise-finally-barrier", EXCEPTION),
    stall("subgroups", PLAIN, "sleep", arguments=exchange("subgroups")),
    stall("send-recv", PLAIN, "sleep", arguments=exchange("send-recv")),
    stall("pipeline", PLAIN, "sleep", arguments=exchange("pipeline")),
    stall("spinning-waiters", PLAIN, "sleep", arguments=exchange("spin")),
    stall("ddp", PLAIN, "sleep", arguments=exchange("ddp")),
    live("idle", PLAIN, (), state="running", injection="all-sleep", blame=NOBODY, lingers=True,
         due=has_note("idle"), judge_when=has_note("idle")),
    live("idle-server", PLAIN, (), state="running", injection="await-request", blame=NOBODY,
         lingers=True, due=has_note("idle"), judge_when=has_note("idle")),
    stall("child", PLAIN, "wait-for-child", says="in wait_for_child"),
    stall("under-bar", LIBRARY, "sleep-under-bar", arguments=exchange("ddp"),
          says="in sleep_under_bar"),
    stall("in-thread", LIBRARY, "sleep", arguments=exchange("thread"), says="in sleep"),
    live("stall-then-cancel", ("lightning", "torchrun"), ("stopped_by_launcher",), blame=NOBODY,
         state="stopped", injection="sleep", outside=outside.cancel_stalled, lingers=True,
         says="in sleep"),
    fatal_stall("then-stop", flags=("--stop-stalled-after", "2s", "--kill-after", "2s")),
    fatal_stall("then-timeout", timeout=DEADLINE + 2, lingers=True),
    slow("rank", PLAIN),
    slow("ddp", ("torchrun",), exchange("ddp")),
    # A step takes 50 ms, so 240 of them last three times as long as --stall-after.
    calm("busy-machine", PLAIN, "none", outside=outside.load_machine, steps=240),
    calm("evaluation", PLAIN, "all-evaluate"),
    calm("no-collectives", PLAIN, "nothing", arguments=exchange("none"), steps=240),
    *(calm(name, PLAIN, name, says="working alone")
      for name in ("tokenize", "tokenize-in-child", "print-evaluation", "debug")),
    live("slow-stage", LIBRARY, ("slow",), state="slow", injection="become-slow",
         judge_when=names_straggler, steps=ENDLESS, arguments=exchange("pipeline")),
    calm("unequal-stages", LIBRARY, "work-much-longer", arguments=exchange("pipeline"), steps=30),
    calm("recovered", ("restarting",), "raise-once", says="ValueError: loss is NaN",
         env=(("TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "1"),)),
]}
