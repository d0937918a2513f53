"""What is in the image, read from the archive that the cluster loaded."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import harness
from cluster import unpack_image


@pytest.fixture
def archive():
    return Path(os.environ["IMAGES"])


@pytest.fixture
def config(tmp_path):
    """Also unpacks the image's one layer into tmp_path/root."""
    return unpack_image(tmp_path / "root")


def test_the_image_is_one_small_binary_and_its_notices(archive, config, tmp_path):
    root = tmp_path / "root"
    assert archive.stat().st_size < 6_000_000
    assert sorted(os.listdir(root)) == ["etc", "licenses", "rollcall"]
    assert "BEGIN CERTIFICATE" in (root / "etc/ssl/certs/ca-certificates.crt").read_text()
    assert config["User"] == "65532:65532"
    assert "ROLLCALL_LISTEN=:7655" in config["Env"]
    version = subprocess.check_output(["chroot", root, "/rollcall", "--version"], text=True)
    assert version.split()[-1] == config["Labels"]["org.opencontainers.image.version"]

    sources = [line.split()[0] for line in (root / "licenses/SOURCES").read_text().splitlines()]
    assert {"glibc", "libmicrohttpd", "jansson", "libevent", "c-ares", "sqlite3",
            "libyaml"} <= set(sources)
    for notice in [*sources, "common-licenses/LGPL-2.1"]:
        assert (root / "licenses" / notice).read_text()


def test_its_binary_idles_under_3_mib(config, tmp_path, start, monkeypatch):
    monkeypatch.setattr(harness, "BINARY", str(tmp_path / "root" / "rollcall"))
    sidecar = start()
    assert sidecar.get("/readyz").status == 200
    status = Path(f"/proc/{sidecar.process.pid}/status").read_text()
    assert int(re.search(r"VmRSS:\s*(\d+) kB", status)[1]) < 3 * 1024
