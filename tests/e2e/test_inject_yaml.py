"""`rollcall inject` on YAML and JSON as people write and save them."""

import json
import subprocess

import pytest
import yaml

from harness import BASE_ENV, BINARY
from manifests import (EXAMPLES, PREFIX, Injected, container, job, refusal, service, text_of,
                       variables)

NO_SECRET = ["--token-secret=shared"]
HEAD = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: train}\n"
SPEC = """\
spec:
  completionMode: Indexed
  template:
    spec:
      containers:
        - {name: trainer, command: [train]}
"""
VALUES = r"""
values:
  quoted: ["010", 'no', "1e3", "null", '', "~", "12:30", "2024-01-01", "<<", " padded "]
  plain: [010, no, 0x1F, 1_000, 1.50, .inf, ~, null, 12:30, 2024-01-01T00:00:00Z, -1, a:b]
  tagged: [!!str 010, !!int "7", !!float 1, !!binary aGk=, !!null ""]
  empty: {nothing: , list: [], mapping: {}}
  escapes: "\0 \t \e \u2028 \x85 \U0001F600 é \\ \" #"
  folded plain: one
    two

    three
  literal: |
    if true; then
    TABecho "# a tab, and a space at the end"SPACE
    fi
  kept: |+
    text

  stripped: >-
    one
    two

      indented
    three
  indented: |2
      four
    two
  ? explicit key
  : 1
  7: a number as a key
  long: LONG
""".replace("TAB", "\t").replace("SPACE", " ").replace("LONG", "word  " * 100)


def inject_bytes(data):
    return subprocess.run([BINARY, "inject", *NO_SECRET, "-"], input=data, env=BASE_ENV,
                          capture_output=True, check=True).stdout


def test_every_value_keeps_its_type():
    text = HEAD + SPEC + VALUES
    assert repr(Injected(text).one("Job")["values"]) == repr(yaml.safe_load(text)["values"])


def test_documents_that_do_not_change_keep_their_comments_and_layout():
    before = "# Settings\nkind:    ConfigMap  # aligned\ndata:\n    é: |+\n      b\n\n"
    after = "# Source: empty.yaml\n---\nkind: Other\nlist: [ 1,2 ]\n...\n# The end\n"
    result = Injected(before, HEAD + SPEC, after)
    assert result.text.startswith(before + "---\n") and result.text.endswith("---\n" + after)


def test_the_top_of_a_second_file_does_not_join_the_last_value_of_the_first(tmp_path):
    (tmp_path / "a").write_text("kind: A\ntext: |+\n  a\n")
    (tmp_path / "b").write_text("\n  # comment\n---\nkind: B")
    (tmp_path / "c").write_text("%YAML 1.1\n---\nkind: C\n")
    printed = subprocess.check_output([BINARY, "inject", "a", "b", "c", "a"], cwd=tmp_path)
    first = {"kind": "A", "text": "a\n"}
    assert list(yaml.safe_load_all(printed)) == [first, {"kind": "B"}, {"kind": "C"}, first]


def test_what_shares_an_anchor_with_a_changed_part_does_not_change():
    text = """\
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels: &labels {app: train}
spec:
  completionMode: Indexed
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - &trainer
          name: trainer
          image: &image trainer:1
          command: &command [python, train.py]
          env: &env [{name: A, value: "010"}]
          volumeMounts: &mounts []
        - {name: logs, image: *image, command: *command, env: *env, volumeMounts: *mounts}
      initContainers:
        - <<: *trainer
          name: warm-up
"""
    given = yaml.safe_load(text)
    pod = given["spec"]["template"]["spec"]
    result = Injected(text, flags=["--container=trainer"])
    assert result.one("Job")["metadata"] == given["metadata"]
    assert result.pod.spec["containers"][1] == pod["containers"][1]
    assert result.pod.init["warm-up"] == pod["initContainers"][0]
    assert result.pod.trainer["command"] == [*PREFIX, "python", "train.py"]
    assert result.pod.labels.items() > {"app": "train"}.items()
    assert "&image" in result.text and "*image" in result.text


