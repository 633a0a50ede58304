"""`isolate`, in the embedded cluster: through nodes, other directives and the commands."""

import hashlib
import json

import dns.message
import dns.query
import pytest

from rig.objects import make, namespace, service, stateful_set, workload
from rig.processes import free_port, wait_for
from support.monitoring import samples
from support.nodes import KEY, Service, data, key_variable, start_node
from support.server import has_records, run, write_objects

RED, BLUE, DNS = (f"{name}.svc.cluster.local" for name in ("web.red-2", "web.blue", "dns.kube-system"))


def ask(server, name, source, kind="A"):
    return dns.query.udp(dns.message.make_query(name, kind), "127.0.0.1", 10, server.port, source=source)


def seen(server, source):
    answers = {name: data(ask(server, name, source)) for name in (RED, BLUE, DNS)}
    assert all(answer == "NXDOMAIN" or has_records(answer) for answer in answers.values()), answers
    return [name for name, answer in answers.items() if has_records(answer)]


@pytest.fixture
def objects(tmp_path):
    def write(*more, red_1="red"):
        tenants = {"red-1": red_1, "red-2": "red", "blue": "blue"}
        items = [namespace(name, {"tenant": tenant}) for name, tenant in tenants.items()]
        items += [service("red-2", "web", "10.96.0.2"), service("blue", "web", "10.96.0.3", externalIPs=["192.0.2.3"])]
        items.append(service("kube-system", "dns", "10.96.0.10"))
        for ns in ("red-1", "blue"):
            items += [service(ns, "db", selector={"app": "db"}), stateful_set(ns, "db", 1)]
        return write_objects(tmp_path / "objects.yaml", *items, *more)

    write()
    return write


@pytest.fixture
def central(run_corefile, objects, tmp_path):
    def start(more="", unrestricted="127.0.0.9", isolate="isolate tenant", **variables):
        options = (
            f"manifests {tmp_path}/objects.yaml\npod_startup 0s\npods insecure\n{isolate}\nunrestricted {unrestricted}"
        )
        cluster = f"kubernetes cluster.local in-addr.arpa {{\n{options}\n}}"
        server = run_corefile(
            f". {{\nbind 127.0.0.1\n{cluster}\n{more}\n}}", env=key_variable(tmp_path / "key", KEY) | variables
        )

        def address_in(ns):
            name = f"db-0.db.{ns}.svc.cluster.local"
            wait_for(lambda: ask(server, name, "127.0.0.9").answer)
            return data(ask(server, name, "127.0.0.9"))[0]

        server.red, server.blue = address_in("red-1"), address_in("blue")
        return server

    return start


def test_rewrites_aliases_and_transfers_lead_no_further(central, objects):
    objects(service("red-1", "spy", "", type="ExternalName", externalName=BLUE))
    server = central(f"rewrite name spy.example {BLUE}\nk8s_external ext\ntransfer {{\nto *\n}}")
    assert data(ask(server, "spy.example", server.blue)) == ["10.96.0.3"]
    assert data(ask(server, "spy.example", server.red)) == "NXDOMAIN"
    assert data(ask(server, "spy.red-1.svc.cluster.local", server.red)) == [BLUE + "."]

    def transferred(zone, source):
        lines = server.dig("-b", source, zone, "AXFR").text.splitlines()
        return " ".join(line.split()[0] for line in lines if line)

    assert "web.red-2" in transferred("cluster.local", server.red)
    assert "web.blue" in transferred("ext", server.blue)
    assert ".blue." not in transferred("cluster.local", server.red) + transferred("ext", server.red)


def test_it_holds_through_a_node(central, objects, launch, tmp_path):
    server = central()
    node = start_node(launch, tmp_path, server.port)
    for _ in range(2):
        assert seen(node, server.red) == [RED, DNS]
        assert seen(node, server.blue) == [BLUE, DNS]
    # The shared name was fetched once, and each of the others once for each pod.
    assert node.hits() == 7

    objects(red_1="blue")
    wait_for(lambda: seen(node, server.red) == [BLUE, DNS])

    # Cut off, the node cannot know who has an address now.
    server.kill()
    node.await_state("unreachable")
    wait_for(lambda: data(ask(node, BLUE, server.blue)) == "SERVFAIL", timeout=30)
    assert data(ask(node, DNS, server.blue)) == ["10.96.0.10"]


