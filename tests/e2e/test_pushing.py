"""Real jobs that push to a collector, well or badly."""

import signal
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import free_port, rollcall, until
from job import attempts_of, pause_until, status_of
from pushes import PUSHER, READER, outcomes_of, pushing_to, runs_of, start_collector
from ray_logs import lines_of

ECC = "echo 'RuntimeError: CUDA error: uncorrectable ECC error encountered' >&2; exit 1"
PEER_LOST = "echo 'RuntimeError: [pair.cc:553] Connection closed by peer [::1]:1' >&2; exit 1"


@pytest.fixture
def collector(start):
    return start_collector(start)


@pytest.fixture
def pushing_job(new_job, collector):
    def make(size, *flags, namespace="team-a"):
        return new_job(size, name="train", flags=[*pushing_to(collector, namespace), "--token", "t",
                                                  "--nproc-per-node", 1, *flags])

    return make


def await_status(collector, status, query=""):
    def reached():
        runs = list(runs_of(collector, query).values())
        return [run["status"] for run in runs] == [status] and runs[0]

    return until(reached)


def warnings_of(process):
    return [line for line in process.log.splitlines() if "collector" in line]


def test_two_jobs_of_one_name_keep_their_own_stories(collector, pushing_job):
    failing = pushing_job(2, "--label", "team=nlp, size=7b", "--node-name", "gpu-7")
    runs = [failing.run(0, pause_until("go")), failing.run(1, f"touch go; {ECC}")]
    assert [status_of(run) for run in runs] == [0, 1]
    assert status_of(pushing_job(1, "--job-uid", "uid-b", namespace="team-b").run(0, "true")) == 0

    failed, = runs_of(collector, "name=train&namespace=team-a").values()
    assert (failed["status"], failed["labels"]) == ("ERRORED", {"size": "7b", "team": "nlp"})
    assert failed["diagnosis"] == {"state": "failed", "kind": "gpu_fault", "node": "gpu-7",
                                   "summary": failed["status_detail"]}
    assert collector.get(f"/v1/runs/{failed['id']}/diagnosis").json["cause"]["rank"] == 1
    assert runs_of(collector, "namespace=team-b")["uid-b"]["status"] == "FINISHED"
    assert outcomes_of(collector) == {("team-a", "train", "failed", "gpu_fault"): 1,
                                      ("team-b", "train", "finished", "none"): 1}
    assert not [line for run in runs for line in warnings_of(run)]


def test_the_collector_follows_a_live_job(collector, pushing_job):
    chief, _ = pushing_job(2, "--label", "k=v", "--lost-after", "2s", "--trust-loopback").sidecars()
    uid = await_status(collector, "RUNNING")["id"]
    assert uid == chief.get("/v1/roster").json["job_uid"]
    chief.post("/v1/task/progress", {"step": 7, "metrics": {"loss": 0.5}})
    until(lambda: collector.get(f"/v1/runs/{uid}/progress").json["series"])
    for path in ("/progress", "/history"):
        until(lambda: (collector.get(f"/v1/runs/{uid}{path}").json
                       == chief.get(f"/v1/runs/train{path}").json))
    own = chief.get("/v1/runs/train").json
    assert (own["namespace"], own["labels"]) == ("team-a", {"k": "v"})


def test_a_member_tells_of_a_chief_that_vanished(collector, pushing_job):
    job = pushing_job(2)
    chief, member = job.run(0, "sleep 60"), job.run(1, f"{pause_until('go')}; {PEER_LOST}")
    await_status(collector, "RUNNING")
    job.kill_whole(chief)
    job.touch("go")
    assert status_of(member) == 1
    run = await_status(collector, "ERRORED")
    assert run["diagnosis"]["kind"] == "vanished" and "Rank 0" in run["status_detail"]


def test_a_member_tells_of_a_chief_that_never_came(collector, pushing_job):
    member = pushing_job(2, "--job-uid", "u", "--wait-timeout", "1s").run(1, "true")
    assert status_of(member)
    assert await_status(collector, "ERRORED")["diagnosis"]["kind"] == "never_came"


def test_a_job_that_starts_over_adds_to_its_run(collector, pushing_job):
    job = pushing_job(1, "--job-uid", "u")
    assert [status_of(job.run(0, script)) for script in (ECC, "exit 3", "true")] == [1, 3, 0]
    run = collector.get("/v1/runs/u").json
    assert (run["status"], attempts_of(run)) == ("FINISHED", ["ERRORED", "ERRORED", "FINISHED"])
    assert collector.get("/v1/runs/u/diagnosis?attempt=1").json["cause"]["kind"] == "gpu_fault"


@pytest.mark.parametrize("has_disk", [False, True])
def test_a_chief_that_restarts_under_its_job_makes_no_new_attempt(collector, pushing_job, tmp_path,
                                                                  has_disk):
    job = pushing_job(2, "--trust-loopback", "--lost-after", "60s")
    disk = ["--state-dir", tmp_path / "state"] * has_disk
    sidecars = [job.sidecar(0, *disk), job.sidecar(1)]
    runs = [job.run_beside(sidecar, pause_until("go")) for sidecar in sidecars]
    uid = await_status(collector, "RUNNING")["id"]
    sidecars[0].kill()
    chief = job.sidecar(0, *disk)
    until(lambda: chief.get("/v1/roster").json["complete"])
    job.touch("go")
    assert [status_of(run) for run in runs] == [0, 0]
    assert await_status(collector, "FINISHED")["id"] == uid
    assert attempts_of(collector.get(f"/v1/runs/{uid}").json) == ["FINISHED"]


