"""Runs the real binary, and talks to it over loopback."""

import functools
import http.client
import itertools
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VECTORS = ROOT / "tests" / "vectors"
BINARY = str(Path(os.environ.get("ROLLCALL_BINARY", ROOT / "build" / "rollcall")).resolve())
PATIENCE = int(os.environ.get("TEST_PATIENCE", 60))

# Nothing of the test runner's own environment may look like a launcher.
BASE_ENV = {"PATH": os.environ["PATH"]}


def vectors(name):
    return [json.loads(line) for line in (VECTORS / name).read_text().split("\n") if line]


def examples(page, language):
    """The code blocks in that language on one page of the docs."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def until(condition, patience=PATIENCE):
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


# Browsers refuse some ports up to 10080. A Slurm job's ports, then the kernel's, start at 20000.
PORTS = range(11000, 20000)
PORTS_PER_PROCESS = 500
_port_claim = socket.socket(socket.AF_UNIX)


@functools.cache
def own_ports():
    """Claims a slice of PORTS for this process, and cycles through it."""
    for first in PORTS[::PORTS_PER_PROCESS]:
        try:
            # An abstract name has one holder in a network namespace, and is freed when that ends.
            _port_claim.bind(f"\0rollcall-test-ports-{first}")
        except OSError:
            continue
        return itertools.cycle(range(first, first + PORTS_PER_PROCESS))
    raise AssertionError("other test processes hold every slice of ports")


def free_port():
    """A port that nothing listens on, and that no other test process will be given."""
    for port in itertools.islice(own_ports(), PORTS_PER_PROCESS):
        with socket.socket() as probe:
            try:
                probe.bind(("", port))
            except OSError:
                continue
        return port
    raise AssertionError("no free port")


def rollcall(*args, env=None, **options):
    """Runs one command to its end."""
    return subprocess.run([BINARY, *map(str, args)], env={**BASE_ENV, **(env or {})},
                          capture_output=True, text=True, timeout=PATIENCE, **options)


# Refusals whose status no test has looked at. conftest.py fails the test that leaves one.
unseen_refusals = []


class Answer:
    def __init__(self, response, request):
        self.request = request
        self._status = response.status
        self.headers = response.headers
        self.body = response.read()
        if response.status >= 400:
            unseen_refusals.append(self)

    def __repr__(self):
        return f"{self.request}: {self._status} {self.body[:300]}"

    @property
    def status(self):
        if self._status >= 400 and self in unseen_refusals:
            unseen_refusals.remove(self)
        return self._status

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        assert self.status < 300, self.text
        return json.loads(self.body)

    def refusal(self, status):
        """Checks that this is a problem with that status, and returns its detail."""
        assert self.status == status, self.text
        assert self.headers["Content-Type"] == "application/problem+json"
        problem = json.loads(self.body)
        assert problem["status"] == status
        return problem["detail"]


class Client:
    def __init__(self, port, token=None):
        self.port = port
        self.token = token

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def send(self, method, path, body=None, headers=None, source="127.0.0.1"):
        """Sends a request, and returns a function that waits for its answer."""
        if body is not None and not isinstance(body, (bytes, str)):
            body = json.dumps(body)
        credentials = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE, (source, 0))
        connection.request(method, path, body, {**credentials, **(headers or {})})

        def receive():
            try:
                return Answer(connection.getresponse(), f"{method} {path}")
            finally:
                connection.close()

        receive.connection = connection
        return receive

    def request(self, *args, **options):
        return self.send(*args, **options)()

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def put(self, path, body, **options):
        return self.request("PUT", path, body, **options)

    def metric(self, series):
        """The value of one line of /metrics, or None."""
        found = re.search(rf"^{re.escape(series)} (\S+)$", self.get("/metrics").text, re.M)
        return found and float(found[1])


class Sidecar(Client):
    """`rollcall serve`. It joins no roster unless asked, so it looks up no host in a vector."""

    def __init__(self, log_path, flags=(), env=None, port=0, token=None, command="serve",
                 prefix=(), binary=None, **options):
        super().__init__(port, token)
        self.log_path = log_path
        defaults = {"ROLLCALL_LISTEN": f"127.0.0.1:{port}", "ROLLCALL_CHIEF": "none",
                    "ROLLCALL_TOKEN": token or ""}
        with open(log_path, "wb") as log:
            self.process = subprocess.Popen(
                [*prefix, binary or BINARY, command, *map(str, flags)], stdin=subprocess.DEVNULL,
                stdout=log, stderr=log, env={**BASE_ENV, **defaults, **(env or {})}, **options)

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def await_listening(self):
        def announced():
            ended = self.process.poll() is not None
            found = re.search(r"listening on \S*:(\d+)", self.log)
            assert found or not ended, self.log
            return found

        self.port = int(until(announced)[1])
        return self

    def stop(self):
        """SIGTERM must end it with status 0. One that the test ended must not have crashed."""
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
            assert self.process.wait(PATIENCE) == 0, self.log
        assert not re.search("Sanitizer|runtime error", self.log), self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


def whole_state(client):
    """Everything that is stored, without the snapshot's own time and revision."""
    snapshot = client.get("/v1/snapshot?format=json").json
    del snapshot["taken_at_ns"], snapshot["revision"]
    return snapshot
