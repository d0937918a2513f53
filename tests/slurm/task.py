"""task.py DIR [RANK]: meets the others as torch would, and writes what it saw to DIR.

It then stays until DIR/go exists. If RANK is given, that one fails, and the rest fail after it.
"""

import json
import os
import socket
import sys
from pathlib import Path

from harness import Client, until

folder, rank, world_size = Path(sys.argv[1]), int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
coordinator = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
sidecar = Client(int(os.environ["ROLLCALL_URL"].rpartition(":")[2]))


def meet_coordinator():
    with socket.socket() as connection:
        return connection.connect_ex(coordinator) == 0


def report(name, seen):
    (folder / f"{rank}.part").write_text(json.dumps(seen))
    (folder / f"{rank}.part").rename(folder / f"{rank}.{name}")


if rank == 0:
    listener = socket.create_server(("", coordinator[1]))
    for _ in range(world_size - 1):
        listener.accept()[0].close()
else:
    until(meet_coordinator)

report("started", {"host": socket.gethostname(), "local_rank": int(os.environ["LOCAL_RANK"]),
                   "world_size": world_size, "roster": sidecar.get("/v1/roster").json})
until((folder / "go").exists)

if sys.argv[2:] == [str(rank)]:
    sys.exit(7)
if sys.argv[2:]:
    report("failure", until(lambda: sidecar.get("/v1/roster").json["first_failure"]))
    sys.exit("RuntimeError: Connection closed by peer [127.0.0.1]:4242")