def test_a_node_without_the_key_sees_shared_names_even_from_an_unrestricted_address(central, launch, tmp_path):
    server = central(unrestricted="127.0.0.0/24")
    node = start_node(launch, tmp_path, server.port, key="", state="needs-key")
    node.wait_for_log("isolates tenants, so pods see only shared names")
    assert seen(server, "127.0.0.1") == [RED, BLUE, DNS]
    assert seen(node, server.red) == [DNS]
    assert ask(node, RED, server.red).authority[0].ttl == 0 < ask(node, DNS, server.red).answer[0].ttl


@pytest.mark.parametrize(("key", "state"), [(KEY, "subscribed"), ("", "needs-key")])
def test_asking_for_a_hidden_name_brings_no_news_of_it(central, objects, launch, tmp_path, key, state):
    """Any pod can read its node cache's metrics, or run a node cache without the key."""
    server, name = central(), "secret.blue.svc.cluster.local"
    node = start_node(launch, tmp_path, server.port, key=key, state=state)
    assert data(ask(node, name, server.red)) == "NXDOMAIN"
    before = node.metric("rollcall_invalidations_received_total")

    secret = service("blue", "secret", "10.96.0.4")
    objects(secret)
    wait_for(lambda: ask(server, name, server.blue).answer)
    # This name is not cached, and any invalidation would arrive before its reply.
    assert data(ask(node, DNS, server.red)) == ["10.96.0.10"]
    assert node.metric("rollcall_invalidations_received_total") == before

    secret["metadata"]["annotations"] = {"rollcall.dev/shared": "true"}
    objects(secret)
    wait_for(lambda: data(ask(node, name, server.red)) == ["10.96.0.4"])


def test_a_client_on_the_nodes_own_network_counts_as_the_node(central, launch, tmp_path):
    server = central(unrestricted="127.0.0.9 127.0.0.1")
    node = start_node(launch, tmp_path, server.port, addresses="127.0.0.1,127.0.0.53")
    reply = dns.query.udp(dns.message.make_query(BLUE, "A"), "127.0.0.53", 10, node.port, source="127.0.0.53")
    assert data(reply) == ["10.96.0.3"]


def test_what_a_node_cached_before_isolation_is_not_served_stale(central, run_corefile, launch, tmp_path, cleanup):
    cluster = f"kubernetes cluster.local {{\nmanifests {tmp_path}/objects.yaml\n}}"
    before = run_corefile(f". {{\nbind 127.0.0.1\n{cluster}\n}}", env=key_variable(tmp_path / "key", KEY))
    after = central()
    replicas = cleanup.enter_context(Service(before.port))
    node = start_node(launch, tmp_path, replicas.port)
    assert data(ask(node, BLUE, after.red)) == ["10.96.0.3"]

    replicas.ports = [after.port]
    before.kill()
    wait_for(lambda: data(ask(node, "db.blue.svc.cluster.local", after.red)) == "NXDOMAIN")
    assert data(ask(node, DNS, after.red)) == ["10.96.0.10"]
    after.kill()
    node.await_state("unreachable")
    assert (data(ask(node, BLUE, after.red)), data(ask(node, DNS, after.red))) == ("SERVFAIL", ["10.96.0.10"])


def would_hide():
    return {(row["from"], row["to"]): row["lookups"] for row in json.loads(run("top", "--json").stdout)["wouldHide"]}


