"""`rollcall inject` on each kind, and the rank that its pods then work out."""

import json

import pytest

from harness import rollcall
from manifests import (PREFIX, Injected, container, example, job, mounts, refusal, template,
                       text_of, variables)

PROBE = {"httpGet": {"port": 8000}}
DISABLED = {"metadata": {"labels": {"rollcall": "disabled"}}}
RAY_LOG = "session_latest/logs/export_events/event_EXPORT_TRAIN_STATE.log"


@pytest.fixture
def place(tmp_path):
    """Where a pod's sidecar finds itself, given its operator's labels and variables."""
    def detect(pod, labels, **env):
        (tmp_path / "labels").write_text(
            "".join(f'{key}="{value}"\n' for key, value in {**pod.labels, **labels}.items()))
        own = {name: value for each in (pod.sidecar, pod.trainer)
               for name, value in variables(each).items() if isinstance(value, str)}
        task = json.loads(rollcall("task", "--labels-file", tmp_path / "labels",
                                   env={**own, **env}).stdout)
        return task["node_rank"], task["num_nodes"], task["coordinator_host"]

    return detect


def changed(manifest, **spec):
    return {**manifest, "spec": {**manifest["spec"], **spec}}


def statefulset(*containers, **spec):
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "ring"},
            "spec": {"replicas": 4, "selector": {"matchLabels": {"app": "ring"}},
                     "template": template(*containers), **spec}}


def replicated(name, jobs, pods, pod=None):
    return {"name": name, "replicas": jobs, "template": {"spec": {
        "completions": pods, "parallelism": pods, "template": pod or template()}}}


def jobset(*replicated_jobs, **spec):
    return changed(example("jobset.yaml"), replicatedJobs=list(replicated_jobs), **spec)


def jobset_labels(name, job_index, jobs, all_jobs):
    return {f"jobset.sigs.k8s.io/{key}": value for key, value in {
        "jobset-name": "llama", "replicatedjob-name": name, "job-index": job_index,
        "replicatedjob-replicas": jobs, "global-replicas": all_jobs}.items()}


def pytorchjob(**roles):
    return changed(example("pytorchjob.yaml"), pytorchReplicaSpecs={
        role: {"replicas": 1, "template": pod} for role, pod in roles.items()})


def runtime(*containers, **policy):
    manifest = changed(example("trainingruntime.yaml"), mlPolicy=policy or {"torch": {}})
    steps = manifest["spec"]["template"]["spec"]["replicatedJobs"]
    steps[0]["template"]["spec"]["template"] = template(*containers)
    steps.insert(0, replicated("dataset-initializer", 1, 1))
    return manifest


def trainjob(**trainer):
    return {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob",
            "metadata": {"name": "tune"},
            "spec": {"runtimeRef": {"name": "torch"}, "trainer": trainer}}


def test_job(place):
    assert place(Injected(job()).pod, {"batch.kubernetes.io/job-name": "train"},
                 JOB_COMPLETION_INDEX="2") == (2, 3, "train-0.rollcall-train")


@pytest.mark.parametrize("spec, name", [({}, "rollcall-ring"), ({"serviceName": "pods"}, "pods")])
def test_statefulset(place, spec, name):
    result = Injected(statefulset(**spec))
    assert result.one("StatefulSet")["spec"]["serviceName"] == name
    assert result.one("Service")["metadata"]["name"] == name
    assert result.one("Service")["spec"]["selector"] == {"app": "ring"}
    assert place(result.pod, {"statefulset.kubernetes.io/pod-name": "ring-3"}) == (
        3, 4, f"ring-0.{name}")


@pytest.mark.parametrize("network, subdomain", [(None, "llama"), ({"subdomain": "pods"}, "pods")])
def test_jobset(place, network, subdomain):
    result = Injected(changed(example("jobset.yaml"), network=network))
    assert result.all("Service") == [] and result.notes == ""
    assert ("ROLLCALL_SUBDOMAIN" in variables(result.pod.sidecar)) == bool(network)
    assert place(result.pod, jobset_labels("workers", 1, 2, 2), JOB_COMPLETION_INDEX="1") == (
        3, 4, f"llama-workers-0-0.{subdomain}")


