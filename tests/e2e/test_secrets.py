"""Secrets in a job's output stay in its own log, and reach nothing that rollcall keeps or says."""

import json
import sys

import pytest

from harness import rollcall
from job import status_of

SECRET = "Zq8xw2LmP4vt7Rk1Ns"
MASKED = [
    "cannot reach postgres://ml:{}@db:5432/runs", "https://user:a/b@{}@host/x", "PGPASSWORD={}",
    "+ export WANDB_API_KEY={}", "AWS_SECRET_ACCESS_KEY='{}' aws s3 cp", "bad token hf_{}",
    "{{'api_key': '{}', 'lr': 0.1}}", '{{"password": "two words {}"}}', "login --token {} failed",
    "Authorization: Bearer {}", "https://s3/x?X-Amz-Signature={}&b=1", "key sk-proj-{}",
    "https://blob/x?sv=1&sig={}", "Config(hf_token={}, lr=3)", "HF_TOKEN: {}", "password = {}",
    "['train', '--api-key', '{}']", "password: {}", "apiKey: {}", "os.environ['HF_TOKEN'] = '{}'",
    'token: str = "{}"', "token=b'{}'", '{{\\"password\\": \\"{}\\"}}', "('X-Api-Key', '{}')",
    "Pwd={};", "PASSWORD=Ab3&{}", "Illegal header value b'Bearer {}'", "https://{}@github.com/a",
    "https://maps/x?key={}", "curl -u bob:{}", "Cookie: session={}", "['wandb', 'login', '{}']",
]
KEPT = [
    "max_tokens=4096000 pad_token='<|endoftext|>'", "KeyError: 'model.embed_tokens.weight'",
    "http://host:8080/a@b", "key=layers.0.attention", "TOKEN_FILE=/etc/hf/token",
    "no module hf_transfer_and_other_things", "Unexpected token: something",
    "/data/sk-SK_corpus_2024_train_shard_0001.parquet", "first_pass=True", "use_auth_token=False",
    "Authorization: failed for user bob", "the password is wrong", "token 128000 is unknown",
    "tokenizer=meta-llama/Llama-3-8B",
]


def report_of(tmp_path, *command, env=None):
    done = rollcall("run", "--report", "report", "--snapshot-on-exit", "snapshot", "--", *command,
                    env={"HOME": str(tmp_path), **(env or {})}, cwd=tmp_path)
    ours = [line for line in done.stderr.splitlines() if " rollcall: " in line]
    files = [path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()]
    assert SECRET not in "".join(ours + files)
    return done.stderr, json.loads((tmp_path / "report").read_text())


def raising(text):
    return sys.executable, "-c", "import sys; raise ValueError(sys.argv[1])", text


@pytest.mark.parametrize("text", MASKED)
def test_a_secret_is_masked_by_its_shape(tmp_path, text):
    log, report = report_of(tmp_path, *raising(text.format(SECRET)))
    assert f"ValueError: {text.format(SECRET)}\n" in log
    assert "***" in report["summary"]


@pytest.mark.parametrize("text", KEPT)
def test_what_only_looks_like_one_is_kept(tmp_path, text):
    assert text in report_of(tmp_path, *raising(text))[1]["summary"]


@pytest.mark.parametrize("command, env", [
    (raising(f"{SECRET} was refused"), {"MY_API_KEY": SECRET}),
    (("sh", "-c", 'set -x; : curl -u "me:$DB_PASSWORD"; exit 1'), {"DB_PASSWORD": SECRET}),
    ((sys.executable, "-c", "import os; e = os.environ; e['A_TOKEN'] = e['X']; int(e['X'])"),
     {"X": SECRET})])
def test_a_variables_value_is_masked_wherever_it_stands(tmp_path, command, env):
    log, report = report_of(tmp_path, *command, env=env)
    assert SECRET in log and "***" in json.dumps(report)


def test_explain_masks_a_log():
    done = rollcall("explain", "-", input='Traceback (most recent call last):\n'
                    f'  File "a.py", line 1, in f\nOSError: ftp://me:{SECRET}@host\n')
    assert "ftp://me:***@host" in done.stdout and SECRET not in done.stdout


def test_a_posted_detail_is_masked(new_job):
    sidecar = new_job(1).sidecar(0)
    sidecar.post("/v1/task/exit", {"code": 1, "detail": f"PASSWORD={SECRET}"})
    assert sidecar.get("/v1/roster").json["first_failure"]["detail"] == "PASSWORD=***"


def test_errors_that_differ_only_in_their_secrets_stay_different(new_job, tmp_path):
    job = new_job(2, flags=["--report", "report"])
    runs = [job.run(rank, f'{sys.executable} -c "raise ValueError(\'password={word}\')"')
            for rank, word in enumerate(["first-one", "second-one"])]
    assert [status_of(run) for run in runs] == [1, 1]
    assert json.loads((tmp_path / "report").read_text())["cause"]["count"] == 1
