"""The examples whose parts find each other by name."""

import json

from cluster import eventually


def test_the_miles_primary_gets_addresses_that_reach_the_right_pods(namespace):
    namespace.deploy("miles")
    namespace.await_job("miles-run-demo-primary", "Complete")
    [primary] = namespace.await_pods(1, "primary", "terminated")
    [trainer] = namespace.await_pods(1, "trainer", "running")
    [store] = namespace.await_pods(1, "mooncake-master", "running")

    words = primary.log("primary").splitlines()
    flags = {flag: value for flag, value in zip(words, words[1:]) if flag.startswith("--")}
    controller = flags["--trainer-controller-addrs"].removeprefix("actor=")
    object_store = json.loads(flags["--mooncake-store-init-kwargs"])["master_server_address"]
    assert flags["--init-expected-num-cells"] == "2"
    assert controller.split(".")[0] == trainer.name
    assert trainer.record["metadata"]["ownerReferences"][0]["kind"] == "StatefulSet"
    for address, pod in (controller, trainer), (object_store, store):
        answer = trainer.exec("trainer", "nslookup", "-type=a", address.split(":")[0])
        assert f"Address: {pod.ip}\n" in answer


def test_the_chief_starts_after_its_dispatcher_and_readers(namespace):
    namespace.deploy("data-service")
    namespace.await_job("recsys-chief", "Complete")
    [chief] = namespace.pods("recsys-chief")
    assert ("reading from grpc://recsys-datasetdispatcher-0:5050 and "
            "grpc://recsys-datasetworker-0:2222 grpc://recsys-datasetworker-1:2222\n"
            ) in chief.log("chief")
    for reader in namespace.await_pods(2, "reader", "running"):
        line = f"serving at {reader.name}:5050 for recsys-datasetdispatcher-0:5050\n"
        eventually(lambda: line in reader.log("reader"))