def test_merged_fields_are_read_and_extended():
    result = Injected(HEAD + """\
x-first: &first {command: [first], env: [{name: A, value: a}]}
x-second: &second {command: [second], image: trainer}
x-size: &size {completionMode: Indexed, completions: 010, parallelism: 8.0}
spec:
  <<: *size
  template:
    spec:
      containers:
        - name: trainer
          command: [first]
          <<: [*first, *second]
""")
    assert variables(result.pod.sidecar)["ROLLCALL_NUM_NODES"] == "8"
    assert result.pod.trainer["command"] == [*PREFIX, "first"]
    assert list(variables(result.pod.trainer)) == ["A", "ROLLCALL_URL"]
    assert result.one("Job")["x-first"]["command"] == ["first"]
    # kubectl lets a merge key override the keys before it.
    assert result.text.index("<<: [") < result.text.index("/opt/rollcall/rollcall")


def test_roles_that_are_one_anchor_are_each_wrapped_once():
    result = Injected((EXAMPLES / "pytorchjob.yaml").read_text())
    master, worker = result.pods
    assert master.trainer["command"] == [*PREFIX, "torchrun", "train.py"]
    assert master.spec == worker.spec


@pytest.mark.parametrize("spell", [
    json.dumps, lambda value: json.dumps(value, indent="\t", ensure_ascii=False),
    lambda value: json.dumps(value, separators=",:").replace("/", r"\/"),
    lambda value: yaml.safe_dump(value, default_flow_style=True)],
    ids=["json", "tabs", "compact", "flow"])
def test_json_and_flow_style_give_the_same_as_block_style(spell):
    words = ["😀", "a\u2028b\x85c\x7f", "no", "010", "a: b", "", "x #y", "\\u"]
    manifest = job(container(args=words))
    result = Injected(spell(manifest), flags=NO_SECRET)
    assert result.objects == Injected(manifest, flags=NO_SECRET).objects
    assert not result.text.startswith("{")


def test_json_objects_may_follow_each_other():
    objects = [service("pods"), job(subdomain="pods"), job(spec={"parallelism": "x"})]
    lines = [json.dumps(each) + "\n" for each in objects]
    assert [each["kind"] for each in Injected("".join(lines[:2])).objects] == [
        "Service", "Secret", "Job"]
    assert "line 3: " in Injected("".join(lines)).notes


def test_a_list_stays_one():
    items = [job(subdomain="pods"), service("pods"), job(metadata={"name": "b"})]
    result = Injected({"kind": "List", "items": items}, flags=NO_SECRET).one("List")
    assert result["items"] == Injected(*items, flags=NO_SECRET).objects


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode(), lambda text: text.encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"), lambda text: text.rstrip().encode(),
    lambda text: text.replace("---\n", "---\n\ufeff").encode()],
    ids=["crlf", "bom", "utf-16", "no last newline", "joined files with boms"])
def test_a_file_as_it_is_saved(save):
    text = text_of(service("pods"), HEAD + SPEC + "script: |\n  é\n  b\n")
    assert inject_bytes(save(text)) == inject_bytes(text.encode())


@pytest.mark.parametrize("text, words", [
    ("", "it is empty"),
    ("Error: no such chart, so here is a sentence\n- a\n", "not valid YAML or JSON"),
    ("kind: A\n---\njust words\n", "line 3: expected a Kubernetes object"),
    ("[]", "expected a Kubernetes object"),
    ("a: 1\nb:\n\t- c\n", "line 3: not valid YAML or JSON"),
    ("a: 1\nb: \x01\n", "line 2: not valid YAML or JSON"),
    ('{"a": 1,\n "b": [}', "line 2: not valid YAML or JSON"),
    ("a: &a 1\n---\nb: *a\n", "line 3: *a: no such anchor"),
    ("a: &a [*a]\n", "line 1: *a: no such anchor"),
    (HEAD + SPEC.replace("[train]}", "[train], <<: {command: [other]}}"),
     "line 9: Job train: this <<"),
    ("a: " + "[" * 100000, "more than 100 levels"),
    ('{"a":' * 100000, "more than 100 levels"),
    ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
     "more than 100 levels"),
    ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)),
     "with each alias written out"),
    ("kind: List\nitems:\n- &job\n  " + (HEAD + SPEC).replace("\n", "\n  ") + "\n"
     + "- *job\n" * 5000, "more than 5000 pod templates"),
    ("#" * (16 * 1024 * 1024 + 1), "longer than 16777216 bytes")],
    ids=lambda value: value[:30])
def test_input_that_is_broken_or_too_large(text, words):
    assert words in refusal(text)
