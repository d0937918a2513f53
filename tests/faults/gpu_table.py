"""The faults of `make faults-gpu`."""

from faults.table import (ENDLESS, EXCEPTION, NOBODY, Fault, calm, exchange, is_stalled, live,
                          names_stall, names_straggler, stall)

NCCL, BOTH = ("nccl",), ("nccl", "gloo")
EVERY = (*BOTH, "nccl-torchrun", "gloo-torchrun")
TIMING = (("TORCH_NCCL_ENABLE_TIMING", "1"),)
BLOCKING = (("TORCH_NCCL_BLOCKING_WAIT", "1"),)
DDP = exchange("ddp")


def crash(name, modes, kinds):
    return Fault(name, modes, kinds, timeout=20, arguments=DDP)


def blind_stall(name, injection, **fields):
    """Nothing proves who it is, so the right answer is a stall with no name."""
    return stall(name, NCCL, injection, (), due=is_stalled, blame=NOBODY, **fields)


def slow(name, modes, injection, **fields):
    return live(f"slow-{name}", modes, ("slow",), state="slow", injection=injection,
                judge_when=names_straggler, steps=ENDLESS, **fields)


def healthy(workload, modes, name=None, steps=100, **fields):
    return calm(name or workload, modes, "nothing", arguments=exchange(workload), steps=steps,
                **fields)


GPU_FAULTS = {fault.name: fault for fault in [
    crash("raise", EVERY, EXCEPTION),
    crash("sigkill", BOTH, ("killed",)),
    crash("fill-gpu", NCCL, ("gpu_out_of_memory",)),
    crash("illegal-address", NCCL, EXCEPTION),
    stall("host", EVERY, "sleep", arguments=DDP),
    stall("run-ahead", BOTH, "sleep", arguments=exchange("run-ahead")),
    stall("gil", ("gloo",), "hold-gil", due=names_stall, arguments=DDP),
    stall("first-collective", BOTH, "sleep-once-joined", arguments=(*DDP, "--lazy")),
    stall("fsdp", BOTH, "sleep", arguments=exchange("fsdp")),
    stall("grid", BOTH, "sleep", arguments=exchange("grid")),
    stall("pipelines", NCCL, "sleep", arguments=exchange("pipelines")),
    stall("plain-sends", BOTH, "sleep", arguments=exchange("plain-sends")),
    stall("mismatch", ("gloo",), "stray-broadcast", ("mismatch",),
          arguments=exchange("all-reduce")),
    stall("kernel-timed", NCCL, "endless-kernel", arguments=exchange("all-reduce"), env=TIMING),
    blind_stall("kernel", "endless-kernel", arguments=exchange("all-reduce")),
    blind_stall("silent", "hold-gil", arguments=DDP),
    blind_stall("other-collective", "stray-broadcast", arguments=exchange("all-reduce")),
    stall("blocking-wait", NCCL, "sleep", arguments=exchange("grid"), env=BLOCKING),
    slow("host", BOTH, "work-much-longer", arguments=DDP, env=TIMING),
    slow("gpu", NCCL, "slow-kernel", arguments=(*DDP, "--work", 0), env=TIMING),
    healthy("fsdp", BOTH),
    healthy("graph", NCCL),
    healthy("compiled", NCCL, steps=20),
    healthy("batched-sends", BOTH, steps=200),
    healthy("grid", NCCL, "blocking-wait", env=BLOCKING),
]}
