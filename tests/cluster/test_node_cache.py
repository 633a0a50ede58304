"""Node caches in front of replicas that watch a real API server, with isolation on.

The upgrade test runs on demand: set PREVIOUS_RELEASE to the program of the last release.
"""

import os
import threading

import pytest

from rig.kubelet import pod_status
from rig.objects import make, namespace, pod_template, service
from rig.processes import free_port, wait_for
from rig.proxy import FaultProxy
from support.nodes import KEY, Service, ask, data, key_variable, start_node
from support.server import ROLLCALL

RED, BLUE = 2, 3


@pytest.fixture(scope="module", autouse=True)
def tenants(plane):
    for tenant, client in (("red", RED), ("blue", BLUE)):
        plane.api.create(namespace(tenant))
        plane.api.create(service(tenant, "web", f"10.96.1.{client}"))
        plane.api.create(make("Pod", tenant, "app", spec=pod_template("app")["spec"]))
        plane.api.patch("Pod", tenant, "app/status", pod_status(f"127.0.0.{client}", True))


@pytest.fixture
def replica(plane, run_corefile, tmp_path):
    def start(api_port=None, program=ROLLCALL):
        options = f"kubeconfig {plane.kubeconfig(port=api_port)}\nstartup_timeout 1s\nisolate example.com/tenant"
        health = f"health 127.0.0.1:{free_port()} {{\nlameduck 3s\n}}"
        corefile = f". {{\nbind 127.0.0.1\n{health}\nkubernetes cluster.local {{\n{options}\n}}\n}}"
        return run_corefile(corefile, program, env=key_variable(tmp_path / "central.key", KEY))

    return start


def synced(server):
    server.wait_for_log("synced: ")
    return server


def test_it_leaves_a_replica_that_has_lost_the_api_server(plane, replica, launch, cleanup, tmp_path):
    proxy = cleanup.enter_context(FaultProxy(plane.port))
    link = cleanup.enter_context(Service(synced(replica(proxy.port)).port))
    cache = start_node(launch, tmp_path, link.port)
    assert data(ask(cache, "new.red.svc.cluster.local")) == "NXDOMAIN"
    proxy.disconnect()
    cache.await_state("stale")

    plane.api.create(service("red", "new", "10.96.1.9"))
    link.ports.append(synced(replica()).port)
    wait_for(lambda: data(ask(cache, "new.red.svc.cluster.local")) == ["10.96.1.9"], timeout=30)
    cache.await_state("subscribed")


def test_a_replica_with_no_data_costs_no_name_that_it_holds(plane, replica, launch, cleanup, tmp_path):
    first = synced(replica())
    link = cleanup.enter_context(Service(first.port))
    cache = start_node(launch, tmp_path, link.port)
    assert data(ask(cache, "kubernetes.default.svc.cluster.local")) == ["10.96.0.1"]
    link.ports = [replica(free_port()).port]
    first.kill()
    cache.await_state("unsynced")
    assert data(ask(cache, "kubernetes.default.svc.cluster.local")) == ["10.96.0.1"]


if previous := os.environ.get("PREVIOUS_RELEASE"):

    @pytest.mark.parametrize("order", [("replicas", "node"), ("node", "replicas")])
    def test_an_upgrade_loses_no_query(replica, launch, cleanup, tmp_path, order):
        replicas = [synced(replica(program=previous)) for _ in range(2)]
        link = cleanup.enter_context(Service(*(each.port for each in replicas)))
        caches = [start_node(launch, tmp_path, link.port, program=previous)]
        rounds, done = [], threading.Event()

        def keep_asking():
            while not done.is_set():
                web, absent = "web.red.svc.cluster.local", f"n{len(rounds)}.red.svc.cluster.local"
                rounds.append("no reply")
                rounds[-1] = [
                    data(ask(caches[-1], name, client=pod)) for name, pod in [(web, RED), (web, BLUE), (absent, RED)]
                ]

        def upgrade_replicas():
            for old in replicas:
                link.ports.append(synced(replica()).port)
                link.ports.remove(old.port)
                assert old.terminate() == 0

        def upgrade_node():
            caches.append(start_node(launch, tmp_path, link.port))

        client = threading.Thread(target=keep_asking)
        client.start()
        try:
            for step in order:
                {"replicas": upgrade_replicas, "node": upgrade_node}[step]()
                enough = len(rounds) + 300
                wait_for(lambda enough=enough: len(rounds) > enough)
        finally:
            done.set()
            client.join()
        assert [each for each in rounds if each != [["10.96.1.2"], "NXDOMAIN", "NXDOMAIN"]] == []
        assert caches[-1].metric("rollcall_subscription_state", state="subscribed") == 1
