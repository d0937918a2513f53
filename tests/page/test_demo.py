"""The demo, and so a real roster in the page and in `rollcall status`."""

import os
import signal
import subprocess

import pytest

from demo import running_demo
from harness import PATIENCE, rollcall, until


def test_a_late_rank_fails_once_and_the_job_finishes(page):
    with running_demo(DEMO_STEPS="20", DEMO_STEP_SECONDS="0.02",
                      ROLLCALL_TOKEN="not for the demo") as (_, chief):
        page.get(chief.url)
        page.await_text("#run > header", "Finished")
        page.await_text(".legend", "4 finished")
        assert "demo-2" in page.texts(".tiles li")[2]
        page.await_text("#timeline .detail", "Attempt 1")
        page.await_count("#metrics path.line", 2)

        first, second = chief.get("/v1/runs/demo").json["attempts"]
        assert (first["status"], second["status"]) == ("ERRORED", "FINISHED")
        assert "demo-2" in first["status_detail"] and "OutOfMemory" in first["status_detail"]
        text = rollcall("status", "--url", chief.url).stdout
        assert "Roster: 4 of 4 here, attempt 2" in text and "      0  ====\n" in text


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_the_late_rank_is_shown_and_stopping_leaves_nothing(page, tmp_path, send, number):
    with running_demo(DEMO_STEP_SECONDS="60", TMPDIR=str(tmp_path)) as (demo, chief):
        page.get(chief.url)
        page.await_text("#roster", "3 of 4 here")
        assert "Not checked in" in page.texts(".tiles li")[2]
        assert "_ 1 absent: rank 2" in rollcall("status", "--url", chief.url).stdout

        send(demo.pid, number)
        assert demo.wait(PATIENCE) == 0
        until(lambda: all(state.startswith("Z") for state in states_in_session(demo.pid)))
        assert not list(tmp_path.iterdir())


def states_in_session(leader):
    return subprocess.run(["ps", "-o", "stat=", "--sid", str(leader)], capture_output=True,
                          text=True).stdout.split()
