"""Node caches in front of replicas that watch a real API server, with isolation on."""

from rig.objects import service
from rig.processes import free_port, wait_for
from rig.proxy import FaultProxy
from support.isolating_replicas import synced
from support.nodes import Service, ask, data, start_node

pytest_plugins = ["support.replica_fixtures"]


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
