"""The page of a job: its diagnosis, its past attempts and its grid of members."""

import pytest
from selenium.webdriver.common.keys import Keys

import samples
import scenes
from browser import INSECURE_HOST
from proxy import Proxy
from samples import write
from scenes import MARKUP


@pytest.fixture
def rank_zero(start):
    """A sidecar whose members are ranks, for a proxy to give a roster to."""
    return start("--job", "bert", "--node-rank", 0, "--num-nodes", 4096, "--nproc-per-node", 1)


def shapes_of(page, numbers):
    return page.execute_script("""return arguments[0].map((number) => getComputedStyle(
        document.getElementById(`member-${number}`), "::before").clipPath)""", numbers)


def test_the_cause_leads_and_its_victims_are_folded(start, each_page):
    page = each_page
    members = scenes.start_job(start)
    page.get(members[2].url)
    page.await_text("main > :first-child", "The job is running.")
    summary = scenes.fail_job(members)["summary"]
    card = page.await_text("main > :first-child", summary)
    assert "gpu-11" in page.texts("#diagnosis .figures")[0] and "What to do" in card
    assert page.texts(".diagnosis > .error-line") == ["ValueError: loss is NaN"]
    assert [line.strip() for line in page.texts(".diagnosis > .panels mark")] == [
        "train.py:64 in step", "ValueError: loss is NaN"]
    assert page.texts(".tiles .cause strong") == ["Node 1"]
    assert page.texts(".tiles .victim strong") == ["Node 0", "Node 2"]

    assert "Nodes 0, 2" in page.await_text(".group", "Lost a peer")
    assert "Connection closed" not in card
    page.element(".group summary").click()
    page.await_text(".group", "Connection closed by peer")

    page.press("Copy as text")
    page.await_text(".copy", "Copied")
    ticket = page.paste()
    assert ticket.startswith(f"{summary}\nJob bert · attempt 1 · failed\n")
    for line in ("Machine: gpu-11", "    train.py:64 in step", "Victims: Lost a peer"):
        assert line in ticket.splitlines()


def test_the_diagnosis_is_copied_over_plain_http_and_its_markup_stays_text(start, page):
    members = scenes.start_job(start, size=2, token="secret")
    scenes.fail_job(members, traceback=scenes.NAN_TRACEBACK.replace("loss is NaN", MARKUP))
    page.get(members[0].url.replace("127.0.0.1", INSECURE_HOST))
    assert not page.execute_script("return isSecureContext")
    page.element("[name=token]").send_keys("secret", Keys.ENTER)
    for place in ("#diagnosis h2", ".error-line", ".panel"):
        page.await_text(place, MARKUP)
    assert not page.texts("main script, main img")
    page.press("Copy as text")
    assert f"Error: ValueError: {MARKUP}" in page.paste().splitlines()


def test_each_past_attempt_shows_its_own_diagnosis(start, page):
    members = scenes.start_job(start, size=2)
    scenes.fail_job(members, 0, samples.TRACEBACK)
    scenes.retry_job(members)
    scenes.fail_job(members, 1)
    scenes.retry_job(members)
    page.get(members[0].url)
    page.await_text("#diagnosis", "Running")
    page.await_count(".attempt", 2)
    for place in ("first", "last"):
        page.element(f".attempt:{place}-of-type > summary").click()
    page.await_count(".attempt .diagnosis", 2)
    second, first = page.texts(".attempt .diagnosis")
    assert "gpu-11" in second and "train.py:64 in step" in second
    assert "gpu-10" in first and "Lower the batch size" in first


def test_the_one_that_hangs_among_4096_ranks(rank_zero, page):
    with Proxy(rank_zero.port, **scenes.large_stall()) as proxy:
        page.get(proxy.url + "/")
        page.await_text(".stalled-for", "for 5m")
        page.await_count(".cells .mark", 4096)
        culprit, waiters = (panel.rect for panel in page.find_elements("css selector", ".panel"))
        assert culprit["y"] == waiters["y"] and culprit["x"] < waiters["x"]
        assert page.texts(".legend li") == ["cause\nrank 2917", "4,095 victims"]
        assert len(set(shapes_of(page, [2916, 2917]))) == 2
        page.await_text("#chosen-member", "Rank 2917 · bert-2917 · gpu-364")

        page.emulate(width=360)
        page.await_count(".cells .mark", 1024)
        assert page.texts(".cells .cause") and not page.overflows()
        page.element("#roster input").send_keys("gpu-2")
        page.await_text("#chosen-member", "Rank 16 ·")


def test_a_stall_with_no_cause_names_nobody(rank_zero, page):
    stall = scenes.large_stall(20, 7)
    stall["diagnosis"].update(cause=None, summary="The evidence singles out no rank.")
    with Proxy(rank_zero.port, **stall) as proxy:
        page.get(proxy.url + "/")
        page.await_text("#diagnosis", "all_reduce")
        page.await_count(".cells .victim", 19)
        assert not page.texts(".cause, .advice")


def test_each_state_of_a_member_has_a_shape(rank_zero, page):
    with Proxy(rank_zero.port, roster=samples.large_roster()) as proxy:
        page.get(proxy.url + "/")
        page.await_text(".legend li", "ranks 640–647")
        assert len(set(shapes_of(page, [0, 3, 77, 230, 231, 417, 640]))) == 7
        page.element(".cells").send_keys(Keys.RIGHT)
        page.await_text("#chosen-member", "Rank 78 · bert-78")
        page.element("#member-640").click()
        page.await_text("#chosen-member", "Not checked in")

        proxy.roster = {**proxy.roster, "chief_reachable": False, "chief_error": "refused"}
        page.await_text("#roster .notice.warn", "refused")


def test_a_finished_job_has_no_slowest_rank(rank_zero, page):
    roster = samples.large_roster(100)
    with Proxy(rank_zero.port, roster=roster) as proxy:
        page.get(proxy.url + "/")
        page.await_text(".legend", "slowest")
        proxy.roster = {**roster, "members": [{**member, "state": "finished"}
                                              for member in roster["members"]]}
        assert "slowest" not in page.await_text(".legend", "100 finished")
        assert not page.texts(".slowest")


def test_a_run_that_fails_beside_a_healthy_job_is_in_the_title(start, page):
    chief, _ = scenes.start_job(start, size=2)
    write(chief, "", {"id": "other"})
    write(chief, "/other/status", {"status": "ERRORED"})
    page.get(chief.url)
    page.await_text("#run .badge", "Errored")
    assert page.title == "Errored · other · rollcall"
