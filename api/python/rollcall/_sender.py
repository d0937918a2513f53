"""Posts reports to a sidecar from a thread, so that whoever reports never waits for it."""

from __future__ import annotations

import http.client
import json
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlsplit

DEFAULT_PORT = 7655
TIMEOUT_SECONDS = 10.0
MAX_ANSWER_BYTES = 1 << 20

MAX_QUEUED_REPORTS = 1000
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 2.0
# A followed run appears a moment after its first report, which deserves no warning.
QUIET_TRIES = 4
# These refuse the report itself, so another try would fare no better.
FINAL_REFUSALS = (400, 409, 413, 422)


class Sidecar:
    """An address and a token, with the defaults of rollcall's own commands."""

    def __init__(self, url: str | None, token: str | None) -> None:
        self.url = (url or os.environ.get("ROLLCALL_URL") or "127.0.0.1").strip()
        has_scheme = "://" in self.url
        expected = f"url: expected http://HOST[:PORT][/PATH], got {self.url!r}"
        try:
            parts = urlsplit(self.url if has_scheme else f"http://{self.url}")
            self._port = parts.port or (80 if has_scheme else DEFAULT_PORT)
        except ValueError:
            raise ValueError(expected) from None
        if parts.scheme != "http" or not parts.hostname:
            raise ValueError(expected)
        self._host = parts.hostname
        self._prefix = parts.path.rstrip("/")
        self._token = token or os.environ.get("ROLLCALL_TOKEN") or ""
        self._token_file = os.environ.get("ROLLCALL_TOKEN_FILE")

    def post(self, path: str, body: bytes) -> tuple[int, bytes]:
        """Uses http.client, which sends the token to no proxy and follows no redirect."""
        headers = {"Content-Type": "application/json"}
        if token := self._current_token():
            # http.client writes Latin-1, and the sidecar expects UTF-8.
            headers["X-Rollcall-Token"] = token.encode().decode("latin-1")
        with closing(http.client.HTTPConnection(self._host, self._port, TIMEOUT_SECONDS)) as link:
            link.request("POST", self._prefix + path, body, headers)
            answer = link.getresponse()
            return answer.status, answer.read(MAX_ANSWER_BYTES)

    def _current_token(self) -> str:
        """The file is read each time, since a Secret may be rotated during a job."""
        token = self._token
        if not token and self._token_file:
            token = Path(self._token_file).read_text(encoding="utf-8-sig")
        # The error that http.client would raise quotes the token.
        if not token.strip().isprintable():
            raise ValueError("expected a token on one line")
        return token.strip()


class Sender:
    """Delivers reports in order, and tries again while the sidecar is away.

    The thread lives only while there is a report to send, and never keeps the process alive.
    """

    def __init__(self, sidecar: Sidecar, warn: Callable[[str], None]) -> None:
        self._sidecar = sidecar
        self._warn = warn
        self._lock = threading.Lock()
        self._queue: deque[tuple[str, bytes]] = deque(maxlen=MAX_QUEUED_REPORTS)
        self._is_sending = False
        self._last_warned_status: int | None = None

    def submit(self, run_id: str, report: Mapping[str, object]) -> None:
        """Returns at once. A full queue drops its oldest report."""
        request = f"/v1/runs/{quote(run_id, safe='')}/progress", json.dumps(report).encode()
        with self._lock:
            self._queue.append(request)
            if not self._is_sending:
                threading.Thread(target=self._send_all, name="rollcall", daemon=True).start()
                self._is_sending = True

    def _send_all(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._is_sending = False
                    return
                path, body = self._queue.popleft()
            self._deliver(path, body)

    def _deliver(self, path: str, body: bytes) -> None:
        tries, pause = 0, FIRST_PAUSE_SECONDS
        while True:
            status, problem = self._try(path, body)
            tries += 1
            if status == 200:
                self._last_warned_status = None
                return
            is_final = status in FINAL_REFUSALS
            if (is_final or tries > QUIET_TRIES) and status != self._last_warned_status:
                self._last_warned_status = status
                self._warn(f"cannot report progress to {self._sidecar.url}: {problem}")
            if is_final:
                return
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _try(self, path: str, body: bytes) -> tuple[int, str]:
        """Returns the status, which is 0 if there was no answer, and the problem in words."""
        try:
            status, answer = self._sidecar.post(path, body)
        except (OSError, ValueError, http.client.HTTPException) as error:
            return 0, f"{type(error).__name__}: {error}"
        try:
            problem = f"{status} {json.loads(answer)['detail']}"
        except (ValueError, LookupError, TypeError):
            return status, f"status {status}"
        if status == 404:
            problem += "; does the sidecar --follow Ray's export log?"
        return status, problem
