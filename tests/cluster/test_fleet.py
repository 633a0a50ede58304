"""`status --all` and `top --all`, through a real API server. tests/node has them under a real kubelet."""

import json
import os
import signal
import threading

import yaml

from rig.objects import make
from rig.processes import free_port, wait_for
from support.exec_endpoint import NO_SUCH_PROGRAM, add_node, container_of, failure, frames
from support.fleet import COREDNS, NODE_LOCAL_DNS, WEB, names_of, oddities, template
from support.nodes import ask
from support.pods import render_chart
from support.server import ROLLCALL, run

pytest_plugins = ["support.fleet_fixtures"]


VERSION = run("-version").stdout.strip().removeprefix("Rollcall-")


def canned(**changes):
    server = {"version": VERSION, "role": "central", "configuration": "aa", "ready": True} | changes
    return lambda _: frames(json.dumps({"server": server}).encode())


def test_status_finds_every_kind_of_install_and_puts_the_odd_ones_first(kubelet, ns, survey, central, node):
    chart = {
        item["kind"]: item["spec"]["template"]
        for item in yaml.safe_load_all(render_chart("node.enabled=true"))
        if item and item["kind"] in ("Deployment", "DaemonSet")
    }
    # What the kubelet sets for a Service named rollcall is no part of the configuration.
    replicas = [central(), central(ROLLCALL_SERVICE_HOST="10.96.0.9"), central(ROLLCALL_MEMBER_TTL="3")]
    for i, replica in enumerate(replicas):
        kubelet.add_pod(ns, f"coredns-{i}", COREDNS, replica.container, "ReplicaSet/coredns-abc")
    kubelet.add_pod(ns, "chart", chart["Deployment"], replicas[2].container)
    kubelet.add_pod(ns, "chart-node", chart["DaemonSet"], node(replicas[0].port).container)
    kubelet.add_pod(ns, "stock", NODE_LOCAL_DNS, node(replicas[0].port, key="", state="anonymous").container)
    wrong_key = node(replicas[0].port, key="another-key-of-some-length", state="key-refused")
    kubelet.add_pod(ns, "wrong-key", NODE_LOCAL_DNS, wrong_key.container)
    kubelet.add_pod(ns, "cut-off", NODE_LOCAL_DNS, node(free_port(), state="unreachable").container)
    kubelet.add_pod(ns, "old", COREDNS, canned(version="0.0.1"))
    kubelet.add_pod(ns, "blind", COREDNS, canned(watches=[{"kind": "services", "state": "failing", "ageSeconds": 90}]))
    kubelet.add_pod(ns, "bystander", template({"app": "web"}, "web"))

    report = survey("status", "--json", code=1)
    assert report["unanswered"] == report["otherPrograms"] == []
    kinds = [[odd["kind"] for odd in each["odd"] if odd["kind"] != "upstream-down"] for each in report["servers"]]
    assert list(zip(names_of(report["servers"]), kinds, strict=True)) == [
        ("blind", ["stale"]),
        ("cut-off", ["stale", "not-ready"]),
        ("wrong-key", ["unsubscribed"]),
        ("old", ["other-version"]),
        ("coredns-2", ["other-configuration"]),
        *((name, []) for name in ("chart", "coredns-0", "coredns-1", "chart-node", "stock")),
    ]
    assert report["servers"][4]["workload"] == f"{ns}/deployment/coredns"
    text = survey("status", code=1).stdout
    print(text)
    assert text.startswith("5 well, 5 odd, 0 did not answer.") and "stale: services failing, for 90 s" in text


