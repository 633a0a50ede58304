"""A sidecar, and the diagnostic commands, with only a namespaced Role."""

import json

import pytest

from rig.kubelet import pod_status
from rig.objects import member, namespace, service
from rig.processes import ROOT, free_port, wait_for
from rig.proxy import FaultProxy
from support.monitoring import get
from support.server import run
from support.upstreams import ScriptedUpstream, address_for, reply_to

NAME = "db-0.db-peers.database.svc.cluster.local"


@pytest.fixture(scope="module")
def user(plane):
    plane.api.create(namespace("database"))
    plane.kubectl("apply", "-f", ROOT / "deploy/sidecar/sidecar.yaml")
    plane.api.create(service("default", "other"))
    pod = member("database", "db", 0)
    pod["spec"]["subdomain"] = "db-peers"
    plane.api.create(pod)
    plane.api.patch("Pod", "database", "db-0/status", pod_status("10.8.0.1", False))
    return {"token": plane.token_for("database", "db")}


def test_it_is_never_the_weak_point(plane, user, serve, cleanup):
    def cluster_dns(query):
        if query.question[0].rdtype == 12:
            return reply_to(query, f"{query.question[0].name} 0 IN PTR upstream.")
        return (
            reply_to(query, f"{query.question[0].name} 0 IN A 192.0.2.1")
            if query.question[0].rdtype == 1
            else address_for(query)
        )

    proxy, upstream, health = (
        cleanup.enter_context(FaultProxy(plane.port)),
        cleanup.enter_context(ScriptedUpstream(cluster_dns)),
        free_port(),
    )
    proxy.disconnect()
    server = serve(
        "--kubeconfig",
        plane.kubeconfig(user, proxy.port),
        "--namespace=database",
        f"--upstream={upstream.address}",
        f"--health=127.0.0.1:{health}",
    )
    assert (get(health, "/health"), server.lookup(NAME)) == ((200, "OK"), ["192.0.2.1"])

    proxy.reconnect()
    server.expect(NAME, ["10.8.0.1"])
    assert server.lookup("nothing.database.svc.cluster.local") == "NXDOMAIN"
    assert server.lookup("other.default.svc.cluster.local") == server.lookup("www.example") == ["192.0.2.1"]
    assert server.dig("-x", "10.8.0.1").data + server.dig("-x", "10.8.0.2").data == [NAME + ".", "upstream."]
    assert "RBAC" not in server.log

    proxy.disconnect()
    server.expect(NAME, ["192.0.2.1"])
    upstream.__exit__()
    wait_for(lambda: server.lookup(NAME) == ["10.8.0.1"])


def test_explain_and_check_with_partial_and_full_rights(plane, user):
    result = run("explain", "db-0.db-peers", "--json", "--kubeconfig", plane.kubeconfig(user, namespace="database"))
    report = json.loads(result.stdout)
    assert (result.returncode, report["answer"]) == (0, ["A 10.8.0.1"]) and "statefulsets" in report["hidden"]
    assert (
        "outside the replica range"
        in run("explain", "db-7.db-peers.database", env={"KUBECONFIG": str(plane.kubeconfig())}).stdout
    )
    plane.api.patch("StatefulSet", "database", "db", {"spec": {"replicas": 1}})
    plane.api.patch("Service", "database", "db-peers", {"spec": {"selector": {"app": "x"}}})
    result = run("check", "--kubeconfig", plane.kubeconfig())
    assert result.returncode == 1 and "misses the pods of StatefulSet database/db" in result.stdout
