"""A job of real processes on loopback."""

import os
import signal

import protos
from harness import PATIENCE, Sidecar, free_port, until

# What a test must say to check in as a member.
PROTOCOL = 3


class Job:
    def __init__(self, directory, size, name="bert", flags=(), env_targets="torch,torchrun"):
        """With no `env_targets`, its `run`s only watch: they set nothing, and have no barrier."""
        self.directory, self.size, self.name, self.flags = directory, size, name, flags
        self.port = free_port()
        self.started = []
        self.variables = {}
        self.env_targets = env_targets

    def launch(self, *flags, **options):
        # So that a `run` says at once whom it waits for.
        options["env"] = {"ROLLCALL_VERBOSE": "true", "ROLLCALL_ENV": self.env_targets,
                          **(options.get("env") or {})}
        process = Sidecar(self.directory / f"{self.name}-{len(self.started)}.log", flags, **options)
        self.started.append(process)
        return process

    def placement(self, rank, host=None):
        return {"HOSTNAME": host or f"{self.name}-{rank}", "ROLLCALL_JOB": self.name,
                "ROLLCALL_CHIEF": f"127.0.0.1:{self.port}", "ROLLCALL_LINGER": "0",
                "JOB_COMPLETION_INDEX": str(rank), "ROLLCALL_NUM_NODES": str(self.size),
                "ROLLCALL_SUBDOMAIN": "pods", **self.variables}

    def sidecar(self, rank, *flags, host=None, **options):
        options.setdefault("port", 0 if rank else self.port)
        return self.launch(*self.flags, *flags, env=self.placement(rank, host),
                           **options).await_listening()

    def idle_sidecars(self, *flags):
        """Nobody has waited for the roster, so none of them counts at the barrier."""
        members = [self.sidecar(rank, *flags) for rank in range(self.size)]
        until(lambda: all(roster_of(member)["complete"] for member in members))
        return members

    def sidecars(self, *flags):
        members = [self.sidecar(rank, *flags) for rank in range(self.size)]
        for member in members:
            assert member.get("/v1/wait?for=roster").status == 200
        return members

    def run(self, rank, script, *flags, **options):
        """`rollcall run` serving in-process. The script runs in the job's directory."""
        return self.launch(*self.flags, *flags, "--", "sh", "-c", script, command="run",
                           env={**self.placement(rank), "ROLLCALL_LISTEN": "",
                                "ROLLCALL_LINGER": "60"},
                           cwd=self.directory, start_new_session=True, **options)

    def run_beside(self, sidecar, script, *flags, **options):
        return self.launch("--url", sidecar.url, *flags, "--", "sh", "-c", script, command="run",
                           cwd=self.directory, start_new_session=True, **options)

    def kill_whole(self, process):
        """Kills a sidecar, or a `run` with everything in its process group."""
        if "run" in process.process.args:
            os.killpg(process.process.pid, signal.SIGKILL)
        process.kill()

    def await_file(self, name):
        until((self.directory / name).exists)

    def touch(self, name):
        (self.directory / name).touch()


def pause_until(name):
    return f"until [ -e {name} ]; do sleep 0.02; done"


def roster_of(member):
    return member.get("/v1/roster").json


def states_of(member):
    return {row["rank"]: row["state"] for row in roster_of(member)["members"]}


def await_run(chief, status, name="bert"):
    def run_if_reached():
        run = chief.get(f"/v1/runs/{name}").json
        return run["status"] == status and run

    return until(run_if_reached)


def status_of(run):
    return run.process.wait(PATIENCE)


def last_run(path):
    run, = protos.Snapshot.FromString(path.read_bytes()).runs
    return protos.Run.RunStatus.Name(run.status), run.status_detail


def attempts_of(run):
    return [attempt["status"] for attempt in run["attempts"]]
