"""Every launcher's vectors, and the environments captured from a real Slurm."""

import json

import pytest

from harness import VECTORS, vectors

CASES = [case for name in ("tml", "hostlists", "launchers", "reported")
         for case in vectors(f"tasks-{name}.jsonl")]
SLURM = {path.stem: json.loads(path.read_text())["tasks"]
         for path in sorted((VECTORS / "slurm").glob("*.json"))}
STEPS = [name for name, tasks in SLURM.items() if "SLURM_STEP_ID" in tasks[0]["env"]]


def named(cases):
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


@pytest.fixture
def start_pod(start, tmp_path):
    def start_one(case, env):
        labels = tmp_path / "labels"
        labels.write_text("\n".join(f"{key}={json.dumps(value)}"
                                    for key, value in case.get("labels", {}).items()))
        return start("--labels-file", labels, env=env)

    return start_one


@named(CASES)
def test_vector(start_pod, case):
    sidecar = start_pod(case, case["env"])
    answer = sidecar.get("/v1/task")
    if "error" in case["expect"]:
        assert answer.refusal(422).startswith(case["expect"]["error"])
        assert sidecar.get("/livez").status == 200
        return
    for path, expected in case["expect"].items():
        value = answer.json
        for key in path.split("/"):
            value = value[key]
        assert (path, value, type(value)) == (path, expected, type(expected))


@named([case for case in CASES if "labels" in case])
def test_the_job_is_the_same_with_labels_alone(start_pod, case):
    sidecar = start_pod(case, {"KUBERNETES_SERVICE_HOST": "10.96.0.1"})
    job = sidecar.get("/v1/task").json["job"]
    assert job and sidecar.post("/v1/task", case["env"]).json["job"] == job


def slurm_answers(start, name):
    return [start(env=task["env"]).get("/v1/task").json for task in SLURM[name]]


@pytest.mark.parametrize("name", STEPS)
def test_the_tasks_of_a_slurm_step_agree(start, name):
    answers = slurm_answers(start, name)
    hosts = {int(task["env"]["SLURM_NODEID"]): task["hostname"] for task in SLURM[name]}
    for task, answer in zip(SLURM[name], answers):
        assert answer["peers"] == [hosts[node] for node in range(len(hosts))]
        assert answer["coordinator_host"] == hosts[0]
        assert answer["host"] == answer["peers"][answer["node_rank"]] == task["hostname"]
        assert answer["world_size"] == len(answers)
        assert answer["local_rank"] == int(task["env"]["SLURM_LOCALID"])
    assert len({(answer["job"], answer["coordinator"]) for answer in answers}) == 1
    assert sorted(answer["rank"] for answer in answers) == list(range(len(answers)))
    assert [answer["rank"] for answer in answers if answer["is_chief"]] == [0]


@pytest.mark.parametrize("name, job, peers", [
    ("sbatch-script", "12", ["cpu1", "cpu2", "gpu01"]),
    ("sbatch-het-script", "18", ["cpu1", "gpu01", "gpu02"]),
])
def test_a_batch_script_sees_the_whole_job_and_has_no_process_rank(start, name, job, peers):
    [answer] = slurm_answers(start, name)
    assert (answer["job"], answer["peers"], answer["node_rank"]) == (job, peers, 0)
    assert answer["rank"] is answer["world_size"] is answer["local_rank"] is None


def test_the_tasks_of_an_array_are_separate_jobs(start):
    first, second = slurm_answers(start, "sbatch-array")
    assert first["job"] != second["job"] and first["coordinator"] != second["coordinator"]
