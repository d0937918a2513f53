"""Compares what was said of a case with what was done to it."""

import re

from faults.table import DEADLINE, NOBODY, NODE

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
    if case.fault.state == "stopped" and report["state"] == "stalled":
        return ranks != {case.culprit}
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
    if fault.says not in " ".join([report["summary"], *(one["text"] for one in report["notes"])]):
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
    kind = (report["cause"] or {}).get("kind")
    return f"[{report['state']}, {kind}, {report['confidence']}] {report['summary']}"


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


def is_false_alarm(case, report):
    """Whether a report of a live case says what it must never say, even in passing."""
    fault = case.fault
    if fault.state == "finished" and report["state"] in ("stalled", "slow"):
        return True
    return blames_innocent(case, report)


def earliest(timeline, holds):
    return next(((seconds, report) for seconds, report in timeline if holds(report)), (None, None))


def shortcoming(case, timeline, has_ended):
    """What a live case lacks although its verdict is right, or None."""
    fault = case.fault
    if fault.is_judged_alive and earliest(timeline, fault.judge_when)[1]["is_final"]:
        return "Final while the job was alive"
    if not (fault.is_judged_alive or fault.lingers or has_ended):
        return "The job never ended"
    if not fault.due:
        return None
    seconds, alarm = earliest(timeline, fault.due)
    if alarm is None:
        return "Never named while it was stalled"
    if fault.kinds and (alarm["cause"]["rank"] != case.culprit
                        or alarm["cause"]["kind"] not in fault.kinds):
        return "The stall had another cause"
    return "Too late" if case.is_timed and seconds > DEADLINE else None


def score_live(case, timeline, has_ended):
    """Returns the grade, the words that earned it, and the seconds from injection to alarm."""
    fault = case.fault
    is_calm = fault.state == "finished"
    delay = None if is_calm else earliest(timeline, fault.due or fault.judge_when)[0]
    if wrong := earliest(timeline, lambda report: is_false_alarm(case, report))[1]:
        return WRONG, describe(wrong), delay
    if not timeline:
        return UNDECIDED, "No report after the injection.", delay
    report = earliest(timeline, fault.judge_when)[1]
    if report is None:
        return UNDECIDED, f"No full verdict: {describe(timeline[-1][1])}", delay
    grade = judge(case, report)
    if grade == RIGHT and (lack := shortcoming(case, timeline, has_ended)):
        return UNDECIDED, f"{lack}: {describe(report)}", delay
    return grade, describe(report), delay


def score_torchrun(case, log):
    """The grade of the "Root Cause" in one node's log."""
    found = ROOT_CAUSE.search(log)
    if not found:
        return RIGHT if case.fault.blame == NOBODY else UNDECIDED
    return RIGHT if case.fault.blame != NOBODY and int(found[1]) == case.culprit else WRONG
