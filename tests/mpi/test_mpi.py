"""`mpirun rollcall run`, against the same commands alone."""

import signal
import subprocess

from harness import BASE_ENV, BINARY, PATIENCE, free_port, until
from signal_counter import await_counter, counter, finish_counter, received


def mpirun(ranks, *command):
    return subprocess.Popen(
        ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-np", str(ranks), *command],
        env={**BASE_ENV, "HOME": "/tmp"}, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.PIPE, text=True)


def wrapper(*flags):
    return [BINARY, "run", "--chief", f"127.0.0.1:{free_port()}", *flags, "--"]


def test_the_output_is_the_same():
    def output(*prefix):
        script = "test -t 1 && echo terminal; echo out $OMPI_COMM_WORLD_RANK; echo err >&2"
        out, err = mpirun(2, *prefix, "sh", "-c", script).communicate(timeout=PATIENCE)
        return sorted(out.splitlines()), [line for line in err.splitlines() if line == "err"]

    assert output(*wrapper()) == output()


def test_a_failing_rank_0_ends_the_job_without_lingering():
    script = "[ $OMPI_COMM_WORLD_RANK != 0 ] || exit 3; exec sleep 600"
    job = mpirun(3, *wrapper("--linger", "1h"), "sh", "-c", script)
    job.communicate(timeout=PATIENCE)
    assert job.returncode == 3


def test_a_signal_that_mpirun_forwards_arrives_once(tmp_path):
    def signals_received(*prefix):
        folder = tmp_path / str(len(prefix))
        folder.mkdir()
        with mpirun(1, *prefix, *counter(folder)) as job:
            await_counter(folder)
            for sent in range(1, 6):
                job.send_signal(signal.SIGUSR1)
                until(lambda: len(received(folder)) >= sent)
            assert finish_counter(folder, job) == 0
        return received(folder)

    assert signals_received(*wrapper()) == signals_received() == [signal.SIGUSR1] * 5
