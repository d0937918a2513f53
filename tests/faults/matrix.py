"""Crosses faults with libraries, ways of handling errors, and places to which output goes."""

import dataclasses
import random

from faults.job import Case
from faults.modes import MODES, PROGRAMS
from faults.table import FAULTS

PROGRAM = str(PROGRAMS / "train_library.py")
CROSSED = ("raise", "raise-chained", "raise-after-handled", "bad-shapes", "gpu-out-of-memory",
           "disk-full", "loader-raises", "child-fails", "segfault", "sigkill",
           "sigkill-after-handled", "silent-exit", "exit-0-early", "sleep", "stall-sleep",
           "stall-then-timeout", "healthy-handled", "healthy-warnings")
TRAINERS = ("ddp", "fsdp2", "tensor", "pipeline", "checkpoints", "transformers")
HANDLERS = ("uncaught", "log-and-exit", "log-and-return", "hide", "wrap", "destroy", "rich",
            "typer", "hydra", "loguru")
ON_TERMINAL = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
# Each goes before the command.
OUTPUTS = {"file": (), "silence": ("sh", "-c", '"$@" 2>/dev/null', "sh"),
           "tee": ("sh", "-c", '"$@" 2>&1 | tee -a tee.log', "sh"),
           "terminal": ("python", "-S", "-c", ON_TERMINAL)}
LAUNCHERS = {"plain": ("plain", ("python",)), "torchrun": ("torchrun", ("torchrun",)),
             "redirects": ("torchrun", ("torchrun", "--redirects", "3", "--log-dir", "logs"))}


def kinds_that_can_be_known(fault, handler, output, launcher):
    """A kind says what is known, and some programs leave only their counts to go by."""
    is_unheard = output == "silence" or launcher == "redirects"
    vague = ()
    if handler == "log-and-return" or (output, launcher) == ("silence", "plain"):
        vague += ("unknown",)
    if handler == "loguru" and is_unheard:
        vague += ("exited_early",)
    if {"crash", "killed", "unknown"} & set(fault.kinds) and output in ("tee", "silence"):
        vague += ("vanished", "exited_early")
    return fault.kinds and (*fault.kinds, *vague)


def case_of(name, trainer, handler, output, launcher, culprit):
    fault, (mode_name, launch) = FAULTS[name], LAUNCHERS[launcher]
    mode = dataclasses.replace(
        MODES[mode_name], name=f"{trainer}.{handler}.{output}.{launcher}",
        bin_variable="TRAINERS_BIN", command=(*OUTPUTS[output], *launch, PROGRAM))
    fault = dataclasses.replace(
        fault, arguments=("--exchange", trainer, "--handler", handler),
        kinds=kinds_that_can_be_known(fault, handler, output, launcher))
    return Case(fault, mode, culprit % mode.world_size)


def sample(seed, count):
    pick = random.Random(seed).choice
    return [case_of(*(pick(tuple(choices)) for choices in (
        CROSSED, TRAINERS, HANDLERS, OUTPUTS, ("plain", *LAUNCHERS), range(12))))
        for _ in range(count)]


def named(text):
    """A case as it is printed: raise.fsdp2.hydra.tee.plain.rank1."""
    *choices, rank = text.split(".")
    return case_of(*choices, int(rank[len("rank"):]))
