"""A chief's worst moments: its members start, it restarts, one rank hangs, and they all fail.

The members follow src/roster/member.c, as sidecars beside `rollcall run`: the same messages, second
connections, time limits and retries. So that they cost less than the chief does, they share one
epoll loop, and their evidence is packed beforehand.
"""

import collections
import contextlib
import heapq
import json
import multiprocessing
import os
import random
import re
import resource
import select
import socket
import threading
import time
from types import SimpleNamespace

import reports
from harness import Client, free_port
from members import placement
from proofs import hello_path, request_proof
from protos import CheckIn, CheckInReply
from rig import cpu_seconds, report, resident_mib, sidecar

SIZE = int(os.environ.get("MEMBERS", 16384))
CAUSE = SIZE // 3
CULPRIT = CAUSE * reports.RANKS + 5
CALM_SECONDS = 15
PATIENCE = 30
QUEUEING_SECONDS = min(SIZE * 250e-6, 5)
ANSWER_SECONDS = 2 + QUEUEING_SECONDS
MEMBERS_WITH_OUTPUT = 32
HOLD_NS = 75 * 10**8
IP_BIND_ADDRESS_NO_PORT = 24

TOKEN = "the-token-of-the-benchmark"
HEAD = (b"POST /v1/roster/check-in HTTP/1.1\r\nHost: localhost\r\nX-Rollcall-Proof: %b\r\n"
        b"Content-Type: application/x-protobuf\r\nContent-Length: %d\r\n\r\n%b")
HELLO = f"GET {hello_path(TOKEN, 'bench')} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
LENGTH = re.compile(rb"Content-Length: (\d+)\r\n(?:.+\r\n)*\r\n")
PRESENT, FAILED = 1, 3
REPORT_TAG, EVIDENCE_TAG = b"\x8a\x01", b"\x1a"


def field(tag, value):
    """Protobuf's framing of a packed message of under 2 MB."""
    size = len(value)
    return tag + bytes((size & 127 | 128, size >> 7 & 127 | 128, size >> 14)) + value


class Channel:
    """One of a member's two connections. Its `deadline` is 0 unless an answer is awaited."""

    def __init__(self, member):
        self.member = member
        self.socket = self.challenge = self.held_back = None
        self.session, self.count = random.getrandbits(60), 0
        self.unsent = self.received = b""
        self.deadline = self.change = self.evidence = 0

    def request(self, body):
        """A hello, unless the chief has answered one on this connection or on the long poll's."""
        self.challenge = self.challenge or self.member.poll.challenge
        self.held_back = None if self.challenge else body
        if self.held_back:
            return HELLO
        self.count += 1
        proof = request_proof(TOKEN, self.challenge, self.session, self.count)
        return HEAD % (proof.encode(), len(body), body)


class Member:
    def __init__(self, rank):
        self.rank = rank
        self.message = CheckIn(
            protocol=3, job="bench", host=f"bench-{rank}", expected=SIZE, rank=rank, node_rank=rank,
            pid=70, instance=rank, pod_fingerprint=rank, work_generation=1, run_revisions=[0])
        self.report = CheckIn().report
        self.report.command.id, self.report.command.line = rank, 1
        has_output = rank < MEMBERS_WITH_OUTPUT or rank == CAUSE
        self.calm, self.hung, self.failed = (
            field(EVIDENCE_TAG, evidence.SerializeToString()) for evidence in (
                reports.calm(rank, SIZE), reports.hung(rank, SIZE, CULPRIT, has_output),
                reports.failed(rank, SIZE, CULPRIT, has_output)))
        line = reports.OWN_LINE if rank == CAUSE else reports.VICTIMS_LINE
        self.detail = reports.traceback(line) if has_output else line
        self.seen = self.calm
        self.poll, self.immediate = Channel(self), Channel(self)
        self.chief = self.broadcast = self.attempt = self.run = self.diagnosis = 0
        self.ticket = self.change = self.delivered = self.evidence = self.delivered_evidence = 0
        self.ended_at = self.trouble_since = 0
        self.has_error, self.has_started, self.has_verdict = True, False, False

    def check_in(self, hold_ns, now):
        message, report = self.message, self.report
        message.sequence += 1
        message.chief, message.broadcast_revision = self.chief, self.broadcast
        message.run_revisions[0], message.diagnosis_revision = self.run, self.diagnosis
        message.hold_ns = hold_ns
        message.state = FAILED if self.ended_at else PRESENT
        report.command.ticket, report.command.has_started = self.ticket, self.has_started
        if self.ended_at:
            report.outcome.exit_code, report.outcome.detail = 1, self.detail
            report.outcome.time_ns = max(0, int((now - self.ended_at) * 1e9))
        message.ClearField("recollection")
        if self.chief and not hold_ns:
            message.recollection.attempt = self.attempt
            message.recollection.opened_ticket = self.ticket * self.has_started
            message.recollection.chief_state = PRESENT
        is_news = self.evidence and (self.has_error or self.delivered_evidence < self.evidence)
        return message.SerializeToString() + field(
            REPORT_TAG, report.SerializeToString() + (self.seen if is_news else b""))


