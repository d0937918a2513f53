"""The ways in which a job is launched."""

import os
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
TORCH, JAX = str(PROGRAMS / "train_torch.py"), str(PROGRAMS / "train_jax.py")
LIGHTNING, GPU = str(PROGRAMS / "train_lightning.py"), str(PROGRAMS / "train_gpu.py")


@dataclass(frozen=True)
class Mode:
    name: str
    members: int
    per_member: int
    # The variable that names the framework's bin directory, where the command is found.
    bin_variable: str
    command: tuple

    @property
    def world_size(self):
        return self.members * self.per_member

    @property
    def bin(self):
        return os.environ[self.bin_variable]


MODES = {mode.name: mode for mode in [
    Mode("plain", 3, 1, "TORCH_BIN", ("python", TORCH)),
    Mode("pair", 2, 1, "TORCH_BIN", ("python", TORCH)),
    Mode("torchrun", 2, 2, "TORCH_BIN", ("torchrun", TORCH)),
    Mode("trio", 3, 2, "TORCH_BIN", ("torchrun", TORCH)),
    Mode("spawn", 2, 2, "TORCH_BIN", ("python", TORCH, "--spawn")),
    Mode("lightning", 2, 2, "TRAINERS_BIN", ("python", LIGHTNING)),
    Mode("restarting", 1, 3, "TORCH_BIN",
         ("torchrun", "--standalone", "--max-restarts", "1", TORCH)),
    Mode("library", 3, 1, "TRAINERS_BIN", ("python", str(PROGRAMS / "train_library.py"))),
    Mode("jax", 3, 1, "JAX_BIN", ("python", JAX)),
]}

GPU_MODES = {mode.name: mode for backend in ("nccl", "gloo") for mode in [
    Mode(backend, 4, 1, "TORCH_BIN", ("python3", GPU, "--backend", backend)),
    Mode(f"{backend}-torchrun", 2, 2, "TORCH_BIN", ("torchrun", GPU, "--backend", backend)),
]}
