"""The page never shows a stale or wrong story."""

import contextlib
import socket
import subprocess
import threading

import pytest

import scenes
from harness import BASE_ENV, BINARY, PATIENCE, Client, free_port, rollcall, until
from pushes import ADMIN, PUSHER, blame, send, snapshot, start_collector
from samples import write


@pytest.mark.parametrize("ending, verdict, badge", [("exit 3", "exited with", "Failed"),
                                                    ("true", "The job finished.", "Finished")])
def test_an_open_page_gets_the_verdict_before_run_exits(page, tmp_path, ending, verdict, badge):
    port = free_port()
    with subprocess.Popen([BINARY, "run", f"--listen=127.0.0.1:{port}", "--", "sh", "-c",
                           f"touch up; read line; {ending}"], cwd=tmp_path, stdin=subprocess.PIPE,
                          env={**BASE_ENV, "ROLLCALL_CHIEF": "", "ROLLCALL_JOB": "bert"}) as run:
        until((tmp_path / "up").exists)
        page.get(Client(port).url)
        page.await_text("#diagnosis", "The job is running.")
        run.stdin.close()
        run.wait(PATIENCE)
    page.await_text(".connection", "Ended")
    assert verdict in page.texts("#diagnosis")[0] and badge in page.texts("#diagnosis .badge")[0]


def test_a_failed_job_is_not_called_restarting_and_has_advice(start, page):
    members = scenes.start_job(start)
    scenes.fail_job(members)
    page.get(members[0].url)
    page.await_text("#run header .badge", "Failed")
    card = page.await_text("#diagnosis", "Advice")
    assert "Retry." in card and "Confidence" in card


def test_the_rank_that_keeps_the_others_waiting_is_named(start, page):
    members = scenes.start_job(start)
    scenes.fail_job(members, culprit=2)
    runs = [subprocess.Popen([BINARY, "run", "--url", members[rank].url, "--wait-timeout=5m",
                              "true"], env=BASE_ENV) for rank in (0, 2)]
    try:
        page.get(members[2].url)
        page.await_text("#diagnosis", "Waiting for node 1")
        assert not page.texts(".tiles .cause, .tiles .victim")
    finally:
        for run in runs:
            run.terminate()
            run.wait(PATIENCE)


def test_an_answer_that_is_cut_off_in_its_body_is_an_outage(sidecar, page):
    is_cutting = threading.Event()

    def relay(client):
        with client, socket.create_connection(("127.0.0.1", sidecar.port)) as server:
            request = client.recv(65536).replace(b"If-None-Match", b"X-Was")
            server.sendall(request.replace(b"keep-alive", b"close"))
            answer = b"".join(iter(lambda: server.recv(65536), b""))
            if is_cutting.is_set():
                client.sendall(answer[:-5])
                client.recv(1)
            else:
                client.sendall(answer)

    def serve(listener):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        page.get(Client(listener.getsockname()[1]).url)
        page.await_text(".connection", "Live")
        is_cutting.set()
        page.await_text(".connection", "Offline")
        is_cutting.clear()
        page.await_text(".connection", "Live")


def test_the_loss_comes_first_with_a_log_scale_on_offer(sidecar, page):
    write(sidecar, "", {"id": "a"})
    for step, loss in (5, 1), (6, 900), (3, 0.5):
        metrics = {**{f"a{number}": step for number in range(7)}, "loss": loss}
        write(sidecar, "/a/progress", {"step": step, "metrics": metrics})
    page.get(sidecar.url)
    assert "step 5" in page.await_text("#metrics figure:first-child", "Log scale")
    linear = page.element("#metrics path.line").get_attribute("d")
    page.press("Log scale")
    until(lambda: page.element("#metrics path.line").get_attribute("d") != linear)


def test_a_machine_leads_to_exactly_its_jobs_each_saying_why(start, page):
    collector = start("--push-token", PUSHER, "--public-read")
    for uid, status, kind, node in [("failed", "ERRORED", "GPU_FAULT", "gpu-1"),
                                    ("retried", "FINISHED", "GPU_FAULT", "gpu-1"),
                                    ("other", "ERRORED", "GPU_FAULT", "gpu-12"),
                                    ("bug", "ERRORED", "EXCEPTION", "gpu-1")]:
        assert send(collector, blame(snapshot(uid, status, name=uid), kind, node)).status == 200
    page.get(collector.url)
    page.await_text("#nodes a", "2 of 2 jobs")
    page.element("#nodes a").click()
    page.await_count("#runs li", 2)
    assert page.texts("#runs strong") == ["retried", "failed"]
    assert page.texts("#runs .trouble") == ["GPU fault · gpu-1"] * 2


def test_a_teams_token_shows_its_jobs_in_full(start, page):
    collector = start_collector(start)
    for team in "ab":
        assert send(collector, blame(snapshot(team, "ERRORED", namespace=team))).status == 200
    page.get(collector.url)
    page.element("[name=token]").send_keys(
        rollcall("token", "--namespace=a", f"--token={ADMIN}").stdout)
    page.await_count("#runs li", 1)
    page.element("#runs li a").click()
    page.press("Copy as text")
    assert f"Namespace: a\nRun: a\nLink: {collector.url}/#run=a\n" in page.paste()
