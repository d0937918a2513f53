"""Injects faults into four NCCL ranks on one GPU, and scores rollcall's diagnosis of each."""

import argparse
import fnmatch
import os
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from faults.cost import print_cost
from faults.gpu_table import GPU_FAULTS
from faults.job import Case
from faults.modes import GPU_MODES
from faults.runner import run_and_print
from faults.score import BROKEN, WRONG
from faults.summary import print_summary
from harness import ROOT, own_ports


def parse_arguments():
    parser = argparse.ArgumentParser(prog="faults.gpu", description=__doc__,
                                     epilog="Faults: " + ", ".join(GPU_FAULTS))
    parser.add_argument("faults", nargs="*", default=["*"], help="names, or patterns as in a shell")
    parser.add_argument("--backend", choices=("nccl", "gloo"), default="nccl",
                        help="gloo needs no GPU, and leaves out the faults that do")
    parser.add_argument("--jobs", type=int, default=max(1, min(4, os.cpu_count() // 4)),
                        help="cases that run at once")
    parser.add_argument("--shift", type=int, default=0, help="moves each culprit by so many ranks")
    parser.add_argument("--cost-rounds", type=int, default=3, help="0 leaves out the cost")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "faults-gpu")
    return parser.parse_args()


def chosen_cases(arguments):
    return [Case(fault, GPU_MODES[mode], (zlib.crc32(fault.name.encode()) + arguments.shift) % 4,
                 timeout=10, is_timed=False)
            for fault in GPU_FAULTS.values() for mode in fault.modes
            if mode.startswith(arguments.backend)
            and any(fnmatch.fnmatch(fault.name, pattern) for pattern in arguments.faults)]


def main():
    arguments = parse_arguments()
    os.environ.setdefault("TORCH_BIN", str(Path(sys.executable).parent))
    cases = chosen_cases(arguments)
    if not cases:
        sys.exit("None of these faults runs on this backend.")

    def run(case):
        return run_and_print(case, arguments.out / str(case), keep=True)

    # Another case's waiters would take their turns on the GPU, and hide a straggler.
    apart = [case for case in cases if case.fault.state == "slow"]
    # The threads share one slice of ports, which is claimed before they race for it.
    own_ports()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(run, [case for case in cases if case not in apart]))
    results += map(run, apart)
    print_summary(results)
    if arguments.cost_rounds:
        print_cost(arguments.backend, arguments.cost_rounds)
    print(f"\nLogs, reports and each rank's raw bookkeeping are in {arguments.out}.")
    return int(any(result.grade in (WRONG, BROKEN) for result in results))


if __name__ == "__main__":
    sys.exit(main())
