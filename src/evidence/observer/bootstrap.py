"""Starts the observer once a framework is imported.

Every Python under `rollcall run` executes this before `site`, so it does little and uses only
built-in modules. preload/python.c gives it `native`.
"""

import _imp
import _thread
import atexit
import builtins
import posix
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, Optional

    import native
    from observer import Observer

# No code of the user's has run yet, so nothing in these has been patched.
PRISTINE = {module.__name__: dict(vars(module)) for module in (_thread, builtins, posix, sys, time)}
globals()["__builtins__"] = PRISTINE["builtins"]


def quietly(function: "Callable[[], None]") -> None:
    """For what runs in the program's own threads, where an error of ours would be printed."""
    try:
        native.call_untraced(function)
    except Exception:
        pass


class RollcallTrigger:
    """A finder that finds nothing. A program without a framework never gets a thread."""

    def __init__(self) -> None:
        self.__name__ = type(self).__name__
        self.unseen = {"torch", "jax"}
        self.modules: dict = {}
        self.observer: "Optional[Observer]" = None
        self.note_main_thread()
        posix.register_at_fork(after_in_child=lambda: quietly(self.note_main_thread))
        # The first to be registered runs last, so a hang in another handler is still seen.
        atexit.register(quietly, self.stop)

    def note_main_thread(self) -> None:
        self.main_thread = PRISTINE["_thread"]["get_ident"]()

    def load(self) -> None:
        """Each module is given those before it, so that none has to be in sys.modules."""
        given = self.modules
        given.update(native=native, quietly=quietly, PRISTINE=PRISTINE, __builtins__=__builtins__)
        for name, source in native.SOURCES.items():
            module = given[name] = type(sys)(f"rollcall.{name}")
            vars(module).update(given)
            exec(compile(source, f"<rollcall>/{name}.py", "exec"), vars(module))
            given["__builtins__"] = given["isolation"].BUILTINS
        self.observer = given["observer"].Observer(self.main_thread)

    def start(self) -> None:
        """Runs in the importing thread, before any of the framework's code."""
        if not self.modules:
            # A finder holds the lock of all imports, and ours may have to wait for another thread.
            _imp.release_lock()
            try:
                self.load()
            finally:
                _imp.acquire_lock()
        if self.observer:
            self.observer.launch()

    def stop(self) -> None:
        if self.observer:
            self.observer.stop()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        # A finder ahead of this one may answer for the package, but seldom for all its modules.
        package = name.partition(".")[0]
        if package in self.unseen:
            self.unseen.discard(package)
            quietly(self.start)
        elif name == "torch.distributed" and self.observer:
            quietly(self.modules["nccl"].enable_recorder)


sys.meta_path.insert(0, RollcallTrigger())
