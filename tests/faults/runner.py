"""Runs one case from its launch to its grade."""

import json
import shutil
import time
from dataclasses import dataclass
from typing import Optional

from faults.job import Case, Job
from faults.score import BROKEN, RIGHT, RIGHT_NODE, score, score_live, score_torchrun
from faults.watch import Watch


@dataclass
class Result:
    case: Case
    grade: str
    words: str
    # Seconds from the last evidence seen to the final verdict, or in a live case from the
    # injection to the alarm.
    delay: Optional[float]
    seconds: float
    # One grade for each node's log, in the cases that torchrun launched.
    torchrun: list

    @property
    def is_right(self):
        return self.grade in (RIGHT, RIGHT_NODE)

    @property
    def is_proven(self):
        return ", proven] " in self.words


def run_case(case, folder):
    """Leaves each member's log in `folder`, with every version of the report that was seen."""
    job = Job(case, folder.resolve())
    try:
        job.start()
        watch = Watch(job)
        watch.follow()
        has_ended = watch.have_all_exited()
    finally:
        job.close()
    (folder / "reports.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in watch.reports))
    if case.fault.is_live:
        grade, words, delay = score_live(case, watch.timeline, has_ended)
    else:
        grade, words = score(case, watch.reports, watch.judged)
        # Where a member never came, the only evidence is a wait's end, which cannot be seen here.
        delay = None if case.fault.is_absent else watch.delay
    if not watch.is_injected:
        grade, words = BROKEN, f"The job never reached its fault. {words}"
    logs = [member.log for member in job.members.values()]
    # torchrun says nothing until a worker exits, so a live case is no test of it.
    is_compared = case.mode.command[0] == "torchrun" and not case.fault.is_live
    torchrun = [score_torchrun(case, log) for log in logs if is_compared]
    return Result(case, grade, words, delay, time.monotonic() - watch.started_at, torchrun)


def run_and_print(case, folder, keep, progress=""):
    shutil.rmtree(folder, ignore_errors=True)
    result = run_case(case, folder)
    event = "alarm" if case.fault.is_live else "final"
    delay = "" if result.delay is None else f", {event} after {result.delay:.1f} s"
    print(f"{progress}{result.grade.upper()} {case} ({result.seconds:.0f} s{delay}):",
          result.words, flush=True)
    if result.is_right and not keep:
        shutil.rmtree(folder)
    elif not result.is_right:
        print(f"    See {folder}", flush=True)
    return result
