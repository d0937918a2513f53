"""With no barrier, only a wrong flag keeps the command from starting."""

import os
import socket

from harness import rollcall
from job import status_of


def run_at_once(*flags):
    return rollcall("run", *flags, "--", "sh", "-c", "echo ran; exit 7")


def test_a_missing_peer_is_not_waited_for(new_job, tmp_path):
    run = new_job(2, env_targets="").run(0, "echo $ROLLCALL_URL >url")
    assert status_of(run) == 0 and "ran out" not in run.log
    assert (tmp_path / "url").read_text().startswith("http://127.0.0.1:")


def test_a_helper_that_cannot_start_costs_no_more_than_a_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run_at_once("--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert (result.returncode, result.stdout) == (7, "ran\n")
    assert "cannot listen" in result.stderr and "could not report" not in result.stderr


def test_a_helper_that_is_stuck_does_not_hold_the_command(tmp_path):
    os.mkfifo(tmp_path / "token")
    result = run_at_once("--token-file", tmp_path / "token")
    assert (result.returncode, result.stdout) == (7, "ran\n")
    assert "ran out" not in result.stderr


def test_a_wrong_flag_is_an_error():
    result = run_at_once("--listen", "no address")
    assert (result.returncode, result.stdout) == (2, "") and "--listen" in result.stderr


def test_a_token_file_that_is_missing_costs_a_line(tmp_path):
    result = run_at_once("--token-file", tmp_path / "missing")
    assert (result.returncode, result.stdout) == (7, "ran\n")
    assert len(result.stderr.splitlines()) == 1 and "missing" in result.stderr
