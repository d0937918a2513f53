"""`--notify`, and TLS on the way out."""

import http.server
import json
import socket
import ssl
import subprocess
import threading

import pytest

from harness import free_port, rollcall, until
from job import pause_until, status_of
from pushes import blame, send, snapshot, start_collector


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    for name, names in ("good", "DNS:localhost"), ("other", "DNS:other.example"):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2",
                        "-subj", f"/CN={name}", "-addext", f"subjectAltName={names}", "-keyout",
                        folder / f"{name}.key", "-out", folder / f"{name}.pem"],
                       check=True, capture_output=True)
    return folder


@pytest.fixture
def webhook(certificates):
    servers = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.server.paths.append(self.path)
            self.server.bodies.append(body)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *words):
            pass

    def serve(certificate=None):
        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        server.paths, server.bodies = [], []
        server.messages = lambda: [json.loads(body) for body in server.bodies]
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / f"{certificate}.pem",
                                    certificates / f"{certificate}.key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.base = f"http{'s' * bool(certificate)}://localhost:{server.server_port}"
        server.url = server.base + "/hooks/SECRET?a=b"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        servers.append(server)
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def fail(job, *flags, error="ValueError: bad"):
    runs = [job.run(rank, f"echo 'Traceback (most recent call last):\n{error}' >&2; exit 1"
                    if rank else pause_until("never"), "--on-failure", "stop", *flags)
            for rank in range(job.size)]
    assert all(status_of(run) for run in runs)
    return runs


def test_a_failure_is_told_once_and_its_text_pings_nobody(new_job, webhook):
    hook = webhook()
    runs = fail(new_job(2), "--notify", hook.url, error="ValueError: <!channel> @here [a](b)")
    message, = hook.messages()
    assert hook.paths == ["/hooks/SECRET?a=b"]
    assert (message["event"], message["job"]) == ("failure", "bert")
    assert message["diagnosis"]["cause"]["members"] == "1"
    assert "&lt;!channel&gt;" in message["text"] and "Advice: " in message["text"]
    assert not any(ping in message["text"] for ping in ("<", "@here", "]("))
    assert "SECRET" not in runs[0].log


def test_a_recovery_follows_its_failure(new_job, webhook):
    hook, job = webhook(), new_job(1)
    run = job.run(0, f"[ $ROLLCALL_ATTEMPT = 2 ] || kill -9 $$; {pause_until('end')}",
                  "--restarts", "1", "--notify", hook.url)
    until(lambda: len(hook.bodies) == 2)
    job.touch("end")
    assert status_of(run) == 0
    assert [message["event"] for message in hook.messages()] == ["failure", "recovery"]
    assert "1 restart lost" in hook.messages()[1]["text"]


def test_a_failure_after_the_chief_has_gone_is_told_once(new_job, start, webhook):
    hook, job = webhook(), new_job(4)
    collector = start_collector(start)
    flags = ["--notify", hook.url, "--collector", f"http://127.0.0.1:{collector.port}",
             "--linger", "2s"]
    runs = [job.run(rank, f"{pause_until('late')}; exit 3" if rank > 1 else "true", *flags)
            for rank in range(job.size)]
    assert [status_of(run) for run in runs[:2]] == [0, 0]
    job.touch("late")
    assert [status_of(run) for run in runs[2:]] == [3, 3]
    message, = hook.messages()
    assert message["event"] == "failure" and message["diagnosis"]["attempt"] == 1


def test_a_job_that_goes_well_sends_nothing(new_job, webhook):
    hook = webhook()
    assert status_of(new_job(1).run(0, "true", "--notify", hook.url)) == 0
    assert hook.bodies == []


@pytest.mark.parametrize("served, trusted, count", [("good", "good", 1), ("good", "other", 0),
                                                    ("other", "other", 0), ("good", None, 0)])
def test_https_needs_a_trusted_certificate_for_the_name(new_job, webhook, certificates, served,
                                                        trusted, count):
    hook = webhook(served)
    flags = ["--ca-file", certificates / f"{trusted}.pem"] if trusted else []
    runs = fail(new_job(2), "--notify", hook.url, *flags)
    assert len(hook.bodies) == count
    assert ("certificate" in runs[0].log) == (not count)


def test_a_collector_may_be_behind_https(new_job, webhook, certificates):
    ingress = webhook("good")
    fail(new_job(2), "--collector", ingress.base, "--ca-file", certificates / "good.pem")
    assert set(ingress.paths) == {"/v1/push"}


def test_a_url_that_never_answers_does_not_hold_the_job(new_job):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        runs = fail(new_job(2), "--notify", f"http://127.0.0.1:{silent.getsockname()[1]}/SECRET")
    assert "not delivered" in runs[0].log and "SECRET" not in runs[0].log


def test_a_wrong_url_is_refused_and_not_quoted():
    done = rollcall("serve", "--listen", f"127.0.0.1:{free_port()}", "--notify", "ftp://x/SECRET")
    assert done.returncode == 2 and "--notify" in done.stderr and "SECRET" not in done.stderr


def test_a_flood_at_a_collector_makes_few_messages_with_links(start, webhook):
    hook = webhook()
    collector = start_collector(start, "--notify", hook.url, "--external-url", "https://rc.example")
    for number in range(300):
        made = snapshot(f"uid-{number}", "ERRORED", source=number + 1)
        blame(made)
        for _ in range(2):
            assert send(collector, made).status < 300
    collector.stop()
    messages = hook.messages()
    assert 2 <= len(messages) <= 13
    assert messages[0]["url"].startswith("https://rc.example/#run=")
    assert "other messages were left out" in messages[-1]["text"]
