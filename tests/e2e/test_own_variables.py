"""Variables that the user, or an earlier `run`, has left in the environment."""

import json

import pytest

from harness import rollcall

STEP = {"SLURM_JOB_ID": "5", "SLURM_STEP_ID": "0", "SLURM_STEP_NODELIST": "gpu[01-02]",
        "SLURM_STEP_NUM_NODES": "2", "SLURM_STEP_NUM_TASKS": "4", "SLURM_LOCALID": "1",
        "SLURMD_NODENAME": "gpu02", "SLURM_NODEID": "1", "SLURM_PROCID": "3"}
LAUNCH = ["run", "--env", "torch", "--env", "torchrun"]
ALONE = [*LAUNCH, "--chief", "none", "--listen", "127.0.0.1:0"]


def task_in(env):
    return json.loads(rollcall("task", env=env).stdout)


def environment_under(*flags, env=None):
    result = rollcall(*LAUNCH, "--listen", "127.0.0.1:0", *flags, "--", "env", "-0", env=env)
    assert result.returncode == 0, result.stderr
    return dict(pair.split("=", 1) for pair in result.stdout.split("\0") if pair)


@pytest.mark.parametrize("name", ["LSB_JOBID", "PBS_JOBID", "MODAL_TASK_ID", "DET_CLUSTER_ID"])
def test_a_scheduler_that_we_cannot_read_is_not_local(name):
    task = task_in({name: "7"})
    assert (task["launcher"], task["is_chief"], task["num_nodes"]) == (None, None, None)
    assert f"{name} is set" in rollcall("task", "node_rank", env={name: "7"}).stderr


@pytest.mark.parametrize("env, expected", [
    ({**STEP, "MASTER_ADDR": "localhost"}, {"coordinator_host": "gpu01"}),
    ({**STEP, "RANK": "0", "WORLD_SIZE": "8", "LOCAL_RANK": "0"}, {"rank": 3}),
    ({**STEP, "PMIX_RANK": "3"}, {"launcher": "slurm"}),
    ({**STEP, "SLURM_PROCID": "0", "SLURM_STEP_ID": "1", "SLURM_PTY_PORT": "4000"}, {"rank": 0}),
    ({"TASK_TYPE": "CAUSAL_LM"}, {"launcher": "local", "is_chief": True}),
    ({"RANK": "1", "WORLD_SIZE": "2", "MASTER_ADDR": "a"}, {"rank": 1, "coordinator": "a:29500"}),
    ({"FLUX_TASK_RANK": "0", "FLUX_JOB_SIZE": "1", "OMPI_COMM_WORLD_RANK": "3",
      "OMPI_COMM_WORLD_SIZE": "4"}, {"launcher": "mpi", "rank": 3}),
    ({"AWS_BATCH_JOB_NODE_INDEX": "2", "AWS_BATCH_JOB_MAIN_NODE_INDEX": "2", "HOSTNAME": "main",
      "AWS_BATCH_JOB_NUM_NODES": "3"}, {"node_rank": 0, "coordinator_host": "main"}),
])
def test_the_innermost_launcher_decides(env, expected):
    task = task_in(env)
    assert {key: task[key] for key in expected} == expected


@pytest.mark.parametrize("env, flags, words", [
    ({"RANK": "0"}, [], "RANK is 0, but SLURM_PROCID makes this task rank 3"),
    ({"MASTER_ADDR": "localhost"}, [], "MASTER_ADDR is localhost, but SLURM_STEP_NODELIST gives 2"),
    ({"CUDA_VISIBLE_DEVICES": "4"}, [], "LOCAL_RANK is 1, but CUDA_VISIBLE_DEVICES (4) has no"),
    ({"PET_NNODES": "3"}, ["--num-nodes", 2], "--num-nodes is 2, but PET_NNODES is 3"),
])
def test_a_contradiction_gets_one_warning(env, flags, words):
    result = rollcall(*ALONE, *flags, "--", "true", env={**STEP, **env})
    assert result.returncode == 0 and result.stderr.count(words) == 1


