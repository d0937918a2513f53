"""The demo, and so a real roster in the page and in `rollcall status`."""

import os
import re
import signal
import subprocess

import pytest

from demo import running_demo
from harness import PATIENCE, rollcall, until


def test_a_hang_is_named_beside_its_waiters(page):
    with running_demo(DEMO_STEPS="40", DEMO_STEP_SECONDS="0.02", DEMO_STALL_AFTER="2s",
                      DEMO_STOP_AFTER="1h", ROLLCALL_TOKEN="not for the demo") as (demo, chief):
        page.get(chief.url)
        page.await_text("#diagnosis h2", "Rank 2 (demo-2, on node gpu-17) hung")
        assert "read_shard" in page.await_text(".panel", "Rank 2")
        assert "all_reduce" in page.await_text(".panel", "Ranks 0–1, 3")
        assert re.fullmatch(r"for \d+s", page.await_text(".stalled-for"))
        assert page.texts(".tiles li.cause strong") == ["Rank 2"]
        assert len(page.texts(".tiles li.victim")) == 3
        assert page.title == "Stalled · demo · rollcall"
        assert "Rate" not in page.await_text("#run", "Last report")
        assert any("Rank 2 (demo-2, on node gpu-17) hung" in line for line in demo.stdout)


def test_the_stalled_attempt_is_stopped_and_the_next_finishes(page):
    with running_demo(DEMO_STEPS="40", DEMO_STEP_SECONDS="0.02", DEMO_STALL_AFTER="2s",
                      DEMO_STOP_AFTER="3s") as (_, chief):
        page.get(chief.url)
        until(lambda: chief.get("/v1/runs/demo").json["status"] == "FINISHED")
        page.await_text("#diagnosis", "Finished")
        page.await_text(".legend", "4 finished")
        page.await_count("#metrics path.line", 2)
        page.element(".attempt > summary").click()
        page.await_text(".attempt .panel", "read_shard")

        first, second = chief.get("/v1/runs/demo").json["attempts"]
        assert (first["status"], second["status"]) == ("ERRORED", "FINISHED")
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
