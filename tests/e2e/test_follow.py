"""--follow, on a log that behaves as a live Ray's does."""

import os

from harness import until
from ray_logs import lines_of, run_id, status_of


def append(path, *pieces):
    with open(path, "ab") as log:
        log.write(b"".join(pieces))


def test_follow_a_late_file_half_lines_bad_lines_rotation_and_truncation(start, tmp_path):
    log = tmp_path / "late/events.log"
    sidecar = start("--follow", log)
    lines = lines_of("finish")
    log.parent.mkdir()
    append(log, lines[0], b"not json\n", lines[1][:50])
    until(lambda: sidecar.metric("rollcall_follow_bad_lines_total") == 1)
    assert status_of(sidecar, "finish") == "INITIALIZING" and "line 2" in sidecar.log

    append(log, lines[1][50:], *lines[2:5])
    log.rename(f"{log}.1")
    append(log, *lines[5:])
    until(lambda: status_of(sidecar, "finish") == "FINISHED")
    assert len(sidecar.get(f"/v1/runs/{run_id('finish')}/history").json["history"]) == len(lines)

    log.write_bytes(b"".join(lines_of("error")))  # longer than what it replaces
    until(lambda: status_of(sidecar, "error") == "ERRORED")
    assert sidecar.metric("rollcall_follow_bad_lines_total") == 1


def test_a_moved_link_aborts_only_the_old_rays_live_runs(start, tmp_path):
    def new_session(name):
        (tmp_path / name).mkdir()
        (tmp_path / "next").symlink_to(name)
        os.replace(tmp_path / "next", tmp_path / "session_latest")

    log = tmp_path / "session_latest/events.log"
    sidecar = start("--follow", log)
    sidecar.post("/v1/runs", {"id": "not-rays"})
    new_session("one")
    append(log, *lines_of("error"), *lines_of("finish")[:5])
    until(lambda: status_of(sidecar, "finish") == "RUNNING")

    new_session("two")
    until(lambda: status_of(sidecar, "finish") == "ABORTED")
    assert sidecar.get(f"/v1/runs/{run_id('finish')}").json["attempts"][0]["status"] == "ABORTED"
    assert status_of(sidecar, "error") == "ERRORED"
    assert sidecar.get("/v1/runs/not-rays").json["status"] == "INITIALIZING"
    append(log, *lines_of("retry"))
    until(lambda: status_of(sidecar, "retry") == "FINISHED")


def test_a_restart_resumes_the_log_even_if_it_rotated_meanwhile(start, tmp_path):
    log, lines = tmp_path / "events.log", lines_of("retry")
    flags = "--follow", log, "--state-dir", tmp_path / "state"
    append(log, *lines[:5])
    first = start(*flags)
    until(lambda: status_of(first, "retry") == "RUNNING")
    first.kill()
    append(log, *lines[5:8])
    log.rename(f"{log}.1")
    append(log, *lines[8:])

    second = start(*flags)
    until(lambda: status_of(second, "retry") == "FINISHED")
    assert second.metric("rollcall_follow_lines_total") == len(lines) - 5
    assert len(second.get(f"/v1/runs/{run_id('retry')}/history").json["history"]) == len(lines)


def test_a_restart_reads_the_old_log_to_its_end_if_the_link_moved_meanwhile(start, tmp_path):
    link, lines = tmp_path / "session_latest", lines_of("retry")
    flags = "--follow", link / "events.log", "--state-dir", tmp_path / "state"
    (tmp_path / "one").mkdir()
    link.symlink_to("one")
    append(link / "events.log", *lines[:5])
    first = start(*flags)
    until(lambda: status_of(first, "retry") == "RUNNING")
    first.kill()
    append(link / "events.log", *lines[5:])
    link.unlink()
    link.symlink_to("two")

    second = start(*flags)
    until(lambda: "has moved" in second.log)
    assert status_of(second, "retry") == "FINISHED"


def test_follow_says_why_it_reads_nothing(start, tmp_path):
    sidecar = start("--follow", tmp_path / "log")
    until(lambda: "waiting for" in sidecar.log)
    (tmp_path / "log").mkdir()
    until(lambda: "Is a directory" in sidecar.log)
    assert sidecar.log.count("--follow") == 2


def test_a_lease_aborts_only_a_followed_run_whose_log_stops(start, tmp_path):
    log, lines = tmp_path / "events.log", lines_of("finish")
    sidecar = start("--follow", log, "--follow-lease", "200ms")
    sidecar.post("/v1/runs", {"id": "not-rays"})
    append(log, *lines_of("error"), *lines[:5])
    until(lambda: status_of(sidecar, "finish") == "ABORTED")
    run = sidecar.get(f"/v1/runs/{run_id('finish')}").json
    assert "lease ran out" in run["status_detail"] and run["attempts"][0]["status"] == "ABORTED"
    assert status_of(sidecar, "error") == "ERRORED"
    assert sidecar.get("/v1/runs/not-rays").json["status"] == "INITIALIZING"

    append(log, *lines[5:])
    until(lambda: status_of(sidecar, "finish") == "FINISHED")


def test_a_lease_covers_a_run_that_was_followed_before_the_flag_was_given(start, tmp_path):
    flags = "--follow", tmp_path / "events.log", "--state-dir", tmp_path / "state"
    append(tmp_path / "events.log", *lines_of("finish")[:5])
    first = start(*flags)
    until(lambda: status_of(first, "finish") == "RUNNING")
    first.kill()
    second = start(*flags, "--follow-lease", "200ms")
    until(lambda: status_of(second, "finish") == "ABORTED")


def test_a_last_line_without_a_newline_is_read_once(start, tmp_path):
    log, lines = tmp_path / "events.log", lines_of("finish")
    flags = "--follow", log, "--state-dir", tmp_path / "state"
    append(log, *lines[:-1], lines[-1].rstrip())
    first = start(*flags)
    until(lambda: first.metric("rollcall_follow_lines_total") == len(lines))
    assert status_of(first, "finish") == "FINISHED"
    first.kill()

    second = start(*flags)
    append(log, b"\nnot json\n")
    until(lambda: f"skipped line {len(lines) + 1} " in second.log)
    until(lambda: second.metric("rollcall_follow_bad_lines_total") == 1)
    assert second.metric("rollcall_follow_lines_total") == 0


def test_half_a_line_outlasts_the_quiet(start, tmp_path):
    log, line = tmp_path / "events.log", lines_of("finish")[0].rstrip()
    append(log, line[:-1])
    sidecar = start("--follow", log)
    # Once two later followers have each found a file quiet, the first has found its own so.
    append(tmp_path / "whole.log", line)
    for _ in range(2):
        later = start("--follow", tmp_path / "whole.log")
        until(lambda: status_of(later, "finish"))
    assert not status_of(sidecar, "finish")

    append(log, line[-1:])
    until(lambda: status_of(sidecar, "finish") == "INITIALIZING")
    assert sidecar.metric("rollcall_follow_bad_lines_total") == 0
