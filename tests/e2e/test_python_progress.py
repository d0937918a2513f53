"""The parts of the Ray Train callback that need no Ray, against real sidecars."""

import socket
from fractions import Fraction

import pytest

from harness import Client, free_port, until
from ray_logs import lines_of, run_id
from rollcall import _sender
from rollcall._reports import ReportBuilder
from rollcall._sender import Sender, Sidecar


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("ROLLCALL_URL", "ROLLCALL_TOKEN", "ROLLCALL_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)


class Reporter:
    def __init__(self, url, run="r", token=None, step_key="step", total_steps=None):
        self.run = run
        self.warnings = []
        self.builder = ReportBuilder(step_key, total_steps, self.warnings.append)
        self.sender = Sender(Sidecar(url, token), self.warnings.append)

    def report(self, *reports):
        for report in reports:
            self.sender.submit(self.run, self.builder.build(report))

    def await_warning(self, words):
        until(lambda: any(words in warning for warning in self.warnings))


def await_step(sidecar, step, run="r"):
    def reached():
        answer = sidecar.get(f"/v1/runs/{run}/progress")
        progress = answer.status == 200 and answer.json["progress"]
        return progress and progress["step"] == step and answer.json

    return until(reached)


@pytest.fixture
def sidecar(start):
    sidecar = start()
    sidecar.post("/v1/runs", {"id": "r"})
    return sidecar


def test_each_step_arrives_in_order(sidecar):
    reporter = Reporter(sidecar.url, total_steps=200)
    reporter.report(*({"step": step, "loss": step / 2} for step in range(101)))
    answer = await_step(sidecar, 100)
    assert answer["progress"]["percent"] == 50
    assert answer["series"]["loss"]["value"] == [step / 2 for step in range(101)]
    assert list(answer["series"]) == ["loss"] and not reporter.warnings


@pytest.mark.parametrize("reports, steps", [
    ([{}, {"step": "warm-up"}, {"step": -1}, {"step": 0.5}, {"step": 2**63}], [1, 2, 3, 4, 5]),
    ([{"step": 0}, {"eval": 1}, {"step": 7.0}], [0, None, 7])])
def test_reports_are_counted_until_one_has_a_step(reports, steps):
    builder = ReportBuilder("step", None, print)
    assert [builder.build(report)["step"] for report in reports] == steps


def test_the_step_and_the_total_may_be_among_the_metrics():
    report = ReportBuilder("epoch", 5, print).build({"epoch": 2, "step": 90, "total_steps": 8})
    assert report == {"step": 2, "total_steps": 8, "metrics": {"step": 90}}


def test_what_the_sidecar_would_refuse_is_left_out(sidecar):
    class Tensor:
        def __float__(self):
            raise RuntimeError("a Tensor with 2 elements cannot be converted to Scalar")

    cycle = {}
    cycle["again"] = cycle
    reporter = Reporter(sidecar.url)
    reporter.report(*[{
        "text": "0.5", "bytes": b"1", "none": None, "list": [1], "tensor": Tensor(), "cycle": cycle,
        "huge": 10**400, "": 1, "é" * 129: 1, "\0" * 256: 1, "\ud800": 2, 3: True,
        "half": Fraction(1, 2), "eval": {"nan": float("nan"), "low": float("-inf")}}] * 2)
    assert await_step(sidecar, 2)["progress"]["metrics"] == {
        "?" * 256: 1, "?": 2, "3": 1, "half": 0.5, "eval/nan": "nan", "eval/low": "-inf"}
    assert reporter.warnings == [
        "leaving out metrics that are not numbers, such as 'text'",
        "leaving out metrics whose names are not 1 to 256 bytes long, such as ''"]


def test_metrics_past_the_limit_cost_no_step(sidecar):
    reporter = Reporter(sidecar.url)
    reporter.report({f"m{i}": 1 for i in range(300)}, {"new": 1, "m0": 2})
    metrics = await_step(sidecar, 2)["progress"]["metrics"]
    assert (len(metrics), metrics["m0"]) == (256, 2)
    assert reporter.warnings == ["leaving out metrics after the first 256, such as 'm256'"]


def test_reports_wait_for_the_sidecar_and_then_for_the_followed_run(start, tmp_path):
    port, run = free_port(), run_id("finish")
    reporter = Reporter(Client(port).url, run)
    reporter.report({"loss": 3}, {"loss": 2})
    reporter.await_warning("ConnectionRefusedError")
    sidecar = start("--follow", tmp_path / "log", port=port)
    reporter.await_warning("does the sidecar --follow")
    (tmp_path / "log").write_bytes(lines_of("finish")[0])
    assert await_step(sidecar, 2, run)["series"]["loss"]["value"] == [3, 2]
    assert len(reporter.warnings) == 2


def test_a_silent_sidecar_holds_nobody_up_and_misses_the_oldest_reports(start, monkeypatch):
    monkeypatch.setattr(_sender, "TIMEOUT_SECONDS", None)
    monkeypatch.setattr(_sender, "MAX_QUEUED_REPORTS", 3)
    port = free_port()
    with socket.create_server(("127.0.0.1", port)) as silent:
        reporter = Reporter(Client(port).url)
        reporter.report({"loss": 1})
        with silent.accept()[0] as connection:
            reporter.report(*[{"loss": 1}] * 99)
            connection.sendall(b"this is not HTTP\r\n")
    sidecar = start(port=port)
    sidecar.post("/v1/runs", {"id": "r"})
    assert await_step(sidecar, 100)["series"]["loss"]["step"] == [1, 98, 99, 100]


def test_a_report_that_is_refused_for_good_does_not_block_the_next(sidecar):
    sidecar.put("/v1/runs/over", {"status": "FINISHED"})
    reporter = Reporter(sidecar.url, "over")
    reporter.report({}, {})
    reporter.run = "r"
    reporter.report({})
    await_step(sidecar, 3)
    [warning] = reporter.warnings
    assert "409" in warning and "FINISHED" in warning


def test_the_token_file_is_read_again_and_never_shown(start, tmp_path, monkeypatch):
    sidecar = start(token="right")
    sidecar.post("/v1/runs", {"id": "a/b"})
    token = tmp_path / "token"
    token.write_text("secret\nsecret")
    monkeypatch.setenv("ROLLCALL_TOKEN_FILE", str(token))
    monkeypatch.setenv("ROLLCALL_URL", f"127.0.0.1:{sidecar.port}/")
    reporter = Reporter(None, "a/b")
    reporter.report({})
    reporter.await_warning("expected a token on one line")
    token.write_text("secret")
    reporter.await_warning("401")
    token.write_bytes(b"\xef\xbb\xbfright\r\n")
    await_step(sidecar, 1, "a%2Fb")
    assert "secret" not in str(reporter.warnings)


@pytest.mark.parametrize("url", ["https://127.0.0.1", "http://", "127.0.0.1:port", "http://[::1"])
def test_a_malformed_url_is_refused_at_once(url):
    with pytest.raises(ValueError, match="url: expected http://HOST"):
        Sidecar(url, None)


@pytest.mark.parametrize("total", [-1, 1.5, "9"])
def test_a_malformed_total_is_refused_at_once(total):
    with pytest.raises(ValueError, match="total_steps: expected a whole number"):
        ReportBuilder("step", total, print)
