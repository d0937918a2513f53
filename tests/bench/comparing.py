"""What it costs a chief to compare the set-ups of a large job."""

import http.client

from harness import free_port
from members import placement
from protos import CheckIn
from rig import cpu_seconds, report, resident_mib, sidecar

SIZE = 16384
ODD = 17


def facts(rank):
    """A hundred variables, of which two are each node's own."""
    return sorted([f"NCCL\t={'2.21.5' if rank == ODD else '2.27.3'}", "Python\t=3.11.9",
                   "train.py\t#0123456789ab", f"~SCRATCH\t#{rank:012x}", f"~SLOT\t#{rank:012x}",
                   *(f"~SOME_VARIABLE_{number}\t#{number:012x}" for number in range(98))])


def check_all_in(port, with_setups):
    """Over one connection, so that the chief's memory is that of the members alone."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for rank in range(1, SIZE):
        message = CheckIn(protocol=3, job="bench", host=f"bench-{rank}", expected=SIZE, rank=rank,
                          instance=rank, pod_fingerprint=rank, sequence=1, state=1)
        if with_setups:
            message.report.setups.at_launch.facts.extend(facts(rank))
            message.report.setups.of_rank.facts.extend(facts(rank))
        connection.request("POST", "/v1/roster/check-in", message.SerializeToString(),
                           {"Content-Type": "application/x-protobuf"})
        answer = connection.getresponse()
        assert answer.status == 200 and answer.read()
    return connection


def cost(with_setups):
    port = free_port()
    with sidecar(*placement(0, SIZE, port), "--lost-after=1h", port=port) as chief:
        connection = check_all_in(port, with_setups)
        # The chief has no `run` here, and a failure has it compare whoever has reported.
        assert chief.post("/v1/task/exit", {"code": 1}).status < 300
        notes = [note["text"] for note in chief.get("/v1/diagnosis").json["notes"]]
        assert notes == [f"Node {ODD} (bench-{ODD}) differs from the other {SIZE - 2}: "
                         "NCCL 2.21.5, where they have 2.27.3."] * with_setups, notes
        used = cpu_seconds(chief.process), resident_mib(chief.process, "VmHWM")
        connection.close()
        chief.kill()
        return used


def setups():
    (seconds, mib), (base_seconds, base_mib) = cost(True), cost(False)
    seconds, kib = seconds - base_seconds, (mib - base_mib) * 1024 / SIZE
    report(f"Comparing the set-ups of {SIZE:,} members", f"{seconds:.2f} s of the chief's "
           f"processor, and {kib:.2f} KiB a member", "targets 1 s and 1 KiB",
           seconds < 1 and kib < 1)
