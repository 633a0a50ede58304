"""A node's own watch of a real API server, with the chart's Corefile."""

import json

import pytest
import yaml

from rig.kubelet import pod_status
from rig.objects import endpoint, endpoint_slice, make, service
from rig.processes import ROOT, free_port, wait_for
from rig.proxy import FaultProxy
from support.pods import helm
from support.server import ROLLCALL, run
from support.upstreams import SOA, ScriptedUpstream, address_for, reply_to

CENTRAL = ".:53 {\n    MORE\n    kubernetes CLUSTER_DOMAIN in-addr.arpa {\n    kubeconfig KUBECONFIG\n    }\n}\n"


@pytest.fixture
def proxy(plane, cleanup):
    return cleanup.enter_context(FaultProxy(plane.port))


@pytest.fixture
def start(plane, proxy, launch, tmp_path):
    """A node whose cluster's DNS is at `centre`. It sets up no device and no rules."""

    def start_one(centre, more="", zones=(), blocks="", env=None):
        central = CENTRAL.replace("KUBECONFIG", str(plane.kubeconfig(port=proxy.port))).replace("MORE", more)
        values = {"corefile": central, "node": {"enabled": True, "centralZones": zones}}
        (tmp_path / "values.json").write_text(json.dumps(values))
        rendered = helm(plane, "template", "dns", ROOT / "deploy/chart", "-f", tmp_path / "values.json")
        items = {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(rendered)}
        base = items["ConfigMap", "dns-node"]["data"]["Corefile.base"]
        changes = {".:53": ".", "__PILLAR__CLUSTER__DNS__": centre, ":8080": f":{free_port()}"}
        for old, new in (changes | {":9253": f"127.0.0.1:{free_port()}"}).items():
            base = base.replace(old, new)
        (tmp_path / "Corefile.base").write_text(base + blocks)
        port = free_port()
        flags = ["-localip=127.0.0.1", "-setupinterface=false", "-setupiptables=false", "-basecorefile=Corefile.base"]
        flags += ["-conf=Corefile", f"-dns.port={port}", f"-metrics-listen-address=127.0.0.1:{free_port()}"]
        return launch([ROLLCALL, *flags], port, {"NODE_NAME": "here", "ROLLCALL_SPREAD": "100ms"} | (env or {}))

    return start_one


@pytest.fixture
def centre(cleanup):
    """Tells its answers from the node's own."""

    def script(query):
        name = query.question[0].name.to_text()
        known = name == "www.example." or name.startswith("db.")
        return address_for(query, "192.0.2.1") if known else reply_to(query, rcode="NXDOMAIN", authority=[SOA])

    return cleanup.enter_context(ScriptedUpstream(script))


def create_database(plane, ns):
    plane.api.create(service(ns, "db"))
    plane.api.create(endpoint_slice(ns, "db", [endpoint("10.1.0.1", "db-0")]))
    return f"db.{ns}.svc.cluster.local"


def test_it_asks_the_centre_only_while_its_watch_is_not_live(plane, ns, proxy, centre, start):
    name = create_database(plane, ns)
    proxy.disconnect()
    node = start(centre.address)
    assert node.lookup(name) == ["192.0.2.1"]
    proxy.reconnect()
    node.expect(name, ["10.1.0.1"])

    centre.seen.clear()
    assert node.lookup(f"db-1.{name}") == "NXDOMAIN"
    plane.api.patch("EndpointSlice", ns, "db", {"endpoints": [endpoint("10.1.0.2", "db-1")]})
    node.expect(f"db-1.{name}", ["10.1.0.2"])
    assert not centre.seen

    proxy.disconnect()
    node.expect(name, ["192.0.2.1"])
    centre.script = lambda query: reply_to(query, rcode="SERVFAIL")
    assert node.lookup(name) == ["10.1.0.2"]


