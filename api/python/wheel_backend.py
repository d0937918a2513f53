"""Builds the wheel, for pip and for `make wheel`. It needs nothing from an index.

In a checkout the wheel has the static binary and the observer's hook. A copy of this folder
alone, as `make install` leaves one, gives just the Python package.
"""

import base64
import hashlib
import os
import platform
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Optional

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
VERSION = "0.3.0"
STEM = f"rollcall_sidecar-{VERSION}"
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}

METADATA = f"""Metadata-Version: 2.1
Name: rollcall-sidecar
Version: {VERSION}
Summary: Names the rank that made a distributed training job fail or hang
Requires-Python: >=3.9
Provides-Extra: snapshots
Requires-Dist: protobuf>=4.21; extra == "snapshots"
"""


def build_binaries(arch: str) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["make", "-C", ROOT, "stage", f"ARCH={arch}", f"STAGE={folder}"],
                       check=True)
        stage = Path(folder)
        notices = {f"{STEM}.dist-info/{path.relative_to(stage)}": path.read_bytes()
                   for path in sorted(stage.glob("licenses/**/*")) if path.is_file()}
        return {f"{STEM}.data/scripts/rollcall": (stage / "rollcall").read_bytes(),
                "_rollcall_observer.so": (stage / "preload.so").read_bytes(),
                **{path.name: path.read_bytes() for path in sorted(HERE.glob("hook/*.p*"))},
                **notices}


def record_of(files: dict[str, bytes]) -> bytes:
    lines = []
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        lines.append(f"{name},sha256={digest},{len(data)}\n")
    return "".join([*lines, f"{STEM}.dist-info/RECORD,,\n"]).encode()


def build_wheel(wheel_directory: str, config_settings: Optional[dict[str, str]] = None,
                metadata_directory: Optional[str] = None) -> str:
    files = {str(path.relative_to(HERE)): path.read_bytes()
             for path in sorted(HERE.glob("rollcall/**/*"))
             if path.suffix in (".py", ".pyi", ".typed")}
    platforms = ["any"]
    if (ROOT / "src/evidence/observer").is_dir():
        native = "arm64" if platform.machine() == "aarch64" else "amd64"
        arch = (config_settings or {}).get("arch", native)
        files.update(build_binaries(arch))
        platforms = [f"{libc}_{MACHINES[arch]}" for libc in ("manylinux_2_17", "musllinux_1_1")]

    files[f"{STEM}.dist-info/METADATA"] = METADATA.encode()
    files[f"{STEM}.dist-info/WHEEL"] = "".join([
        "Wheel-Version: 1.0\nGenerator: rollcall\nRoot-Is-Purelib: false\n",
        *(f"Tag: py3-none-{name}\n" for name in platforms)]).encode()
    files[f"{STEM}.dist-info/RECORD"] = record_of(files)

    wheel_name = f"{STEM}-py3-none-{'.'.join(platforms)}.whl"
    with zipfile.ZipFile(os.path.join(wheel_directory, wheel_name), "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if "/scripts/" in name else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel_name


if __name__ == "__main__":
    print(os.path.join(sys.argv[1], build_wheel(sys.argv[1], {"arch": sys.argv[2]})))
