"""Injects faults into real PyTorch and JAX jobs, and scores rollcall's diagnosis of each."""

import argparse
import fnmatch
import shlex
import signal
import sys
import zlib
from pathlib import Path

from faults import matrix
from faults.job import Case
from faults.modes import MODES
from faults.runner import run_and_print
from faults.score import BROKEN, WRONG
from faults.summary import print_summary, share_right
from faults.table import FAULTS
from harness import ROOT

TARGET = 0.95


def parse_arguments():
    parser = argparse.ArgumentParser(prog="faults", description=__doc__,
                                     epilog="Faults: " + ", ".join(FAULTS))
    parser.add_argument("faults", nargs="*", default=["*"], help="names, or patterns as in a shell")
    parser.add_argument("--mode", action="append", choices=MODES, help="may be repeated")
    parser.add_argument("--runs", type=int, default=3, help="runs of each fault in each mode")
    parser.add_argument("--matrix", type=int, metavar="COUNT",
                        help="in place of the table, so many cases of matrix.py")
    parser.add_argument("--seed", type=int, default=1, help="chooses those cases")
    parser.add_argument("--case", type=matrix.named, action="append",
                        help="one of those, by its printed name")
    parser.add_argument("--culprit", type=int, help="this rank, in place of one that varies")
    parser.add_argument("--timeout", type=int, default=Case.timeout,
                        help="seconds that a rank waits for its peers")
    parser.add_argument("--flags", type=shlex.split, default=[], help="more flags for rollcall run")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "faults")
    parser.add_argument("--keep", action="store_true", help="keep the logs of right cases too")
    arguments = parser.parse_args()
    for pattern in arguments.faults:
        if not fnmatch.filter(FAULTS, pattern):
            parser.error(f"no fault matches {pattern}")
    return arguments


def chosen_cases(arguments):
    """Yields whole rounds, so that a run that is cut short has still tried most faults."""
    pairs = [(fault, MODES[mode]) for fault in FAULTS.values() for mode in fault.modes
             if any(fnmatch.fnmatch(fault.name, pattern) for pattern in arguments.faults)
             and mode in (arguments.mode or MODES)]
    for run in range(arguments.runs):
        for fault, mode in pairs:
            # The first culprit follows from the names, so a case is the same when chosen alone.
            varied = zlib.crc32(f"{fault.name} {mode.name}".encode()) + run
            culprit = varied if arguments.culprit is None else arguments.culprit
            yield run, Case(fault, mode, culprit % mode.world_size, arguments.timeout,
                            flags=tuple(arguments.flags))


def main():
    arguments = parse_arguments()
    crossed = arguments.case or matrix.sample(arguments.seed, arguments.matrix or 0)
    cases = [(0, case) for case in crossed] or list(chosen_cases(arguments))
    if not cases:
        sys.exit("None of these faults runs in these modes.")
    # The members are in sessions of their own, and would otherwise outlive this program.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    results = []
    try:
        for run, case in cases:
            results.append(run_and_print(case, arguments.out / f"{case}.run{run + 1}",
                                         arguments.keep, f"{len(results) + 1}/{len(cases)} "))
    except KeyboardInterrupt:
        print("Interrupted.")
    if results:
        print_summary(results)
    return int(len(results) < len(cases) or share_right(results) < TARGET
               or any(result.grade in (WRONG, BROKEN) for result in results))


if __name__ == "__main__":
    sys.exit(main())
