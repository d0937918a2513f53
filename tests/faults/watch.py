"""Follows a job from outside: its reports, its error lines, and the exits of its processes."""

import json
import re
import time

from faults import processes

TIME_LIMIT = 240
# How long a verdict is watched for a change of mind while the culprit is still there.
SETTLE = 2
# The lines that rollcall prints itself, and what it indents under them, are no evidence.
ERROR_LINE = re.compile(rb"^(?!\S+Z (\w+ )?rollcall|\s).*(Error|Exception|Fatal|Terminating)", re.M)


class Watch:
    def __init__(self, job):
        self.job, self.fault = job, job.case.fault
        self.started_at = time.monotonic()
        self.reports = []
        # The position in `reports` of the one to judge, and how long after the evidence it came.
        self.judged = self.delay = None
        self.is_injected = any((self.fault.is_absent, self.fault.odd_env, self.fault.odd_script))
        self.injected_at = self.started_at
        # Each report that followed the injection, with the seconds that had passed by then.
        self.timeline = []
        self.evidence_at = self.changed_at = self.started_at
        self.read_to = dict.fromkeys(job.members, 0)
        self.ranks, self.ended = {}, set()

    def follow(self):
        while True:
            # This is asked first, so that a report written just before the last exit is read.
            is_over = self.is_over()
            self.read_report()
            self.inject()
            self.read_logs()
            self.notice_exits()
            if is_over:
                return
            time.sleep(0.03)

    def is_over(self):
        now = time.monotonic()
        if self.have_all_exited():
            return True
        # Where nobody is to blame, the verdict is watched a little longer for a name.
        if self.judged is not None and self.fault.is_judged_alive and self.fault.kinds:
            return True
        quiet = now - max(self.evidence_at, self.changed_at)
        if self.judged is not None and self.is_waiting_in_vain() and quiet > SETTLE:
            return True
        case = self.job.case
        patience = case.timeout + case.patience
        if self.fault.is_live and not self.fault.is_judged_alive:
            # These jobs have long to go after the injection.
            patience *= 2
        return self.is_injected and quiet > patience or now - self.started_at > TIME_LIMIT

    def have_all_exited(self):
        return all(member.process.poll() is not None for member in self.job.members.values())

    def is_waiting_in_vain(self):
        if not self.reports[self.judged]["is_final"]:
            return True
        return self.fault.lingers and all(
            pid in self.ended for rank, (pid, _) in self.ranks.items()
            if rank != self.job.case.culprit)

    def read_report(self):
        try:
            report = json.loads(self.job.report_path.read_bytes())
        except FileNotFoundError:
            return
        if self.reports and report == self.reports[-1]:
            return
        self.reports.append(report)
        if self.is_injected:
            self.timeline.append((time.monotonic() - self.injected_at, report))
        elif self.fault.is_live:
            # One rank's imports can take so much longer than another's that they read as a stall.
            return
        if self.judged is None and self.fault.judge_when(report):
            self.judged = len(self.reports) - 1
            self.changed_at = time.monotonic()
            self.delay = self.changed_at - self.evidence_at

    def inject(self):
        if self.is_injected:
            return
        if not self.fault.outside:
            self.is_injected = bool(self.job.marked("injected"))
        elif len(self.job.marked("training")) == self.job.case.mode.world_size:
            self.is_injected = self.fault.outside(self.job)
        if self.is_injected:
            self.injected_at = self.evidence_at = time.monotonic()

    def read_logs(self):
        for index, member in self.job.members.items():
            with open(member.log_path, "rb") as log:
                log.seek(self.read_to[index])
                lines = log.read()
            lines = lines[:lines.rfind(b"\n") + 1]
            self.read_to[index] += len(lines)
            if ERROR_LINE.search(lines):
                self.evidence_at = time.monotonic()

    def notice_exits(self):
        if len(self.ranks) < self.job.case.mode.world_size:
            self.ranks = self.job.marked("ready")
        # A rank's parent is its launcher, unless it is `run` itself.
        runs = {member.process.pid for member in self.job.members.values()}
        for pid in {pid for pair in self.ranks.values() for pid in pair} - runs - self.ended:
            if not processes.is_alive(pid):
                self.ended.add(pid)
                self.evidence_at = time.monotonic()
