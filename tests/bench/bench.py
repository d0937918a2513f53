"""Prints the table of docs/performance.md. Arguments choose sections, and a miss fails it."""

import os
import resource
import sys
import time

import comparing
import copying
import explaining
import fleet
import footprint
import latency
import members
import observing
import pressure
import recovering
import rig
import scale
import throughput

SECTIONS = [throughput.small, throughput.large, throughput.writes, throughput.synced,
            throughput.many_runs, latency.probes, pressure.transfers, latency.fan_out,
            latency.starting, latency.growth, footprint.idle, footprint.memory, footprint.sizing,
            pressure.crowd, pressure.disk, members.chief, members.release, scale.worst_moments,
            comparing.setups, fleet.collector, copying.output, explaining.logs, observing.observer,
            recovering.recovery]

unknown = set(sys.argv[1:]) - {section.__name__ for section in SECTIONS}
if unknown:
    sys.exit(f"no section {unknown.pop()}; there are: {' '.join(s.__name__ for s in SECTIONS)}")
os.sched_setaffinity(0, {int(rig.LOAD_CORE)})
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
print("| Work | rollcall | Compared with |\n|---|---|---|")
began = time.monotonic()
for section in SECTIONS:
    if section.__name__ in (sys.argv[1:] or [section.__name__]):
        section()
print(f"\nThat took {(time.monotonic() - began) / 60:.1f} minutes.", file=sys.stderr)
if rig.misses:
    sys.exit("\nMissed:\n" + "\n".join(f"- {miss}" for miss in rig.misses))
