"""Compares what was said of a case with what was done to it."""

import re

from faults.table import NOBODY, NODE

RIGHT, RIGHT_NODE, UNDECIDED, WRONG = "right", "right node", "undecided", "wrong"
# The fault never happened, so the case says nothing about the diagnosis.
BROKEN = "broken"

ROOT_CAUSE = re.compile(r"^Root Cause \(first observed failure\):.*?^ +rank +: (\d+)", re.M | re.S)


def named(cause, one, many):
    """The numbers that a group names, from a field such as 3 and one such as "0-2,5"."""
    numbers = set() if cause.get(one) is None else {cause[one]}
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", cause.get(many) or ""):
        numbers.update(range(int(first), int(last or first) + 1))
    return numbers


def blames_innocent(case, report):
    cause = report["cause"]
    if cause is None:
        return False
    if not case.fault.kinds:
        return True
    ranks, members = named(cause, "rank", "ranks"), named(cause, "member", "members")
    if case.fault.blame == NOBODY:
        return len(ranks) == 1 or len(members) == 1
    guilty = {case.culprit}
    if case.fault.blame == NODE and cause["rank"] is None:
        first = case.culprit_member * case.mode.per_member
        guilty = set(range(first, first + case.mode.per_member))
    elif case.fault.is_absent or case.fault.outside:
        guilty = {rank for rank in ranks if rank // case.mode.per_member == case.culprit_member}
    return bool(ranks - guilty or members - {case.culprit_member})


def judge(case, report):
    """The grade of a report that blames no innocent."""
    fault, cause = case.fault, report["cause"]
    if report["state"] != fault.state:
        return UNDECIDED
    if not fault.kinds:
        return RIGHT
    if cause is None or cause["kind"] not in fault.kinds:
        return UNDECIDED
    if fault.blame == NOBODY or cause["rank"] == case.culprit:
        return RIGHT
    if fault.blame == NODE and case.mode.per_member > 1 and cause["member"] == case.culprit_member:
        return RIGHT_NODE
    return UNDECIDED


def describe(report):
    return f"[{report['state']}, {(report['cause'] or {}).get('kind')}] {report['summary']}"


def score(case, reports, judged):
    """Returns the grade, and the words that earned it."""
    # A verdict may change until it is final, but a healthy job must never have had a cause.
    if not case.fault.kinds:
        binding = reports
    else:
        binding = [] if judged is None else reports[judged:]
    for report in binding:
        if blames_innocent(case, report):
            is_later = judged is not None and report is not reports[judged]
            return WRONG, ("In another report: " if is_later else "") + describe(report)
    if judged is None:
        return UNDECIDED, f"Never final: {describe(reports[-1])}" if reports else "No report."
    return judge(case, reports[judged]), describe(reports[judged])


def score_torchrun(case, log):
    """The grade of the "Root Cause" in one node's log."""
    found = ROOT_CAUSE.search(log)
    if not found:
        return RIGHT if case.fault.blame == NOBODY else UNDECIDED
    return RIGHT if case.fault.blame != NOBODY and int(found[1]) == case.culprit else WRONG
