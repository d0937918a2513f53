"""Programs that know nothing of rollcall do the same under `run`. Runs inside slurm-up.sh."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import BASE_ENV, BINARY

PROGRAMS = Path(__file__).resolve().parent / "programs"
ENV = {**BASE_ENV, "SLURM_CONF": os.environ["SLURM_CONF"], "ROLLCALL_TOKEN": "secret",
       "PATH": os.pathsep.join([os.environ["TRAINERS_BIN"], BASE_ENV["PATH"]]),
       "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "P": str(PROGRAMS)}
BATCH = "sbatch --wait --quiet --output=out -N2 --wrap '{}'; cat out"
JOBS = {
    "two Trainers": ("srun -N2 -n2 $RUN python $P/with_transformers.py", 2),
    "two Trainers on one node": ("srun -N1 -n2 $RUN python $P/with_transformers.py", 2),
    "two Accelerators": ("srun -N2 -n2 $RUN python $P/with_accelerate.py", 2),
    "two torchruns": ("srun -N2 -n2 $RUN torchrun $P/with_torchrun.py", 2),
    "Lightning on two nodes": ("srun -N2 --ntasks-per-node=1 $RUN python $P/with_lightning.py 2 1",
                               2),
    "Lightning with two devices in one task": ("srun -J bash $RUN python $P/with_lightning.py 1 2",
                                               2),
    "submitit": ('python $P/with_submitit.py "$RUN python"', 1),
    "torchrun in a batch script": (
        BATCH.format("$RUN torchrun --standalone --nproc-per-node=2 $P/with_torchrun.py"), 2),
}


def run(script, folder, wrapper):
    folder.mkdir()
    done = subprocess.run(["bash", "-ec", script], cwd=folder, text=True, timeout=240,
                          env={**ENV, "RUN": wrapper, "HOME": str(folder)},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0 and "Sanitizer" not in done.stdout, done.stdout
    return sorted(re.findall(r"RESULT .*", done.stdout)), done.stdout


@pytest.mark.parametrize("name", JOBS)
def test_the_results_are_the_same(tmp_path, name):
    script, count = JOBS[name]
    alone, log = run(script, tmp_path / "alone", "")
    assert len(alone) == count, log
    results, log_under_run = run(script, tmp_path / "run", f"{BINARY} run --")
    assert results == alone
    assert log_under_run.count("Warning") == log.count("Warning"), log_under_run


def test_separate_worlds_are_pointed_out_and_env_joins_them(tmp_path):
    script = "srun -N2 -n2 $RUN torchrun $P/with_torchrun.py"
    results, log = run(script, tmp_path / "apart", f"{BINARY} run --")
    assert results == ["RESULT rank 0 of 1"] * 2 and log.count("the flag --env") == 1, log
    results, log = run(script, tmp_path / "joined", f"{BINARY} run --env torchrun --")
    assert results == ["RESULT rank 0 of 2", "RESULT rank 1 of 2"] and "--env" not in log
