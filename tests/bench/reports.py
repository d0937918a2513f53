"""What a node of 8 ranks, each in 4 process groups, reports when calm, hung and failed.

Without `has_output` it is as brief as a member of a large job makes it.
"""

from protos import Evidence

RANKS, NOW = 8, 10**15
FRAMES = [f"layer_{number}.py:{100 + number} in forward" for number in range(20)]
OWN_LINE = "ValueError: the loss is NaN"
VICTIMS_LINE = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [::1]:1234"


def traceback(line):
    """Some 3 KB."""
    return "Traceback (most recent call last):\n" + "".join(
        f'  File "/usr/lib/python3/site-packages/torch/nn/modules/{frame}"\n'
        "    return self._call_impl(hidden, *args, **kwargs)\n" for frame in FRAMES) + line + "\n"


def calm(member, size):
    evidence = Evidence(command=member, sent_ns=NOW)
    evidence.versions.add(name="torch", version="2.13.0")
    for local_rank in range(RANKS):
        evidence.processes.add(
            pid=100 + local_rank, rank=member * RANKS + local_rank, local_rank=local_rank,
            is_observed=True, has_joined=True, gpu_ids=[local_rank], world_size=size * RANKS)
    return evidence


def count(process, culprit, has_output):
    """The whole world, its tensor, pipeline and data-parallel groups. It waits in the first."""
    rank, is_waiting = process.rank, process.rank != culprit
    groups = (0, 1 + rank // RANKS, 10**5 + rank % 8192, 2 * 10**5 + rank % 128)
    for group in groups if has_output or not is_waiting else groups[:1]:
        process.sample.groups.add(
            name=f"{group}/{process.world_size}:29500", operation="all_reduce",
            count=5000 + (is_waiting and not group), is_waiting=is_waiting and not group)
    process.sample.is_waiting = is_waiting


def hung(member, size, culprit, has_output):
    evidence = calm(member, size)
    for process in evidence.processes:
        process.still_since_ns, process.is_idle = NOW - 60 * 10**9, True
        count(process, culprit, has_output)
        process.sample.stack.extend(FRAMES if has_output else FRAMES[-1:])
    return evidence


def failed(member, size, culprit, has_output):
    evidence = calm(member, size)
    for process in evidence.processes:
        process.gone_ns = NOW
        count(process, culprit, has_output)
        is_own = process.rank == culprit
        finding = evidence.findings.add(
            kind="EXCEPTION" if is_own else "PEER_LOST", rank=process.rank, process=process.pid,
            time_ns=NOW, position=4, line=OWN_LINE if is_own else VICTIMS_LINE)
        if has_output:
            finding.stack.extend(FRAMES)
            finding.output = traceback(finding.line)
    return evidence
