"""Starts rollcall's observer once a framework is imported, and runs the file that this shadows.

Every Python under `rollcall run` executes this, so it imports nothing that is not loaded already.
"""

import atexit
import os
import sys


class RollcallTrigger:
    """A finder that finds nothing. A program without a framework never gets a thread."""

    def __init__(self, folder: str) -> None:
        self.name = os.path.basename(folder)
        self.sources = {name: __loader__.get_data(f"{folder}/{name}.py")  # type: ignore
                        for name in ("probe", "collectives", "gloo", "nccl", "progress", "observer")}
        self.at_exit: list = []
        # The first to be registered runs last, so a hang in another handler is still seen.
        atexit.register(lambda: [stop() for stop in self.at_exit])

    def load(self) -> dict:
        """Each module is given those before it, so that none has to be in sys.modules."""
        sources, self.sources = self.sources, {}
        modules: dict = {}
        for name, source in sources.items():
            module = type(sys)(f"rollcall.{name}")
            vars(module).update(modules)
            exec(compile(source, f"<rollcall>/{name}.py", "exec"), vars(module))
            modules[name] = module
        return modules

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in ("torch", "jax") and self.sources:
            try:
                modules = self.load()
                modules["nccl"].enable_recorder()
                modules["observer"].start(self.name, self.at_exit)
            except Exception:
                pass


folder = os.path.dirname(__file__)
sys.path[:] = [entry for entry in sys.path if entry != folder]
sys.path_importer_cache.pop(folder, None)
try:
    sys.meta_path.insert(0, RollcallTrigger(folder))
except Exception:
    pass

# Python deals with an error here, or with there being no other, as it would have without us.
ours = sys.modules.pop(__name__)
try:
    __import__(__name__)
finally:
    # Before 3.10, Python's loader fails unless it finds a module to take back.
    sys.modules.setdefault(__name__, ours)
