"""Prints the versions of the installed frameworks, without importing any, as a RankSetup."""

import importlib.metadata
import json
import sys

PACKAGES = {"torch": "torch", "jax": "jax", "jaxlib": "jaxlib", "lightning": "lightning",
            "transformers": "transformers", "deepspeed": "deepspeed",
            "nvidia-nccl-cu12": "NCCL", "nvidia-nccl-cu13": "NCCL",
            "nvidia-cuda-runtime-cu12": "CUDA", "nvidia-cuda-runtime": "CUDA"}


def version_of(package: str) -> str:
    return next((one.version for one in importlib.metadata.distributions(name=package)), "")


found = {name: version for package, name in PACKAGES.items() if (version := version_of(package))}
# A node that lacks a framework differs from those that have it.
found.setdefault("torch", "none")
print(json.dumps({"versions": [{"name": name, "version": version} for name, version in
                               {"Python": sys.version.split()[0], **found}.items()]}))
