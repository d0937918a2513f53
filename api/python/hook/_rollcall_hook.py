"""Starts the observer in a Python that `rollcall run` could not reach, as in a container.

rollcall.pth imports this only under `run`.
"""

import sys

if not any(type(finder).__name__ == "RollcallTrigger" for finder in sys.meta_path):
    try:
        __import__("_rollcall_observer")
    except Exception:  # The library does its work as it loads, and then makes no module.
        pass
