"""Every kind of page, in both colour schemes and on a phone."""

import re

import pytest

import samples
import scenes
from proxy import Proxy

SMALL_TARGETS = """
return [...document.querySelectorAll("a, button, input, select, summary, [role=slider]")]
    .filter((element) => element.checkVisibility())
    .filter((element) => Math.min(element.offsetWidth, element.offsetHeight) < 44)
    .map((element) => element.outerHTML)"""


def check_looks(page):
    assert page.violations() == []
    page.emulate(width=360, scheme="dark")
    assert page.violations() == []
    assert page.execute_script(SMALL_TARGETS) == []
    assert not page.overflows()
    page.emulate()


def test_a_failed_job(start, page):
    members = scenes.start_job(start)
    scenes.fail_job(members, 2, samples.TRACEBACK)
    scenes.retry_job(members)
    scenes.fail_job(members)
    page.get(members[0].url)
    page.element(".group summary").click()
    page.element(".attempt summary").click()
    page.await_text(".attempt .diagnosis")
    check_looks(page)


def test_a_stalled_job_with_no_runs(start, page):
    sidecar = start("--job", "bert", "--node-rank", 0, "--num-nodes", 40)
    with Proxy(sidecar.port, **scenes.large_stall(40, 7)) as proxy:
        page.get(proxy.url + "/")
        page.await_text(".cells")
        check_looks(page)


def test_a_plain_sidecar_locked_and_with_runs(start, page):
    sidecar = start(token="secret")
    samples.add_many_runs(sidecar, 60)
    samples.add_retried_run(sidecar)
    sidecar.put("/v1/runs/bert", {**sidecar.get("/v1/runs/bert").json, **scenes.SETTINGS}).json
    page.get(sidecar.url)
    page.await_text("form")
    check_looks(page)
    page.element("[name=token]").send_keys("secret\n")
    page.await_text("#settings")
    check_looks(page)


def test_a_collector_and_one_of_its_jobs(start, page):
    page.get(scenes.start_collector(start, 40).url + "/#label=team%3Dred")
    page.await_text("#nodes li")
    check_looks(page)
    page.element("[title=uid-2]").click()
    page.await_text("#run .diagnosis")
    check_looks(page)


@pytest.mark.parametrize("scheme, is_light", [("light", True), ("dark", False)])
def test_follows_the_colour_scheme(sidecar, page, scheme, is_light):
    page.emulate(scheme=scheme)
    page.get(sidecar.url)
    colour = page.element("#welcome").value_of_css_property("background-color")
    assert (int(re.search(r"\d+", colour)[0]) > 128) == is_light
