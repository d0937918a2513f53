"""Manifests to give `rollcall inject`, and ways to look at what it prints."""

import yaml

from harness import ROOT, rollcall

EXAMPLES = ROOT / "k8s/examples"
PREFIX = ["/opt/rollcall/rollcall", "run", "--"]
BARRIER = [{"name": "ROLLCALL_ENV", "value": "torchrun"}]


def text_of(*manifests):
    return "---\n".join(each if isinstance(each, str) else yaml.safe_dump(each, sort_keys=False)
                        for each in manifests)


class Injected:
    """One successful run. It also checks that a second run over its output changes nothing."""

    def __init__(self, *manifests, flags=(), env=None):
        done = rollcall("inject", *flags, "-", input=text_of(*manifests), env=env)
        assert done.returncode == 0, done.stderr
        self.text, self.notes = done.stdout, done.stderr
        self.objects = [each for each in yaml.safe_load_all(self.text) if each]
        assert rollcall("inject", *flags, "-", input=self.text).stdout == self.text

    def all(self, kind):
        return [each for each in self.objects if each["kind"] == kind]

    def one(self, kind):
        [only] = self.all(kind)
        return only

    @property
    def pods(self):
        return list(templates_in(self.objects))

    @property
    def pod(self):
        [only] = self.pods
        return only


class Pod:
    def __init__(self, template):
        self.spec = template["spec"]
        self.labels = template.get("metadata", {}).get("labels", {})
        self.volumes = by_name(self.spec.get("volumes", []))
        self.init = by_name(self.spec.get("initContainers", []))
        self.sidecar = self.init.get("rollcall")
        self.trainer = self.spec.get("containers", [None])[0]


def templates_in(node):
    if isinstance(node, dict) and "containers" in (node.get("spec") or {}):
        yield Pod(node)
    elif isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from templates_in(child)


def refusal(*manifests, flags=(), status=1):
    done = rollcall("inject", *flags, "-", input=text_of(*manifests))
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    [line] = done.stderr.splitlines()
    return line


def by_name(items):
    named = {item["name"]: item for item in items}
    assert len(named) == len(items)
    return named


def variables(container):
    return {name: item.get("value", item.get("valueFrom"))
            for name, item in by_name(container.get("env", [])).items()}


def mounts(container):
    return {item["mountPath"]: item["name"] for item in container.get("volumeMounts", [])}


def example(name):
    return yaml.safe_load((EXAMPLES / name).read_text())


def container(name="trainer", **fields):
    return {"name": name, "image": "trainer", "command": ["torchrun", "train.py"], **fields}


def template(*containers, **pod):
    return {"spec": {"containers": list(containers) or [container()], **pod}}


def job(*containers, metadata=None, spec=None, **pod):
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata or {"name": "train"},
            "spec": {"completionMode": "Indexed", "completions": 3, "parallelism": 3,
                     "template": template(*containers, **pod), **(spec or {})}}


def service(name, namespace=None, **spec):
    return {"apiVersion": "v1", "kind": "Service",
            "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
            "spec": {"clusterIP": "None", **spec}}
