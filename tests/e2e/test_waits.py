"""/v1/wait and /readyz?for=, against ports and a DNS server of the test's own."""

import json
import socket
import struct
import subprocess
import threading

import pytest

from harness import PATIENCE,  BASE_ENV, BINARY, free_port, rollcall, until


class Dns:
    """Answers A queries from `records`, and "no such name" for the rest."""

    # This SOA record lets a resolver remember "no such name" for an hour.
    AUTHORITY = b"\0" + struct.pack("!HHIH2x5I", 6, 1, 3600, 22, 1, 3600, 3600, 3600, 3600)

    def __init__(self):
        self.records, self.asked = {}, []
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.address = "127.0.0.1:%d" % self.socket.getsockname()[1]
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        while (received := self.socket.recvfrom(512))[0]:
            query, peer = received
            labels, at = [], 12
            while query[at]:
                labels.append(query[at + 1:at + 1 + query[at]].decode().lower())
                at += query[at] + 1
            name, wants_a = ".".join(labels), query[at + 2] == 1
            self.asked += [name] * wants_a
            address = self.records.get(name)
            answer = (b"\xc0\x0c" + struct.pack("!HHIH", 1, 1, 0, 4) + socket.inet_aton(address)
                      if address and wants_a else b"")
            authority = b"" if address else self.AUTHORITY
            head = struct.pack("!5H", 0x8180 if address else 0x8183, 1, bool(answer),
                               bool(authority), 0)
            self.socket.sendto(query[:2] + head + query[12:at + 5] + answer + authority, peer)


@pytest.fixture
def dns():
    server = Dns()
    yield server
    server.socket.sendto(b"", server.socket.getsockname())


def worker(coordinator):
    return "--node-rank", 1, "--num-nodes", 2, "--coordinator", coordinator


def why(sidecar, conditions):
    return sidecar.get(f"/v1/wait?for={conditions}&timeout=200ms").refusal(504)


def test_no_record_then_a_closed_port_then_an_open_one(start, dns):
    port = free_port()
    sidecar = start(*worker(f"train-0.train:{port}"), "--dns-server", dns.address)
    waiter = sidecar.send("GET", "/v1/wait?for=coordinator")
    until(lambda: f"train-0.train:{port} (no DNS record)" in why(sidecar, "coordinator"))
    assert "publishNotReadyAddresses" in why(sidecar, "coordinator")
    assert sidecar.get("/readyz?for=coordinator,task").refusal(503) == "not ready: coordinator"

    dns.records["train-0.train"] = "127.0.0.1"
    until(lambda: "refused" in why(sidecar, "coordinator"))
    assert "publishNotReadyAddresses" not in why(sidecar, "coordinator")

    with socket.create_server(("127.0.0.1", port)):
        assert waiter().status == 200
        assert sidecar.get("/readyz?for=coordinator").status == 200
    until(lambda: sidecar.get("/readyz?for=coordinator").status == 503)


def test_no_such_name_is_not_remembered(start, dns):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        sidecar = start(*worker(f"late.test:{listener.getsockname()[1]}"),
                        "--dns-server", dns.address)
        until(lambda: "no DNS record" in why(sidecar, "coordinator"))
        dns.records["late.test"] = "127.0.0.1"
        until(lambda: sidecar.get("/readyz?for=coordinator").status == 200)


def test_search_domains_and_ndots_are_honoured(start, dns):
    dns.records["a.b.ml.svc.test"] = "127.0.0.1"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        sidecar = start(*worker(f"a.b:{listener.getsockname()[1]}"), "--dns-server", dns.address,
                        env={"LOCALDOMAIN": "ml.svc.test", "RES_OPTIONS": "ndots:5"})
        assert sidecar.get("/v1/wait?for=coordinator").status == 200
    assert dns.asked == ["a.b.ml.svc.test"]


def test_the_hosts_file_is_honoured(start, dns):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        sidecar = start(*worker(f"localhost:{listener.getsockname()[1]}"),
                        "--dns-server", dns.address)
        assert sidecar.get("/v1/wait?for=coordinator").status == 200
    assert dns.asked == []


def test_a_port_that_never_answers_is_reported_as_such(start):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full:
        with socket.create_connection(full.getsockname()):
            sidecar = start(*worker("127.0.0.1:%d" % full.getsockname()[1]))
            until(lambda: "no answer" in why(sidecar, "coordinator"))


def test_waiters_share_a_probe_and_free_their_places_and_the_log_explains(start, dns):
    sidecar = start(*worker("nobody.test:1"), "--dns-server", dns.address)
    waiters = [sidecar.send("GET", "/v1/wait?for=coordinator") for _ in range(100)]
    until(lambda: sidecar.metric("rollcall_http_held_requests") == 100)
    assert sidecar.get("/readyz").status == 200
    until(lambda: "still waiting for coordinator: nobody.test:1 (no DNS record)" in sidecar.log)
    assert dns.asked.count("nobody.test") < 50

    for number, waiter in enumerate(waiters):
        if number % 2:  # a reset, not an orderly close
            waiter.connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER,
                                              struct.pack("ii", 1, 0))
        waiter.connection.close()
    until(lambda: sidecar.metric("rollcall_http_connections") == 1)


