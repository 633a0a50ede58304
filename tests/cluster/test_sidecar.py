"""A sidecar, and the diagnostic commands, with only a namespaced Role."""

import json

import pytest

from rig.kubelet import pod_status
from rig.objects import endpoint, endpoint_slice, member, namespace, service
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


def test_it_never_goes_back_to_an_older_address(plane, user, serve, cleanup):
    def once_the_upstream_is_asked():
        asked = upstream.count(NAME + ".")
        wait_for(lambda: server.lookup(NAME) and upstream.count(NAME + ".") > asked)
        return server.lookup(NAME)

    proxy = cleanup.enter_context(FaultProxy(plane.port))
    upstream = cleanup.enter_context(ScriptedUpstream(lambda query: reply_to(query, f"{NAME}. 1 IN A 192.0.2.1")))
    kubeconfig = plane.kubeconfig(user, proxy.port)
    server = serve("--kubeconfig", kubeconfig, "--namespace=database", f"--upstream={upstream.address}")
    server.expect(NAME, ["10.8.0.1"])
    proxy.disconnect()
    server.expect(NAME, ["192.0.2.1"])
    upstream.script = lambda query: reply_to(query, rcode="SERVFAIL")
    assert once_the_upstream_is_asked() == ["192.0.2.1"]

    # What it heard in one outage is older than what it knows in the next.
    proxy.reconnect()
    server.expect(NAME, ["10.8.0.1"])
    proxy.disconnect()
    assert once_the_upstream_is_asked() == ["10.8.0.1"]


FORWARDED = ["192.0.2.1"]


@pytest.fixture
def selective(plane, ns, serve, cleanup):
    """Starts a sidecar for app=db, whose upstream has an answer for everything."""

    def cluster_dns(query):
        data = "PTR upstream." if query.question[0].rdtype == 12 else "A 192.0.2.1"
        return reply_to(query, f"{query.question[0].name} 0 IN {data}")

    upstream = cleanup.enter_context(ScriptedUpstream(cluster_dns))
    options = [f"--namespace={ns}", "--selector=app=db", f"--upstream={upstream.address}"]
    return lambda *more: serve("--kubeconfig", plane.kubeconfig(), *options, *more)


def labelled(item):
    item["metadata"].setdefault("labels", {})["app"] = "db"
    return item


def test_a_selector_leaves_every_other_name_to_the_upstream(plane, ns, selective):
    for name in ("db", "other"):
        endpoints = (
            [endpoint("10.8.1.1", "db-0"), endpoint("10.8.1.2")] if name == "db" else [endpoint("10.8.1.3", "x")]
        )
        for item in (service(ns, name, selector={"app": name}), endpoint_slice(ns, name, endpoints)):
            plane.api.create(labelled(item) if name == "db" else item)
    # Nothing makes the slices of a Service without a selector share its labels.
    plane.api.create(labelled(service(ns, "manual")))
    plane.api.create(labelled(endpoint_slice(ns, "manual", [endpoint("10.8.1.4")])))
    plane.api.create(endpoint_slice(ns, "manual", [endpoint("10.8.1.5")], "manual-2"))
    metrics, domain = free_port(), f"{ns}.svc.cluster.local"
    server = selective(f"--metrics=127.0.0.1:{metrics}")

    server.expect(f"db-0.db.{domain}", ["10.8.1.1"])
    server.wait_for_log("matches no Pod of a StatefulSet")
    assert server.lookup(f"db-9.db.{domain}") == "NXDOMAIN"
    for name in ("other", "x.other", "manual", "absent"):
        assert server.lookup(f"{name}.{domain}") == FORWARDED, name
    pointers = [server.dig("-x", f"10.8.1.{i}").data for i in (1, 2, 3)]
    assert pointers == [[f"db-0.db.{domain}."], ["upstream."], ["upstream."]]
    assert "coredns_dns_requests_total" in get(metrics, "/metrics")[1]


def test_a_selector_that_matches_only_a_part_gives_no_wrong_answer(plane, ns, selective):
    server, name = selective(), f"db-0.db.{ns}.svc.cluster.local"
    server.wait_for_log("the selector app=db matches no Service and no Pod")
    plane.api.create(service(ns, "db", selector={"statefulset.kubernetes.io/pod-name": "db-0"}))
    plane.api.create(member(ns, "db", 0))
    plane.api.patch("Pod", ns, "db-0/status", pod_status("10.8.2.1", True))
    server.wait_for_log("matches Pods but no Service")
    assert server.lookup(name) == FORWARDED

    plane.api.patch("Service", ns, "db", labelled({"metadata": {}}))
    server.wait_for_log("matches no EndpointSlice")
    assert server.lookup(name) == FORWARDED

    pod = {"kind": "Pod", "namespace": ns, "name": "db-0", "uid": plane.api.get("Pod", ns, "db-0")["metadata"]["uid"]}
    plane.api.create(labelled(endpoint_slice(ns, "db", [endpoint("10.8.2.1", "db-0", targetRef=pod)])))
    server.expect(name, ["10.8.2.1"])
    server.wait_for_log("has matches now")

    plane.api.patch("Pod", ns, "db-0", {"metadata": {"labels": {"app": None}}})
    server.wait_for_log("matches no Pod of a StatefulSet")
    assert server.lookup(name) == ["10.8.2.1"]

    plane.api.patch("Service", ns, "db", {"metadata": {"labels": {"app": None}}})
    server.expect(name, FORWARDED)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--selector=a=b --upstream=127.0.0.1:1", "--namespace"),
        ("--selector=a=b --namespace=n", "--upstream"),
        ("--selector=a=b --namespace=n --upstream=127.0.0.1:1 --manifests=.", "--manifests"),
        ("--selector=a=b=c --namespace=n --upstream=127.0.0.1:1", "--selector"),
        ("--selector  --namespace=n --upstream=127.0.0.1:1", "--selector"),
        ("--metrics=nonsense", "--metrics"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(arguments, complaint):
    result = run("serve", *arguments.split(" "), env={"KUBECONFIG": "/dev/null"}, timeout=10)
    assert result.returncode == 2 and complaint in result.stderr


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
    assert result.returncode == 1 and "does not match the pods of StatefulSet database/db" in result.stdout
