"""Runs one case from its launch to its grade."""

import json
import time
from dataclasses import dataclass
from typing import Optional

from faults.job import Case, Job
from faults.score import BROKEN, RIGHT, RIGHT_NODE, score, score_torchrun
from faults.watch import Watch


@dataclass
class Result:
    case: Case
    grade: str
    words: str
    # Seconds from the last evidence seen to the final verdict.
    delay: Optional[float]
    seconds: float
    # One grade for each node's log, in the cases that torchrun launched.
    torchrun: list

    @property
    def is_right(self):
        return self.grade in (RIGHT, RIGHT_NODE)


def run_case(case, folder):
    """Leaves each member's log in `folder`, with every version of the report that was seen."""
    job = Job(case, folder.resolve())
    try:
        job.start()
        watch = Watch(job)
        watch.follow()
    finally:
        job.close()
    (folder / "reports.jsonl").write_text("".join(f"{json.dumps(one)}\n" for one in watch.reports))
    grade, words = score(case, watch.reports, watch.judged)
    if not watch.is_injected:
        grade, words = BROKEN, f"The job never reached its fault. {words}"
    logs = [member.log for member in job.members.values()]
    torchrun = [score_torchrun(case, log) for log in logs if case.mode.command[0] == "torchrun"]
    # Where a member never came, the only evidence is a wait's end, which cannot be seen from here.
    delay = None if case.fault.is_absent else watch.delay
    return Result(case, grade, words, delay, time.monotonic() - watch.started_at, torchrun)