def test_a_pod_does_not_wait_for_what_it_must_start(start, dns):
    chief = start("--node-rank", 0, "--num-nodes", 2, "--coordinator", "me:1")
    assert chief.get("/v1/wait?for=coordinator").status == 200

    def tml(role, index):
        return start("--dns-server", dns.address, env={
            "SPEC_TYPE": role, "JOB_NAME": "j", "MY_POD_NAME": f"j-{role}-{index}",
            "MACHINES_CONFIG": json.dumps({"dataset_worker": {}, "num_dataset_workers": 3})})

    assert tml("datasetdispatcher", 0).get("/v1/wait?for=dispatcher").status == 200
    missing = why(tml("datasetworker", 1), "dispatcher,readers")
    assert "j-datasetdispatcher-0:5050" in missing and "j-datasetworker-2:5050" in missing
    assert "j-datasetworker-1" not in missing

    miles = start("--run-id", "demo", "--run-uuid", "0" * 16, "--namespace", "rl",
                  "--dns-server", dns.address,
                  env={"HOSTNAME": "miles-run-demo-primary-inference-controller-0"})
    assert miles.get("/v1/wait?for=inference_controller").status == 200
    missing = why(miles, "object_store&for=trainer_controllers")
    assert "mooncake-master" in missing and "trainer-controller-actor" in missing


def test_unknown_facts_and_conditions_are_refused_at_once(start):
    sidecar = start(env={"KUBERNETES_SERVICE_HOST": "10.96.0.1"})
    assert "--coordinator" in sidecar.get("/v1/wait?for=coordinator").refusal(404)
    assert "run_id" in sidecar.get("/v1/wait?for=object_store").refusal(404)
    assert "coordinator" in sidecar.get("/readyz?for=coordinator").refusal(503)
    assert "host:80" in sidecar.get("/v1/wait?for=host:80").refusal(400)
    assert "for" in sidecar.get("/v1/wait").refusal(400)


def test_readers_are_unknown_to_a_sidecar_that_sees_no_launcher(start):
    blind = start(env={"KUBERNETES_SERVICE_HOST": "127.0.0.1"})
    assert "SPEC_TYPE" in blind.get("/v1/wait?for=readers").refusal(404)


def test_readyz_keeps_probing_between_a_kubelets_calls(start):
    with socket.create_server(("127.0.0.1", 0)) as coordinator:
        coordinator.settimeout(PATIENCE)
        sidecar = start("--node-rank", 1, "--coordinator", "%s:%d" % coordinator.getsockname())
        sidecar.get("/readyz?for=coordinator").refusal(503)
        for _ in range(11):  # 2 s apart, so for longer than a wait's probe is kept
            coordinator.accept()[0].close()
        assert sidecar.get("/readyz?for=coordinator").status == 200


def test_task_and_running(start):
    sidecar = start(env={"JOB_COMPLETION_INDEX": "$(INDEX)"})
    assert "JOB_COMPLETION_INDEX" in why(sidecar, "task")
    waiter = sidecar.send("GET", "/v1/wait?for=task,running")
    sidecar.post("/v1/runs", {"id": "r"})
    assert "INITIALIZING" in why(sidecar, "running")
    sidecar.post("/v1/runs/r/status", {"status": "RUNNING"})
    sidecar.post("/v1/task", {"JOB_COMPLETION_INDEX": "3"})
    assert waiter().status == 200


def test_wait_command_outlasts_a_late_sidecar_and_shows_what_is_missing(start):
    port, target = free_port(), free_port()
    with subprocess.Popen([BINARY, "wait", "coordinator", "--url", f"http://127.0.0.1:{port}"],
                          env=BASE_ENV, stderr=subprocess.PIPE, text=True) as command:
        try:
            assert "cannot reach the sidecar" in command.stderr.readline()
            start(*worker(f"127.0.0.1:{target}"), port=port)
            assert f"127.0.0.1:{target} (connection refused)" in command.stderr.readline()
            with socket.create_server(("127.0.0.1", target)):
                assert command.wait(PATIENCE) == 0
        finally:
            command.kill()


def test_client_commands_exit_1_with_the_reason(sidecar):
    for words, reason in [(["wait", "running", "--timeout", "100ms"], "no run yet"),
                          (["wait", "nonsense"], "nonsense"),
                          (["get", "/v1/runs/none"], 'no run has the id "none"')]:
        result = rollcall(*words, "--url", sidecar.url)
        assert (result.returncode, result.stdout) == (1, "") and reason in result.stderr
    assert rollcall("get", "v1/task/role", env={"ROLLCALL_URL": sidecar.url}).stdout == "worker\n"


def test_local_commands_print_what_the_routes_answer(start):
    env = {"ROLLCALL_RUN_ID": "demo", "ROLLCALL_RUN_UUID": "0" * 16, "POD_NAMESPACE": "rl",
           "SKYPILOT_NODE_RANK": "1", "SKYPILOT_NUM_NODES": "2",
           "SKYPILOT_NODE_IPS": "10.0.0.9\n10.0.0.4"}
    sidecar = start(env=env)
    for words in (["task"], ["task", "peers"], ["env", "torchrun"], ["addresses", "args/trainer"],
                  ["addresses", "release?component=trainer&instance=a"]):
        assert rollcall(*words, env=env).stdout == sidecar.get("/v1/" + "/".join(words)).text
    unknown = rollcall("task", "rank", env=env)
    assert (unknown.returncode, unknown.stdout) == (1, "") and "rank" in unknown.stderr


def test_local_commands_refuse_a_misspelt_parameter():
    result = rollcall("addresses", "object_store?run-id=b")
    assert result.returncode == 1 and "run-id: unknown query parameter" in result.stderr


def test_install_copies_a_working_binary(tmp_path):
    for _ in range(2):
        assert rollcall("install", tmp_path / "opt/bin", umask=0o77).returncode == 0
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o755}
    assert b"rollcall" in subprocess.check_output([tmp_path / "opt/bin/rollcall", "--version"])
    assert "/dev/null" in rollcall("install", "/dev/null").stderr
