"""Prints the table of docs/performance.md. Arguments, if any, choose sections."""

import os
import resource
import sys

import explaining
import footprint
import copying
import latency
import members
import observing
import rig
import throughput

SECTIONS = [throughput.small, throughput.large, throughput.writes, throughput.scale, latency.probes,
            latency.fan_out, latency.starting, latency.growth, footprint.memory, footprint.sizing,
            members.chief, members.release, copying.output, explaining.logs, observing.observer]

unknown = set(sys.argv[1:]) - {section.__name__ for section in SECTIONS}
if unknown:
    sys.exit(f"no section {unknown.pop()}; there are: {' '.join(s.__name__ for s in SECTIONS)}")
os.sched_setaffinity(0, {int(rig.LOAD_CORE)})
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
print("| Work | rollcall | Compared with | Target |\n|---|---|---|---|")
for section in SECTIONS:
    if section.__name__ in (sys.argv[1:] or [section.__name__]):
        section()
