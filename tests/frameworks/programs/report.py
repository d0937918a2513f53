"""How each program tells its test what it saw: in a file of its own, in the working directory."""

import json
import os
from pathlib import Path


def report(rank, size, total):
    Path(f"{os.getpid()}.json").write_text(json.dumps([rank, size, int(total)]))
