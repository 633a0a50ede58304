"""What `status --all`, `top --all` and `explain --live` say about tenant isolation."""

import json

import pytest

from rig.objects import make, service, workload
from rig.processes import free_port, wait_for
from support.exec_endpoint import NO_SUCH_PROGRAM, failure, frames
from support.fleet import COREDNS, NODE_LOCAL_DNS, WEB, oddities, template
from support.nodes import KEY, ask, key_variable
from support.server import run

pytest_plugins = ["support.fleet_fixtures"]


def test_servers_that_pods_use_must_agree_about_isolation(kubelet, ns, survey, central, node):
    isolating, trial, unused = central(ROLLCALL_ISOLATE="tenant"), central(), central()
    for name, server in [("isolating", isolating), ("trial", trial), ("unused", unused)]:
        kubelet.add_pod(ns, name, COREDNS, server.container)
    ask(unused, WEB, client=1)
    assert survey("status").stdout.startswith("3 well")

    kubelet.add_pod(ns, "cache", NODE_LOCAL_DNS, node(trial.port).container)
    expected = {"isolating": [], "unused": [], "trial": ["other-isolation"], "cache": ["other-isolation"]}
    assert oddities(survey("status", "--json", code=1)) == expected
    text = survey("status", code=1).stdout
    print(text)
    assert f"it is off in its upstream, but on in {ns}/pod/isolating" in text and "SECRETS" in text

    other_label = central(ROLLCALL_ISOLATE="team")
    kubelet.add_pod(ns, "other-label", COREDNS, other_label.container)
    for server in (isolating, other_label, unused):
        ask(server, "cluster.local", "SOA")
    found = oddities(survey("status", "--json", code=1))
    assert found["unused"] == found["isolating"] + found["other-label"] == ["other-isolation"]


def test_a_node_cache_agrees_with_a_server_that_isolates_in_only_some_blocks(kubelet, ns, survey, central, node):
    server = central()
    text = server.corefile.read_text()
    server.reload(text, text.replace("manifests", "isolate tenant\nmanifests") + "\nexample" + text[1:])
    kubelet.add_pod(ns, "dns", COREDNS, server.container)
    kubelet.add_pod(ns, "cache", NODE_LOCAL_DNS, node(server.port).container)
    assert [each["server"]["isolation"]["state"] for each in survey("status", "--json")["servers"]] == ["partial", "on"]


def test_isolation_that_a_reload_drops_is_odd_until_it_is_turned_off(kubelet, ns, survey, central):
    server = central()
    kubelet.add_pod(ns, "dns", COREDNS, server.container)
    server.reload("manifests", "isolate tenant\nmanifests")
    server.reload("isolate tenant\n", "")
    server.wait_for_log("isolation has ended")
    assert oddities(survey("status", "--json", code=1)) == {"dns": ["isolation-ended"]}
    server.reload("manifests", "isolate off\nmanifests")
    assert survey("status").stdout.startswith("1 well")


def test_isolation_that_a_deployment_has_lost_is_odd(plane, kubelet, ns, survey, central):
    def add_revision(number, value=None):
        replica_set = workload("ReplicaSet", ns, f"coredns-{number}", 0)
        owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "coredns", "uid": "1", "controller": True}
        replica_set["metadata"].update(
            ownerReferences=[owner], annotations={"deployment.kubernetes.io/revision": str(number)}
        )
        if value:
            replica_set["spec"]["template"]["spec"]["containers"][0]["env"] = [
                {"name": "ROLLCALL_ISOLATE", "value": value}
            ]
        plane.api.create(replica_set)

    kubelet.add_pod(ns, "dns", COREDNS, central().container, "ReplicaSet/coredns-abc")
    add_revision(9, "tenant")
    survey("status")
    add_revision(10)
    assert "isolation-ended: its Deployment had ROLLCALL_ISOLATE until revision 9" in survey("status", code=1).stdout
    add_revision(11, "off")
    add_revision(12)
    survey("status")


@pytest.fixture
def watching(plane, apart, run_corefile, tmp_path):
    """Starts a server that watches the API server."""

    def start(**variables):
        cluster = f"kubernetes cluster.local in-addr.arpa {{\nkubeconfig {plane.kubeconfig()}\n}}"
        variables |= key_variable(tmp_path / "key", KEY)
        server = apart(lambda: run_corefile(f". {{\nbind 127.0.0.1\n{cluster}\n}}", env=variables))
        server.wait_for_log("synced: ")
        return server

    return start


def test_top_names_a_pod_whose_namespace_alone_the_server_knows(plane, kubelet, ns, survey, watching):
    kubelet.add_pod(ns, "noisy", template({"app": "web"}, "web"), address="127.0.0.2")
    plane.api.create(service("kube-public", "web", ""))
    for i in range(2):
        server = watching(ROLLCALL_ISOLATE="tenant observe")
        kubelet.add_pod(ns, f"dns-{i}", COREDNS, server.container)
        ask(server, "web.kube-public.svc.cluster.local")
    report = survey("top", "--json")
    assert [row["pod"] for row in report["clients"]] == [f"{ns}/noisy"]
    assert [(row["from"], row["to"], row["lookups"]) for row in report["wouldHide"]] == [(ns, "kube-public", 2)]
    print(survey("top").stdout)


