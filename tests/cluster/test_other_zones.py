"""External names, topology zones and cluster sets, from a real API server."""

import json

import pytest

from rig.kubelet import pod_status
from rig.objects import endpoint, endpoint_slice, imported, make, member, service
from rig.processes import wait_for
from rig.proxy import FaultProxy
from support.server import dig, lookup, run
from support.upstreams import start_coredns


@pytest.fixture
def block(plane):
    def text(*options, zones="cluster.local"):
        return "\n".join([f"kubernetes {zones} {{", f"kubeconfig {plane.kubeconfig()} test", *options, "}"])

    return text


@pytest.fixture
def start(run_corefile):
    return lambda *lines: run_corefile("\n".join([". {", "bind 127.0.0.1", *lines, "}"]))


def create_balancer(plane, ns, name, *ingress):
    plane.api.create(make("Service", ns, name, spec={"type": "LoadBalancer", "ports": [{"name": "db", "port": 3306}]}))
    plane.api.patch("Service", ns, f"{name}/status", {"status": {"loadBalancer": {"ingress": ingress}}})


def test_external_addresses_as_coredns_gives_them(plane, ns, block, start, tmp_path, cleanup):
    create_balancer(plane, ns, "web", {"ip": "192.0.2.1"}, {"ip": "2001:db8::1"})
    plane.api.create(service(ns, "fixed", "", externalIPs=["192.0.2.2"]))
    lines = [block("noendpoints"), "k8s_external outside {\nttl 17\napex servers\n}"]
    ours, theirs = start(*lines), cleanup.enter_context(start_coredns(tmp_path, *lines))
    wait_for(lambda: dig(theirs.port, f"fixed.{ns}.outside").data)
    for name, kind in [("web", "A"), ("web", "AAAA"), ("fixed", "A"), ("absent", "A"), ("fixed", "TXT")]:
        one, other = (dig(server.port, f"{name}.{ns}.outside", kind) for server in (ours, theirs))
        assert (one.status, one.section("ANSWER")) == (other.status, other.section("ANSWER")), (name, kind)
    assert ours.lookup("outside", "NS") == lookup(theirs.port, "outside", "NS") == ["ns1.servers.outside."]
    assert ours.lookup(f"_db._tcp.fixed.{ns}.outside", "SRV") == [f"0 100 3306 fixed.{ns}.outside."]


def test_external_host_names_members_and_fallthrough(plane, ns, block, start, tmp_path):
    create_balancer(plane, ns, "cloud", {}, {"hostname": "balancer.example"})
    plane.api.create(service(ns, "db"))
    plane.api.create(endpoint_slice(ns, "db", [endpoint("10.7.0.1", "db-0"), endpoint("10.7.0.2", "db-1", False)]))
    (tmp_path / "zone").write_text(
        "@ 5 SOA ns admin 1 1 1 1 1\nbalancer.example. 5 A 192.0.2.8\n*.outside. 5 A 192.0.2.9\n"
    )
    server = start(block(), "k8s_external outside in-addr.arpa {\nheadless\nfallthrough\n}", "file zone .")
    assert server.dig(f"cloud.{ns}.outside").data == ["balancer.example.", "192.0.2.8"]
    assert server.lookup(f"db.{ns}.outside") == server.lookup(f"db-0.db.{ns}.outside") == ["10.7.0.1"]
    assert server.lookup(f"db-1.db.{ns}.outside") == ["192.0.2.9"]
    plane.api.patch("Service", ns, "cloud/status", {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}})
    server.expect(f"cloud.{ns}.outside", ["192.0.2.7"])
    assert server.dig("-x", "192.0.2.7").data == [f"cloud.{ns}.outside."]


def test_topology_zones(plane, ns, block, start):
    members = [endpoint("10.8.0.1", zone="east"), endpoint("10.8.0.2", zone="west.b"), endpoint("10.8.0.3")]
    plane.api.create(service(ns, "db"))
    plane.api.create(endpoint_slice(ns, "db", members))
    server, name = start(block("zonal")), f"_zone.db.{ns}.svc.cluster.local"
    assert server.lookup(f"east.pin.{name}") == server.lookup(f"east.prefer.{name}") == ["10.8.0.1"]
    assert server.lookup(f"west.b.pin.{name}") == ["10.8.0.2"]
    assert server.lookup(f"north.pin.{name}") == []
    assert len(server.lookup(f"north.prefer.{name}")) == 3
    assert server.lookup(f"east.nail.{name}") == start(block()).lookup(f"east.pin.{name}") == "NXDOMAIN"


