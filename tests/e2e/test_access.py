"""Every route, as every kind of caller. A unit test keeps the document equal to the route table."""

import json
import os
import re

import pytest

from harness import ROOT, Client, rollcall
from job import status_of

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


@pytest.mark.parametrize("flags", [["--token", TOKEN], ["--token", TOKEN, "--trust-loopback"], []])
@pytest.mark.parametrize("token", ["reader", "pusher", "stranger"])
def test_every_route_with_every_lesser_token(start, flags, token):
    sidecar = start("--read-token", "reader", "--push-token", "pusher", *flags)
    caller, source = Client(sidecar.port, token), MESH if token == "stranger" else LOOPBACK
    for method, path, level in ROUTES:
        status = caller.request(method, path, source=source).status
        may = (level == "open" or (token == "reader" and method == "GET")
               or (token == "pusher" and path == "/v1/push"))
        assert (status not in (401, 403)) == may, (method, path, status)


def test_any_token_closes_loopback_unless_it_is_trusted(start):
    assert "set --read-token" in start("--push-token", "p").get("/v1/runs").refusal(403)
    assert "--read-token" in start("--read-token", "r").get("/v1/runs").refusal(401)
    assert start("--push-token", "p", "--trust-loopback").get("/v1/runs").status == 200
    assert rollcall("run", "--read-token", "r", "--", "true").stderr.count("\n") == 1


def test_one_secret_cannot_be_two_tokens():
    refused = rollcall("serve", "--listen", "127.0.0.1:0", "--token", "t", "--push-token", "t")
    assert refused.returncode == 2 and "--token and --push-token" in refused.stderr


def test_a_reader_that_waits_for_the_roster_does_not_count_at_the_barrier(new_job):
    job = new_job(2, flags=["--token", TOKEN, "--read-token", "reader", "--trust-loopback"])
    chief, member = job.idle_sidecars()
    assert Client(member.port, "reader").get("/v1/wait?for=roster").status == 200
    assert status_of(job.run_beside(chief, "true", "--wait-timeout", "500ms"))


DASHBOARD = "https://dash.example"


def test_only_allowed_origins_get_cors_headers(start):
    sidecar = start("--read-token", "reader", "--allow-origin", "HTTPS://Dash.example:443/",
                    "--allow-origin", "http://a.example:3000, http://b.example")
    reader = Client(sidecar.port, "reader")
    origins = [DASHBOARD, "https://evil.example", "http://b.example", None, DASHBOARD + ".evil"]
    for origin in origins * 2:
        headers = {"Origin": origin} if origin else {}
        wanted = origin if origin in origins[:3:2] else None
        answer = reader.get("/v1/runs", headers=headers)
        known = {"If-None-Match": answer.headers["ETag"]}
        unchanged = reader.get("/v1/runs", headers={**headers, **known})
        refused = sidecar.get("/v1/runs", headers=headers)
        preflight = sidecar.request("OPTIONS", "/v1/runs", headers=headers)
        assert (unchanged.status, refused.status) == (304, 401)
        assert preflight.status == (204 if wanted else 401)
        for each in (answer, unchanged, refused, preflight):
            assert each.headers["Access-Control-Allow-Origin"] == wanted
            assert "Origin" in each.headers.get_all("Vary")
        if wanted:
            assert "ETag" in answer.headers["Access-Control-Expose-Headers"]
            assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]


def test_without_a_token_a_named_origin_may_only_read_and_a_wildcard_not_even_that(start):
    headers = {"Origin": DASHBOARD}
    named, wild = start("--allow-origin", DASHBOARD), start("--allow-origin", "*")
    assert named.get("/v1/runs", headers=headers).status == 200
    named.post("/v1/runs", {}, headers=headers).refusal(403)
    for origin in (DASHBOARD, "*"):
        wild.get("/v1/runs", headers={"Origin": origin}).refusal(403)
    assert wild.get("/livez", headers=headers).headers["Access-Control-Allow-Origin"] == "*"


@pytest.mark.parametrize("origin", ["dash.example", "https://a/path", "https://", "http://a\rb"])
def test_a_bad_origin_is_refused(origin):
    refused = rollcall("serve", "--listen", "127.0.0.1:0", "--allow-origin", origin)
    assert refused.returncode == 2 and "--allow-origin: expected" in refused.stderr


def test_only_what_the_design_names_is_open_or_public():
    def paths(wanted):
        return {(method, path) for method, path, level in ROUTES if level == wanted}

    assert paths("open") == {("GET", path) for path in (
        "/livez", "/healthz", "/readyz", "/", "/page/x", "/v1/roster/hello")}
    assert paths("public") == {("GET", path) for path in (
        "/v1/task", "/v1/task/x", "/v1/roster", "/v1/runs", "/metrics", "/v1/diagnosis",
        "/v1/diagnosis/x", "/v1/nodes", "/v1/namespaces", "/v1/goodput")}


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