def test_explain_live_asks_the_server_that_the_pod_uses(plane, kubelet, ns, survey, watching, node):
    plane.api.create(make("Namespace", "", f"{ns}-bank"))
    plane.api.create(service(f"{ns}-bank", "api", "10.96.88.1"))
    plane.api.create(service(ns, "own", "10.96.88.2"))
    kubelet.add_pod(ns, "web", template({"app": "web"}, "web"), address="127.0.0.2")
    kubelet.add_pod(ns, "quiet", template({"app": "web"}, "web"), address="127.0.0.3")
    kubelet.add_pod(ns, "apart", template({"app": "web"}, "web", dnsPolicy="Default"), address="127.0.0.4")
    isolating, trial = watching(ROLLCALL_ISOLATE="tenant"), watching()
    kubelet.add_pod(ns, "coredns", COREDNS, isolating.container)
    kubelet.add_pod(ns, "trial", template({"rollcall.dev/instance": "trial"}, "rollcall"), trial.container)

    plane.api.create(make("ServiceAccount", ns, "operator"))
    for role, verbs, resource in [("list", "list", "pods"), ("exec", "get,create", "pods/exec")]:
        plane.kubectl("-n", ns, "create", "role", role, f"--verb={verbs}", f"--resource={resource}")
        plane.kubectl("-n", ns, "create", "rolebinding", role, f"--role={role}", f"--serviceaccount={ns}:operator")
    kubeconfig = plane.kubeconfig({"token": plane.token_for(ns, "operator")}, namespace=ns)

    def explain(name, pod, *more):
        return run("explain", name, "--from", pod, "--live", "--kubeconfig", kubeconfig, *more)

    def answers(name, pod):
        result = explain(name, pod, "--json")
        report = json.loads(result.stdout)
        assert result.returncode == (0 if report["resolves"] else 1)
        return {each["pod"].split("/")[1]: each["answer"] or each["hiddenService"] for each in report["servers"]}

    foreign = f"api.{ns}-bank"
    wait_for(lambda: explain("own", "web").returncode == 0)
    assert answers(foreign, "web") == answers("10.96.88.1", "web") == {"coredns": f"{ns}-bank/api"}
    assert "it may use any of these" in explain("own", "web").stdout
    assert "other name servers" in explain("own", "apart").stderr and explain("own", "absent").returncode == 2

    # The node cache subscribes to the server that does not isolate.
    cache = node(trial.port)
    kubelet.add_pod(ns, "cache", NODE_LOCAL_DNS, cache.container, "DaemonSet/cache")
    assert answers(foreign, "web") == {"cache": ["A 10.96.88.1"], "coredns": f"{ns}-bank/api"}
    ask(cache, "cluster.local", "SOA")
    assert answers(foreign, "web") == answers(foreign, "quiet") == {"cache": ["A 10.96.88.1"]}

    cache = node(isolating.port)
    kubelet.containers[f"{ns}/cache/node-cache"] = cache.container
    ask(cache, "cluster.local", "SOA")
    assert answers("own", "web") == {"cache": ["A 10.96.88.2"]}
    text = explain(foreign, "web").stdout
    print(text)
    assert (
        "a node cache, isolation on" in text
        and f"other-tenant: `isolate` hides Service {ns}-bank/api from this pod" in text
    )


def test_explain_live_does_not_answer_for_coredns(plane, kubelet, ns, central):
    kubelet.add_pod(ns, "web", template({"app": "web"}, "web"), address="127.0.0.2")
    kubelet.add_pod(ns, "coredns", COREDNS, lambda _: frames(status=failure(NO_SUCH_PROGRAM)))
    kubelet.add_pod(ns, "trial", template({"rollcall.dev/instance": "trial"}, "rollcall"), central().container)
    result = run("explain", WEB, "--from", f"{ns}/web", "--live", "--kubeconfig", plane.kubeconfig())
    assert result.returncode == 1 and "which is not Rollcall" in result.stdout and "trial" not in result.stdout


def test_explain_live_asks_a_pods_own_sidecar(plane, kubelet, ns, central, apart, serve):
    plane.api.create(service(ns, "own", "10.96.88.3"))
    options = ["--kubeconfig", plane.kubeconfig(), "--namespace", ns, "--upstream", f"127.0.0.1:{free_port()}"]
    sidecar = apart(lambda: serve(*options))
    sidecar.expect(f"own.{ns}.svc.cluster.local", ["10.96.88.3"])
    resolver = {"nameservers": ["127.0.0.1", "10.96.0.10"], "searches": [f"{ns}.svc.cluster.local"]}
    pod = template({"app": "db"}, "db", "dns", dnsPolicy="None", dnsConfig=resolver)
    kubelet.add_pod(ns, "db-0", pod, sidecar.container, address="127.0.0.2")
    kubelet.add_pod(ns, "coredns", COREDNS, central().container)
    name = f"own.{ns}.svc.cluster.local."
    result = run("explain", name, "--from", f"{ns}/db-0", "--live", "--kubeconfig", plane.kubeconfig())
    assert f"{ns}/db-0, a sidecar" in result.stdout and "answer: A 10.96.88.3" in result.stdout, result.stderr
    assert "coredns" not in result.stdout


def test_coredns_beside_a_server_that_isolates_is_a_leak(plane, kubelet, ns, survey, watching):
    kubelet.add_pod(ns, "web", template({"app": "web"}, "web"), address="127.0.0.2")
    server = watching(ROLLCALL_ISOLATE="tenant")
    kubelet.add_pod(ns, "rollcall", COREDNS, server.container)
    survey("status")
    kubelet.add_pod(ns, "coredns", COREDNS, lambda _: frames(status=failure(NO_SUCH_PROGRAM)))
    assert f"other-isolation: {ns}/pod/coredns also serves kube-dns" in survey("status", code=1).stdout
    ask(server, "cluster.local", "SOA")
    result = run("explain", WEB, "--from", f"{ns}/web", "--live", "--kubeconfig", plane.kubeconfig())
    assert "It may also use" in result.stdout and "hides no names" in result.stdout
