"""With no token given, a job's members find each other, and strangers get nothing."""

import http.server
import json
import os
import socket
import subprocess
import sys
import threading

import pytest

from harness import BINARY, PATIENCE, Client, rollcall, until
from job import PROTOCOL, pause_until, roster_of, status_of
from proofs import hello_path, keyed_hash, request_proof

NOBODY = 65534
ELSEWHERE = "127.0.0.2"  # Only 127.0.0.1 counts as this host.
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acts as another user")


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def job(new_job, home):
    job = new_job(2, env_targets="")
    job.variables = {"HOME": str(home), "ROLLCALL_JOB_UID": "uid"}
    return job


def secret_in(home):
    return home / ".config/rollcall/secret"


def records_in(home):
    return sorted(home.glob(".local/state/rollcall/*.json"))


def as_nobody(port, method, path, body=""):
    """The status and body that another user gets. It is that user who makes the socket."""
    script = (f"import http.client, os; import encodings.idna; os.setuid({NOBODY})\n"
              f"c = http.client.HTTPConnection('127.0.0.1', {port})\n"
              f"c.request({method!r}, {path!r}, {body!r})\n"
              "r = c.getresponse(); print(r.status, r.read().decode())")
    status, text = subprocess.check_output([sys.executable, "-c", script], text=True).split(" ", 1)
    return int(status), text


def running(job, script=None, *flags):
    """Returns the runs, and a client of the chief, once all have met."""
    runs = [job.run(rank, script or pause_until("go"), *flags) for rank in range(job.size)]
    runs[0].await_listening()
    until(lambda: roster_of(runs[0])["complete"])
    return runs


@needs_root
@pytest.mark.parametrize("method, path", [("GET", "/v1/diagnosis"), ("GET", "/v1/snapshot"),
                                          ("POST", "/v1/task/exit"), ("POST", "/v1/runs")])
def test_another_user_of_the_host_is_refused(job, method, path):
    runs = running(job, None, "--on-failure", "stop")
    for run in runs:
        status, text = as_nobody(run.await_listening().port, method, path, '{"code": 1}')
        assert status == 403 and "only the user who started" in text
    job.touch("go")
    assert [status_of(run) for run in runs] == [0, 0]


@needs_root
@pytest.mark.parametrize("flags, env, status", [
    ([], {}, 403), (["--trust-loopback"], {}, 200), ([], {"KUBERNETES_SERVICE_HOST": "k"}, 200)])
def test_all_of_loopback_is_trusted_only_in_a_pod_or_by_flag(start, flags, env, status):
    sidecar = start(*flags, env=env)
    assert as_nobody(sidecar.port, "GET", "/v1/runs")[0] == status
    assert as_nobody(sidecar.port, "GET", "/livez")[0] == 200


def test_the_jobs_token_follows_from_the_secret_and_the_job(job, home):
    chief, _ = running(job)
    assert secret_in(home).stat().st_mode & 0o777 == 0o600
    secret = secret_in(home).read_text()
    for uid, status in (("uid", 200), ("another", 401)):
        client = Client(chief.port, keyed_hash(secret, "token", "bert", uid))
        assert client.get("/v1/runs", source=ELSEWHERE).status == status


def test_the_command_posts_progress_as_the_manual_shows(job):
    chief, _ = running(job, 'curl -fsS -H "Authorization: Bearer $ROLLCALL_TOKEN" '
                            '-d \'{"step": 120}\' "$ROLLCALL_URL/v1/task/progress"; '
                       + pause_until("go"))
    until(lambda: (chief.get("/v1/runs/bert").json["progress"] or {}).get("step") == 120)


def test_a_proof_is_good_once_and_for_one_chief(new_job):
    job = new_job(2)
    chief = job.sidecar(0, "--token", "t")
    challenge, proof = chief.get(hello_path("t", "bert", nonce="fresh")).text.split()
    assert proof == keyed_hash("t", "welcome", "fresh", challenge)

    def ask(count, token="t"):
        header = request_proof(token, challenge, 7, count)
        return chief.get("/v1/runs", headers={"X-Rollcall-Proof": header}).status

    assert [ask(2), ask(2), ask(1), ask(9, "wrong"), ask(3)] == [200, 401, 401, 401, 200]
    chief.stop()
    chief = job.sidecar(0, "--token", "t")
    assert ask(4) == 401


