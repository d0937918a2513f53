"""Turns off Ray's cloud-metadata probes in every Python process with this folder on PYTHONPATH.

Ray 2.54's dashboard makes them even with RAY_USAGE_STATS_ENABLED=0.
"""

import importlib.machinery
import sys

STUBS = {
    "ray._common.usage.usage_lib": {"get_cloud_from_metadata_requests": lambda: "unknown"},
    "ray._private.accelerators.tpu": {"_get_tpu_metadata": lambda key: None},
}


class Finder:
    def find_spec(self, name, path, target=None):
        if name not in STUBS:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def exec_module(module):
            load(module)
            for function, stub in STUBS[name].items():
                assert hasattr(module, function), function
                setattr(module, function, stub)

        spec.loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, Finder())
