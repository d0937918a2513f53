"""The status page in a browser, against the real sidecar."""

import json
import re
import subprocess
import time

import pytest
from selenium.webdriver.common.keys import Keys

import samples
from harness import BASE_ENV, ROOT, VECTORS, free_port, until
from proxy import Proxy
from samples import write

MARKUP = '<script>alert(1)</script><img src=x onerror="alert(2)">'
TOKEN = "sésame"


def test_every_file_is_served_to_anyone_under_the_policy(start):
    sidecar = start("--token", "secret")
    for file in (ROOT / "src/page").iterdir():
        answer = sidecar.get(f"/page/{file.name}")
        if file.name in ("types.js", "files.c"):
            assert file.name in answer.refusal(404)
            continue
        assert answer.body == file.read_bytes(), file.name
        policy = answer.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    assert sidecar.get("/").headers["Content-Type"] == "text/html; charset=utf-8"


def test_the_empty_pages_commands_make_a_run_that_appears(sidecar, page):
    page.get(sidecar.url)
    commands = page.await_text("#welcome pre", "curl")
    assert not page.texts("#roster, #addresses")
    subprocess.run(["sh", "-ec", commands], env=BASE_ENV, check=True, capture_output=True)
    assert "Running" in page.await_text("#run", "40%")
    page.await_text("#metrics", "0.7")


def test_one_run_in_full_under_a_prefix_with_no_slash(start, page):
    sidecar = start("--job", "bert", "--node-rank", 1, "--num-nodes", 4, "--namespace", "ml",
                    "--run-id", "demo", "--run-uuid", "0123456789abcdef")
    samples.add_retried_run(sidecar)
    with Proxy(sidecar.port) as proxy:
        page.get(proxy.url)
        page.await_text("#task", "rank 1 of 4")
        page.await_text("#addresses", sidecar.get("/v1/addresses").json["object_store"])
        page.await_text("#run", "40 / 100")
        page.await_count("#metrics path.line", 2)
        assert page.element("#metrics path.line").get_attribute("d").count("L") == 39
        assert [lane.split() for lane in page.texts(".lane")[:3]] == [
            ["Run", "Running"], ["Attempt", "1", "Errored"], ["Attempt", "2", "Running"]]
        assert len(page.texts("#workers tbody tr")) == 4

        page.element("#workers option").click()
        page.await_count("#workers tbody tr", 2)
        page.await_text("#workers summary", "torch.OutOfMemoryError")
        page.element("#workers summary").click()
        assert page.texts("#workers pre") == [samples.TRACEBACK]
        page.element("#timeline > details:last-child > summary").click()
        page.await_count("#timeline tbody tr", 9)
        for width in (1280, 360):
            page.emulate(width=width)
            assert not page.overflows()


def test_a_real_ray_failure_is_summed_up_by_its_error(sidecar, page):
    assert sidecar.post("/v1/snapshot", (VECTORS / "ray-logs/error.export.jsonl").read_bytes()).json
    lines = sidecar.get("/v1/runs").json["runs"][0]["status_detail"].strip().splitlines()
    page.get(sidecar.url)
    assert page.await_text("#run > .detail summary") == f"{lines[0]} … {lines[-1]}"


def test_markup_stays_text(sidecar, page):
    run_id = "a/b?c#d %<b>&"
    path = "/a%2Fb%3Fc%23d%20%25%3Cb%3E%26"
    write(sidecar, "", {"id": run_id, "name": MARKUP})
    for step, value in enumerate([1e308, float("nan"), -1e308]):
        write(sidecar, f"{path}/progress", {"step": step, "metrics": {MARKUP: value}})
    write(sidecar, f"{path}/status", {"status": "ERRORED", "status_detail": MARKUP})
    write(sidecar, "", {"id": "newer"})
    with Proxy(sidecar.port, roster=samples.large_roster(host=MARKUP)) as proxy:
        page.get(proxy.url + "/")
        page.element("#runs li:last-child a").click()
        for place in ("#run h2", "#run .detail", "figcaption", "#runs .name", "#first-failure"):
            page.await_text(place, MARKUP)
        assert page.element("path.line").get_attribute("d") == "M0.00 0.00h0M100.00 100.00h0"
        assert not page.texts("main script, main img, main b")


