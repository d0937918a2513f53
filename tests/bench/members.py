"""One chief with simulated members, and how soon real ones are released."""

import asyncio
import contextlib
import socket
import time

from harness import free_port, until
from protos import CheckIn, CheckInReply
from rig import cpu_seconds, medians, report, resident_mib, sidecar

WINDOW_SECONDS = 10


def placement(rank, size, port):
    return ("--job", "bench", "--node-rank", rank, "--num-nodes", size, "--linger", 0,
            "--chief", f"127.0.0.1:{port}")


async def member(port, rank, size, traffic):
    """Checks in as a sidecar does, each time with new progress."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    message = CheckIn(protocol=3, job="bench", host=f"bench-{rank}", expected=size, rank=rank,
                      instance=rank, pod_fingerprint=rank, state="PRESENT", hold_ns=75 * 10**8,
                      run_revisions=[0])
    message.report.command.id, message.report.command.has_started = rank, True
    progress = message.report.progress
    progress.total_steps = progress.percent = progress.seconds_left = -1
    loss = progress.metrics.add(name="loss", value=0.5)
    with contextlib.closing(writer):
        for step in range(1, 10000):
            message.sequence = progress.step = progress.stamp = loss.stamp = step
            body = message.SerializeToString()
            request = (b"POST /v1/roster/check-in HTTP/1.1\r\nHost: localhost\r\n"
                       b"Content-Type: application/x-protobuf\r\n"
                       b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(head.split(b"Content-Length: ")[1].split()[0]))
            reply = CheckInReply.FromString(answer)
            message.chief, message.diagnosis_revision = reply.chief, reply.diagnosis_revision
            message.broadcast_revision = reply.broadcast_revision or message.broadcast_revision
            message.run_revisions[0] = reply.run.revision or message.run_revisions[0]
            traffic.append(len(request) + len(head) + len(answer))


async def hold_members(chief, size):
    traffic = []
    members = [asyncio.create_task(member(chief.port, rank, size, traffic))
               for rank in range(1, size)]
    assert (await asyncio.to_thread(chief.get, "/v1/wait?for=roster")).status == 200
    await asyncio.sleep(1)
    traffic.clear()
    cpu = cpu_seconds(chief.process)
    await asyncio.sleep(WINDOW_SECONDS)
    share = (cpu_seconds(chief.process) - cpu) / WINDOW_SECONDS
    assert chief.get("/v1/roster").json["complete"] and not any(task.done() for task in members)
    return share, resident_mib(chief.process, "VmHWM"), sum(traffic) / len(traffic)


def chief():
    figures = {}
    for size in (200, 2000):
        port = free_port()
        with sidecar(*placement(0, size, port), port=port) as ours:
            figures[size] = asyncio.run(hold_members(ours, size))
    share, memory, size = figures[2000]
    report("A chief with 2,000 members", f"{share:.1%} of a core, {memory:.0f} MiB at the peak",
           "target 10%, 48 MiB", share < 0.1 and memory < 48)
    report("A check-in and its answer, at 2,000 members", f"{size:.0f} bytes",
           f"{figures[200][2]:.0f} bytes at 200", size < 1.1 * figures[200][2])


def release():
    def after(act, waiters):
        time.sleep(0.3)
        began = time.perf_counter()
        with act():
            assert all(waiter().status == 200 for waiter in waiters)
            return (time.perf_counter() - began) * 1000

    def chief_last():
        port = free_port()
        with contextlib.ExitStack() as stack:
            members = [stack.enter_context(sidecar(*placement(rank, 8, port)))
                       for rank in range(1, 8)]
            return after(lambda: sidecar(*placement(0, 8, port), port=port),
                         [member.send("GET", "/v1/wait?for=roster") for member in members])

    def port_opens():
        port = free_port()
        with sidecar("--node-rank", 1, "--coordinator", f"127.0.0.1:{port}") as ours:
            waiter = ours.send("GET", "/v1/wait?for=coordinator")
            until(lambda: ours.metric("rollcall_http_held_requests"))
            return after(lambda: socket.create_server(("127.0.0.1", port)), [waiter])

    roster, port = medians(chief_last, port_opens)
    report("From the chief's start, last of 8, to the release of all", f"{roster:.0f} ms",
           "target 300 ms", roster < 300)
    report("From a port opening to its waiter's release", f"{port:.0f} ms", "target 500 ms",
           port < 500)
