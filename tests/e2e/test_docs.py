"""The docs against the binary."""

import re
import subprocess

import protos
from harness import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_the_readme_tour_prints_what_it_shows(sidecar, tmp_path):
    tour = re.search(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", tour, re.M)
    for command, shown in steps:
        printed = subprocess.check_output(
            command.replace("localhost:7655", f"127.0.0.1:{sidecar.port}"), shell=True, text=True,
            cwd=tmp_path, env={"PATH": "/usr/bin:/bin"})
        pattern = ".*".join(map(re.escape, shown.strip().split("…")))
        assert re.fullmatch(pattern, printed.strip()), (command, printed)
    assert protos.Snapshot.FromString((tmp_path / "snapshot.pb").read_bytes()).runs[0].id == "bert"


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                                  for heading in headings], (page.name, anchor)


def test_every_metric_is_documented(start, tmp_path):
    sidecar = start("--state-dir", tmp_path / "state", "--follow", tmp_path / "log",
                    env={"ROLLCALL_CHIEF": ""})
    sidecar.post("/v1/task/progress", {"step": 1})
    served = set(re.findall(r"# TYPE rollcall_(\w+)", sidecar.get("/metrics").text))
    documented = set(re.findall(r"`(\w+)", (ROOT / "docs/metrics.md").read_text()))
    assert "diagnosis_state" in served and served <= documented
