"""The arm64 wheel's binary, under qemu-user. Its commands are this machine's own."""

import json
import subprocess
import zipfile

import pytest

from harness import BASE_ENV, PATIENCE, ROOT, free_port


@pytest.mark.parametrize("page_size", [4096, 65536])
def test_a_small_job_is_diagnosed(tmp_path, page_size):
    with zipfile.ZipFile(max(ROOT.glob("build/rollcall_sidecar-*aarch64.whl"))) as wheel:
        name, = (name for name in wheel.namelist() if name.endswith("scripts/rollcall"))
        (tmp_path / "rollcall").write_bytes(wheel.read(name))
    (tmp_path / "rollcall").chmod(0o755)
    flags = ["--job=t", "--num-nodes=2", f"--chief=127.0.0.1:{free_port()}", "--token=t",
             "--wait-timeout=1m", "--on-failure=stop", "--report=report.json", "--state-dir=state"]
    runs = [subprocess.Popen(["qemu-aarch64", "-p", str(page_size), "./rollcall", "run", *flags,
                              f"--node-rank={rank}", "--", "/usr/bin/python3", "-c", program],
                             cwd=tmp_path, env=BASE_ENV, stderr=subprocess.PIPE)
            for rank, program in enumerate(["import time; time.sleep(60)", "1 / 0"])]
    assert all(run.wait(PATIENCE) for run in runs)
    cause = json.loads((tmp_path / "report.json").read_text())["cause"]
    assert (cause["members"], cause["line"]) == ("1", "ZeroDivisionError: division by zero")
