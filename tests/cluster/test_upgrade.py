"""Replacing running processes with this build. PREVIOUS_RELEASE names the program that they run, or it is this one."""

import os
import threading

import pytest

from rig.kubelet import Kubelet
from rig.objects import assisted, stateful_set
from rig.processes import wait_for
from rig.proxy import FaultProxy
from support.isolating_replicas import BLUE, RED, synced
from support.nodes import Service, ask, data, start_node
from support.server import ROLLCALL, run
from support.workloads import LiveSet, evict

PREVIOUS = os.environ.get("PREVIOUS_RELEASE", ROLLCALL)


pytest_plugins = ["support.replica_fixtures"]


@pytest.mark.parametrize("order", [("replicas", "node"), ("node", "replicas")])
def test_replicas_and_a_node_cache_lose_no_query(replica, launch, cleanup, tmp_path, order):
    replicas = [synced(replica(program=PREVIOUS)) for _ in range(2)]
    link = cleanup.enter_context(Service(*(each.port for each in replicas)))
    caches = [start_node(launch, tmp_path, link.port, program=PREVIOUS)]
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


def test_saved_state_keeps_tenants_apart_in_an_outage(plane, replica, cleanup, tmp_path):
    proxy = cleanup.enter_context(FaultProxy(plane.port))
    state = {"ROLLCALL_STATE_DIR": str(tmp_path / "state")}
    assert synced(replica(proxy.port, PREVIOUS, **state)).terminate() == 0
    proxy.disconnect()
    server = replica(proxy.port, **state)
    answers = [data(ask(server, "web.red.svc.cluster.local", client=pod)) for pod in (RED, BLUE)]
    assert answers == [["10.96.1.2"], "NXDOMAIN"] and "synced: " not in server.log


def test_a_rollout_goes_on_from_the_middle_of_a_step_under_the_same_guard(plane, ns, run_corefile, cleanup):
    def start_assist(program, ttl):
        options = f"kubeconfig {plane.kubeconfig(namespace=ns)}\ncontrollers assist\nassist_ttls {ttl} 0\nmember_ttl 0"
        server = run_corefile(f". {{\nbind 127.0.0.1\nkubernetes cluster.local {{\n{options}\n}}\n}}", program)
        server.wait_for_log("assist: active", timeout=60)
        return server

    def status(*options):
        return run(
            "rollout", "status", "db", "-n", ns, "--kubeconfig", plane.kubeconfig(), *options, timeout=200
        ).stdout

    def guard():
        return plane.api.get("PodDisruptionBudget", ns, "db-drain-guard")

    cleanup.enter_context(plane.start_controllers("statefulset", "disruption"))
    kubelet = cleanup.enter_context(Kubelet(plane.api))
    plane.api.create(assisted(stateful_set(ns, "db", 3), update_last="role=leader"))
    db = LiveSet(plane, ns)
    db.settle(ready=3)
    plane.api.patch("Pod", ns, "db-1", {"metadata": {"labels": {"role": "leader"}}})
    old = start_assist(PREVIOUS, 12)
    db.change("two")
    wait_for(lambda: "1 of 3 updated; waiting for the TTL of db-2" in status("--timeout=0s"), timeout=90)
    assert old.terminate() == 0
    uid = guard()["metadata"]["uid"]
    assert not evict(plane, ns, "db-0")

    start_assist(ROLLCALL, 1)
    assert status("--timeout=3m") == "complete: 3 of 3 updated\n"
    assert [entry for entry in kubelet.history[ns] if entry[0] == "-"] == ["-db-2", "-db-0", "-db-1"]
    assert guard()["metadata"]["uid"] == uid
    wait_for(lambda: evict(plane, ns, "db-0"), "the guard to open", timeout=60, pause=0.2)
