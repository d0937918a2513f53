"""The arm64 wheel and image, under qemu-user. The job's commands are this machine's own."""

import json
import subprocess
import tarfile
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


def test_the_image_is_for_arm64(tmp_path):
    with tarfile.open(ROOT / "build/rollcall-image-arm64.tar") as image:
        manifest, = json.load(image.extractfile("manifest.json"))
        assert json.load(image.extractfile(manifest["Config"]))["architecture"] == "arm64"
        with tarfile.open(fileobj=image.extractfile(manifest["Layers"][0])) as layer:
            layer.extract("rollcall", tmp_path)
    assert subprocess.check_output(["qemu-aarch64", "./rollcall", "task", "role"], cwd=tmp_path,
                                   env=BASE_ENV) == b"worker\n"
