"""Gives the observer's other modules a standard library that the program cannot patch.

gevent replaces time.sleep, and a test may replace anything. The other modules import as usual, but
what they get is a copy of each module, as it was before the program could change it. They have no
open(), since only `native` can use a descriptor safely.
"""

import os
import sys
from typing import TYPE_CHECKING, Any, Dict, Optional, Sequence

if TYPE_CHECKING:
    import native
    from bootstrap import PRISTINE

Module = type(sys)

# These may have been patched by now, so their code is run again. That has no side effect.
RUN_AGAIN = ("json", "posixpath")

copies: Dict[str, Any] = {}


def new_copy(name: str, contents: Dict[str, Any]) -> Any:
    copies[name] = Module(name)
    vars(copies[name]).update(contents)
    return copies[name]


def copy_of(name: str) -> Any:
    if name in copies:
        return copies[name]
    if name in PRISTINE:
        return new_copy(name, PRISTINE[name])
    __import__(name)
    original: Any = sys.modules[name]
    if name.partition(".")[0] not in RUN_AGAIN:
        return new_copy(name, vars(original))
    copy = new_copy(name, {"__builtins__": BUILTINS, "__package__": original.__package__})
    exec(original.__spec__.loader.get_code(name), vars(copy))
    return copy


def import_copy(name: str, importer: Optional[Dict[str, Any]] = None, _: object = None,
                wanted: Optional[Sequence[str]] = None, level: int = 0) -> Any:
    if level and importer:
        name = f"{importer['__package__']}.{name}"
    module = copy_of(name)
    for part in wanted or ():
        if not hasattr(module, part) and f"{name}.{part}" in sys.modules:
            setattr(module, part, copy_of(f"{name}.{part}"))
    return module if wanted else copy_of(name.partition(".")[0])


def source_line(path: str, number: int) -> str:
    """linecache.getline() would open the file, and fill the program's cache."""
    lines = native.read_file(path.encode(errors="surrogateescape")).splitlines()
    return lines[number - 1].decode(errors="replace") if 0 < number <= len(lines) else ""


BUILTINS = {**PRISTINE["builtins"], "__import__": import_copy}

# Python adds names such as last_value later.
copy_of("sys").__getattr__ = lambda name: getattr(sys, name)
new_copy("linecache", {"getline": source_line})
new_copy("os", {**vars(os), **PRISTINE["posix"], "__file__": os.__file__, "environ": os.environ})
copies["os"].path = copy_of("posixpath")