def test_a_node_cache_that_no_pod_reaches_is_reported(kubelet, ns, survey, central, node):
    replica = central()
    cache = node(replica.port)
    kubelet.add_pod(ns, "central", COREDNS, replica.container)
    kubelet.add_pod(ns, "cache", NODE_LOCAL_DNS, cache.container)
    ask(cache, WEB, client=1)
    assert "so either idle or bypassed" in survey("status").stdout
    ask(cache, WEB)
    assert "bypassed" not in survey("status").stdout

    # A real node cache would take 90 s to be quiet for long enough.
    quiet = {"recent": False, "quietSeconds": 600}
    old_cache = canned(role="node", subscriptions=[{"state": "subscribed"}], podQueries=quiet, leftoverRules=[])
    kubelet.add_pod(ns, "old-cache", NODE_LOCAL_DNS, old_cache)
    kubelet.add_pod(ns, "near", template({"app": "web"}, "web"), address="127.0.0.2")
    kubelet.add_pod(ns, "far", template({"app": "web"}, "web"), address="127.0.0.3", node="elsewhere")
    ask(replica, WEB, client=3)
    assert "so either idle or bypassed" in survey("status").stdout
    ask(replica, WEB, client=2)
    assert oddities(survey("status", "--json", code=1)) == {"old-cache": ["bypassed"], "central": [], "cache": []}
    assert f"while {ns}/near on its node asks the cluster DNS server" in survey("status", code=1).stdout


def test_leftover_rules_are_odd(kubelet, ns, survey):
    cache = canned(role="node", subscriptions=[{"state": "subscribed"}], leftoverRules=["10.96.0.10"])
    kubelet.add_pod(ns, "cache", NODE_LOCAL_DNS, cache)
    assert "leftover-rules: delete node-local-dns's NOTRACK rules" in survey("status", code=1).stdout


def test_the_configuration_is_the_one_that_runs(kubelet, ns, survey, central):
    server = central()
    kubelet.add_pod(ns, "only", COREDNS, server.container)

    def look(code):
        [only] = survey("status", "--json", code=code)["servers"]
        return only["server"]["configuration"], [odd["kind"] for odd in only["odd"]]

    first, _ = look(0)
    server.reload("bind", "errors\nbind")
    second, _ = look(0)
    server.corefile.write_text(". {\nnonsense\n}")
    server.child.send_signal(signal.SIGUSR1)
    server.wait_for_log("reload failed")
    assert first != second and look(1) == (second, ["reload-failed"])


def test_each_pod_that_does_not_answer_is_named_with_the_cause(plane, kubelet, ns, survey, cleanup, tmp_path):
    released = threading.Event()
    cleanup.callback(released.set)
    add_node(plane.api, f"{ns}-dead", free_port())
    containers = {
        "broken-off": lambda _: frames(b"{}")[:5],
        "garbled": lambda _: frames(b"\x1b[2J\xff"),
        "mistyped": canned(watches="none"),
        "no-server": container_of(tmp_path),
        "unknown": None,
        "well": canned(padding="x" * 100_000),
    }
    for name, container in containers.items():
        kubelet.add_pod(ns, name, COREDNS, container)
    kubelet.add_pod(ns, "crashing", COREDNS, state={"waiting": {"reason": "CrashLoopBackOff"}})
    for i in range(12):
        kubelet.add_pod(ns, f"lost-{i}", COREDNS, node=f"{ns}-dead")
    stock = template({"k8s-app": "kube-dns"}, "coredns", image="coredns:1.12")
    asked = []
    for i in range(3):
        kubelet.add_pod(ns, f"stock-{i}", stock, lambda _: asked.append(1) or frames(status=failure(NO_SUCH_PROGRAM)))

    report = survey("status", "--json", "--parallel=1", code=1)
    assert names_of(report["servers"]) == ["well"] and len(report["otherPrograms"]) == 3 and len(asked) == 1
    reasons = {each["pod"].split("/")[1]: each["reason"] for each in report["unanswered"]}
    causes = {
        "broken-off": "the connection was closed",
        "crashing": "not running: CrashLoopBackOff",
        "garbled": "not JSON",
        "mistyped": "server.watches",
        "no-server": "no server is running here",
        "unknown": "pod does not exist",
    } | {f"lost-{i}": "connection refused" for i in range(12)}
    assert reasons.keys() == causes.keys() and all(causes[name] in reasons[name] for name in causes), reasons
    text = survey("status", code=1).stdout
    print(text)
    assert "and 2 more like it" in text and "coredns:1.12" in text and "\x1b" not in text

    kubelet.add_pod(ns, "silent", template({"app": "silent"}, "main"), lambda _: released.wait(60) and b"")
    report = survey("top", "--json", "--selector=app=silent", "--timeout=200ms", code=1)
    assert [each["reason"] for each in report["unanswered"]] == ["timed out"]