class Job:
    """Every member but the chief."""

    def __init__(self, port):
        self.port = port
        self.members = [Member(rank) for rank in range(1, SIZE)]
        self.epoll = select.epoll()
        self.channels, self.agenda = {}, []
        self.counts = collections.Counter()
        self.most_lost = self.next_sweep = 0
        # Under a low limit on open files, second connections take turns.
        self.spare_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - SIZE - 512
        self.awaiting_file = collections.deque()
        assert self.spare_files > 0, "the limit on open files is too low"

    def close(self):
        for channel in list(self.channels.values()):
            self.disconnect(channel)
        self.epoll.close()

    def at(self, when, act, member):
        self.counts["planned"] += 1
        heapq.heappush(self.agenda, (when, self.counts["planned"], act, member))

    def connect(self, channel):
        channel.socket = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        # One address has too few ports.
        channel.socket.setsockopt(socket.IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1)
        channel.socket.bind((f"127.0.0.{1 + channel.member.rank % 64}", 0))
        channel.socket.connect_ex(("127.0.0.1", self.port))
        self.channels[channel.socket.fileno()] = channel
        self.epoll.register(channel.socket, select.EPOLLIN)
        self.spare_files -= channel is channel.member.immediate

    def disconnect(self, channel):
        del self.channels[channel.socket.fileno()]
        channel.socket.close()
        channel.socket, channel.unsent, channel.received, channel.deadline = None, b"", b"", 0
        channel.challenge = None
        self.spare_files += channel is channel.member.immediate

    def send(self, channel, hold_ns):
        member, now = channel.member, time.monotonic()
        if not channel.socket:
            self.connect(channel)
        channel.change, channel.evidence = member.change, member.evidence
        channel.deadline = now + ANSWER_SECONDS + hold_ns / 1e9
        self.counts["check-ins"] += 1
        self.transmit(channel, member.check_in(hold_ns, now))

    def transmit(self, channel, body):
        channel.unsent = channel.request(body)
        self.write(channel)
        if channel.unsent:
            self.epoll.modify(channel.socket, select.EPOLLIN | select.EPOLLOUT)

    def write(self, channel):
        try:
            channel.unsent = channel.unsent[channel.socket.send(channel.unsent):]
        except BlockingIOError:
            pass
        except OSError:
            self.on_trouble(channel)

    def poll(self, member):
        if not member.poll.deadline:
            self.send(member.poll, 0 if member.has_error
                      else 1 if member.delivered < member.change else HOLD_NS)

    def tell(self, member):
        """Sends a change over a second connection, unless a check-in has taken it already."""
        if not member.poll.deadline:
            self.poll(member)
        elif max(member.delivered, member.poll.change) == member.change or member.immediate.socket:
            pass
        elif not self.spare_files:
            self.awaiting_file.append(member)
        elif member.ended_at or not member.has_error:
            self.send(member.immediate, 0)

    def report(self, member, evidence):
        member.seen = evidence
        member.change += 1
        member.evidence += 1
        self.tell(member)

    def fail(self, member, when):
        member.ended_at = when
        self.report(member, member.failed)

    def on_trouble(self, channel):
        member, now = channel.member, time.monotonic()
        self.disconnect(channel)
        if channel is member.immediate:
            self.at(now + 0.1, self.tell, member)
            return
        self.counts["in touch"] -= not member.has_error
        member.has_error = True
        member.trouble_since = member.trouble_since or now
        pause = min(max((now - member.trouble_since) / 20, 0.1), 1)
        jitter = random.uniform(0, max(pause, QUEUEING_SECONDS) / 2)
        self.at(now + pause + jitter, self.poll, member)

    def take_reply(self, member, body):
        reply = CheckInReply.FromString(body)
        self.most_lost = max(self.most_lost, reply.counts.lost)
        if reply.chief != member.chief:
            member.chief, member.broadcast, member.run, member.diagnosis = reply.chief, 0, 0, 0
        if reply.broadcast_revision > member.broadcast:
            member.broadcast, member.attempt = reply.broadcast_revision, reply.attempt
            if reply.job_uid:
                member.message.job_uid = reply.job_uid
        member.run = max(member.run, reply.run.revision)
        member.diagnosis = max(member.diagnosis, reply.diagnosis_revision)
        if member.has_started and not member.has_verdict and reply.diagnosis.is_final:
            member.has_verdict = True
            self.counts["told"] += 1
        grant = reply.grant
        if not member.has_started and (grant.is_released or grant.ticket not in (0, member.ticket)):
            member.ticket, member.has_started = grant.ticket, grant.is_released
            member.change += 1
            member.evidence += member.has_started
            self.counts["started"] += member.has_started

    def read(self, channel):
        try:
            data = channel.socket.recv(65536)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            return self.on_trouble(channel)
        data = channel.received = channel.received + data
        head = LENGTH.search(data)
        if not head or len(data) < head.end() + int(head[1]):
            return
        if not data.startswith(b"HTTP/1.1 200"):
            self.counts["refused"] += 1
            return self.on_trouble(channel)
        if channel.held_back:
            channel.received, channel.challenge = b"", data[head.end():].split()[0].decode()
            return self.transmit(channel, channel.held_back)
        member = channel.member
        channel.received, channel.deadline = b"", 0
        member.delivered = max(member.delivered, channel.change)
        member.delivered_evidence = max(member.delivered_evidence, channel.evidence)
        self.take_reply(member, data[head.end():])
        if channel is member.immediate:
            self.disconnect(channel)
        else:
            self.counts["in touch"] += member.has_error
            member.has_error, member.trouble_since = False, 0
        self.tell(member)

    def turn(self):
        for fd, events in self.epoll.poll(0.002, 256):
            if not (channel := self.channels.get(fd)):
                continue
            if events != select.EPOLLOUT:
                self.read(channel)
                continue
            self.write(channel)
            if channel.socket and not channel.unsent:
                self.epoll.modify(fd, select.EPOLLIN)
        now = time.monotonic()
        for _ in range(256):
            if self.awaiting_file and self.spare_files:
                self.tell(self.awaiting_file.popleft())
            elif self.agenda and self.agenda[0][0] <= now:
                _, _, act, member = heapq.heappop(self.agenda)
                act(member)
            else:
                break
        if now > self.next_sweep:
            self.next_sweep = now + 0.25
            for channel in [c for c in self.channels.values() if 0 < c.deadline < now]:
                self.read(channel)
                if 0 < channel.deadline < now:
                    self.counts["timed out"] += 1
                    self.on_trouble(channel)

    def run_until(self, condition):
        """Returns how long it took, which is infinite if patience ran out."""
        began = time.monotonic()
        while not condition():
            if time.monotonic() > began + PATIENCE:
                return float("inf")
            self.turn()
        return time.monotonic() - began

    def run_for(self, seconds):
        end = time.monotonic() + seconds
        self.run_until(lambda: time.monotonic() > end)

    def within_a_second(self, act, members):
        """Returns the time of the last."""
        began = time.monotonic()
        for index, member in enumerate(members):
            when = began + index / len(members)
            self.at(when, lambda member, when=when: act(member, when), member)
        return began + 1


