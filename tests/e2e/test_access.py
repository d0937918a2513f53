"""Every route, as every kind of caller. A unit test keeps the document equal to the route table."""

import json
import os
import re

import pytest

from harness import ROOT, Client, rollcall

ROUTES = [(method.upper(), re.sub(r"{\w+}", "x", path), operation["x-access"])
          for path, methods in json.loads((ROOT / "api/openapi.json").read_text())["paths"].items()
          for method, operation in methods.items()] + [("GET", "/no/such/route", "private")]

TOKEN = "s3cret-t0ken"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
LOOPBACK, MESH = "127.0.0.1", "127.0.0.6"

# Flags, where the caller is, what it sends, and the status that refuses it (None if none does).
CALLERS = [
    ([], LOOPBACK, {}, None),
    ([], LOOPBACK, {"Host": "localhost:9", "Origin": "http://localhost:9"}, None),
    ([], LOOPBACK, {"Host": "[::1]:9"}, None),
    ([], LOOPBACK, {"Host": "rebound.example"}, 403),
    ([], LOOPBACK, {"Host": "127.0.0.1.example"}, 403),
    ([], LOOPBACK, {"Origin": "https://other.example"}, 403),
    ([], LOOPBACK, {"Origin": "http://localhost:9"}, 403),
    ([], LOOPBACK, {"Origin": "null"}, 403),
    ([], MESH, {}, 403),
    ([], MESH, {**BEARER, "X-Forwarded-For": LOOPBACK}, 403),
    (["--public-read"], MESH, {}, 403),
    (["--token", TOKEN], LOOPBACK, {}, 401),
    (["--token", TOKEN], MESH, BEARER, None),
    (["--token", TOKEN], MESH, {"X-Rollcall-Token": TOKEN, "Host": "pod.example"}, None),
    (["--token", TOKEN], MESH, {"Authorization": f"bearer {TOKEN}"}, None),
    (["--token", TOKEN], MESH, {"X-Rollcall-Token": TOKEN[:-1]}, 401),
    (["--token", TOKEN], MESH, {"X-Rollcall-Token": TOKEN * 2}, 401),
    (["--token", TOKEN], MESH, {"X-Rollcall-Token": ""}, 401),
    (["--token", TOKEN, "--trust-loopback"], LOOPBACK, {}, None),
    (["--token", TOKEN, "--trust-loopback"], LOOPBACK, {"Host": "rebound.example"}, 403),
    (["--token", TOKEN, "--trust-loopback"], MESH, {}, 401),
    (["--token", TOKEN, "--public-read"], MESH, {}, 401),
]


@pytest.mark.parametrize("flags, source, headers, refusal", CALLERS)
def test_every_route_as_every_caller(start, flags, source, headers, refusal):
    sidecar = start(*flags)
    opened = {"open", "public"} if "--public-read" in flags else {"open"}
    for method, path, level in ROUTES:
        answer = sidecar.request(method, path, headers=headers, source=source)
        if refusal and level not in opened:
            answer.refusal(refusal)
        else:
            assert answer.status not in (401, 403), (method, path)
        assert TOKEN.encode() not in answer.body
    assert TOKEN not in sidecar.log


def test_only_what_the_design_names_is_open_or_public():
    def paths(wanted):
        return {(method, path) for method, path, level in ROUTES if level == wanted}

    assert paths("open") == {("GET", path) for path in (
        "/livez", "/healthz", "/readyz", "/", "/page/x")}
    assert paths("public") == {("GET", path) for path in (
        "/v1/task", "/v1/task/x", "/v1/roster", "/v1/runs", "/metrics", "/v1/diagnosis",
        "/v1/diagnosis/x")}


def test_a_cached_answer_never_crosses_an_access_level(start):
    owner = start("--public-read", token=TOKEN)
    public = Client(owner.port)
    owner.put("/v1/runs/r", {"status": "ERRORED", "status_detail": "password=hunter2",
                             "run_settings": {"train_loop_config": {"key": "hunter2"}}})
    for _ in range(2):
        private = owner.get("/v1/runs")
        assert private.json["runs"][0]["status_detail"] == "password=hunter2"
        shown = public.get("/v1/runs", headers={"If-None-Match": private.headers["ETag"]})
        assert shown.json["runs"][0]["status"] == "ERRORED" and "hunter2" not in shown.text
        assert "hunter2" not in public.get("/metrics").text
        etag = owner.get("/v1/snapshot").headers["ETag"]
        public.get("/v1/snapshot", headers={"If-None-Match": etag}).refusal(401)


def test_a_token_file_is_read_again_when_its_secret_rotates(start, tmp_path):
    def publish(name, text):
        (tmp_path / name).write_text(text)
        (tmp_path / "next").symlink_to(name)
        os.replace(tmp_path / "next", tmp_path / "token")

    def accepted():
        return [token for token in ("", "old", "new")
                if Client(sidecar.port, token).get("/v1/runs").status == 200]

    publish("1", "old\n")
    sidecar = start("--token-file", tmp_path / "token")
    assert accepted() == ["old"]
    publish("2", "\ufeffnew\r\n")
    assert accepted() == ["new"]
    asked = rollcall("get", "/v1/runs", "--url", sidecar.url, "--token-file", tmp_path / "token")
    assert asked.returncode == 0
    assert "token" in rollcall("get", "/v1/runs", "--url", sidecar.url).stderr
    publish("3", "")
    assert accepted() == ["new"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_a_token_file_with_nul_is_refused_rather_than_cut_short(tmp_path, encoding):
    (tmp_path / "token").write_text("a-long-token", encoding)
    result = rollcall("serve", "--listen", "127.0.0.1:0", "--token-file", tmp_path / "token")
    assert result.returncode == 2 and "UTF-16" in result.stderr