def test_the_new_fields_outlive_the_api_server(plane, ns, run_corefile, tmp_path, cleanup):
    plane.api.create(service(ns, "web", "", externalIPs=["192.0.2.3"]))
    plane.api.create(service(ns, "db"))
    plane.api.create(endpoint_slice(ns, "db", [endpoint("10.9.0.1", zone="east")]))
    proxy = cleanup.enter_context(FaultProxy(plane.port))
    options = f"kubeconfig {plane.kubeconfig(port=proxy.port)}\nzonal\nstate_dir {tmp_path}"
    for _ in ("from the API server", "from the saved state"):
        server = run_corefile(f". {{\nbind 127.0.0.1\nkubernetes z {{\n{options}\n}}\nk8s_external outside\n}}")
        server.expect(f"web.{ns}.outside", ["192.0.2.3"])
        assert server.lookup(f"east.pin._zone.db.{ns}.svc.z") == ["10.9.0.1"]
        wait_for((tmp_path / "objects.state").exists)
        server.terminate()
        proxy.disconnect()
    assert (tmp_path / "objects.state").read_bytes()[:8] == b"RCST\0\0\0\2"


def test_a_cluster_set_whose_kinds_come_late(plane, ns, block, start):
    plane.api.create(service(ns, "own", "10.96.77.1"))
    server = start(block("multicluster clusterset.local", zones="cluster.local clusterset.local"))
    server.expect(f"own.{ns}.svc.cluster.local", ["10.96.77.1"])
    zone = f"{ns}.svc.clusterset.local"
    assert server.lookup(f"db.{zone}") == "SERVFAIL"
    server.wait_for_log("serviceimports")

    plane.define_service_imports()
    plane.import_service(ns, "db", {"type": "Headless"})
    plane.import_service(ns, "web", {"type": "ClusterSetIP", "ips": ["10.42.0.1"]})
    for cluster, address in {"east": "10.1.0.1", "west": "10.2.0.1"}.items():
        plane.api.create(imported(endpoint_slice(ns, cluster, [endpoint(address, "db-0")]), "db", cluster))

    server.expect(f"db.{zone}", ["10.1.0.1", "10.2.0.1"], timeout=60)
    assert server.lookup(f"web.{zone}") == ["10.42.0.1"]
    assert server.lookup(f"db-0.west.db.{zone}") == ["10.2.0.1"]
    assert server.lookup(f"_db._tcp.db.{zone}", "SRV") == [f"0 50 3306 db-0.{c}.db.{zone}." for c in ("east", "west")]
    absent = [f"db-0.db.{zone}", f"own.{zone}", f"web.{ns}.svc.cluster.local"]
    assert [server.lookup(name) for name in absent] == ["NXDOMAIN"] * 3

    # This server knows the zone, and none of the Services in it.
    def compare(other):
        servers = [f"127.0.0.1:{each.port}" for each in (server, other)]
        options = ["--kubeconfig", plane.kubeconfig(), "--corefile", "-", "--rate=0", "--json"]
        report = json.loads(run("compare", *servers, *options, stdin=server.corefile.read_text()).stdout)
        return {each["name"] for each in report["unexplained"] if each["name"].endswith("clusterset.local.")}

    assert compare(start(block(zones="cluster.local clusterset.local"))) == {f"db.{zone}.", f"web.{zone}."}
    lines = ["multicluster clusterset.local", "isolate tenant"]
    isolating = start(block(*lines, zones="cluster.local clusterset.local"))
    plane.api.create(member(ns, "asker", 0))
    plane.api.patch("Pod", ns, "asker-0/status", pod_status("127.1.0.1", True))
    wait_for(lambda: isolating.dig("-b", "127.1.0.1", f"web.{zone}").data == ["10.42.0.1"])
    assert isolating.lookup(f"web.{zone}") == "NXDOMAIN"

    plane.kubectl("-n", ns, "delete", "serviceimport", "db")
    server.expect(f"db-0.west.db.{zone}", "NXDOMAIN")
