"""`rollcall inject` on a Job: what it adds, what it leaves to the user, and what it refuses."""

import re

import pytest
import yaml

from harness import ROOT, rollcall
from manifests import (BARRIER, PREFIX, Injected, Pod, container, job, mounts, refusal, service,
                       text_of, variables)

SIDECAR_YAML = ROOT / "k8s/sidecar/sidecar.yaml"
DEFINITION = Pod(yaml.safe_load(SIDECAR_YAML.read_text())["spec"]["template"])
PROBE = {"httpGet": {"port": 8000}}


def own_sidecar(**fields):
    return {"initContainers": [{"name": "rollcall", **fields}]}


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def test_a_plain_job_gets_all_that_it_needs():
    result = Injected(job(metadata={"name": "train", "namespace": "lab"}))
    pod, headless, secret = result.pod, result.one("Service"), result.one("Secret")
    assert result.notes == "" and result.objects[-1]["kind"] == "Job"
    assert pod.trainer["command"] == [*PREFIX, "torchrun", "train.py"]
    assert variables(pod.trainer) == {"ROLLCALL_URL": "http://127.0.0.1:7655"}
    assert pod.init["install-rollcall"]["args"] == ["install", "/opt/rollcall"]
    assert mounts(pod.trainer) == mounts(pod.init["install-rollcall"]) == {
        "/opt/rollcall": "rollcall-bin"}
    assert set(pod.volumes) == {*DEFINITION.volumes, "rollcall-bin"}
    assert pod.labels["rollcall"] == "enabled"

    assert {**pod.sidecar, "env": None} == {**DEFINITION.sidecar, "env": None}
    assert variables(pod.sidecar) == {**variables(DEFINITION.sidecar), "ROLLCALL_NUM_NODES": "3",
                                      "ROLLCALL_SUBDOMAIN": "rollcall-train"}
    assert pod.spec["subdomain"] == headless["metadata"]["name"] == "rollcall-train"
    assert headless["spec"] == {"clusterIP": "None", "publishNotReadyAddresses": True,
                                "selector": {"batch.kubernetes.io/job-name": "train"}}
    assert pod.volumes["rollcall-token"]["secret"]["secretName"] == secret["metadata"]["name"]
    assert headless["metadata"]["namespace"] == secret["metadata"]["namespace"] == "lab"


def test_the_default_image_is_this_release():
    version = rollcall("--version").stdout.split()[1]
    assert Injected(job()).pod.sidecar["image"] == f"localhost/rollcall:{version}"


def test_each_job_and_each_use_gets_a_token_of_its_own():
    jobs = [job(metadata={"name": "a"}), job(metadata={"name": "b"}),
            job(metadata={"name": "b", "namespace": "lab"})]
    tokens = [secret["stringData"]["token"] for _ in range(2)
              for secret in Injected(*jobs).all("Secret")]
    assert len(set(tokens)) == 6 and all(re.fullmatch("[0-9a-f]{64}", each) for each in tokens)


@pytest.mark.parametrize("name", ["7b", "a" * 60, "a.b", "token", "collector"])
def test_added_objects_have_valid_and_steady_names_that_nothing_else_uses(name):
    [added] = {each["metadata"]["name"] for _ in range(2)
               for each in Injected(job(metadata={"name": name})).objects[:2]}
    assert re.fullmatch("[a-z]([-a-z0-9]{0,61}[a-z0-9])?", added)
    assert added not in ("rollcall-token", "rollcall-collector")


def test_a_generated_name_gets_new_objects_each_time():
    first, second = (Injected(job(metadata={"generateName": "sweep-"})) for _ in range(2))
    assert first.pod.spec["subdomain"] != second.pod.spec["subdomain"]
    assert first.one("Service")["spec"]["selector"].items() <= first.pod.labels.items()


@pytest.mark.parametrize("job_namespace, service_namespace", [(None, None), ("lab", "lab"),
                                                              (None, "lab"), ("lab", None)])
def test_the_users_service_is_used_wherever_it_stands(job_namespace, service_namespace):
    own = service("pods", service_namespace)
    metadata = {"name": "a", "namespace": job_namespace}
    result = Injected(job(subdomain="pods", metadata=metadata), own)
    assert result.all("Service") == [own] and result.notes == ""
    assert variables(result.pod.sidecar)["ROLLCALL_SUBDOMAIN"] == "pods"


