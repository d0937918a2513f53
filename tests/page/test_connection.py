"""How the page reaches its sidecar: from many windows, from the background, and with a token."""

import json

import pytest
from selenium.webdriver.common.keys import Keys

import samples
import scenes
from harness import free_port, until
from proxy import Proxy
from samples import write

TOKEN = "sésame"


def test_many_visible_windows_hold_no_connection_and_all_stay_live(start, page):
    members = scenes.start_job(start, size=2)
    for _ in range(7):
        page.switch_to.new_window("window")
        page.get(members[1].url)
        page.await_text("#diagnosis", "Running")
    assert members[1].metric("rollcall_http_held_requests") == 0
    scenes.fail_job(members)
    for window in page.window_handles[1:]:
        page.switch_to.window(window)
        page.await_text("#diagnosis", "loss is NaN")
        assert page.texts(".connection") == ["Live"]
        assert not page.execute_script("return document.hidden")


def test_a_tab_in_the_background_changes_its_title_and_icon(start, each_page):
    page = each_page
    members = scenes.start_job(start, size=2)
    page.get(members[0].url)
    page.await_text("#diagnosis", "Running")
    page.execute_script("open('page/icon.svg')")
    page.switch_to.window(until(lambda: page.window_handles[1:])[0])

    def first_tab():
        return page.execute_script("""const {hidden, title, head} = opener.document;
            return [hidden, title, head.querySelector("[rel=icon]").getAttribute("href")]""")

    until(lambda: first_tab() == [True, "Running · bert · rollcall", "page/icon.svg"])
    scenes.fail_job(members)
    until(lambda: first_tab() == [True, "Failed · bert · rollcall", "page/alarm.svg"])


def test_a_filter_chosen_while_offline_applies_at_once_and_afterwards(start, page):
    port = free_port()
    first = start(port=port)
    samples.add_many_runs(first, 10)
    page.get(first.url)
    page.await_count("#runs li", 10)
    first.kill()
    page.await_text(".connection", "Offline")
    page.element("#runs select").send_keys("Errored")
    page.await_count("#runs li", 2)
    page.await_text("#runs", "loaded before")
    samples.add_many_runs(start(port=port), 20)
    page.await_count("#runs li", 4)


def test_the_controls_show_the_filter_after_a_change_of_token(start, page, tmp_path):
    token_file = tmp_path / "token"
    token_file.write_text("old")
    sidecar = start("--token-file", token_file)
    sidecar.token = "old"
    samples.add_many_runs(sidecar, 20)
    page.get(sidecar.url)
    page.element("[name=token]").send_keys("old", Keys.ENTER)
    page.element("#runs select").send_keys("Errored")
    page.element("#runs input").send_keys("sweep-01")
    page.await_count("#runs li", 2)
    token_file.write_text("another")
    page.element("[name=token]").send_keys("another", Keys.ENTER)
    page.await_count("#runs li", 2)
    assert (page.value("#runs select"), page.value("#runs input")) == ("errored", "sweep-01")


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
    page.await_text(".refusal", "That token was refused")
    page.await_focus("[name=token]")
    page.type(f" {TOKEN} ", Keys.ENTER)
    page.await_focus("#run h2", "private")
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
    page.await_text(".refusal", "need a token")


def test_public_read_makes_one_quiet_offer(start, each_page):
    page = each_page
    members = scenes.start_job(start, "--public-read", size=2, token="secret")
    scenes.fail_job(members, traceback="ValueError: no such user as hunter2")
    page.get(members[0].url)
    page.await_text("#diagnosis h2", "Exception · Node 1 · gpu-11")
    page.await_text("#run h2", "bert")
    assert page.texts("button") == ["Unlock details", "Copy as text"]
    assert "token" not in page.texts("body")[0].lower() and "hunter2" not in page.page_source

    page.press("Unlock details")
    page.await_focus("[name=token]")
    page.type("sec")
    write(members[0], "", {"id": "newer"})
    page.await_count("#runs li", 2)
    page.type("ret", Keys.ENTER)
    page.await_focus("#diagnosis h2", "hunter2")
    assert not page.texts("form")


def test_a_caller_that_no_token_would_help_is_told_why(sidecar, page):
    with Proxy(sidecar.port, source="127.0.0.6") as proxy:
        page.get(proxy.url + "/")
        page.await_text(".refusal", "--public-read")
        assert not page.texts("[name=token]")
