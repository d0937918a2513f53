"""docs/dashboard.md, followed to the letter but for its ports."""

import functools
import http.server
import json
import shlex
import subprocess
import threading
from pathlib import Path

import pytest

from harness import BASE_ENV, BINARY, PATIENCE, examples, free_port


@pytest.fixture
def site(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_page_on_another_site_lists_each_failure(start, page, site, tmp_path):
    port = free_port()

    def on_our_ports(text):
        return text.replace(":7700", f":{port}").replace("http://localhost:8000", site)

    def shell(command):
        return subprocess.run(
            command, shell=True, capture_output=True, text=True, timeout=PATIENCE,
            env={**BASE_ENV, "PATH": f"{Path(BINARY).parent}:/usr/bin:/bin"}).stdout

    serve, fail, ask = map(on_our_ports, examples("dashboard.md", "sh"))
    start(*shlex.split(serve.replace("\\\n", ""))[2:-1], cwd=tmp_path)
    shell(fail)
    [run] = json.loads(shell(ask))["runs"]
    assert "ValueError: loss is NaN" in run["diagnosis"]["summary"]

    (tmp_path / "index.html").write_text(on_our_ports(examples("dashboard.md", "html")[0]))
    page.get(site)
    assert page.await_text("li", "team-a/train: ").endswith("ValueError: loss is NaN.")
    shell(fail)
    page.await_count("li", 2)
