"""`isolate`, against a real API server. Pods are given addresses on loopback, so that the tests can ask from them."""

from concurrent.futures import ThreadPoolExecutor

import dns.message
import dns.query
import pytest

from rig.kubelet import pod_status
from rig.objects import make, member, namespace, pod_template, service
from rig.processes import wait_for
from rig.proxy import FaultProxy
from support.nodes import KEY, data, key_variable, start_node
from support.pods import render_chart
from support.server import run

NAMES = {"red": "web.red.svc.cluster.local", "blue": "web.blue.svc.cluster.local", "api": "api.blue.svc.cluster.local"}


def ask(server, name, source):
    return dns.query.udp(dns.message.make_query(name, "A"), "127.0.0.1", 10, server.port, source=source)


def seen(server, source):
    return [key for key, name in NAMES.items() if ask(server, name, source).answer]


def start_pod(plane, pod, address):
    plane.api.create(pod)
    plane.api.patch("Pod", pod["metadata"]["namespace"], pod["metadata"]["name"] + "/status", pod_status(address, True))


def plain_pod(ns, name, **spec):
    return make("Pod", ns, name, spec=pod_template(name)["spec"] | spec)


@pytest.fixture(scope="module", autouse=True)
def objects(plane):
    for tenant in ("red", "blue"):
        plane.api.create(namespace(tenant, {"example.com/tenant": tenant}))
        plane.api.create(service(tenant, "web", ""))
    shared = service("blue", "api", "")
    shared["metadata"]["annotations"] = {"rollcall.dev/shared": "true"}
    plane.api.create(shared)
    start_pod(plane, plain_pod("red", "app"), "127.1.0.1")
    start_pod(plane, member("blue", "db", 0), "127.1.0.2")
    start_pod(plane, plain_pod("kube-system", "proxy", hostNetwork=True), "127.2.0.1")
    on_host = member("red", "agent", 0)
    on_host["spec"]["hostNetwork"] = True
    start_pod(plane, on_host, "127.2.0.2")


@pytest.fixture
def start(plane, run_corefile, tmp_path):
    def start_with(port=None, option="isolate example.com/tenant"):
        options = f"kubeconfig {plane.kubeconfig(port=port)}\nstate_dir {tmp_path}/state\nstartup_timeout 1s\n{option}"
        server = run_corefile(f". {{\nbind 127.0.0.1\nkubernetes cluster.local {{\n{options}\n}}\n}}")
        wait_for(lambda: ask(server, NAMES["api"], "127.0.0.1").answer)
        return server

    return start_with


def test_a_new_pod_is_held_and_an_address_changes_hands(plane, start):
    server = start()
    plane.api.create(plain_pod("red", "new"))
    with ThreadPoolExecutor() as pool:
        early = pool.submit(ask, server, NAMES["red"], "127.1.0.7")
        assert ask(server, NAMES["api"], "127.1.0.7").answer
        plane.api.patch("Pod", "red", "new/status", pod_status("127.1.0.7", False))
        assert early.result().answer

    start_pod(plane, plain_pod("blue", "next"), "127.1.0.7")
    wait_for(lambda: data(ask(server, NAMES["red"], "127.1.0.7")) == "NXDOMAIN")
    denial = ask(server, NAMES["blue"], "127.1.0.7")
    assert (data(denial), denial.authority[0].ttl) == ("NXDOMAIN", 0)
    plane.api.delete("Pod", "red", "new", gracePeriodSeconds=0)
    wait_for(lambda: seen(server, "127.1.0.7") == ["blue", "api"])


def test_it_holds_from_saved_state_and_after_the_outage(plane, start, cleanup, tmp_path):
    proxy = cleanup.enter_context(FaultProxy(plane.port))
    expected = {"127.1.0.1": ["red", "api"], "127.1.0.2": ["blue", "api"], "127.2.0.1": ["api"], "127.2.0.2": ["api"]}
    with start(proxy.port) as first:
        assert {source: seen(first, source) for source in expected} == expected
    proxy.disconnect()
    server = start(proxy.port)
    assert {source: seen(server, source) for source in expected} == expected
    proxy.reconnect()
    server.wait_for_log("synced: ")
    assert {source: seen(server, source) for source in expected} == expected