def test_two_torchruns_on_one_node_get_a_warning(tmp_path):
    (tmp_path / "torchrun").symlink_to("/bin/true")
    result = rollcall(*ALONE, "--", tmp_path / "torchrun", env=STEP)
    assert "local tasks 0 and 1 each start a torchrun as node 1" in result.stderr


def test_a_rank_beyond_the_count_is_refused():
    env = {"JOB_COMPLETION_INDEX": "4", "ROLLCALL_NUM_NODES": "4"}
    refused = rollcall(*LAUNCH, "--listen", "127.0.0.1:0", "--", "echo", "started", env=env)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "rank 4 is out of range" in refused.stderr and "--on-timeout start" in refused.stderr
    assert "RANK" not in environment_under("--on-timeout", "start", env=env)


def test_a_job_submitted_from_under_run_starts_afresh():
    def step(job, host):
        return {**STEP, "SLURM_JOB_ID": job, "SLURM_STEP_NODELIST": host, "SLURMD_NODENAME": host,
                "SLURM_STEP_NUM_NODES": "1", "SLURM_STEP_NUM_TASKS": "1", "SLURM_PROCID": "0",
                "SLURM_NODEID": "0", "SLURM_LOCALID": "0"}

    first = environment_under(env={**step("5", "a"), "PYTHONPATH": "/own", "ROLLCALL_JOB_UID": "u"})
    second = environment_under(env={**first, **step("6", "b"), "MASTER_PORT": "1234"})
    assert (second["MASTER_ADDR"], second["MASTER_PORT"]) == ("b", "1234")
    assert second["PYTHONPATH"] == "/own"
    assert second["ROLLCALL_OBSERVED_BY"] != first["ROLLCALL_OBSERVED_BY"]
    assert "ROLLCALL_JOB_UID" not in second


def test_a_launcher_on_one_node_picks_its_own_port():
    variables = environment_under()
    assert variables["NODE_RANK"] == "0" and not {"PET_MASTER_PORT", "MASTER_PORT"} & set(variables)
    assert environment_under("--coordinator-port", 1234)["PET_MASTER_PORT"] == "1234"


def added_under(*flags, env):
    def names(text):
        return {pair.split("=")[0] for pair in text.split("\0") if pair}

    result = rollcall("run", "--chief", "none", "--observer=false", *flags, "env", "-0", env=env)
    assert result.returncode == 0, result.stderr
    return {name for name in names(result.stdout) - {"PATH", *env}
            if not name.startswith("ROLLCALL_")}


@pytest.mark.parametrize("env", [
    {}, STEP, {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2"},
    {"JOB_COMPLETION_INDEX": "4", "ROLLCALL_NUM_NODES": "4"}],
    ids=["local", "slurm", "mpi", "extra"])
def test_with_no_flag_only_rollcalls_own_variables_are_set(env):
    assert added_under(env=env) == set()


JAX = {"JAX_COORDINATOR_ADDRESS", "JAX_NUM_PROCESSES", "JAX_PROCESS_ID"}
TORCH = {"MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE", "LOCAL_RANK", "NODE_RANK"}


@pytest.mark.parametrize("flags, env, expected", [
    (["--env", "jax"], {}, JAX), (["--env", "jax", "--env", "torch"], {}, JAX | TORCH),
    (["--env", "Torch, jax"], {}, JAX | TORCH), ([], {"ROLLCALL_ENV": "torch,jax"}, JAX | TORCH),
    (["--env", "jax", "--wait-timeout", 0], {"ROLLCALL_ENV": "torch"}, JAX)])
def test_env_sets_the_variables_of_its_targets(flags, env, expected):
    assert added_under(*flags, env={**STEP, **env}) == expected


@pytest.mark.parametrize("targets", ["pytorch", "torch,mpi", "", ","])
def test_an_unknown_target_is_an_error(targets):
    result = rollcall("run", "--env", targets, "echo", "started")
    assert (result.returncode, result.stdout) == (2, "")
    assert "--env: no such target" in result.stderr
