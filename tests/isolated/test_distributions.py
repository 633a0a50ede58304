"""Corefiles of the shapes that distributions ship, run as they are."""

import shutil
import subprocess
from pathlib import Path

import pytest

from rig.processes import wait_for
from support.monitoring import get, metric, samples
from support.server import CONFORMANCE, ROLLCALL, dig

COREFILES = Path(__file__).parent / "corefiles"
API = "api.shop.svc.cluster.local"


@pytest.fixture
def start(launch, node_resolver):
    def start_one(name, port=53):
        shutil.rmtree("/etc/coredns", ignore_errors=True)
        shutil.copytree(COREFILES, "/etc/coredns")
        arguments = [ROLLCALL, "-conf", f"/etc/coredns/{name}"]
        return launch(arguments, port, {"ROLLCALL_MANIFESTS": str(CONFORMANCE / "cluster.yaml")})

    return start_one


@pytest.mark.parametrize(
    ("name", "port", "cluster_ttl", "outside_ttl"),
    [
        *((name, 53, 30, 30) for name in ["kubeadm", "talos", "aks", "helm", "rke2", "kops-ipv6"]),
        *((name, 53, 5, 30) for name in ["eks", "k3s", "kubespray"]),
        ("openshift", 5353, 5, 300),
    ],
)
def test_what_all_have_in_common(start, name, port, cluster_ttl, outside_ttl):
    server = start(name, port)
    inside, outside = server.dig(API), server.dig("www.example")
    assert (inside.data, inside.ttls, inside.flags) == (["10.96.10.1"], [cluster_ttl], ["qr", "aa", "rd", "ra"])
    assert (outside.data, outside.ttls) == (["192.0.2.1"], [outside_ttl])
    assert server.dig("www.example", "+tcp").data == ["192.0.2.1"]
    assert server.lookup("1-2-3-4.shop.pod.cluster.local") == ["1.2.3.4"]
    assert server.lookup("nothing.shop.svc.cluster.local") == server.lookup("nothing.example") == "NXDOMAIN"
    assert server.dig("-x", "10.96.10.1").data + server.dig("-x", "192.0.2.1").data == [API + ".", "www.example."]
    assert get(8080, "/health") == get(8181, "/ready") == (200, "OK")
    assert metric(9153, "coredns_cache_hits_total", server=f"dns://:{port}", type="success") == 1
    assert metric(9153, "coredns_dns_responses_total", plugin="kubernetes", rcode="NXDOMAIN", zone=".") == 1


def test_talos_logs_only_errors(start):
    server = start("talos")
    assert (server.lookup(API), server.dig(API, "-c", "HS").status) == (["10.96.10.1"], "REFUSED")
    server.wait_for_log(f'"A HS {API}. udp')
    assert f'"A IN {API}' not in server.log


def test_aks_templates_and_custom_files(start):
    server = start("aks")
    server.dig("a.b.c.d.internal.cloudapp.net"), server.dig("x.reddog.microsoft.com")
    assert metric(9153, "coredns_dns_responses_total", plugin="template", rcode="NXDOMAIN") == 2
    server.dig("vm.internal.cloudapp.net")
    assert metric(9153, "coredns_dns_responses_total", plugin="template") == 2
    assert server.dig("shop.test").section("ANSWER") == [["shop.test.", "30", "IN", "A", "10.96.10.1"]]
    assert server.lookup("printer.office.test") == ["192.0.2.9"]


def test_k3s_node_hosts(start):
    server = start("k3s")
    assert (server.dig("node-1").data, server.dig("-x", "192.0.2.21").data) == (["192.0.2.21"], ["node-1."])
    assert server.lookup("printer.office.test") == ["192.0.2.9"]


def test_kubespray_stub_zone(start):
    server = start("kubespray")
    assert len(server.dig("big.example", "+tcp").data) == 200
    assert metric(9153, "coredns_dns_requests_total", zone="big.example.", proto="tcp") == 1


def test_aks_localdns(start):
    for address in ("169.254.10.10", "169.254.10.11"):
        subprocess.run(["ip", "address", "replace", f"{address}/32", "dev", "lo"], check=True)
    start("aks-localdns")
    for address, name in {"169.254.10.10": "localdns", "169.254.10.11": "localdns-pod"}.items():
        assert dig(53, "health-check.localdns.local", host=address).status == "NOERROR"
        reply = dig(53, "www.example", "+nsid", host=address)
        assert reply.data == ["192.0.2.1"] and f'("{name}")' in reply.text


def test_openshift_chaos(start):
    server = start("openshift", 5353)
    hostname = Path("/proc/sys/kernel/hostname").read_text().strip()
    assert server.dig("hostname.bind", "CH", "TXT").data == [f'"{hostname}"']


def test_node_local_dns(start, launch):
    subprocess.run(["ip", "address", "replace", "169.254.20.10/32", "dev", "lo"], check=True)
    start("kubeadm")
    launch([ROLLCALL, "-conf", "/etc/coredns/node-local-dns"], 53)
    wait_for(lambda: get(8080, "/health", "169.254.20.10") == (200, "OK"))

    def ask(*question):
        return dig(53, *question, host="169.254.20.10")

    assert ask(API).data == ask(API).data == ["10.96.10.1"]
    assert ask("nothing.shop.svc.cluster.local").ttls == [5]
    assert ask("-x", "10.96.10.1").data + ask("www.example").data == [API + ".", "192.0.2.1"]
    assert metric(9153, "coredns_dns_requests_total", type="A", proto="tcp") == 2
    assert not samples(9153, "coredns_dns_requests_total", type="A", proto="udp")
    assert metric(9253, "coredns_cache_hits_total", server="dns://169.254.20.10:53", zones="cluster.local.") == 1