@pytest.mark.parametrize(("number", "more"), [(1, ""), (2, "pods verified")])
def test_a_dns_cache_in_kube_system_sees_shared_names_unless_it_is_listed(plane, start, cleanup, number, more):
    cache, in_set, other = (f"127.3.{number}.{i}" for i in (1, 2, 3))
    for pod, address in [
        (plain_pod("kube-system", f"cache-{number}"), cache),
        (member("kube-system", "dns", number), in_set),
    ]:
        pod["spec"]["containers"][0]["ports"] = [{"containerPort": 53, "protocol": "UDP"}]
        start_pod(plane, pod, address)
    start_pod(plane, plain_pod("kube-system", f"other-{number}"), other)
    expected = {cache: ["api"], in_set: ["api"], other: list(NAMES)}
    option = f"isolate example.com/tenant\n{more}"

    proxy = cleanup.enter_context(FaultProxy(plane.port))
    with start(proxy.port, option) as first:
        assert {source: seen(first, source) for source in expected} == expected
    assert first.log.count("because it declares port 53") == 1
    proxy.disconnect()
    with start(proxy.port, option) as restored:
        assert {source: seen(restored, source) for source in expected} == expected
    assert seen(start(proxy.port, option + "\nunrestricted kube-system"), cache) == list(NAMES)

    asker = ["--from", f"kube-system/cache-{number}", "--kubeconfig", plane.kubeconfig()]
    assert (
        "declares port 53" in run("explain", "web.red", *asker, env={"ROLLCALL_ISOLATE": "example.com/tenant"}).stdout
    )


def test_a_node_cache_that_is_such_a_pod_still_shows_each_pod_its_own_names(
    plane, start, launch, tmp_path, monkeypatch
):
    cache = plain_pod("kube-system", "node-cache")
    cache["spec"]["containers"][0]["ports"] = [{"containerPort": 53, "name": "dns", "protocol": "UDP"}]
    start_pod(plane, cache, "127.0.0.1")
    for variable, path in key_variable(tmp_path / "key", KEY).items():
        monkeypatch.setenv(variable, path)
    server = start()
    node = start_node(launch, tmp_path, server.port)
    assert (seen(node, "127.1.0.1"), seen(node, "127.1.0.2")) == (["red", "api"], ["blue", "api"])
    assert "port 53" not in server.log and seen(server, "127.0.0.1") == ["api"]
    plane.api.delete("Pod", "kube-system", "node-cache", gracePeriodSeconds=0)


def test_state_that_lacks_the_pods_denies_nothing_and_shows_nothing(plane, start, cleanup):
    proxy = cleanup.enter_context(FaultProxy(plane.port))
    with start(proxy.port, option=""):
        pass
    proxy.disconnect()
    server = start(proxy.port)
    for name in (NAMES["red"], NAMES["blue"], "absent.blue.svc.cluster.local"):
        assert data(ask(server, name, "127.1.0.1")) == "SERVFAIL"


def test_explain_and_check_find_the_charts_options_in_the_cluster(plane):
    options = ["options.isolate=example.com/tenant", "options.unrestricted={kube-system,ops}"]
    plane.kubectl("apply", "-n", "kube-system", "-f", "-", stdin=render_chart(*options))
    plane.kubectl("-n", "red", "create", "deployment", "w", "--image=x", "--", "curl", "http://web.blue:80")
    cluster = ["--kubeconfig", plane.kubeconfig()]
    assert (
        "hides Service blue/web from namespace red" in run("explain", "web.blue", "--from", "red/app", *cluster).stdout
    )
    for twin in ("old", "young"):
        start_pod(plane, plain_pod("red", twin), "127.1.0.8")
    assert (
        "red/old and red/young have the same address" in run("explain", "web", "--from", "red/young", *cluster).stdout
    )
    assert run("explain", "web.blue", "-n", "ops", *cluster).returncode == 0
    assert "Deployment red/w: it mentions web.blue, but `isolate` hides" in run("check", *cluster).stdout