def test_many_runs_are_paged_filtered_and_walked_by_keyboard(sidecar, page):
    samples.add_many_runs(sidecar, 130)
    page.get(sidecar.url)
    page.await_count("#runs li", 100)
    page.element("#runs select").send_keys(Keys.TAB)
    page.switch_to.active_element.send_keys(Keys.DOWN)
    page.switch_to.active_element.send_keys(Keys.ENTER)
    page.await_text("#run h2", "sweep-128")
    page.press("Show older runs")
    page.await_count("#runs li", 130)
    page.element("#runs select").send_keys("Errored")
    page.await_count("#runs li", 26)
    page.element("#runs input").send_keys("P-002")
    page.await_count("#runs li", 1)
    page.await_text("#runs li", "sweep-002")

    sidecar.request("DELETE", "/v1/runs/r128")
    page.await_text("#run .refusal", "r128")


def test_the_largest_attempt_is_paged_and_not_read_again_for_progress(sidecar, page):
    write(sidecar, "", {"id": "big"})
    samples.start_attempt(sidecar, "big", "a", 16384)
    with Proxy(sidecar.port) as proxy:
        page.get(proxy.url + "/")
        page.press("Last")
        page.await_text("#workers tbody tr:last-child", "16383")
        assert len(page.texts("#workers tbody tr")) == 16
        page.element("#workers input").send_keys("9000")
        page.await_text("#workers tbody tr:only-child", "9000")
        write(sidecar, "/big/progress", {"step": 1, "metrics": {"loss": 2}})
        write(sidecar, "/big/progress", {"step": 2, "metrics": {"loss": 1}})
        page.await_text("#metrics .axis", "step 2")
        assert proxy.requests.count("/v1/runs/big") == 1


def test_a_change_to_workers_alone_is_shown(sidecar, page):
    samples.add_retried_run(sidecar)
    page.get(sidecar.url)
    page.await_count("#workers tbody tr", 4)
    attempt = sidecar.get("/v1/runs/bert/attempts/second").json
    attempt["workers"][0]["node_ip"] = "10.9.9.9"
    assert sidecar.put("/v1/runs/bert/attempts/second", attempt).status == 200
    page.await_text("#workers", "10.9.9.9")


def test_a_busy_run_costs_few_requests_and_disturbs_no_reader(sidecar, page):
    samples.add_retried_run(sidecar)
    with Proxy(sidecar.port) as proxy:
        page.get(proxy.url + "/#run=bert")
        page.await_text("#workers")
        page.execute_script("""
            document.querySelector("#runs a").focus();
            getSelection().selectAllChildren(document.querySelector("#run h2"));""")
        assert sidecar.metric("rollcall_http_held_requests") <= 3
        proxy.requests.clear()
        began = time.monotonic()
        write(sidecar, "", {"id": "newer"})
        for step in range(41, 241):
            write(sidecar, "/bert/progress", {"step": step, "total_steps": 1000})
            time.sleep(0.01)
        page.await_text("#run", "240 / 1,000")
        rounds = time.monotonic() - began + 2
        assert len(proxy.requests) <= 4 * rounds
        assert not [path for path in proxy.requests if re.search(r"\d{16}", path)]
    assert page.execute_script("return getSelection().toString()") == "bert-large"
    assert page.switch_to.active_element.get_attribute("title") == "bert"


def test_a_hidden_tab_holds_no_request_and_catches_up(sidecar, page):
    page.get(sidecar.url)
    until(lambda: sidecar.metric("rollcall_http_held_requests") == 2)
    first_tab = page.current_window_handle
    page.switch_to.new_window("tab")
    until(lambda: sidecar.metric("rollcall_http_held_requests") == 0)
    write(sidecar, "", {"id": "meanwhile"})
    page.close()
    page.switch_to.window(first_tab)
    page.await_text("#run h2", "meanwhile")


