"""The page of a collector."""

from selenium.webdriver.common.keys import Keys

import scenes
from harness import rollcall
from proxy import Proxy


def totals(page):
    return [int(text.replace(",", "")) for text in page.texts(".totals strong")]


def test_a_pushed_failure_appears_with_its_line_and_opens_on_its_diagnosis(start, page):
    collector = start("--push-token", "push", "--read-token", "read", token="secret")
    page.get(collector.url)
    page.element("[name=token]").send_keys("read", Keys.ENTER)
    page.await_text("#welcome", "No jobs yet")
    assert rollcall("run", "--job", "bert", "--node-rank", 0, "--num-nodes", 1, "--listen",
                    "127.0.0.1:0", "--node-name", "gpu-17", "--collector", collector.url,
                    "--collector-token", "push", "--namespace", "speech", "--label",
                    f"note={scenes.MARKUP}", "--", "sh", "-c", 'echo "$0" >&2; exit 1',
                    scenes.NAN_TRACEBACK).returncode == 1
    row = page.await_text("#runs li", "ValueError: loss is NaN")
    assert "bert" in row and "speech" in row and "gpu-17" in row
    page.element("#runs li a").click()
    page.await_text("#run .diagnosis .panel", "train.py:64 in step")
    assert page.title == "Errored · bert · rollcall" and not page.texts("#roster, #task")
    page.element(".chip:last-child").click()
    page.await_text("#runs .chip", scenes.MARKUP)
    page.await_count("#runs [aria-busy=false] li", 1)


def test_filters_live_in_the_address(start, each_page):
    page = each_page
    page.get(scenes.start_collector(start, 60).url)
    page.await_count("#runs li", 50)
    assert totals(page) == [60, 12, 6, 12, 6, 30]
    assert "Stalled" in page.await_text("[title=uid-4]", "data.py:52 in read_shard")

    page.element("#runs select").send_keys("speech")
    page.await_count("#runs li", 20)
    page.element(".totals [href*=errored]").click()
    page.await_focus("#runs li:first-child a", "train-16")
    page.element("#runs input").send_keys("ecc")
    page.await_count("#runs li", 2)
    assert page.current_url.endswith("#namespace=speech&status=errored&search=ecc")

    page.refresh()
    page.await_count("#runs li", 2)
    assert (page.value("#runs select"), page.value("#runs input")) == ("speech", "ecc")
    assert page.texts(".totals [aria-current]") == ["Errored\n–"]
    page.element("[title=uid-52]").send_keys(Keys.ENTER)
    page.await_focus("#run h2", "train-52")
    page.back()
    page.await_focus("[title=uid-52]")


def test_a_bad_filter_in_the_address_is_explained_and_can_be_removed(start, page):
    page.get(scenes.start_collector(start, 10).url + "/#label=nonsense")
    page.await_text("#runs .detail", "KEY=VALUE")
    page.element(".chip").click()
    page.await_count("#runs li", 10)


def test_the_public_see_each_failures_kind_and_machine_but_no_words(start, page):
    collector = scenes.start_collector(start, 10, "--public-read")
    with Proxy(collector.port, source="127.0.0.6") as proxy:
        page.get(proxy.url + "/")
        page.await_text("[title=uid-2]", "GPU fault · gpu-17")
        page.element("[title=uid-2]").click()
        page.await_text("#run .detail", "GPU fault · gpu-17")
        assert "ECC" not in page.page_source and page.texts("button") == ["Unlock details"]


def test_20000_jobs_are_counted_and_searched_a_page_at_a_time(start, page):
    collector = scenes.start_collector(start, 20000)
    worst = collector.get("/v1/nodes").json["nodes"][0]
    page.get(collector.url)
    assert f"{worst['jobs_blamed']:,} of " in page.await_text("#nodes li:first-child", "gpu-17")
    assert totals(page) == [20000, 4000, 2000, 4000, 2000, 10000]
    assert page.await_text("#namespaces tbody tr", "llm-pretrain").split()[-1] == "6,666"
    page.element("#runs input").send_keys("train-19992")
    page.await_text("#runs li:only-child", "GPU fault")
    page.element("#nodes li:first-child a").click()
    page.await_count("#runs li", 50)
    assert all("gpu-17" in row for row in page.texts("#runs li"))
    assert page.execute_script("""return Math.max(...performance.getEntriesByType("resource")
        .map((entry) => entry.decodedBodySize))""") < 100_000
