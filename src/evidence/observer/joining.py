"""How a rank is set up as it joins its world, as the message RankSetup has it."""

import os
import posix
import sys
from typing import TYPE_CHECKING, Dict, List, Optional

if TYPE_CHECKING:
    import probe

# A report has room for this much of the environment.
MOST_BYTES = 48 * 1024
# Rank 0 often sets variables for itself alone, but not these.
OF_COLLECTIVES = (b"NCCL_", b"GLOO_", b"TORCH_NCCL_")

Variables = Dict[bytes, bytes]


def versions() -> List[probe.Document]:
    found = {"Python": sys.version.split()[0], "CUDA": probe.find("torch.version", "cuda"),
             "ROCm": probe.find("torch.version", "hip"),
             **{name: probe.find(name, "__version__") for name in (*probe.FRAMEWORKS, "jaxlib")}}
    packed = probe.find("torch._C", "_nccl_version")
    if packed:
        number = packed()
        found["NCCL"] = f"{number >> 32}.{number >> 16 & 0xFFFF}.{number & 0xFFFF}"
    return [{"name": name, "version": str(text)} for name, text in found.items() if text]


class Joining:
    """Ranks are seen at different moments, so a variable that was changing then is not known."""

    def __init__(self) -> None:
        self.at_import: Variables = dict(posix.environ)
        self.last_seen = self.at_import
        try:
            self.folder = os.getcwd()
        except OSError:
            self.folder = ""
        self.setup: Optional[probe.Document] = None
        self.is_due = True

    def describe_variables(self, is_inside: bool, rank: Optional[int]) -> List[str]:
        now: Variables = dict(posix.environ)
        listed = []
        for name in {*now, *self.last_seen}:
            is_own = rank == 0 and not name.startswith(OF_COLLECTIVES)
            earlier = self.at_import if is_own else now if is_inside else self.last_seen
            if now.get(name) != earlier.get(name):
                listed.append(name)
            elif name in now and not name.startswith(b"BASH_FUNC_"):
                listed.append(name + b"=" + now[name])
        # The longest values are left out first.
        listed.sort(key=len)
        room = MOST_BYTES - sum(map(len, now))
        for index, variable in enumerate(listed):
            room -= len(variable)
            listed[index] = variable if room > 0 else variable.partition(b"=")[0]
        return [variable.decode(errors="replace") for variable in listed]

    def look(self, stack: List[probe.Place]) -> bool:
        """Returns whether the rank has just joined."""
        if not self.is_due:
            return False
        is_inside = probe.is_joining(stack)
        if not is_inside and probe.joined_rank() is None:
            self.last_seen = dict(posix.environ)
            return False
        self.is_due = False
        rank = probe.identity(stack, None)["rank"]
        script = (probe.find("sys", "argv") or [""])[0]
        self.setup = {"script": "" if script[:1] in "-" else os.path.join(self.folder, script),
                      "variables": self.describe_variables(is_inside, rank), "versions": versions()}
        return True
