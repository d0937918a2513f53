"""A command that lists every signal that it gets in FOLDER/signals, until FOLDER/stop exists."""

import os
import signal
import sys
import time
from pathlib import Path

CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})


def count(folder, leaves_group):
    if leaves_group:
        os.setpgid(0, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, CATCHABLE)
    with open(folder / "signals", "w", buffering=1) as log:
        (folder / "pid.new").write_text(str(os.getpid()))
        (folder / "pid.new").rename(folder / "pid")
        give_up_at = time.monotonic() + 120
        # After the last word it stays long enough for any duplicate to come.
        quiet_rounds = 0
        while quiet_rounds < 15 and time.monotonic() < give_up_at:
            info = signal.sigtimedwait(CATCHABLE, 0.02)
            if info:
                print(info.si_signo, file=log)
            quiet_rounds = 0 if info or not (folder / "stop").exists() else quiet_rounds + 1


def counter(folder, *words):
    return [sys.executable, "-B", __file__, str(folder), *words]


def await_counter(folder):
    """Returns its pid."""
    from harness import until

    until((folder / "pid").exists)
    return int((folder / "pid").read_text())


def received(folder):
    return [int(line) for line in (folder / "signals").read_text().split()]


def finish_counter(folder, process):
    (folder / "stop").touch()
    return process.wait(120)


if __name__ == "__main__":
    count(Path(sys.argv[1]), "leave-group" in sys.argv)
