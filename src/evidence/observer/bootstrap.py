"""Starts the observer once a framework is imported, and sees how any program exits.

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
    from typing import Any, Callable, Optional

    import native
    from exits import Exit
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


def uncaught() -> "Optional[BaseException]":
    """Test runners and prompts set sys.last_value too, for exceptions that they have caught."""
    error = getattr(sys, "last_value", None)
    top = getattr(getattr(error, "__traceback__", None), "tb_frame", None)
    is_from_top = not top or top.f_code.co_name in ("<module>", "_run_module_as_main")
    return error if is_from_top and not hasattr(sys, "ps1") else None


class RollcallTrigger:
    """A finder that finds nothing. A program without a framework never gets a thread."""

    def __init__(self) -> None:
        self.__name__ = "RollcallTrigger"
        self.unseen = {"torch", "jax"}
        self.modules: dict = {"native": native, "quietly": quietly, "uncaught": uncaught,
                              "PRISTINE": PRISTINE, "__builtins__": __builtins__}
        self.observer: "Optional[Observer]" = None
        self.begin_process()
        posix.register_at_fork(after_in_child=lambda: quietly(self.begin_process))
        # The first to be registered runs last, so a hang in another handler is still seen.
        atexit.register(quietly, self.stop)
        # A program that catches its last error calls one of these, often from the handler.
        native.precede_builtin(lambda status=None: quietly(lambda: self.note_exit(status)),
                               sys.exit, object.__basicsize__)
        native.precede_builtin(lambda status=0: quietly(lambda: self.exit_at_once(status)),
                               posix._exit, object.__basicsize__)

    def begin_process(self) -> None:
        self.main_thread = PRISTINE["_thread"]["get_ident"]()
        self.exit: "Optional[Exit]" = None
        self.has_stopped = False

    def module(self, name: str) -> "Any":
        """Each is given those before it, so that none has to be in sys.modules."""
        if name not in self.modules:
            module = type(sys)(f"rollcall.{name}")
            vars(module).update(self.modules)
            exec(compile(native.SOURCES[name], f"<rollcall>/{name}.py", "exec"), vars(module))
            self.modules[name] = module
            self.modules["__builtins__"] = getattr(module, "BUILTINS", self.modules["__builtins__"])
        return self.modules[name]

    def start(self) -> None:
        """Runs in the importing thread, before any of the framework's code."""
        if "isolation" not in self.modules:
            # A finder holds the lock of all imports, and ours may have to wait for another thread.
            _imp.release_lock()
            try:
                for name in native.SOURCES:
                    self.module(name)
                self.observer = self.module("observer").Observer(self.main_thread)
            finally:
                _imp.acquire_lock()
        if self.observer:
            self.observer.launch()

    def exit_without_observer(self) -> "Exit":
        self.exit = self.exit or self.module("exits").Exit()
        return self.exit

    def note_status(self, status: object) -> None:
        if self.observer:
            self.observer.note_exit(status)
        elif self.exit or (status and sys.exc_info()[1]):
            self.exit_without_observer().note_call(status, None)

    def note_exit(self, status: object) -> None:
        # In any other thread, it ends only that thread.
        if PRISTINE["_thread"]["get_ident"]() == self.main_thread and not self.has_stopped:
            self.note_status(status)

    def exit_at_once(self, status: object) -> None:
        if not self.has_stopped:
            self.note_status(status)
            self.stop()

    def stop(self) -> None:
        had_stopped, self.has_stopped = self.has_stopped, True
        if had_stopped:
            return
        if self.observer:
            self.observer.stop()
            return
        error = uncaught()
        if error:
            self.exit_without_observer().note_uncaught(error, None)
        if self.exit and self.exit.chain:
            self.exit.send_alone()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        # A finder ahead of this one may answer for the package, but seldom for all its modules.
        package = name.partition(".")[0]
        if package in self.unseen:
            self.unseen.discard(package)
            quietly(self.start)
        elif name == "torch.distributed" and self.observer:
            quietly(self.modules["nccl"].enable_recorder)


sys.meta_path.insert(0, RollcallTrigger())