def test_a_service_that_is_named_but_not_given_is_never_made():
    named = job(subdomain="pods", metadata={"name": "a", "namespace": "lab"})
    result = Injected(named, service("pods", "other"))
    assert result.all("Service") == [service("pods", "other")]
    assert "its Service pods is not in the input" in result.notes
    assert Injected(job(), flags=["--add-service=false"]).all("Service") == []


def test_a_count_that_the_trainer_states_is_left_to_it():
    pod = Injected(job(container(env=env(PET_NNODES="3")))).pod
    assert "ROLLCALL_NUM_NODES" not in variables(pod.sidecar)


def test_jobs_that_make_one_group_need_one_name_and_one_token():
    part = job(container(env=env(PET_NNODES="6", PET_MASTER_ADDR="other-0.pods")))
    assert "the same --job and --token-secret" in refusal(part)
    pod = Injected(part, flags=["--job=all", "--token-secret=shared"]).pod
    assert not {"ROLLCALL_NUM_NODES", "ROLLCALL_CHIEF"} & set(variables(pod.sidecar))


def test_the_chief_is_not_looked_for_at_an_address_of_the_users():
    pod = Injected(job(container(env=env(MASTER_ADDR="balancer")))).pod
    assert variables(pod.sidecar)["ROLLCALL_CHIEF"] == "train-0.rollcall-train"


def test_flags_go_to_whichever_container_reads_them():
    result = Injected(job(), flags=[
        "--image", "registry.example/rollcall@sha256:01", "--token-secret", "shared",
        "--on-failure", "stop", "--verbose", "--lost-after=60", "--linger=20s", "--num-nodes=6",
        "--report=/out/$(x).json", "--trainer=a", "--trainer=b", "--job=no"])
    pod = result.pod
    assert {each["image"] for each in pod.init.values()} == {"registry.example/rollcall@sha256:01"}
    assert result.all("Secret") == []
    assert pod.volumes["rollcall-token"]["secret"] == {"secretName": "shared"}
    assert variables(pod.trainer) == {
        "ROLLCALL_URL": "http://127.0.0.1:7655", "ROLLCALL_ON_FAILURE": "stop",
        "ROLLCALL_VERBOSE": "true", "ROLLCALL_LINGER": "20s", "ROLLCALL_REPORT": "/out/$$(x).json"}
    assert variables(pod.sidecar) == {
        **variables(Injected(job()).pod.sidecar), "ROLLCALL_LOST_AFTER": "60",
        "ROLLCALL_LINGER": "20s", "ROLLCALL_NUM_NODES": "6", "ROLLCALL_TRAINER": "a,b",
        "ROLLCALL_JOB": "no"}


def test_the_shells_own_variables_are_not_passed_on():
    result = Injected(job(), env={"ROLLCALL_TOKEN": "hidden", "ROLLCALL_JOB": "hidden",
                                  "ROLLCALL_IMAGE": "mine"})
    assert "hidden" not in result.text and result.pod.sidecar["image"] == "mine"


@pytest.mark.parametrize("flag, reason", [
    ("--token=x", "from Secrets"), ("--namespace=lab", "give this to kubectl"),
    ("--on-failure=never", "expected wait|stop"), ("--token-secret=My Token", "a Secret's name"),
    ("--image=a\nb", "control characters"), ("--url=x", "no such flag")])
def test_bad_flags(flag, reason):
    assert reason in refusal(job(), flags=[flag], status=2)


@pytest.mark.parametrize("flags, secret", [([], "rollcall-collector"),
                                           (["--collector-secret=ours"], "ours")])
def test_a_collectors_token_comes_from_a_secret_that_may_be_missing(flags, secret):
    given = variables(Injected(job(), flags=["--collector=http://c:7655", *flags]).pod.sidecar)
    assert given["ROLLCALL_COLLECTOR"] == "http://c:7655"
    assert given["ROLLCALL_COLLECTOR_TOKEN"] == {
        "secretKeyRef": {"name": secret, "key": "token", "optional": True}}