def test_a_restart_with_nobody_to_ask_answers_from_saved_state(plane, ns, proxy, start, tmp_path):
    name, nobody = create_database(plane, ns), f"127.0.0.1:{free_port()}"
    node = start(nobody, env={"ROLLCALL_STATE_DIR": str(tmp_path)})
    node.wait_for_log("synced")
    wait_for((tmp_path / "objects.state").exists)
    node.kill()
    proxy.disconnect()
    assert start(nobody, env={"ROLLCALL_STATE_DIR": str(tmp_path)}).lookup(name) == ["10.1.0.1"]


def create_pod(plane, ns, name, address, **spec):
    usual = {"nodeName": "here", "containers": [{"name": "main", "image": "one"}]}
    plane.api.create(make("Pod", ns, name, spec=usual | spec))
    plane.api.patch("Pod", ns, f"{name}/status", pod_status(address, True))


def test_autopath_serves_only_pods_whose_search_list_is_certain(plane, ns, proxy, centre, start):
    declined = {
        "127.1.0.2": {"nodeName": "elsewhere"},
        "127.1.0.3": {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"},
        "127.1.0.4": {"dnsConfig": {"searches": ["corp.example"]}},
        "127.1.0.5": {"dnsPolicy": "Default"},
        "127.1.0.6": {},
    }
    for i, (address, spec) in enumerate(declined.items()):
        create_pod(plane, ns, f"declined-{i}", address, **spec)
    create_pod(plane, ns, "heir", "127.1.0.6")
    create_pod(plane, ns, "plain", "127.1.0.1", dnsConfig={"options": [{"name": "ndots", "value": "2"}]})
    create_database(plane, ns)
    stub = "corp {\nbind 127.0.0.1\nhosts {\n192.0.2.9 www.corp\n}\n}"
    node = start(centre.address, blocks=stub)
    node.wait_for_log("synced")

    def first_try(address, name="www.example"):
        return node.dig(f"{name}.{ns}.svc.cluster.local", "-b", address).data

    assert first_try("127.1.0.1") == ["www.example.", "192.0.2.1"]
    assert first_try("127.1.0.1", "www.corp") == ["www.corp.", "192.0.2.9"]
    assert f"{ns}/plain" in run("top").stdout
    assert [first_try(address) for address in declined] == [[]] * len(declined)
    assert first_try("127.1.0.1", "db.db") == []

    plane.api.delete("Pod", ns, "declined-4", gracePeriodSeconds=0)
    wait_for(lambda: first_try("127.1.0.6"))
    plane.api.delete("Pod", ns, "heir")
    wait_for(lambda: not first_try("127.1.0.6"))
    proxy.disconnect()
    wait_for(lambda: not first_try("127.1.0.1"))


def test_compare_proves_that_the_centres_own_names_still_work(plane, ns, start, run_corefile, tmp_path):
    name = create_database(plane, ns)
    plane.api.create(service(ns, "old", ""))
    shadowed = f"old.{ns}.svc.cluster.local"
    more = f"rewrite name alias.cluster.local {name}\nrewrite name {shadowed} {name}\n"
    more += "hosts {\n192.0.2.5 printer.office.test\nfallthrough\n}"
    corefile = CENTRAL.replace(".:53 {", ". {\nbind 127.0.0.1\ncache 30").replace("CLUSTER_DOMAIN", "cluster.local")
    centre = run_corefile(corefile.replace("MORE", more).replace("KUBECONFIG", str(plane.kubeconfig())))
    line = '[INFO] 10.0.0.1:1 - 1 "A IN {}. udp 50 false 512" NOERROR qr 90 0.1s\n'
    (tmp_path / "queries").write_text(
        "".join(map(line.format, ["alias.cluster.local", "printer.office.test", shadowed]))
    )

    def compare(**options):
        node = start(f"127.0.0.1:{centre.port}", more, **options)
        node.wait_for_log("synced")
        assert node.lookup("alias.cluster.local") == ["10.1.0.1"]
        servers = [f"127.0.0.1:{each.port}" for each in (centre, node)]
        return run("compare", *servers, "--kubeconfig", plane.kubeconfig(), "--log", tmp_path / "queries")

    without = compare()
    assert without.returncode == 1 and shadowed in without.stdout and "printer" not in without.stdout
    assert compare(zones=[shadowed]).returncode == 0
