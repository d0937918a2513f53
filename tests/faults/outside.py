"""What is done to a job from outside. Each is polled once all ranks train, until it is true."""

import time

from faults import processes


def cancel(job):
    for member in job.members.values():
        member.process.terminate()
    return True


def reach_time_limit(job):
    return time.time() >= job.end_time and cancel(job)


def kill_member(job):
    """Ends `run` and everything under it at once, as the loss of a machine does."""
    processes.kill_tagged(job.members[job.case.culprit_member].tag)
    return True
