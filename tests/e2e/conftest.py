import contextlib
import os
import signal

import pytest

from job import Job
from observed import PYTHONS, Program


@pytest.fixture(params=PYTHONS)
def program(request, tmp_path):
    return Program(request.param, tmp_path)


@pytest.fixture
def new_job(tmp_path):
    jobs = []

    def make(size, **options):
        jobs.append(Job(tmp_path, size, **options))
        return jobs[-1]

    yield make
    processes = [process for job in jobs for process in reversed(job.started)]
    try:
        for process in processes:
            if "serve" in process.process.args:
                process.stop()
    finally:
        for process in processes:
            if "run" in process.process.args:  # each leads a process group of its own
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.process.pid, signal.SIGKILL)
            process.kill()
    for process in processes:
        process.stop()
