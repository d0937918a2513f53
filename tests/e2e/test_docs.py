"""The docs against the binary."""

import re
import subprocess
from pathlib import Path

import protos
from harness import BINARY, ROOT, rollcall
from pushes import start_collector

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
MILES_RUN = "?run_id=demo&run_uuid=0123456789abcdef&namespace=rl"
# The docs' other flags belong to curl, kubectl, Slurm and the like, or are placeholders.
UNLISTED_FLAGS = set("""--backend --build-arg --data-binary --env-file --fail-with-body --foo-bar
    --cleanenv --containall --container-image --container-mount-home --container-mounts --mount --nv
    --decode --etag-compare --etag-save --exclude
    --for --job-name --log-dir --matrix --max-restarts --seed
    --from-literal --head --help --kill-on-bad-exit --nodes --now --ntasks-per-node --output
    --prefix --pty --python --runs --tag-output --tail --temp-dir --wait""".split())
VARIABLES_WITHOUT_FLAGS = {"ROLLCALL_EXPORTED", "ROLLCALL_FOO_BAR", "ROLLCALL_OBSERVED_BY",
                           "ROLLCALL_GROUP", "ROLLCALL_PORT", "ROLLCALL_ATTEMPT",
                           "ROLLCALL_TERMINATION_LOG"}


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
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                                  for heading in headings], (page.name, anchor)


def mentions(pattern):
    return {found for page in PAGES for found in re.findall(pattern, page.read_text())}


def test_the_documented_flags_are_the_binarys():
    flags = set(re.findall(r"^.fB(--[a-z-]+)", rollcall("manual").stdout.replace("\\-", "-"), re.M))
    reference = re.findall(r"`(--[a-z-]+)", (ROOT / "docs/configuration.md").read_text())
    assert "--listen" in flags and flags <= set(reference)
    assert mentions(r"(?<![\w-])(--[a-z][a-z-]+)") - flags <= UNLISTED_FLAGS
    variables = {"ROLLCALL_" + flag[2:].upper().replace("-", "_") for flag in flags}
    assert mentions(r"ROLLCALL_[A-Z_]+") - variables <= VARIABLES_WITHOUT_FLAGS


def test_the_documented_routes_exist(sidecar):
    """The unit tests hold the OpenAPI document to the tables of routes."""
    paths = sidecar.get("/openapi.json").json["paths"]
    task = sidecar.get("/v1/task").json
    shown = mentions(r"(?:(GET|POST|PUT|DELETE) |[`}]|:\d+|_URL)(/(?:v1|api/train)/[\w/{}-]*[\w}])")
    assert ("POST", "/v1/push") in shown and ("", "/v1/task/role") in shown
    for method, path in shown:
        # Further segments select a part of these documents.
        if path.startswith("/v1/task/") and path.split("/")[3] in task:
            path = "/v1/task"
        elif path.startswith("/v1/diagnosis/cause/"):
            path = "/v1/diagnosis"
        elif path.startswith(("/v1/addresses/", "/v1/env/")) and "{" not in path:
            query = MILES_RUN if "addresses" in path else ""
            assert sidecar.get(path + query).status == 200, path
            continue
        methods = [name.upper() for template, operations in paths.items() for name in operations
                   if re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), path)
                   and not template.startswith("/v1/task/{")]
        assert method in methods if method else methods, (method, path)


def served_metrics(start, tmp_path):
    """From a collector that is also the chief of a job, before and after that job fails."""
    sidecar = start_collector(start, "--state-dir", tmp_path / "state",
                              "--follow", tmp_path / "log", env={"ROLLCALL_CHIEF": ""})
    sidecar.post("/v1/task/progress", {"step": 1})
    text = sidecar.get("/metrics").text
    sidecar.post("/v1/task/exit", {"code": 1, "detail": "ValueError: loss is NaN"})
    return set(re.findall(r"# TYPE rollcall_(\w+)", text + sidecar.get("/metrics").text))


def test_the_documented_metrics_are_those_served(start, tmp_path):
    first_cells = re.findall(r"^\| (`[a-z].*?) \|", (ROOT / "docs/metrics.md").read_text(), re.M)
    documented = set(re.findall(r"`(\w+)", " ".join(first_cells)))
    # This metric is served only while a job has a straggler.
    assert b"roster_slowest_rank" in Path(BINARY).read_bytes()
    assert served_metrics(start, tmp_path) | {"roster_slowest_rank"} == documented
    assert mentions(r"\brollcall_(?!sidecar-)([a-z_]+)") <= documented


def test_the_documented_alerts_are_those_shipped():
    shipped = re.findall(r"alert: (\w+)", (ROOT / "k8s/monitoring/alerts.yaml").read_text())
    assert mentions(r"`(Rollcall[A-Z]\w+)`") == set(shipped)
