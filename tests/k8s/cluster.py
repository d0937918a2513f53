"""Talks to the cluster that tests/testbed/k8s-up.sh started around this test run."""

import functools
import json
import os
import re
import secrets
import subprocess
import tarfile
import tempfile
import time
import urllib.request
from pathlib import Path

import yaml

from harness import ROOT

K8S = ROOT / "k8s"
PATIENCE = 120
# The cluster has no registry, so local images stand in for the examples' public ones.
STAND_INS = [{"name": "busybox", "newName": "localhost/busybox", "newTag": "test"},
             {"name": "curlimages/curl", "newName": "localhost/curl", "newTag": "test"}]


def eventually(condition):
    """Like harness.until, but gently: each try may start a kubectl."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(1)
    return result


def kubectl(*args, stdin=None, check=True):
    # Never whichever cluster the user's own configuration names.
    assert os.environ.get("KUBECONFIG") == "/run/k8s/kubeconfig", "run these with make test-k8s"
    done = subprocess.run(["kubectl", *map(str, args)], input=stdin, capture_output=True,
                          text=True, timeout=PATIENCE)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done.stdout


def render(directory):
    return list(yaml.safe_load_all(kubectl("kustomize", directory)))


def unpack_image(root):
    """Unpacks the one layer of the image that the cluster loaded, and returns its settings."""
    with tarfile.open(os.environ["IMAGES"]) as image:
        [manifest] = json.load(image.extractfile("manifest.json"))
        [layer] = manifest["Layers"]
        with tarfile.open(fileobj=image.extractfile(layer)) as files:
            files.extractall(root)
        return json.load(image.extractfile(manifest["Config"]))["config"]


@functools.cache
def binary():
    """The image's own rollcall. The cluster's directory is removed when the cluster ends."""
    root = Path(tempfile.mkdtemp(dir="/run/k8s/tmp"))
    unpack_image(root)
    return root / "rollcall"


def inject(text, *flags):
    done = subprocess.run([binary(), "inject", *flags, "-"], input=text, capture_output=True,
                          text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def example(name):
    text = (K8S / "examples" / name).read_text()
    return yaml.safe_load(re.sub(r"image: \S+", "image: localhost/busybox:test", text))


def with_script(template, script):
    template["spec"]["containers"][0].update(command=["sh", "-c"], args=[script])
    return template


def injected(manifest, *flags):
    return list(yaml.safe_load_all(inject(yaml.safe_dump(manifest), *flags)))


def job_patch(*changes):
    """A kustomize patch of the Job, from (JSON pointer, value) pairs."""
    operations = [{"op": "add", "path": path, "value": value} for path, value in changes]
    return {"target": {"kind": "Job"}, "patch": json.dumps(operations)}


class Pod:
    def __init__(self, namespace, record):
        self.kubectl = namespace.kubectl
        self.token = namespace.token
        self.record = record
        self.name = record["metadata"]["name"]
        self.ip = record["status"].get("podIP")

    def status(self, container):
        status = self.record["status"]
        listed = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        return next((each for each in listed if each["name"] == container), {"state": {}})

    def log(self, container):
        return self.kubectl("logs", self.name, "-c", container, check=False)

    def exec(self, container, *command, check=True):
        return self.kubectl("exec", self.name, "-c", container, "--", *command, check=check)

    def fetch(self, path, body=None):
        request = urllib.request.Request(f"http://{self.ip}:7655{path}",
                                         body and json.dumps(body).encode(),
                                         {"Authorization": f"Bearer {self.token}"})
        with urllib.request.urlopen(request, timeout=PATIENCE) as response:
            return response.read()

    def json(self, path, body=None):
        return json.loads(self.fetch(path, body))

    def sidecar_pid(self):
        """/proc shows this cluster's processes alone, and each one's mounts name its pod."""
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if ((process / "cmdline").read_bytes().startswith(b"/rollcall\0serve\0")
                        and self.record["metadata"]["uid"] in (process / "mountinfo").read_text()):
                    return int(process.name)
            except OSError:
                continue
        return None


class Namespace:
    """Enforces a level of Pod Security, and holds the token's Secret."""

    def __init__(self, directory, level="restricted"):
        self.directory = directory
        self.name = f"test-{secrets.token_hex(4)}"
        self.token = secrets.token_hex(16)
        labels = {f"pod-security.kubernetes.io/{mode}": level for mode in ("enforce", "warn")}
        self.create(
            {"apiVersion": "v1", "kind": "Namespace",
             "metadata": {"name": self.name, "labels": labels}},
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "rollcall-token"},
             "stringData": {"token": self.token}})
        eventually(lambda: self.kubectl("get", "serviceaccount", "default", check=False))

    def kubectl(self, *args, **options):
        return kubectl("--namespace", self.name, *args, **options)

    def create(self, *objects, dry_run="none"):
        return self.kubectl("create", "--warnings-as-errors", f"--dry-run={dry_run}", "-f", "-",
                            stdin=yaml.safe_dump_all(objects))

    def deploy(self, example, *patches):
        """Applies a committed example through an overlay, as a user would."""
        source = K8S / "examples" / example
        if source.is_file():
            injected = inject(source.read_text(), "--token-secret=rollcall-token")
            source = self.directory / example
            source.write_text(injected)
        base = os.path.relpath(source, self.directory)
        (self.directory / "kustomization.yaml").write_text(
            json.dumps({"resources": [base], "images": STAND_INS, "patches": patches}))
        self.kubectl("apply", "--warnings-as-errors", "-k", self.directory)

    def pods(self, prefix=""):
        """In order of name, which for an Indexed Job of under ten pods is the order of rank."""
        records = json.loads(self.kubectl("get", "pods", "-o", "json"))["items"]
        return [Pod(self, each) for each in records if each["metadata"]["name"].startswith(prefix)]

    def await_pods(self, count, container, state, prefix=""):
        def reached():
            pods = [pod for pod in self.pods(prefix) if state in pod.status(container)["state"]]
            return len(pods) == count and pods

        return eventually(reached)

    def await_job(self, name, outcome):
        def ended():
            true = self.kubectl("get", "job", name, "-o",
                                'jsonpath={.status.conditions[?(@.status=="True")].type}')
            return {"Complete", "Failed"} & set(true.split())

        assert eventually(ended) == {outcome}

    def explain(self):
        logs = [self.kubectl("logs", pod.name, "--all-containers", "--prefix", "--tail=30",
                             "--ignore-errors", check=False) for pod in self.pods()]
        return "".join([self.kubectl("get", "pods,events", check=False), *logs])