def test_a_caller_without_the_token_gets_nothing_to_guess_it_from(new_job):
    chief = new_job(2).sidecar(0, "--token", "t")
    assert "token is wrong" in chief.get(hello_path("wrong", "bert")).refusal(401)
    assert chief.post("/v1/roster/check-in", {"protocol": PROTOCOL}).status == 401


@pytest.mark.parametrize("token", ["", "the-given-token"])
@pytest.mark.parametrize("status, answer", [(200, f"{'a' * 32} {'b' * 64}\n"), (200, ""),
                                            (200, "<html>"), (404, "no such page")])
def test_another_program_on_the_chiefs_port_learns_nothing(job, home, token, status, answer):
    heard = []

    class Impostor(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.requestline}\n{self.headers}")
            self.send_response(status)
            self.send_header("Content-Length", len(answer))
            self.end_headers()
            self.wfile.write(answer.encode())

        do_POST = do_GET

    with http.server.HTTPServer(("127.0.0.1", job.port), Impostor) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run = job.run(1, "touch began; echo private >&2; exit 3", "--wait-timeout", "10m",
                      token=token)
        assert status_of(run) == 3
        server.shutdown()
    token = token or keyed_hash(secret_in(home).read_text(), "token", "bert", "uid")
    assert heard and all(request.startswith("GET /v1/roster/hello?") for request in heard)
    assert token not in "".join(heard)
    assert "another program" in run.log


def test_tasks_that_start_at_once_agree_on_one_secret(new_job, home):
    job = new_job(24, env_targets="")
    job.variables = {"HOME": str(home)}
    chief, *_ = running(job)
    assert [path.name for path in secret_in(home).parent.iterdir()] == ["secret"]
    until(lambda: records_in(home))
    assert len(records_in(home)) == 1


def break_home(home, how):
    if how == "unwritable":
        (home / ".config").touch()
        (home / ".local").touch()
        return
    secret_in(home).parent.mkdir(parents=True)
    if how == "hung":
        os.mkfifo(secret_in(home))
    else:
        secret_in(home).write_text("" if how == "empty" else "a" * 64)
        secret_in(home).chmod(0o600 if how == "empty" else 0o644)


@pytest.mark.parametrize("flags", [[], ["--wait-timeout", "10m"]])
@pytest.mark.parametrize("how, words", [("unwritable", "Not a directory"), ("empty", "damaged"),
                                        ("hung", "does not answer"), ("open", "other users")])
def test_a_bad_home_costs_the_job_one_line(job, home, how, words, flags):
    break_home(home, how)
    job.variables["ROLLCALL_VERBOSE"] = "false"
    with socket.socket() as nobody_there:
        nobody_there.bind(("", job.port))
        job.variables["ROLLCALL_CHIEF"] = f"chief.invalid:{job.port}"
        run = job.run(1, pause_until("go"), *flags,
                      "--dns-server", f"127.0.0.1:{job.port}")
        until(lambda: words in run.log)
        job.touch("go")
        assert status_of(run) == 0
    warnings = [line for line in run.log.splitlines() if "member 1 of 2" not in line]
    assert len(warnings) == 1 and words in warnings[0], run.log


def test_a_secret_as_an_editor_saves_it_is_the_same_secret(job, home):
    secret_in(home).parent.mkdir(parents=True)
    secret_in(home).write_bytes(b"\xef\xbb\xbf" + b"a" * 64 + b"\r\n")
    secret_in(home).chmod(0o600)
    chief, _ = running(job)
    client = Client(chief.port, keyed_hash("a" * 64, "token", "bert", "uid"))
    assert client.get("/v1/runs", source=ELSEWHERE).status == 200