def test_each_replicated_job_is_counted_by_itself(place):
    skipped = replicated("cache", 1, 1, {**template(), **DISABLED})
    result = Injected(jobset(replicated("actors", 2, 3), replicated("critics", 1, 2), skipped))
    actors, critics, _ = result.pods
    assert result.one("JobSet")["spec"]["replicatedJobs"][2] == skipped
    assert len(result.all("Secret")) == 1 and "a roster of its own" in result.notes
    assert place(actors, jobset_labels("actors", 1, 2, 4), JOB_COMPLETION_INDEX="2") == (
        5, 6, "llama-actors-0-0.llama")
    assert place(critics, jobset_labels("critics", 0, 1, 4), JOB_COMPLETION_INDEX="1") == (
        1, 2, "llama-critics-0-0.llama")


def test_a_pytorchjobs_pods_learn_their_place_from_the_operator(place):
    result = Injected(pytorchjob(Master=template(container("pytorch")),
                                 Worker=template(container("logs"), container("pytorch"))))
    master, worker = result.pods
    assert result.all("Service") == [] and result.notes == ""
    assert master.sidecar == worker.sidecar and master.volumes == worker.volumes
    assert not {"ROLLCALL_NUM_NODES", "ROLLCALL_SUBDOMAIN"} & set(variables(worker.sidecar))
    assert [each["command"][:3] == PREFIX for each in worker.spec["containers"]] == [False, True]
    labels = {"training.kubeflow.org/operator-name": "pytorchjob-controller",
              "training.kubeflow.org/job-name": "bert", "training.kubeflow.org/replica-index": 0,
              "training.kubeflow.org/replica-type": "worker"}
    assert place(worker, labels, MASTER_ADDR="bert-master-0", RANK="1", PET_NODE_RANK="1",
                 WORLD_SIZE="16", PET_NNODES="2", PET_NPROC_PER_NODE="8") == (1, 2, "bert-master-0")
    assert place(Injected(pytorchjob(Worker=template())).pod, labels, PET_NNODES="2") == (
        0, 2, "bert-worker-0")


def test_a_secret_that_one_role_names_serves_the_other():
    token = {"name": "rollcall-token", "secret": {"secretName": "mine"}}
    result = Injected(pytorchjob(Master=template(), Worker=template(volumes=[token])))
    assert [pod.volumes["rollcall-token"] for pod in result.pods] == [token, token]


@pytest.mark.parametrize("kind", ["TrainingRuntime", "ClusterTrainingRuntime"])
def test_a_runtime_leaves_the_count_to_each_trainjob(place, kind):
    result = Injected({**runtime(), "kind": kind})
    initializer, node = result.pods
    assert initializer.spec == template()["spec"] and node.trainer["command"][:3] == PREFIX
    assert "spec.trainer.command replaces" in result.notes
    assert ("one namespace only" in result.notes) == (kind == "ClusterTrainingRuntime")
    assert place(node, jobset_labels("node", 0, 1, 2), PET_NNODES="5", PET_NODE_RANK="4",
                 PET_MASTER_ADDR="llama-node-0-0.llama") == (4, 5, "llama-node-0-0.llama")


def test_a_runtime_that_gives_no_count_is_told_so():
    assert "pass --num-nodes" in Injected(runtime(numNodes=2)).notes
    assert "pass --num-nodes" not in Injected(runtime(numNodes=2), flags=["--num-nodes=2"]).notes


@pytest.mark.parametrize("trainer, words", [
    ({"command": ["torchrun"]}, "start this command with [/opt/rollcall/rollcall, run, --]"),
    ({"numNodes": 2}, "its runtime, so that is what to inject"), ({"command": [*PREFIX, "x"]}, "")])
def test_a_trainjob_is_only_told_what_to_add(trainer, words):
    result = Injected(trainjob(**trainer))
    assert result.text == text_of(trainjob(**trainer))
    assert words in result.notes and bool(words) == bool(result.notes)


