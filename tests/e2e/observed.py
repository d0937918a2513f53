"""Runs a Python program alone and under `run`, with an empty package in place of PyTorch."""

import os
import re
import subprocess

import pytest

from harness import BASE_ENV, BINARY, PATIENCE

SYSTEM_PYTHON = "/usr/bin/python3"
PYTHONS = os.environ.get("OBSERVER_PYTHONS", SYSTEM_PYTHON).split()
OWN_LINES = re.compile(r"^\S+Z rollcall:.*\n", re.M)

# Under `run` this waits for the observer's thread, or a test could pass with no observer at all.
PRELUDE = """\
import os, sys, time
sys.path.append(os.getcwd())
import torch

def is_observed():
    for task in os.listdir("/proc/self/task"):
        with open("/proc/self/task/%s/comm" % task) as comm:
            if comm.read() == "rollcall-obs\\n":
                return True

def await_observer(condition=is_observed):
    deadline = time.monotonic() + 30
    while "observed" in sys.argv and not condition():
        assert time.monotonic() < deadline, "the observer's thread is not at work"
        time.sleep(0.01)

await_observer()
"""


class Program:
    def __init__(self, python, directory):
        self.python, self.directory, self.binary = python, directory, BINARY
        self.env, self.options = {}, {}
        self.write("torch/__init__.py", "")

    def write(self, name, text):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def customize(self, text):
        self.env["PYTHONPATH"] = str(self.write("site/sitecustomize.py", text).parent)

    def execute(self, *command):
        done = subprocess.run(command, env={**BASE_ENV, **self.env}, cwd=self.directory, text=True,
                              capture_output=True, timeout=PATIENCE, **self.options)
        assert not re.search("Sanitizer|runtime error", done.stderr), done.stderr
        return done.returncode, done.stdout, OWN_LINES.sub("", done.stderr)

    def compare(self, *command):
        """Returns the status, stdout and stderr, which must be the same under `run` as alone."""
        alone = self.execute(*command)
        assert self.execute(self.binary, "run", "--", *command, "observed") == alone
        return alone

    def same_as_alone(self, body, before="", flags=()):
        """`before` is code that runs before the framework is imported."""
        return self.compare(self.python, *flags, self.write("train.py", before + PRELUDE + body))

    def shell_same_as_alone(self, script, shell="sh"):
        """In `script`, $TRAIN is a command that fails under `run` unless it is observed."""
        self.write("train.py", PRELUDE + "print('trained')")
        return self.compare(shell, "-c", f'TRAIN="{self.python} train.py $1"; {script}', shell)

    def needs(self, module):
        if self.execute(self.python, "-c", f"import {module}")[0]:
            assert self.python != SYSTEM_PYTHON, f"Debian's python3-{module} is not installed"
            pytest.skip(f"this Python has no {module}")
