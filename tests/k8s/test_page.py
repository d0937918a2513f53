"""The status page in Chromium, through the real kubectl proxy."""

import subprocess

import pytest

from cluster import PATIENCE, example, injected, with_script
from page.browser import Chromium

RANK_1_FAILS_WHEN_TOLD = """
    until [ -e /tmp/fail ]; do sleep 1; done
    echo 'RuntimeError: CUDA error: uncorrectable ECC error encountered' >&2; exit 1"""


@pytest.fixture
def proxy_address(namespace):
    with subprocess.Popen(["kubectl", "proxy", "--port=0"], stdout=subprocess.PIPE,
                          text=True) as proxy:
        yield proxy.stdout.readline().split()[-1]
        proxy.terminate()
        proxy.wait(PATIENCE)


def test_the_page_follows_a_job_to_its_failure(namespace, proxy_address):
    job = example("job.yaml")
    job["spec"].update(completions=2, parallelism=2)
    with_script(job["spec"]["template"], RANK_1_FAILS_WHEN_TOLD)
    namespace.create(*injected(job, "--token-secret=rollcall-token"))
    container = job["spec"]["template"]["spec"]["containers"][0]["name"]
    chief, member = namespace.await_pods(2, container, "running")

    with Chromium() as page:
        page.get(f"http://{proxy_address}/api/v1/namespaces/{namespace.name}"
                 f"/pods/{chief.name}:7655/proxy/")
        page.element("[name=token]").send_keys(namespace.token, "\n")
        page.await_text("#roster", "2 of 2 here")
        member.exec(container, "touch", "/tmp/fail")
        assert "Node 1" in page.await_text("#diagnosis h2", "ECC")
        assert page.complaints() == []
