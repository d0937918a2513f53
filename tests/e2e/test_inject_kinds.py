"""`rollcall inject` on each kind, and the rank that its pods then work out."""

import json
import subprocess

import pytest

from harness import rollcall
from manifests import (BARRIER, PREFIX, Injected, container, example, job, mounts, refusal,
                       template, text_of, variables)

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
    return {"apiVersion": "apps/v1", "kind": "StatefulSet",
            "metadata": {"name": "ring", "labels": {"rollcall": "enabled"}},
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
    assert [(each["metadata"]["name"], each["spec"]["selector"])
            for each in result.all("Service")] == ([] if spec else [(name, {"app": "ring"})])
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


def test_a_trainjobs_command_starts_with_or_without_an_injected_runtime():
    result = Injected(trainjob(command=["echo", "a  b"], args=["$c"]))
    trainer = result.one("TrainJob")["spec"]["trainer"]
    assert " ".join(PREFIX) in trainer["command"][2] and "inject that too" in result.notes
    assert subprocess.check_output(trainer["command"] + trainer["args"]) == b"a  b $c\n"
    for plain in trainjob(numNodes=2), trainjob(command=[*PREFIX, "x"]):
        assert Injected(plain).text == text_of(plain)


def test_a_statefulset_needs_the_label():
    redis = {**statefulset(), "metadata": {"name": "redis"}}
    result = Injected(redis, job())
    assert result.one("StatefulSet") == redis and "rollcall: enabled" in result.notes


@pytest.mark.parametrize("spec, env", [({"completionMode": None}, {}),
                                       ({"parallelism": 2}, {"JOB_COMPLETION_INDEX": "2"})])
def test_independent_pods_are_each_a_job(place, spec, env):
    result = Injected(job(spec=spec))
    assert place(result.pod, {}, **env)[:2] == (0, 1) and result.all("Service") == []
    assert "--env needs ranks" in refusal(job(spec=spec), flags=["--env=torch"])


@pytest.mark.parametrize("spec, env", [
    ({"coordinator": {"replicatedJob": "b"}}, []),
    ({}, [{"name": "MASTER_ADDR", "value": "llama-b-0-0.llama"}])])
def test_a_jobset_with_one_coordinator_has_one_roster(place, spec, env):
    first, second = Injected(jobset(replicated("a", 2, 3, template(container(env=env))),
                                    replicated("b", 1, 1), **spec)).pods
    assert place(first, jobset_labels("a", 1, 2, 3), JOB_COMPLETION_INDEX="2")[:2] == (6, 7)
    assert place(second, jobset_labels("b", 0, 1, 3), JOB_COMPLETION_INDEX="0")[:2] == (0, 7)
    assert not env or variables(first.sidecar)["ROLLCALL_CHIEF"] == "llama-b-0-0.llama"


def test_a_leader_and_its_workers(place):
    leader, worker = Injected({
        "apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet",
        "metadata": {"name": "set"}, "spec": {"leaderWorkerTemplate": {
            "size": 3, "leaderTemplate": template(), "workerTemplate": template()}}}).pods
    assert leader.trainer["command"][:3] == PREFIX
    assert place(worker, {}, LWS_LEADER_ADDRESS="set-0.set", LWS_GROUP_SIZE="3",
                 LWS_WORKER_INDEX="2") == (2, 3, "set-0.set")


@pytest.mark.parametrize("plugins, expected", [({"svc": None, "env": []}, (2, 3)), ({}, (0, 1)),
                                               ({"svc": [], "ssh": []}, (0, 1))])
def test_volcanos_tasks_are_ranked_if_it_names_them(place, plugins, expected):
    _, worker = Injected({
        "apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "v"},
        "spec": {"plugins": plugins, "tasks": [{"name": name, "template": template()}
                                               for name in ("master", "worker")]}}).pods
    env = {"VC_MASTER_NUM": "1", "VC_WORKER_NUM": "2", "VC_MASTER_HOSTS": "v-master-0.v",
           "VC_WORKER_HOSTS": "v-worker-0.v,v-worker-1.v"} if plugins else {}
    labels = {"volcano.sh/job-name": "v", "volcano.sh/task-spec": "worker",
              "volcano.sh/task-index": 1}
    assert place(worker, labels, **env)[:2] == expected


def test_only_an_mpijobs_launcher_is_wrapped(place):
    launcher, worker = Injected({
        "apiVersion": "kubeflow.org/v2beta1", "kind": "MPIJob", "metadata": {"name": "pi"},
        "spec": {"mpiReplicaSpecs": {"Launcher": {"template": template()},
                                     "Worker": {"template": template()}}}}).pods
    assert launcher.trainer["command"][:3] == PREFIX and worker.spec == template()["spec"]
    assert place(launcher, {})[:2] == (0, 1)


@pytest.mark.parametrize("manifest, count", [
    (changed(pytorchjob(Worker=template()), elasticPolicy={"maxReplicas": 1}), "1"),
    (changed(pytorchjob(Worker=template()), elasticPolicy={"maxReplicas": 4}), None),
    (job(metadata={"name": "a", "annotations": {"kueue.x-k8s.io/job-min-parallelism": "1"}}),
     None)])
def test_a_count_that_can_change_is_not_written_in(manifest, count):
    pod = Injected(manifest).pod
    assert pod.trainer["command"][:3] == PREFIX
    assert variables(pod.sidecar).get("ROLLCALL_NUM_NODES") == count


@pytest.mark.parametrize("limits, expected", [
    ({}, {}), ({"cpu": 1}, {"requests": {"cpu": "10m"}})])
def test_the_sidecar_asks_a_queue_for_no_other_resource_than_its_pod(limits, expected):
    pod = Injected(job(container("logs"), container(
        resources={"limits": {"nvidia.com/gpu": 8, **limits}}))).pod
    assert [each["resources"] for each in pod.init.values()] == [expected] * 2
    assert pod.spec["containers"][1]["command"][:3] == PREFIX


def test_advice_becomes_a_failure_policy_where_the_user_has_none():
    flags = ["--exit-codes=advice"]
    policy = {"rules": [{"action": "FailJob", "onExitCodes": {
        "containerName": "trainer", "operator": "In", "values": [90]}}]}
    assert Injected(job(restartPolicy="Never"), flags=flags).one("Job")["spec"][
        "podFailurePolicy"] == policy
    own = job(restartPolicy="Never", spec={"podFailurePolicy": {"rules": []}})
    assert Injected(own, flags=flags).one("Job")["spec"]["podFailurePolicy"] == {"rules": []}
    assert "restartPolicy: Never" in Injected(job(restartPolicy="OnFailure"), flags=flags).notes
    assert "podFailurePolicy" not in Injected(job(restartPolicy="Never")).text

    result = Injected(jobset(replicated("a", 1, 2, template(restartPolicy="Never")),
                             failurePolicy={"rules": [{"action": "RestartJobSet"}]}), flags=flags)
    assert "podFailurePolicy" not in result.text and "its own failure rules" in result.notes

    spec = Injected(jobset(replicated("a", 1, 2, template(restartPolicy="Never")),
                           failurePolicy={"maxRestarts": 9}), flags=flags).one("JobSet")["spec"]
    assert spec["replicatedJobs"][0]["template"]["spec"]["podFailurePolicy"] == policy
    assert spec["failurePolicy"] == {"maxRestarts": 9, "rules": [{
        "name": "rollcallFix", "action": "FailJobSet",
        "onJobFailureReasons": ["PodFailurePolicy"]}]}


@pytest.mark.parametrize("flag", ["--collector=ftp://x", "--label=a", "--chief=:", "--dns-server=x",
                                  "--allow-origin=*/x", "--notify=https://a/b", "--launcher=x"])
def test_a_value_that_the_pods_would_refuse_is_refused(flag):
    assert flag.split("=")[0] in refusal(job(), flags=[flag], status=2)


def test_what_a_helm_hook_needs_is_a_hook_too():
    result = Injected(job(metadata={"name": "a", "annotations": {"helm.sh/hook": "pre-install"}}))
    assert [each["metadata"]["annotations"]["helm.sh/hook"] for each in result.objects] == [
        "pre-install"] * 3


def test_the_same_input_gives_the_same_output(tmp_path):
    first, again, anothers = (Injected(job(), env={"HOME": str(tmp_path / user)}).text
                              for user in "aab")
    assert first == again != anothers


def test_a_webhook_and_a_changed_termination_path_reach_the_pod():
    pod = Injected(job(container(terminationMessagePath="/tmp/why")),
                   flags=["--notify-secret=slack"]).pod
    assert variables(pod.trainer)["ROLLCALL_TERMINATION_LOG"] == "/tmp/why"
    assert variables(pod.sidecar)["ROLLCALL_NOTIFY"]["secretKeyRef"]["name"] == "slack"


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
    (statefulset(container(readinessProbe=PROBE, env=BARRIER)),
     "podManagementPolicy: Parallel"),
    (jobset(replicated("a", 1, 2), network={"enableDNSHostnames": False}), "enableDNSHostnames"),
    (jobset(replicated("a", 1, 2, template(container(startupProbe=PROBE, env=BARRIER))),
            network={"publishNotReadyAddresses": False}), "publishNotReadyAddresses"),
    (jobset(replicated("a", 1, 2), coordinator={"podIndex": 1}), "must be rank 0"),
    (pytorchjob(Master=template(container(readinessProbe=PROBE, env=BARRIER))),
     "gives an unready pod no name"),
    (pytorchjob(Master=template(), Worker={**template(), **DISABLED}), "disable the whole job"),
    (pytorchjob(), "a Master or a Worker"),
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
    {**job(), "apiVersion": "example.com/v1"},
    {**statefulset(), "kind": "Deployment"}])
def test_other_kinds_pass_through(manifest):
    result = Injected(manifest)
    assert result.text == text_of(manifest) and "does not know its kind" in result.notes


@pytest.mark.parametrize("manifest", [
    job(metadata={"name": "migrate", **DISABLED["metadata"]}, spec={"completionMode": None}),
    job(spec={"completionMode": None, "template": {**template(), **DISABLED}})])
def test_a_disabled_job_passes_through(manifest):
    assert Injected(manifest).text == text_of(manifest)