def test_the_users_settings_for_the_sidecar_win():
    own = {"image": "mine", "imagePullPolicy": "Always", "args": ["serve", "--subdomain", "pods"],
           "resources": {"requests": {"memory": "1Gi"}}, "livenessProbe": PROBE}
    state = {"name": "rollcall-state", "persistentVolumeClaim": {"claimName": "state"}}
    token = {"name": "rollcall-token", "secret": {"secretName": "mine"}}
    result = Injected(
        job(volumes=[state, token], **own_sidecar(
            **own, env=env(ROLLCALL_MAX_STATE="128Mi", ROLLCALL_NUM_NODES="4"),
            securityContext={"runAsUser": 1234})),
        flags=["--image=theirs", "--token-secret=theirs"])
    pod, given = result.pod, variables(result.pod.sidecar)
    assert own.items() <= pod.sidecar.items()
    assert (given["ROLLCALL_MAX_STATE"], given["ROLLCALL_NUM_NODES"]) == ("128Mi", "4")
    assert "ROLLCALL_SUBDOMAIN" not in given
    assert pod.sidecar["securityContext"] == {**DEFINITION.sidecar["securityContext"],
                                              "runAsUser": 1234}
    assert pod.spec["volumes"][:2] == [state, token] and result.all("Secret") == []
    for field in "image", "imagePullPolicy", "resources", "securityContext":
        assert pod.init["install-rollcall"][field] == pod.sidecar[field]
    for kept in "image mine", "Secret mine", "ROLLCALL_NUM_NODES=4", "--subdomain=pods":
        assert f"keeping its own {kept}, in place of" in result.notes


def test_what_the_pod_had_stays_in_order_after_the_sidecar():
    trainer = container(command=["bash", "-c"], args=["a && b"], env=env(A="1"),
                        volumeMounts=[{"name": "data", "mountPath": "/data"}])
    pod = Injected(job(trainer, initContainers=[container("fetch")],
                       volumes=[{"name": "data", "emptyDir": {}}])).pod
    assert list(pod.init) == ["rollcall", "install-rollcall", "fetch"]
    assert pod.init["fetch"] == container("fetch") and list(pod.volumes)[0] == "data"
    assert (pod.trainer["command"], pod.trainer["args"]) == ([*PREFIX, "bash", "-c"], ["a && b"])
    assert pod.trainer["env"][0] == trainer["env"][0] and "/data" in mounts(pod.trainer)


@pytest.mark.parametrize("command", [None, []])
def test_without_a_command_it_says_what_to_add(command):
    result = Injected(job(container(command=command, args=["--epochs=3"])))
    assert re.search(r"line 12: Job train: .* add command: \[/opt/rollcall/rollcall, run, --, ",
                     result.notes)
    assert (result.pod.trainer["command"], result.pod.trainer["args"]) == (command, ["--epochs=3"])
    assert "/opt/rollcall" in mounts(result.pod.trainer)


@pytest.mark.parametrize("command, is_wrapped", [
    ([*PREFIX, "train"], True), (["tini", "--", "rollcall", "run", "--verbose", "--", "x"], True),
    (["sh", "-c", "pip install x\nexec /opt/rollcall/rollcall run -- train"], True),
    (["sh", "-c", "# rollcall run -- goes in front\ntrain"], False), (["rollcall", "wait"], False)])
def test_a_command_is_never_wrapped_twice(command, is_wrapped):
    pod = Injected(job(container(command=command))).pod
    assert pod.trainer["command"] == ([] if is_wrapped else PREFIX) + command


def test_among_several_containers_the_user_chooses():
    manifest = job(container("logs"), container("trainer"))
    assert "say with --container which of these trains: logs, trainer" in refusal(manifest)
    assert 'no training pod has one named "typo"' in refusal(job(), flags=["--container=typo"])
    result = Injected(manifest, job(container("main"), metadata={"name": "b"}),
                      flags=["--container=trainer"])
    assert [each["command"][:3] == PREFIX for pod in result.pods
            for each in pod.spec["containers"]] == [False, True, True]
    assert result.pods[0].spec["containers"][0] == container("logs")
    assert Injected(result.text).text == result.text


def test_on_the_hosts_network_loopback_is_not_trusted():
    pod = Injected(job(hostNetwork=True), flags=["--listen=:7700"]).pod
    assert variables(pod.sidecar)["ROLLCALL_TRUST_LOOPBACK"] == "false"
    assert pod.sidecar["ports"] == [{"name": "rollcall", "containerPort": 7700}]
    assert variables(pod.trainer) == {"ROLLCALL_URL": "http://127.0.0.1:7700",
                                      "ROLLCALL_TOKEN_FILE": "/etc/rollcall/token"}
    assert mounts(pod.trainer)["/etc/rollcall"] == "rollcall-token"
    assert pod.spec["dnsPolicy"] == "ClusterFirstWithHostNet"