def test_observing_hides_nothing_and_counts_each_lookup_that_would_be_hidden(central, objects):
    objects(service("red-1", "spy", "", type="ExternalName", externalName=BLUE))
    http = free_port()
    server = central(f"prometheus 127.0.0.1:{http}", isolate="", ROLLCALL_ISOLATE="tenant observe")
    for source in (server.red, server.blue, "127.0.0.9", "127.0.0.77"):
        assert seen(server, source) == [RED, BLUE, DNS]
    assert ask(server, BLUE, "127.0.0.77").answer[0].ttl == 5
    assert "10.96.0.3" in data(ask(server, "spy.red-1.svc.cluster.local", server.red))
    assert data(ask(server, "3.0.96.10.in-addr.arpa", server.red, "PTR")) == [BLUE + "."]
    assert data(ask(server, "1-2-3-4.blue.pod.cluster.local", server.red)) == ["1.2.3.4"]
    assert data(ask(server, "absent.blue.svc.cluster.local", server.red)) == "NXDOMAIN"

    assert would_hide() == {
        ("red-1", "blue"): 4,
        ("blue", "red-2"): 1,
        ("(unknown)", "red-2"): 1,
        ("(unknown)", "blue"): 2,
    }
    assert samples(http, "rollcall_isolation_would_hide_total", from_namespace="red-1", to_namespace="blue") == [4]
    assert samples(http, "rollcall_isolation_state", state="observing") == [1]
    assert (
        "WOULD HIDE FROM" in run("top").stdout and "Isolation: observing, by the label tenant" in run("status").stdout
    )
    explained = run("explain", BLUE, "-n", "red-1")
    assert (
        explained.returncode == 0 and "once `observe` is removed, `isolate` hides Service blue/web" in explained.stdout
    )


def test_observing_counts_through_a_node_cache_which_still_outlasts_an_outage(central, launch, tmp_path):
    server = central(isolate="isolate tenant observe")
    node = start_node(launch, tmp_path, server.port)
    for _ in range(3):
        assert seen(node, server.blue) == seen(node, server.red) == [RED, BLUE, DNS]
    assert would_hide() == {("red-1", "blue"): 3, ("blue", "red-2"): 3}
    assert node.metric("rollcall_isolation_state", state="observing") == 1
    keyless = start_node(launch, tmp_path, server.port, key="", state="anonymous")
    assert seen(keyless, server.red) == [RED, BLUE, DNS] and would_hide()["(no-secret)", "red-2"] == 1

    server.kill()
    node.await_state("unreachable")
    assert seen(node, server.red) == [RED, BLUE, DNS]


def test_the_metric_of_observed_lookups_is_bounded(central, objects):
    objects(*(service(f"ns-{i}", "web", f"10.97.{i // 200}.{i % 200 + 1}") for i in range(260)))
    http = free_port()
    server = central(f"prometheus 127.0.0.1:{http}", isolate="isolate tenant observe")
    for source in (server.red, server.blue):
        assert all(ask(server, f"web.ns-{i}.svc.cluster.local", source).answer for i in range(260))
    assert sorted(samples(http, "rollcall_isolation_would_hide_total")) == [1] * 500 + [20]
    assert len(would_hide()) == 520 and "and 490 more" in run("top").stdout


def test_status_shows_a_rotation_of_the_secret(central, tmp_path):
    central()
    new = "another-key-of-some-length"
    old_print, new_print = (
        hashlib.pbkdf2_hmac("sha256", key.encode(), b"rollcall fingerprint", 100_000, 2).hex() for key in (KEY, new)
    )
    wait_for(lambda: f"Isolation: on, by the label tenant\nShared secrets: {old_print}\n" in run("status").stdout)
    key_variable(tmp_path / "key", new)
    wait_for(lambda: f"Shared secrets: {new_print},({old_print})\n" in run("status").stdout)


def test_explain_does_not_blame_a_server_that_hides_the_name_from_the_caller(central, objects):
    objects(service("red-1", "alias", "", type="ExternalName", externalName=RED))
    server = central()
    for name in (RED, "10.96.0.2", "alias"):
        result = run("explain", name, "-n", "red-1", "--server", f"127.0.0.1:{server.port}")
        assert result.returncode == 0 and "the answer depends on who asks" in result.stdout, result.stdout
    assert run("explain", BLUE, "-n", "red-1", "--server", f"127.0.0.1:{server.port}").returncode == 1
    assert run("explain", RED, "-n", "red-1", "--server", f"127.0.0.1:{free_port()}").returncode == 1


