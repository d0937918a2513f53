"""What is done to a job from outside. Each is polled once all ranks train, until it is true."""

import os
import signal
import time

from faults import processes


def cancel(job):
    for member in job.members.values():
        member.process.terminate()
    return True


def cancel_stalled(job):
    """Ranks that outlive their grace are killed, as a scheduler kills them."""
    if '"hang"' not in job.report_path.read_text():
        return False
    cancel(job)
    time.sleep(3)
    for pid, _ in job.marked("ready").values():
        if processes.is_alive(pid):
            os.kill(pid, signal.SIGKILL)
    return True


def reach_time_limit(job):
    return time.time() >= job.end_time and cancel(job)


def load_machine(job):
    """Each hog has a time limit of its own, in case nothing is left to end it."""
    for _ in range(min(len(os.sched_getaffinity(0)), 8)):
        job.start_neighbour(["timeout", 30, "sh", "-c", "while :; do :; done"])
    return True


def kill_member(job):
    """Ends `run` and everything under it at once, as the loss of a machine does."""
    processes.kill_tagged(job.members[job.case.culprit_member].tag)
    return True