def test_a_ray_head_follows_the_export_log_and_its_workers_are_left_alone():
    cluster = changed(example("raycluster.yaml"), workerGroupSpecs=[{"template": template()}])
    rayjob = {**cluster, "kind": "RayJob",
              "spec": {"entrypoint": "python train.py", "rayClusterSpec": cluster["spec"]}}
    for manifest in cluster, rayjob:
        result = Injected(manifest)
        head, worker = result.pods
        assert worker.spec == template()["spec"] and result.notes == ""
        assert list(head.init) == ["rollcall"] and "command" not in head.trainer
        assert variables(head.sidecar)["ROLLCALL_FOLLOW"] == f"/tmp/ray/{RAY_LOG}"
        assert variables(head.sidecar)["ROLLCALL_CHIEF"] == "none"
        assert variables(head.trainer) == {
            "RAY_TRAIN_ENABLE_STATE_TRACKING": "1",
            "RAY_enable_export_api_write_config": "EXPORT_TRAIN_RUN,EXPORT_TRAIN_RUN_ATTEMPT"}
        assert mounts(head.sidecar)["/tmp/ray"] == mounts(head.trainer)["/tmp/ray"] == "ray-logs"
        assert "ray-logs" in head.volumes


def test_rays_own_directory_and_volume_are_shared():
    mount = {"name": "scratch", "mountPath": "/scratch", "subPath": "head"}
    head = Injected(changed(example("raycluster.yaml"), headGroupSpec={
        "rayStartParams": {"temp-dir": "/scratch/ray"},
        "template": template(container(volumeMounts=[mount]))})).pod
    assert variables(head.sidecar)["ROLLCALL_FOLLOW"] == f"/scratch/ray/{RAY_LOG}"
    assert {**mount, "readOnly": True} in head.sidecar["volumeMounts"]
    assert head.trainer["volumeMounts"] == [mount]


@pytest.mark.parametrize("manifest, reason", [
    (statefulset(ordinals={"start": 1}), "ordinals must start at 0"),
    (statefulset(replicas=0), "1 to 65536 pods"),
    (statefulset(container(readinessProbe=PROBE)), "podManagementPolicy: Parallel"),
    (jobset(replicated("a", 1, 2), network={"enableDNSHostnames": False}), "enableDNSHostnames"),
    (jobset(replicated("a", 1, 2, template(container(startupProbe=PROBE))),
            network={"publishNotReadyAddresses": False}), "publishNotReadyAddresses"),
    (jobset(replicated("a", 1, 1), replicated("b", 1, 2), coordinator={"replicatedJob": "a"}),
     "only within its own"),
    (jobset(replicated("a", 1, 1), replicated("b", 1, 2, template(container(
        env=[{"name": "MASTER_ADDR", "value": "llama-a-0-0.llama"}])))), "only within its own"),
    (jobset(replicated("a", 1, 2), coordinator={"podIndex": 1}), "must be rank 0"),
    (changed(example("pytorchjob.yaml"), elasticPolicy={"maxReplicas": 4}), "no ranks"),
    (pytorchjob(Master=template(container(readinessProbe=PROBE))), "gives an unready pod no name"),
    (pytorchjob(Master=template(), Worker={**template(), **DISABLED}), "disable the whole job"),
    (pytorchjob(), "a Master or a Worker"),
    (runtime(mpi={}), "mpirun starts its ranks"),
    (runtime(container(command=["tune", "run"])), "TorchTune"),
    ({**job(), "metadata": {}}, "no metadata.name"),
    ({**job(), "apiVersion": None}, "no apiVersion"),
    ({**job(), "spec": None}, "expected spec")])
def test_what_cannot_be_done_right_is_refused(manifest, reason):
    line = refusal(manifest)
    assert ", line " in line and reason in line


@pytest.mark.parametrize("manifest", [
    {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"},
     "spec": {"jobTemplate": {"spec": job()["spec"]}}},
    {**job(), "apiVersion": "batch.volcano.sh/v1alpha1"},
    {**statefulset(), "kind": "Deployment"}])
def test_other_kinds_pass_through(manifest):
    result = Injected(manifest)
    assert result.text == text_of(manifest) and "nothing was changed" in result.notes


@pytest.mark.parametrize("manifest", [
    job(metadata={"name": "migrate", **DISABLED["metadata"]}, spec={"completionMode": None}),
    job(spec={"completionMode": None, "template": {**template(), **DISABLED}})])
def test_a_disabled_job_passes_through(manifest):
    assert Injected(manifest).text == text_of(manifest)
