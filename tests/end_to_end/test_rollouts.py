"""Deployments in the embedded cluster, with real web servers behind them."""

import http.client
import http.server
import random
import threading

import pytest

from rig.objects import make, pod_template, service, workload
from rig.processes import ROOT, free_port, wait_for
from support.server import replace_in_file, run, write_objects
from support.workloads import local_items, local_names

WEB = "web.default.svc.cluster.local"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(503 if self.server.image == "web:bad" else 200, self.server.image)
        self.end_headers()

    def log_message(self, *_):
        pass


class Site:
    """A web server at each pod's address while the pod exists, and a client that resolves before each request."""

    def __init__(self, serve, folder):
        self.port, self.servers, self.done = free_port(), {}, threading.Event()
        self.replies, self.fewest = [], 5
        self.path = folder / "web.yaml"
        self.path.write_text((ROOT / "examples/rollout/web.yaml").read_text().replace("8080", str(self.port)))
        self.dns = serve("--manifests", self.path, "--probes")
        self.threads = [threading.Thread(target=self.run_containers), threading.Thread(target=self.browse)]
        self.threads[0].start()

    def run_containers(self):
        while not self.done.wait(0.05):
            pods = {pod["status"]["podIP"]: pod for pod in local_items("Pod") if "status" in pod}
            for address in pods.keys() - self.servers.keys():
                server = self.servers[address] = http.server.ThreadingHTTPServer((address, self.port), Handler)
                server.image = pods[address]["spec"]["containers"][0]["image"]
                threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            for address in self.servers.keys() - pods.keys():
                self.servers[address].shutdown()
                self.servers.pop(address).server_close()

    def browse(self):
        chance = random.Random(1)
        while not self.done.wait(0.005):
            try:
                addresses = self.dns.lookup(WEB)
                self.fewest = min(self.fewest, 0 if isinstance(addresses, str) else len(addresses))
                connection = (
                    http.client.HTTPConnection(chance.choice(addresses), self.port, timeout=5) if self.fewest else None
                )
                connection.request("GET", "/")
                self.replies.append(connection.getresponse().reason)
            except Exception as error:
                self.replies.append(repr(error))

    def deploy(self, image):
        wait_for(lambda: self.replies)
        replace_in_file(self.path, "web:1", image)


@pytest.fixture
def site(serve, tmp_path):
    site = Site(serve, tmp_path)
    try:
        wait_for(lambda: len(site.dns.lookup(WEB)) == 5)
        site.threads[1].start()
        yield site
    finally:
        site.done.set()
        for thread in site.threads:
            if thread.ident:
                thread.join()


def test_a_rollout_loses_no_request(site):
    site.deploy("web:2")
    wait_for(
        lambda: (
            [server.image for server in list(site.servers.values())] == ["web:2"] * 5 and site.replies[-1] == "web:2"
        ),
        timeout=60,
    )
    assert (set(site.replies), site.fewest) == ({"web:1", "web:2"}, 5)


def test_a_version_that_never_turns_ready_gets_no_traffic(site):
    site.deploy("web:bad")
    wait_for(lambda: len(site.servers) == 7)
    count = len(site.replies)
    wait_for(lambda: len(site.replies) > count + 150, timeout=60)
    assert (set(site.replies), site.fewest, len(site.servers)) == ({"web:1"}, 5, 7)
    assert ["default/web", "5", "7", "5", "2"] in [line.split() for line in run("status").stdout.splitlines()]


def draining(item, sleep, grace):
    spec = item["spec"].get("template", item)["spec"]
    spec["containers"][0]["lifecycle"] = {"preStop": {"exec": {"command": ["sh", "-c", f"sleep {sleep}"]}}}
    spec["terminationGracePeriodSeconds"] = grace
    return item


def test_a_terminating_pod_leaves_the_answers_at_once_and_ends_with_its_grace_period(serve, tmp_path):
    pod = draining(make("Pod", "default", "bare", {"app": "web"}, spec=pod_template("web")["spec"]), 3600, 3)
    unrun = [make("Job", "default", name) | {"apiVersion": "batch/v1"} for name in "ab"]
    server = serve(
        "--manifests",
        write_objects(tmp_path / "a.json", service("default", "web", selector={"app": "web"}), pod, *unrun),
    )
    server.expect(WEB, ["127.1.0.1"])
    run("delete", "pod/bare")
    server.expect(WEB, "NXDOMAIN")
    assert local_items("EndpointSlice")[0]["endpoints"][0]["conditions"] == {
        "ready": False,
        "serving": True,
        "terminating": True,
    }
    wait_for(lambda: local_names("Pod") == [])
    assert server.log.count("Job") == 1


@pytest.mark.parametrize("cascade", ["background", "foreground", "orphan"])
def test_cascades(serve, tmp_path, cascade):
    serve(
        "--manifests", write_objects(tmp_path / "a.json", draining(workload("Deployment", "default", "web", 2), 2, 30))
    )
    wait_for(lambda: len(local_names("Pod")) == 2)
    assert run("delete", "deploy/web", f"--cascade={cascade}").stdout == "Deployment default/web deleted\n"
    if cascade == "orphan":
        wait_for(lambda: local_names("Deployment") == [])
        assert "ownerReferences" not in local_items("ReplicaSet")[0]["metadata"]
        assert ["deletionTimestamp" in pod["metadata"] for pod in local_items("Pod")] == [False, False]
        return
    wait_for(lambda: ["deletionTimestamp" in pod["metadata"] for pod in local_items("Pod")] == [True, True])
    assert len(local_names("Deployment")) == len(local_names("ReplicaSet")) == (cascade == "foreground")
    wait_for(lambda: local_names("Pod") + local_names("ReplicaSet") + local_names("Deployment") == [])