@pytest.mark.parametrize("is_proxied", [False, True])
def test_says_when_the_sidecar_is_lost_and_recovers(start, page, is_proxied):
    port = free_port()
    first = start(port=port)
    write(first, "", {"id": "before"})
    with Proxy(port) as proxy:
        page.get(proxy.url + "/" if is_proxied else first.url)
        page.await_text("#timeline")
        first.kill()
        page.await_text(".notices", "out of reach")
        assert page.texts("#run h2") == ["before"]
        write(start(port=port), "", {"id": "after"})
        page.await_text("#run h2", "after")
        page.await_text(".connection", "Live")
        assert not page.texts(".notice")


def test_asks_for_the_token_and_sends_it_with_a_download(start, page, tmp_path):
    sidecar = start("--token", TOKEN)
    sidecar.token = TOKEN.encode().decode("latin-1")
    write(sidecar, "", {"id": "private"})
    page.get(sidecar.url)
    page.element("[name=token]").send_keys("wrong", Keys.ENTER)
    page.await_text(".refusal", "refused that token")
    page.element("[name=token]").send_keys(f" {TOKEN} ", Keys.ENTER)
    page.await_text("#timeline")
    page.refresh()
    page.await_text("#timeline")
    assert page.execute_script("return [localStorage.length, document.cookie]") == [0, ""]

    page.execute_cdp_cmd("Browser.setDownloadBehavior",
                         {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.press("JSON")
    saved = tmp_path / "rollcall-snapshot.json"
    until(lambda: saved.exists() and saved.stat().st_size)
    assert json.loads(saved.read_text())["runs"] == sidecar.get(
        "/v1/snapshot?format=json").json["runs"]

    page.press("Forget token")
    page.await_text(".refusal", "need the token")


def test_public_read_shows_the_list_and_keeps_details_behind_the_token(start, page):
    sidecar = start("--public-read", token="secret")
    write(sidecar, "", {"id": "r"})
    write(sidecar, "/r/status", {"status": "ERRORED", "status_detail": "password=hunter2"})
    page.get(sidecar.url)
    page.await_text("#run .refusal", "need the token")
    page.await_text("#task")
    page.press("Protobuf")
    page.await_text(".notices", "it needs the token")
    assert "hunter2" not in page.page_source

    page.element("[name=token]").send_keys("sec")
    write(sidecar, "", {"id": "newer"})
    page.await_count("#runs li", 2)
    page.switch_to.active_element.send_keys("ret", Keys.ENTER)
    page.element("#runs li:last-child a").click()
    page.await_text("#run .detail", "hunter2")


def test_a_caller_that_no_token_would_help_is_told_why(sidecar, page):
    with Proxy(sidecar.port, source="127.0.0.6") as proxy:
        page.get(proxy.url + "/")
        page.await_text(".refusal", "--public-read")
        assert not page.texts("[name=token]")


def test_a_thousand_ranks(sidecar, page):
    with Proxy(sidecar.port, roster=samples.large_roster()) as proxy:
        page.get(proxy.url + "/")
        failure = page.await_text("#roster > :first-child", "rank 417 on bert-417")
        assert "exit code 137" in failure and "OutOfMemoryError" in failure
        page.await_text(".legend li", "ranks 640–647")
        assert len(page.texts(".cells .mark")) == 1000
        shapes = page.execute_script("""return [0, 3, 77, 230, 231, 417, 640].map((rank) =>
            getComputedStyle(document.getElementById(`rank-${rank}`), "::before").clipPath)""")
        assert len(set(shapes)) == 7

        page.element(".cells").send_keys(Keys.RIGHT)
        page.await_text("#chosen-rank", "Rank 418 · bert-418")
        page.element("#rank-640").click()
        page.await_text("#chosen-rank", "Not checked in")
        page.emulate(width=360)
        assert not page.overflows()

        proxy.roster = {**proxy.roster, "chief_reachable": False, "chief_error": "refused"}
        page.await_text("#roster .notice.warn", "refused")


def test_follows_the_colour_scheme(sidecar, page):
    page.get(sidecar.url)
    for scheme, is_light in (("light", True), ("dark", False)):
        page.emulate(scheme=scheme)
        colour = page.element("#welcome").value_of_css_property("background-color")
        assert (int(re.search(r"\d+", colour)[0]) > 128) == is_light