def test_no_more_pods_are_asked_at_once_than_allowed(kubelet, ns, survey):
    together, places = threading.Barrier(3), threading.Semaphore(3)

    def container(command):
        assert places.acquire(blocking=False)
        together.wait(30)
        places.release()
        return canned()(command)

    for i in range(9):
        kubelet.add_pod(ns, f"dns-{i}", COREDNS, container)
    result = survey("status", "--parallel=3")
    assert result.stdout.startswith("9 well") and "asked 9 of 9 pods" in result.stderr


def test_it_has_only_the_users_own_rights(plane, kubelet, ns):
    kubelet.add_pod(ns, "dns", COREDNS, canned())
    plane.api.create(make("ServiceAccount", ns, "operator"))
    kubeconfig = plane.kubeconfig({"token": plane.token_for(ns, "operator")}, namespace=ns)

    def grant(verb, resource):
        plane.kubectl("-n", ns, "create", "role", verb, f"--verb={verb}", f"--resource={resource}")
        plane.kubectl("-n", ns, "create", "rolebinding", verb, f"--role={verb}", f"--serviceaccount={ns}:operator")

    def says(text, code):
        result = run("status", "--all", "--kubeconfig", kubeconfig)
        return result.returncode == code and text in result.stdout + result.stderr

    assert says('cannot list resource "pods"', 1)
    grant("list", "pods")
    wait_for(lambda: says('cannot get resource "pods/exec"', 1))
    grant("get", "pods/exec")
    grant("create", "pods/exec")
    wait_for(lambda: says(f"this covers only {ns}", 0))


def test_bad_usage_is_refused(survey):
    assert "--selector" in survey("status", "--selector=a=b", code=1).stderr
    for option in ("--selector=a in (", "--timeout=0", "--parallel=0", "--watch"):
        assert option.split("=")[0] in survey("status", option, code=2).stderr
    assert "--all" in run("top", "--kubeconfig", os.devnull).stderr


def test_top_counts_each_query_once(kubelet, ns, survey, central, node, apart, launch, tmp_path):
    replica = central()
    keyed, anonymous = node(replica.port), node(replica.port, key="", state="anonymous")
    kubelet.add_pod(ns, "central", COREDNS, replica.container)
    for name, cache in [("keyed", keyed), ("anonymous", anonymous)]:
        kubelet.add_pod(ns, name, NODE_LOCAL_DNS, cache.container, address="127.0.0.1")
    # This one does not subscribe, so the replica takes it for an ordinary client.
    base = tmp_path / "plain"
    port = free_port()
    base.write_text(f".:{port} {{\nbind 127.0.0.1\nforward . 127.0.0.1:{replica.port}\n}}")
    flags = ["-localip", "127.0.0.1", "-setupinterface=false", "-setupiptables=false", "-conf", base]
    flags += ["-basecorefile", tmp_path / "none", "-metrics-listen-address", f"127.0.0.1:{free_port()}"]
    plain = apart(lambda: launch([ROLLCALL, *flags], port))
    kubelet.add_pod(ns, "plain", NODE_LOCAL_DNS, plain.container, address="127.0.0.1")
    kubelet.add_pod(ns, "noisy", template({"app": "web"}, "web"), address="127.0.0.2")

    for i, server in enumerate([keyed, anonymous, plain, replica]):
        for j in range(5):
            ask(server, f"name-{i}-{j}.shop.svc.cluster.local")
        ask(server, WEB, client=3)

    report = survey("top", "--json")
    assert (report["answered"], report["queries"], report["relayed"]) == (4, 24, 18)

    def rows(table, key="name"):
        return [(row[key], row["queries"], row["margin"]) for row in report[table]]

    assert rows("clients", "pod") == [(f"{ns}/noisy", 20, 0), (None, 4, 0)]
    assert rows("clientNamespaces") == [(ns, 20, 0)] and rows("namespaces") == [("shop", 24, 0)]
    assert rows("suffixes") == [("shop.svc.cluster.local", 24, 0)] and rows("names")[0] == (WEB, 4, 0)
    text = survey("top").stdout
    print(text)
    assert "4 of 4 servers answered" in text and "*.shop.svc.cluster.local" in text
    # With no node among those asked, only the replica has counted what they relayed.
    assert survey("top", "--json", "--selector=k8s-app=kube-dns")["queries"] == 24