def test_a_frozen_job_is_aborted_and_taken_up_again(collector, pushing_job):
    chief = pushing_job(2, "--lost-after", "200ms", "--job-uid", "u").sidecar(0)
    await_status(collector, "SCHEDULING")
    chief.process.send_signal(signal.SIGSTOP)
    await_status(collector, "ABORTED")
    chief.process.send_signal(signal.SIGCONT)
    await_status(collector, "SCHEDULING")


def test_a_collector_that_was_down_or_wiped_catches_up(start, new_job):
    port = free_port()
    job = new_job(1, flags=["--collector", f"http://127.0.0.1:{port}", "--collector-token", PUSHER,
                            "--lost-after", "500ms"])
    run = job.run(0, pause_until("go"))
    until(lambda: warnings_of(run))
    for _ in range(2):
        collector = start_collector(start, port=port)
        assert await_status(collector, "RUNNING")["num_attempts"] == 1
        collector.kill()
    job.touch("go")
    assert status_of(run) == 0
    assert len(warnings_of(run)) == 1 and "cannot be reached" in run.log


def test_followed_and_posted_runs_are_pushed_too(start, collector, tmp_path):
    log = tmp_path / "events.log"
    log.write_bytes(b"".join(lines_of("finish")))
    ray = start("--follow", log, *pushing_to(collector, "ray"))
    followed = await_status(collector, "FINISHED")
    theirs, ours = (each.get(f"/v1/runs/{followed['id']}").json for each in (collector, ray))
    assert theirs == {**ours, "namespace": "ray", "labels": {}}

    for namespace in ("a", "b"):
        start(*pushing_to(collector, namespace)).post("/v1/runs", {"id": "mine", "name": "n"})
        assert await_status(collector, "INITIALIZING", f"namespace={namespace}")["name"] == "n"


def test_a_run_too_large_for_one_push_keeps_its_newest_attempts(start, collector):
    sidecar = start()
    sidecar.put("/v1/runs/big", {"status": "ERRORED"})
    for number in range(60):
        sidecar.put(f"/v1/runs/big/attempts/a{number}",
                    {"status": "ERRORED", "status_detail": "x" * 60000})
    pusher = start(*pushing_to(collector))
    pusher.post("/v1/snapshot", sidecar.get("/v1/snapshot?format=proto").body)
    run = await_status(collector, "ERRORED")
    attempts = collector.get(f"/v1/runs/{run['id']}").json["attempts"]
    assert attempts[-1]["attempt_id"] == "a59" and 20 < len(attempts) < 60
    assert "part of a run" in pusher.log


class Impostor(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        try:
            while self.path.startswith("/endless"):
                self.wfile.write(b"x" * 65536)
            self.wfile.write(b"<html>Welcome</html>")
        except OSError:
            pass


@pytest.fixture
def wrong_collectors(collector, start):
    impostor = ThreadingHTTPServer(("127.0.0.1", 0), Impostor)
    threading.Thread(target=impostor.serve_forever, args=(0.02,), daemon=True).start()
    full = start_collector(start, "--max-runs", 1)
    full.post("/v1/runs", {"id": "live"})
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        yield {"good": collector.url, "full": full.url, "closed": f"127.0.0.1:{free_port()}",
               "deaf": f"127.0.0.1:{deaf.getsockname()[1]}",
               "impostor": f"127.0.0.1:{impostor.server_port}"}
    impostor.shutdown()
    impostor.server_close()


@pytest.mark.parametrize("url, token, words", [
    ("{good}", ["--collector-token", "wrong"], "--collector-token: the token is wrong"),
    ("{good}", ["--collector-token", READER], "--read-token"),
    ("{good}/wrong", ["--collector-token", PUSHER], "no route is /wrong/v1/push"),
    ("{good}", [], "a token is needed"),
    ("{good}", ["--collector-token-file", "/no/such/file"], "--collector-token-file"),
    ("ftp://127.0.0.1:1", [], "--collector: expected http"),
    ("{full}", ["--collector-token", PUSHER], "--max-runs"),
    ("{closed}", [], "cannot be reached"),
    ("{deaf}", [], "no answer"),
    ("{impostor}", [], "does not answer as a collector"),
    ("{impostor}/endless", [], "cannot be reached"),
])
def test_a_wrong_collector_is_said_once_and_harms_nothing(new_job, wrong_collectors, url, token,
                                                          words):
    job = new_job(1, flags=["--collector", url.format(**wrong_collectors), *token, "--job-uid", "u",
                            "--lost-after", "50ms", "--verbose=false"])
    run = job.run(0, "sleep 0.5; echo trained; exit 7")
    assert status_of(run) == 7 and "trained" in run.log
    warning, = warnings_of(run)
    assert words in warning


def test_a_wrong_token_is_said_before_there_is_anything_to_push(start, collector):
    sidecar = start("--collector", collector.url, "--collector-token", "wrong")
    until(lambda: "does not take our --collector-token" in sidecar.log)


@pytest.mark.parametrize("label", ["team", "=x", "a=1,,b=2", "a=line\nbreak"])
def test_a_bad_label_is_refused(label):
    refused = rollcall("serve", "--listen", "127.0.0.1:0", "--label", label)
    assert refused.returncode == 2 and "--label: " in refused.stderr
