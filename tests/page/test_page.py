"""The status page of a plain sidecar: its runs, and one run in full."""

import re
import subprocess
import time

from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

import samples
import scenes
from harness import BASE_ENV, ROOT, VECTORS
from proxy import Proxy
from samples import write
from scenes import MARKUP, SECOND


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


def test_a_plain_serve_has_no_talk_of_chiefs_and_rosters(start, page):
    sidecar = start(env={"ROLLCALL_CHIEF": ""})
    assert sidecar.get("/v1/roster").json["expected"] == 1
    page.get(sidecar.url)
    assert not re.search("chief|roster|rank", page.await_text("body", "No runs yet"), re.I)
    write(sidecar, "", {"id": "job"})
    assert not re.search("chief|roster|rank", page.await_text("body", "Timeline"), re.I)
    assert not page.texts("#diagnosis, #settings")


def test_one_run_in_full_under_a_prefix_with_no_slash(start, page):
    sidecar = start("--job", "bert", "--node-rank", 1, "--num-nodes", 4, "--namespace", "ml",
                    "--run-id", "demo", "--run-uuid", "0123456789abcdef")
    samples.add_retried_run(sidecar)
    with Proxy(sidecar.port) as proxy:
        page.get(proxy.url)
        page.await_text("#task", "1 of 4")
        page.await_text("#addresses", sidecar.get("/v1/addresses").json["object_store"])
        page.await_text("#run", "40 / 100")
        page.await_count("#metrics path.line", 2)
        assert page.element("#metrics path.line").get_attribute("d").count("L") == 39
        assert [lane.split() for lane in page.texts(".lane")[:3]] == [
            ["Run", "Running"], ["Attempt", "1", "Errored"], ["Attempt", "2", "Running"]]
        assert len(page.texts("#workers tbody tr")) == 4

        page.element("#workers option").click()
        page.await_count("#workers tbody tr", 2)
        page.await_text(".attempt summary", "torch.OutOfMemoryError")
        page.element(".attempt summary").click()
        assert page.texts(".attempt pre") == [samples.TRACEBACK]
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
    page.get(sidecar.url)
    page.element("#runs li:last-child a").click()
    for place in ("#run h2", "#run .detail", "figcaption", "#runs .name"):
        page.await_text(place, MARKUP)
    assert page.element("path.line").get_attribute("d") == "M0.00 0.00h0M100.00 100.00h0"
    assert not page.texts("main script, main img, main b")


def test_settings_are_shown(sidecar, page):
    settings = {**scenes.SETTINGS["run_settings"], "datasets": [MARKUP]}
    sidecar.put("/v1/runs/r", {**scenes.SETTINGS, "run_settings": settings}).json
    page.get(sidecar.url)
    page.press("Show all 19 settings")
    page.await_text("#settings", "width_6")
    shown = dict(zip(page.texts("#settings dt"), page.texts("#settings dd")))
    assert {"optimizer.lr": "0.0003", "resume_from": "null", "shuffle": "false",
            "num_workers": "4", "resources_per_worker.GPU": "1", "torch": "2.13.0",
            "storage_path": "s3://checkpoints/bert"}.items() <= shown.items()
    assert "<script>" in shown["datasets"]


def test_records_with_no_fields_are_shown(sidecar, page):
    sidecar.put("/v1/runs/r", {}).json
    for attempt in "ab":
        sidecar.put(f"/v1/runs/r/attempts/{attempt}", {"workers": [{}]}).json
    page.get(sidecar.url)
    page.await_text("#workers", "Attempt 2: Unknown")
    assert page.texts("#run > header .badge") == ["Unknown"]


def test_a_spike_and_a_nan_among_thousands_of_points_are_drawn(sidecar, page):
    write(sidecar, "", {"id": "r"})
    for step in range(3000):
        loss = {1237: 500, 2001: "nan"}.get(step, 2 + step * 37 % 101 / 100)
        write(sidecar, "/r/progress", {"step": step, "metrics": {"loss": loss}})
    page.get(sidecar.url)
    assert page.await_text(".y-axis").split() == ["500", "2"]
    assert page.element("path.line").get_attribute("d").count("M") == 2
    assert page.element("path.gaps").get_attribute("d") == f"M{100 * 2001 / 2999:.2f} 0V100"