class Onlooker:
    """Probes the chief and awaits its verdict, from a process that the members cannot hold up."""

    def __init__(self, port):
        self.chief = Client(port, TOKEN)
        context = multiprocessing.get_context("fork")
        self.pid = context.RawValue("i")
        self.longest, self.busiest, self.stalled_at, self.named_at, self.final_at = (
            context.RawValue("d") for _ in range(5))
        self.process = context.Process(target=self.look, daemon=True)
        self.process.start()

    def close(self):
        self.process.kill()
        self.process.join()

    def look(self):
        threading.Thread(target=self.await_verdict, daemon=True).start()
        while True:
            time.sleep(0.02)
            with contextlib.suppress(OSError):
                self.probe(SimpleNamespace(pid=self.pid.value))

    def probe(self, process):
        """Over a new connection, as a kubelet does."""
        cpu, began = cpu_seconds(process), time.monotonic()
        assert self.chief.get("/livez").status == 200
        self.longest.value = max(self.longest.value, time.monotonic() - began)
        self.busiest.value = max(self.busiest.value, cpu_seconds(process) - cpu)

    def await_verdict(self):
        while not self.final_at.value:
            time.sleep(0.05)
            with contextlib.suppress(OSError):
                verdict = self.chief.get("/v1/diagnosis").json
                if (verdict["cause"] or {}).get("rank") == CULPRIT:
                    seen_at = self.stalled_at if verdict["state"] == "stalled" else self.named_at
                    seen_at.value = seen_at.value or time.monotonic()
                    self.final_at.value = verdict["is_final"] and time.monotonic()


