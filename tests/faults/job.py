"""Starts the members of one case on loopback, and ends all that they started."""

import os
import shutil
import subprocess
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from faults import processes
from faults.modes import Mode
from faults.table import ENDLESS, Fault
from harness import BASE_ENV, BINARY, free_port

ENV = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1",
       "OPENBLAS_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu", "LANG": "C.UTF-8"}
# A GPU's driver and compilers are found through these.
INHERITED = ("HOME", "LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_VISIBLE_DEVICES")


def base_env(bin_folder):
    return {**ENV, "PATH": os.pathsep.join([bin_folder, BASE_ENV["PATH"]]),
            **{name: os.environ[name] for name in INHERITED if name in os.environ}}


@dataclass(frozen=True)
class Case:
    fault: Fault
    mode: Mode
    culprit: int
    # Seconds that the framework waits for a peer, and the chief for a silent member.
    timeout: int = 5
    # Seconds without new evidence after which no verdict is expected any more.
    patience: int = 20
    flags: tuple = ()
    # Whether a stall that is named after its deadline counts as missed.
    is_timed: bool = True

    @property
    def culprit_member(self):
        return self.culprit // self.mode.per_member

    def __str__(self):
        return f"{self.fault.name}.{self.mode.name}.rank{self.culprit}"


class Member:
    def __init__(self, command, env, log_path):
        self.log_path = log_path
        self.tag = uuid.uuid4().hex
        with open(log_path, "wb") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env={**env, processes.TAG_VARIABLE: self.tag}, cwd=log_path.parent,
                start_new_session=True)

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")


class Job:
    def __init__(self, case, folder):
        self.case, self.folder = case, folder
        self.report_path, self.marks = folder / "report.json", folder / "marks"
        self.chief, self.coordinator = (f"127.0.0.1:{free_port()}" for _ in range(2))
        self.end_time = case.fault.time_limit and int(time.time()) + case.fault.time_limit
        self.indexes = [index for index in range(case.mode.members)
                        if not (case.fault.is_absent and index == case.culprit_member)]
        self.members, self.neighbours = {}, []

    def start(self):
        self.marks.mkdir(parents=True)
        for index in self.indexes:
            self.members[index] = Member([*self.wrapper(index), "--", *self.command(index)],
                                         self.env(index), self.folder / f"member-{index}.log")

    def start_neighbour(self, command):
        """Starts a process that shares the machine but is no part of the job."""
        log_path = self.folder / f"neighbour-{len(self.neighbours)}.log"
        self.neighbours.append(Member(command, BASE_ENV, log_path))

    def close(self):
        started = [*self.members.values(), *self.neighbours]
        processes.kill_tagged(*(member.tag for member in started))
        for member in started:
            member.process.kill()
            member.process.wait()

    def marked(self, name):
        """The ranks that have left this mark, each with its pid and its parent's."""
        return {int(path.suffix[1:]): tuple(map(int, path.read_text().split()))
                for path in self.marks.glob(f"{name}.*")}

    def wrapper(self, index):
        case = self.case
        return [BINARY, "run", "--report", self.report_path, "--job", "faults",
                "--env", "torch,torchrun",
                "--node-rank", index, "--num-nodes", case.mode.members,
                "--nproc-per-node", case.mode.per_member, "--coordinator", self.coordinator,
                "--chief", self.chief, *(("--listen", self.chief) if index == 0 else ()),
                "--lost-after", f"{case.timeout}s", *case.fault.flags, *case.flags]

    def program(self, index):
        case, words = self.case, self.case.mode.command
        if not case.fault.odd_script or index != case.culprit_member:
            return words
        script = Path(words[-1])
        shutil.copytree(script.parent, self.folder / "old")
        old = self.folder / "old" / script.name
        old.write_text(script.read_text().replace(*case.fault.odd_script))
        return [*words[:-1], old]

    def command(self, index):
        case, fault = self.case, self.case.fault
        return [*self.program(index), "--fault", fault.injection or fault.name,
                "--culprit", case.culprit, "--marks", self.marks,
                "--timeout", fault.timeout or case.timeout,
                "--present", len(self.indexes) * case.mode.per_member,
                "--steps", ENDLESS if fault.outside and fault.kinds else fault.steps,
                *fault.arguments]

    def env(self, index):
        return {**base_env(self.case.mode.bin), **dict(self.case.fault.env),
                **dict(self.case.fault.odd_env if index == self.case.culprit_member else ()),
                "HOSTNAME": f"faults-{index}", "NODE_NAME": f"machine-{index}",
                "TMPDIR": str(self.folder),
                **({"SLURM_JOB_END_TIME": str(self.end_time)} if self.end_time else {})}