def ask(home, *words):
    done = rollcall(*words, env={"HOME": str(home)}, cwd=home)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_job_is_shown_live_and_then_from_its_record(job, home):
    runs = running(job, pause_until("go") + '; [ "$JOB_COMPLETION_INDEX" = 0 ] || exit 5')
    until(lambda: records_in(home) and "running" in ask(home, "status"))
    live = ask(home, "status", "bert")
    assert "Roster: 2 of 2 here" in live and f":{job.port} " in live and "ssh -N -L" in live
    watcher = subprocess.Popen([BINARY, "status", "bert", "--watch"], env={"HOME": str(home)},
                               stdout=subprocess.PIPE, text=True)
    assert watcher.stdout.readline()

    job.touch("go")
    assert [status_of(run) for run in runs] == [0, 5]
    verdict = "Node 1 (bert-1) exited with code 5."
    assert verdict in watcher.communicate(timeout=PATIENCE)[0] and watcher.returncode == 0
    until(lambda: verdict in ask(home, "status"))
    assert verdict in ask(home, "status", "bert") and verdict in ask(home, "explain", "bert")
    assert json.loads(ask(home, "explain", "--format=json", "bert"))["cause"]["member"] == 1
    assert records_in(home)[0].stat().st_mode & 0o777 == 0o600


def test_a_record_does_not_speak_for_members_that_outlive_the_chief(job, home):
    chief, member = running(job, pause_until("go-$JOB_COMPLETION_INDEX"))
    job.touch("go-0")
    assert status_of(chief) == 0
    assert "1 of 2 members finished. How the rest ended is not known." in ask(
        home, "explain", "bert")
    job.touch("go-1")
    assert status_of(member) == 0


def test_the_xdg_folders_take_the_place_of_the_home(job, home, tmp_path):
    job.variables.update(XDG_CONFIG_HOME=str(tmp_path / "config"),
                         XDG_STATE_HOME=str(tmp_path / "state"))
    runs = running(job, pause_until("go"))
    until(lambda: list(tmp_path.glob("state/rollcall/*.json")))
    job.touch("go")
    assert [status_of(run) for run in runs] == [0, 0]
    assert (tmp_path / "config/rollcall/secret").exists() and not list(home.iterdir())


def test_explain_gives_each_attempt_of_a_requeued_job(home):
    for code in (3, 4, 0):
        rollcall("run", "--job", "again", "--", "sh", "-c", f"exit {code}", env={"HOME": str(home)})
    (records_in(home)[0].parent / "9-1.json").write_text("{damaged")
    text = ask(home, "explain", "again")
    marks = ["attempt 1", "code 3", "attempt 2", "code 4", "attempt 3", "finished"]
    assert sorted(marks, key=text.index) == marks
    unknown = rollcall("explain", "other", env={"HOME": str(home)}, cwd=home)
    assert unknown.returncode == 1 and "no record of such a job" in unknown.stderr


def test_records_are_bounded_in_age_and_number(home):
    rollcall("run", "--", "true", env={"HOME": str(home)})
    first, = records_in(home)
    started = int(first.name.split("-")[0])
    old = first.with_name(f"{started - 31 * 86400 * 10**9}-1.json")
    old.touch()
    rollcall("run", "--", "true", env={"HOME": str(home)})
    assert first.exists() and not old.exists()
    for number in range(1100):
        first.with_name(f"{started - 1 - number}-1.json").touch()
    rollcall("run", "--", "true", env={"HOME": str(home)})
    assert first.exists() and len(records_in(home)) == 1000


def test_an_array_is_explained_whole_and_its_tasks_by_name(home):
    for index, code in enumerate((3, 0)):
        rollcall("run", "--job", f"j{index}", "--", "sh", "-c", f"exit {code}",
                 env={"HOME": str(home), "SLURM_ARRAY_JOB_ID": "7",
                      "SLURM_ARRAY_TASK_ID": str(index)})
    (home / "7").mkdir()
    whole = ask(home, "explain", "7")
    assert "Job 7_0, attempt 1" in whole and "Job 7_1, attempt 1" in whole and "code 3" in whole
    assert "code 3" not in ask(home, "explain", "7_1")


def test_a_failed_job_that_still_runs_is_shown_live(job, home):
    watcher = subprocess.Popen([BINARY, "status", "bert", "--watch"], env={"HOME": str(home)},
                               stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        assert "waiting for that job" in watcher.stdout.readline()
        job.run(0, pause_until("go"))
        assert status_of(job.run(1, "exit 5")) == 5
        assert any("X 1 failed" in line for line in watcher.stdout)
    finally:
        watcher.kill()
        watcher.communicate()