@contextlib.contextmanager
def moment(name, job, chief, onlooker):
    """Reports what holds at every moment, and what it cost each side."""
    onlooker.pid.value = chief.process.pid
    onlooker.longest.value = onlooker.busiest.value = job.most_lost = 0
    cpu, own_cpu, counts = cpu_seconds(chief.process), time.process_time(), job.counts.copy()
    yield
    counts = job.counts - counts
    longest, memory = onlooker.longest.value, resident_mib(chief.process, "VmHWM") * 1024 / SIZE
    report(f"{name}: processor time", f"{cpu_seconds(chief.process) - cpu:.2f} s for "
           f"{counts['check-ins']:,} check-ins, {counts['timed out'] + counts['refused']:,} of "
           "them late or refused", f"{time.process_time() - own_cpu:.2f} s for the members")
    report(f"{name}: the slowest `/livez`", f"{longest * 1000:.0f} ms, and at most "
           f"{onlooker.busiest.value * 1000:.0f} ms of the chief's processor time",
           "target 50 ms", 0 < longest < 0.05)
    report(f"{name}: members called lost", job.most_lost, "target 0", not job.most_lost)
    report(f"{name}: the peak of memory so far", f"{memory:.1f} KiB a member", "target 32 KiB",
           memory < 32)


def start(job, chief, onlooker):
    with moment(f"{SIZE:,} members start", job, chief, onlooker):
        # An init container's wait stands for the chief's own command.
        waiter = chief.send("GET", "/v1/wait?for=roster")
        job.within_a_second(lambda member, _: job.poll(member), job.members)
        seconds = job.run_until(lambda: job.counts["started"] == SIZE - 1)
        report(f"{SIZE:,} members start: from the first arrival to the last release",
               f"{seconds:.1f} s", met=None if seconds < PATIENCE else False)
        job.run_for(2)
        waiter.connection.close()


def calm(job, chief, onlooker):
    with moment("They are calm", job, chief, onlooker):
        cpu = cpu_seconds(chief.process)
        job.run_for(CALM_SECONDS)
        share = (cpu_seconds(chief.process) - cpu) / CALM_SECONDS
        report("They are calm: the chief's load", f"{share:.1%} of a core", "target 15%",
               share < 0.15)


def restart(job, chief, onlooker):
    with moment("Their chief restarts", job, chief, onlooker):
        old = job.members[0].chief
        for member in job.members:
            member.seen = member.calm
        seconds = job.run_until(lambda: job.counts["in touch"] == SIZE - 1
                                and all(member.chief != old for member in job.members))
        report("Their chief restarts: until all are back", f"{seconds:.1f} s",
               met=None if seconds < PATIENCE else False)
        job.run_for(2)


def hang(job, chief, onlooker):
    """A member reports its ranks' stillness within half a second of --stall-after."""
    with moment("One rank hangs", job, chief, onlooker):
        first = job.within_a_second(lambda member, _: job.report(member, member.hung),
                                    job.members) - 1.5
        job.run_until(lambda: onlooker.stalled_at.value)
        named = (onlooker.stalled_at.value or float("inf")) - first
        report("One rank hangs: from `--stall-after` until it is named", f"{named:.1f} s",
               "target 5 s", named < 5)
        job.run_for(4)


def failure(job, chief, onlooker):
    with moment("They all fail", job, chief, onlooker):
        victims = [member for member in job.members if member.rank != CAUSE]
        random.Random(0).shuffle(victims)
        # A cause is often slower to exit than its first victims.
        victims.insert(SIZE // 100, job.members[CAUSE - 1])
        own_end = chief.send("POST", "/v1/task/exit", json.dumps(
            {"code": 1, "detail": reports.traceback(reports.VICTIMS_LINE)}).encode())
        last = job.within_a_second(job.fail, victims)
        told = job.run_until(lambda: job.counts["told"] == SIZE - 1) - 1
        job.run_until(lambda: onlooker.final_at.value)
        named, final = ((at.value or float("inf")) - last
                        for at in (onlooker.named_at, onlooker.final_at))
        report("They all fail: from the first failure until the cause is named",
               f"{named + 1:.1f} s", "target 2 s", named + 1 < 2)
        report("They all fail: from the last failure until the verdict is final", f"{final:.1f} s",
               f"target 1.5 s; all have it after {told:.1f} s", final < 1.5)
        job.run_until(lambda: all(member.delivered == member.change for member in job.members))
        assert own_end().status < 300


def worst_moments():
    port = free_port()
    with contextlib.closing(Onlooker(port)) as onlooker, contextlib.closing(Job(port)) as job:
        for moments in ((start, calm, hang), (restart, failure)):
            with sidecar(*placement(0, SIZE, port), port=port, token=TOKEN) as chief:
                for measure in moments:
                    measure(job, chief, onlooker)
                chief.kill()
