"""Starting, stopping, flags and the general rules of HTTP."""

import json
import re
import socket
from pathlib import Path

import pytest

from harness import ROOT, rollcall, until


def test_probes_answer(sidecar):
    for path in ("/livez", "/healthz", "/readyz", "/readyz/"):
        assert sidecar.get(path).text == "ok\n"


def test_head_has_the_headers_of_get_and_no_body(sidecar):
    head, get = sidecar.request("HEAD", "/v1/task"), sidecar.get("/v1/task")
    assert (head.status, head.body) == (200, b"")
    assert int(head.headers["Content-Length"]) == len(get.body)


def test_wrong_method_and_path(sidecar):
    answer = sidecar.request("PATCH", "/v1/runs/r")
    assert "PATCH" in answer.refusal(405)
    assert answer.headers["Allow"] == "GET, HEAD, PUT, DELETE"
    assert "/v2" in sidecar.get("/v2").refusal(404)
    assert "/v1%2Fruns" in sidecar.get("/v1%2Fruns").refusal(404)
    for path in ("/v1/runs/a%00b", "/v1/runs/a%zz", "/v1/runs/%ff", "/v1/runs/a%"):
        assert "path" in sidecar.get(path).refusal(400)


def test_serves_its_own_description(sidecar):
    assert sidecar.get("/openapi.json").json == json.loads((ROOT / "api/openapi.json").read_text())


def test_sigterm_answers_waiters(sidecar):
    waiter = sidecar.send("GET", "/v1/wait?for=running")
    until(lambda: sidecar.metric("rollcall_http_held_requests") == 1)
    sidecar.stop()
    assert "stopping" in waiter().refusal(503)


def test_an_idle_sidecar_sleeps_with_no_timer(sidecar):
    sidecar.post("/v1/runs", {"id": "r"})
    sidecar.get("/v1/task")

    def sleeps_for_ever():
        # epoll_wait's fourth argument is its time limit.
        call = Path(f"/proc/{sidecar.process.pid}/syscall").read_text().split()
        return len(call) > 4 and call[4].endswith("ffffffff")

    until(sleeps_for_ever)


@pytest.mark.parametrize("words, env, named", [
    (["serve", "--port", "1"], {}, "--port"),
    (["serve", "--list", ":1"], {}, "--list"),
    (["serve", "--listen"], {}, "--listen"),
    (["serve", "--listen", "7655"], {}, "--listen"),
    (["serve", "--listen", "example.org:1"], {}, "--listen"),
    (["serve", "--max-runs=0"], {}, "--max-runs"),
    (["serve", "--max-state", "12Qi"], {}, "--max-state"),
    (["serve", "--run-id", "Not A Label"], {}, "--run-id"),
    (["serve", "--labels-file", "/no/such/file"], {}, "--labels-file"),
    (["serve", "--token-file", "/no/such/file"], {}, "--token-file"),
    (["serve", "--dns-server", "not an address"], {}, "--dns-server"),
    (["serve"], {"ROLLCALL_MAX_RUNS": "many"}, "ROLLCALL_MAX_RUNS"),
    (["serve", "extra"], {}, "extra"),
    (["wait", "task", "--timeout", "soon"], {}, "--timeout"),
    (["get", "/livez", "--url", "ftp://x"], {}, "--url"),
    (["sevre"], {}, "sevre"),
])
def test_a_bad_flag_exits_2_with_one_line(words, env, named):
    result = rollcall(*words, env=env)
    assert result.returncode == 2
    assert named in result.stderr and result.stderr.count("\n") == 1


def test_flag_beats_variable_and_stray_variables_do_no_harm(start):
    sidecar = start("--job", "flag", env={
        "ROLLCALL_JOB": "variable", "ROLLCALL_ROLE": " ps\r\n", "ROLLCALL_MAX_RUNS": "",
        "ROLLCALL_PORT": "tcp://10.0.0.1:7655"})
    task = sidecar.get("/v1/task").json
    assert (task["job"], task["role"]) == ("flag", "ps")


def test_a_taken_port_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = rollcall("serve", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert result.returncode == 1 and "Address already in use" in result.stderr


def test_the_version_is_one_line():
    assert re.fullmatch(r"rollcall \d+\.\d+\.\d+\n", rollcall("--version").stdout)