def test_a_token_of_the_users_own_replaces_the_secret():
    source = {"secretKeyRef": {"name": "mine", "key": "rollcall"}}
    result = Injected(job(hostNetwork=True,
                          **own_sidecar(env=[{"name": "ROLLCALL_TOKEN", "valueFrom": source}])))
    assert result.all("Secret") == [] and "rollcall-token" not in result.pod.volumes
    for each in result.pod.sidecar, result.pod.trainer:
        assert variables(each)["ROLLCALL_TOKEN"] == source
        assert "ROLLCALL_TOKEN_FILE" not in variables(each)


def test_a_guaranteed_pod_is_told_how_to_stay_so():
    trainer = container(resources={"limits": {"cpu": 8, "memory": "8Gi"}})
    advice = re.search(r"Guaranteed class; .* initContainers: (.*)", Injected(job(trainer)).notes)
    result = Injected(job(trainer, initContainers=[yaml.safe_load(advice[1])]))
    assert result.notes == ""
    for each in result.pod.init.values():
        assert each["resources"] == {"limits": {"cpu": "200m", "memory": "256Mi"}}


@pytest.mark.parametrize("manifests, line, reason", [
    ([job(spec={"completions": None})], "parallelism", "needs completions"),
    ([job(spec={"completions": "3"})], "completions", "expected a whole number"),
    ([job(spec={"completions": 70000, "parallelism": 70000})], "completions", "1 to 65536 pods"),
    ([job(container(command="train"))], "command", "expected a list, got a single value"),
    ([job(container(env={"A": "1"}))], "A:", "env: expected a list, got a mapping"),
    ([job(containers=[])], "containers", "with a container in it"),
    ([job(container("rollcall"))], "name: rollcall", "go under initContainers"),
    ([job(hostNetwork="yes")], "hostNetwork", "expected true or false"),
    ([job(hostNetwork=True, dnsPolicy="Default")], "dnsPolicy", "ClusterFirstWithHostNet"),
    ([job(container(ports=[{"containerPort": 7655}]))], "7655", "another with --listen"),
    ([job(container(volumeMounts=[{"name": "x", "mountPath": "/opt/rollcall"}]))], "name: x",
     "mount this elsewhere"),
    ([job(**own_sidecar(args=["--verbose"]))], "--verbose", "must start with serve"),
    ([job(**own_sidecar(args=["serve", "--listen=127.0.0.1:1"]))], "name: rollcall",
     "a fixed port"),
    ([job(subdomain="pods"), service("pods", clusterIP=None)], "containers", "clusterIP: None"),
    ([job(container(readinessProbe=PROBE, env=BARRIER), subdomain="pods"), service("pods")],
     "httpGet", "publishNotReadyAddresses")])
def test_a_refusal_names_the_line_and_spares_the_rest(manifests, line, reason):
    text = text_of(job(metadata={"name": "fine"}), *manifests)
    result = Injected(text)
    found = re.fullmatch(r"rollcall: standard input, line (\d+): Job train: (.*)\n", result.notes)
    assert line in text.splitlines()[int(found[1]) - 1] and reason in found[2]
    assert result.objects[-len(manifests):] == manifests and "/opt/rollcall" in result.text
    assert [each["metadata"]["name"] for each in result.all("Secret")] == ["rollcall-fine"]
    if len(manifests) == 1:
        assert reason in refusal(*manifests)


def test_files_are_read_in_order_and_named_in_a_refusal(tmp_path):
    (tmp_path / "service.yaml").write_text(text_of(service("pods")))
    (tmp_path / "plain.yaml").write_text(text_of(job(spec={"completions": "x"})))
    done = rollcall("inject", "-", "service.yaml", input=text_of(job(subdomain="pods")),
                    cwd=tmp_path)
    kinds = [each["kind"] for each in yaml.safe_load_all(done.stdout)]
    assert kinds == ["Secret", "Job", "Service"]
    for name, words in ("plain.yaml", "plain.yaml, line 7: "), ("absent", "cannot read absent"):
        done = rollcall("inject", name, cwd=tmp_path)
        assert (done.returncode, done.stdout) == (1, "") and words in done.stderr