def test_a_plot_is_read_by_mouse_and_by_keyboard(sidecar, each_page):
    page = each_page
    samples.add_retried_run(sidecar)
    page.get(sidecar.url)
    plot = page.element("[role=slider][aria-label=loss]")
    plot.send_keys(Keys.HOME, Keys.RIGHT)
    page.await_text("figcaption", "loss\n5")
    assert page.texts("#metrics .axis") == ["step 2", "step 2"]
    assert plot.get_attribute("aria-valuetext") == "5 at step 2"
    plot.send_keys(Keys.ESCAPE)
    page.await_count("path.pointer", 0)

    ActionChains(page).move_to_element_with_offset(plot, -2, 0).perform()
    page.await_text("#metrics .axis", "step 20")
    ActionChains(page).move_to_element(page.element("h1")).perform()
    page.await_count("path.pointer", 0)


def test_a_plot_is_read_by_touch_and_the_value_outlasts_the_finger(sidecar, page):
    samples.add_retried_run(sidecar)
    page.get(sidecar.url)
    box = page.element("[role=slider][aria-label=loss]").rect
    finger = {"x": box["x"] + box["width"] * 9 / 39, "y": box["y"] + 20}
    for kind, fingers in (("touchStart", [finger]), ("touchEnd", [])):
        page.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    write(sidecar, "/bert/status", {"status": "FINISHED"})
    page.await_text("#run .badge", "Finished")
    assert page.texts("#metrics .axis") == ["step 10", "step 10"]
    assert page.texts("figcaption strong")[0] == "1"


def test_a_number_near_a_whole_one_does_not_read_as_it(sidecar, page):
    shown = {0.99996: "0.99996", 1.00004: "1.00004", -0.999996: "-0.999996", 1: "1", 0: "0",
             0.123456: "0.1235"}
    write(sidecar, "", {"id": "r"})
    write(sidecar, "/r/progress", {"metrics": {f"m{i}": value for i, value in enumerate(shown)}})
    page.get(sidecar.url)
    page.await_count("figcaption", 6)
    assert page.texts("figcaption strong") == list(shown.values())


def test_a_run_that_stops_reporting_loses_its_rate_and_time_left(sidecar, page):
    def import_report(seconds_ago, steps_per_second):
        sidecar.post("/v1/snapshot", {
            "format_version": 1, "runs": [{"id": "r", "status": "RUNNING"}],
            "progress": [{"run_id": "r", "step": 5, "seconds_left": 600,
                          "steps_per_second": steps_per_second,
                          "updated_ns": time.time_ns() - seconds_ago * SECOND}]}).json

    import_report(7200, 2)
    page.get(sidecar.url)
    figures = page.await_text("#run .figures", "Last report\n2h 0m ago")
    assert "Rate" not in figures and "Time left" not in figures
    import_report(3600, 1 / 4000)
    assert "Time left" in page.await_text("#run .figures", "4,000 s/step")


def test_a_deleted_run_takes_its_plot_with_it(sidecar, page):
    samples.add_retried_run(sidecar)
    page.get(sidecar.url + "/#run=bert")
    page.await_count("path.line", 2)
    assert sidecar.request("DELETE", "/v1/runs/bert").status == 204
    page.await_text("#run .refusal", "bert")
    assert not page.texts("#run section, #run .figures")


def test_runs_are_paged_opened_and_filtered_by_keyboard(sidecar, each_page):
    page = each_page
    samples.add_many_runs(sidecar, 130)
    page.get(sidecar.url)
    page.await_count("#runs li", 50)
    page.element("#runs select").send_keys(Keys.TAB)
    page.type(Keys.DOWN)
    page.type(Keys.ENTER)
    page.await_focus("#run h2", "sweep-128")
    for link, first in (("last", "079"), ("last", "029"), ("last", "079"), ("first", "129")):
        page.element(f".pager a:{link}-child").send_keys(Keys.ENTER)
        page.await_focus("#runs li:first-child a", f"sweep-{first}")

    page.element("#runs select").send_keys("Errored")
    page.await_count("#runs li", 26)
    page.element("#runs input").send_keys("P-002")
    page.await_text("#runs li:only-child", "sweep-002")
    page.await_focus("#runs input")
    assert page.current_url.endswith("#run=r128&status=errored&search=P-002")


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
        proxy.requests.clear()
        began = time.monotonic()
        write(sidecar, "", {"id": "newer"})
        for step in range(41, 241):
            write(sidecar, "/bert/progress", {"step": step, "total_steps": 1000})
            time.sleep(0.01)
        page.await_text("#run", "240 / 1,000")
        rounds = time.monotonic() - began + 2
        assert proxy.requests.count("/v1/runs/bert/progress") <= rounds
        assert len(proxy.requests) <= 6 * rounds
        assert not [path for path in proxy.requests if re.search(r"\d{16}", path)]
    assert page.execute_script("return getSelection().toString()") == "bert-large"
    assert page.switch_to.active_element.get_attribute("title") == "bert"