@pytest.mark.parametrize(("image", "source"), [("rollcall:1", "Deployment kube-system/coredns"), ("coredns:1", None)])
def test_explain_names_its_settings_and_ignores_a_variable_on_coredns(objects, image, source):
    coredns = workload("Deployment", "kube-system", "coredns", 1)
    variables = [{"name": "ROLLCALL_ISOLATE", "value": "tenant"}]
    coredns["spec"]["template"]["spec"]["containers"][0].update(image=image, env=variables)
    arguments = ["explain", BLUE, "-n", "red-1", "--manifests", objects(coredns)]
    report = json.loads(run(*arguments, "--json").stdout)
    assert (report["settings"], report["resolves"]) == (source, source is None)
    result = run(*arguments)
    assert (f"settings: isolate tenant, from {source}" if source else "settings: the defaults") in result.stdout
    assert ("ignoring ROLLCALL_ISOLATE" in result.stderr) == (source is None)


def test_explain_knows_the_running_servers_tenants(central):
    central()
    for asker in (["--from", "red-1/db-0"], ["-n", "red-1"]):
        assert run("explain", RED, *asker).returncode == 0
        for name in (BLUE, "10.96.0.3"):
            fault = json.loads(run("explain", name, *asker, "--json").stdout)["fault"]
            assert fault["code"] == "other-tenant"
            assert "blue has tenant=blue, and red-1 has tenant=red" in fault["cause"]


def test_explain_follows_aliases_pod_names_and_external_names(objects, tmp_path):
    manifests = objects(service("red-1", "spy", "", type="ExternalName", externalName=BLUE))
    corefile = tmp_path / "Corefile"
    corefile.write_text(". {\nkubernetes cluster.local {\npods insecure\nisolate tenant\n}\nk8s_external ext\n}")
    for name in ("spy", "1-2-3-4.blue.pod.cluster.local.", "web.blue.ext."):
        result = run("explain", name, "--manifests", manifests, "--corefile", corefile, "-n", "red-1", "--json")
        assert json.loads(result.stdout)["fault"]["code"] == "other-tenant", name


def test_check_finds_names_of_other_tenants(objects, tmp_path):
    app = workload("Deployment", "red-1", "app", 1)
    urls = [f"http://{host}" for host in ("web.blue:80", RED, DNS, "api.green.svc")]
    app["spec"]["template"]["spec"]["containers"][0]["args"] = urls
    mistaken = service("blue", "api", "10.96.0.4")
    mistaken["metadata"]["annotations"] = {"rollcall.dev/shared": "yes"}
    corefile = tmp_path / "Corefile"
    corefile.write_text(". {\nkubernetes cluster.local {\nisolate tenant\n}\n}")

    def findings(*arguments, more=(), env=None):
        report = json.loads(run("check", "--json", objects(app, mistaken, *more), *arguments, env=env).stdout)
        wanted = ("other-tenant", "bad-annotation")
        return sorted((each["code"], each["severity"]) for each in report["findings"] if each["code"] in wanted)

    expected = [("bad-annotation", "warning"), ("other-tenant", "error"), ("other-tenant", "warning")]
    assert findings() == expected[:1]
    assert findings("--corefile", corefile) == expected
    assert findings(env={"ROLLCALL_ISOLATE": "tenant"}) == expected
    assert findings(more=[make("ConfigMap", "kube-system", "dns", data={"Corefile": corefile.read_text()})]) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("isolate", "needs the key of one label"),
        ("isolate tenant=red", "needs the key of one label"),
        ("isolate tenant watch", "may end in observe"),
        ("isolate observe", "before observe"),
        ("isolate off observe", "before observe"),
        ("unrestricted ops", "unrestricted needs isolate"),
        ("isolate false", "is taken for a mistake"),
        ("isolate a\nisolate b", "is given twice"),
        ("isolate t\nunrestricted 10.0.0.0/33", "is not a namespace's name or a subnet"),
        ("isolate t\nshared_namespaces a\nshared_namespaces b", "is given twice"),
        ("isolate t\nlabels app=x", "cannot be combined with labels"),
    ],
)
def test_mistakes_are_refused(tmp_path, options, message):
    (tmp_path / "Corefile").write_text(f". {{\nkubernetes cluster.local {{\n{options}\n}}\n}}")
    result = run("-conf", tmp_path / "Corefile", "-validate")
    assert result.returncode != 0 and message in result.stdout + result.stderr
