"""When a node cache takes the kube-dns address from kube-proxy, and when it gives it back."""

import contextlib
import os
import socket

import dns.message
import pytest

from rig.objects import endpoint, endpoint_slice, service
from rig.processes import Process, wait_for
from support.needs import skip
from support.node_network import (
    API,
    CENTRE,
    KUBE_DNS,
    LINK_LOCAL,
    UPSTREAM,
    add_firewall,
    nft,
    output_of,
    own_tables,
    who_answers,
)
from support.nodes import KEY, data, key_variable
from support.server import Dug, run, write_objects

GIVING_BACK = "leaving any Service address"


@contextlib.contextmanager
def upstream_selects_no_pod():
    """kube-proxy rejects the packets for such a Service."""
    rules = f"ip daddr {UPSTREAM} meta l4proto tcp reject with tcp reset; ip daddr {UPSTREAM} reject"
    nft(f"table ip typo {{\nchain output {{\ntype filter hook output priority -150; {rules};\n}}\n}}")
    yield
    nft("delete table ip typo")


def passes(check):
    """The chart's probe, of the process that was started last."""
    return run("status", "--check", check).returncode == 0


def await_answer_from(server, pod):
    wait_for(lambda: who_answers(pod, KUBE_DNS, "+time=1") == server, f"the {server} to answer", timeout=30)


def test_a_hung_process_leaves_the_address_to_kube_proxy_until_it_resumes(start_holder, pod):
    node = start_holder()
    node.pause()
    await_answer_from("centre", pod)
    assert who_answers(pod, KUBE_DNS, "+tcp") == "centre"
    node.resume()
    await_answer_from("node", pod)


@pytest.mark.parametrize("hung", [0, 1])
def test_either_process_of_an_upgrade_may_hang(start_holder, pod, hung):
    nodes = [start_holder(), start_holder()]
    nodes[hung].pause()
    nodes[1 - hung].wait_for_log("another node cache on these ports is hung")
    await_answer_from("centre", pod)
    assert {who_answers(pod, KUBE_DNS) for _ in range(10)} == {"centre"}
    nodes[hung].resume()
    await_answer_from("node", pod)


def test_with_a_typo_in_the_selector_it_takes_nothing_and_is_not_ready(centre, start_cache, pod):
    with upstream_selects_no_pod():
        node = start_cache()
        node.wait_for_log("check that its selector")
        assert who_answers(pod, KUBE_DNS) == "centre" and passes("live") and not passes("ready")
        assert Dug(output_of(*pod.enter, "dig", f"@{LINK_LOCAL}", "www.example")).data == ["192.0.2.1"]
    await_answer_from("node", pod)
    assert passes("ready")


def test_a_typo_in_an_upgrade_gives_the_address_back(start_holder, pod):
    node = start_holder()
    with upstream_selects_no_pod():
        node.wait_for_log(GIVING_BACK)
        assert who_answers(pod, KUBE_DNS) == "centre"
        assert passes("ready")
    await_answer_from("node", pod)


def test_a_typo_in_an_upgrade_gives_the_address_back_to_coredns_too(start_cache, pod, cleanup, tmp_path):
    if not os.environ.get("COREDNS"):
        skip("needs CoreDNS")
    zones = f"hosts /dev/null {{\n10.96.10.1 {API}\n{UPSTREAM} upstream.cluster.local\n}}"
    (tmp_path / "coredns").write_text(f". {{\nbind {CENTRE}\nnsid centre\n{zones}\n}}")
    coredns = Process([os.environ["COREDNS"], "-conf", tmp_path / "coredns"], tmp_path / "coredns.log")
    cleanup.enter_context(coredns)
    node = start_cache()
    await_answer_from("node", pod)
    assert "this is a plain cache" in node.log
    with upstream_selects_no_pod():
        await_answer_from("centre", pod)
    await_answer_from("node", pod)


def test_in_an_outage_it_keeps_the_address_and_a_surge_pod_waits(centre, start_holder, start_centre, pod):
    old = start_holder()

    def lookup():
        return Dug(output_of(*pod.enter, "dig", f"@{KUBE_DNS}", "+tries=1", API)).data

    assert lookup() == ["10.96.10.1"]
    centre.kill()
    new = start_holder(wait=False)
    new.wait_for_log("cannot subscribe")
    assert "waiting until the upstream can answer" in new.log and passes("live") and not passes("ready")
    # The kernel would spread these over both processes, and the new one has no answer.
    assert [lookup() for _ in range(20)] == [["10.96.10.1"]] * 20 and GIVING_BACK not in old.log

    start_centre()
    new.wait_for_log("taking any Service address")
    assert old.terminate() == 0 and who_answers(pod, KUBE_DNS) == "node"


def test_a_reply_after_the_exit_began_keeps_no_client_from_kube_proxy(start_holder, node_resolver, cleanup):
    """nginx, HAProxy and c-ares send all their queries from one port, and glibc sends two."""

    def send(name):
        client.send(dns.message.make_query(name, "A").to_wire())

    node = start_holder()
    client = cleanup.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    client.settimeout(20)
    client.bind(("10.244.0.1", 0))
    client.connect((KUBE_DNS, 53))
    wait_for(lambda: "elements" in output_of("nft", "list", "sets").split("set leased")[1].split("set ")[0])
    node_resolver.pause()
    send("www.example")
    node.child.terminate()
    wait_for(lambda: not own_tables())
    node_resolver.resume()
    assert client.recv(512)
    send(API)
    assert data(dns.message.from_wire(client.recv(512))) == ["10.96.10.1"] and node.child.wait(60) == 0


def test_a_waiting_pod_serves_once_its_predecessor_is_gone(centre, start_holder, pod):
    old = start_holder()
    centre.kill()
    new = start_holder(wait=False)
    new.wait_for_log("waiting until the upstream can answer")
    old.terminate()
    new.wait_for_log("serving ")
    assert Dug(output_of(*pod.enter, "dig", f"@{LINK_LOCAL}", "www.example")).data == ["192.0.2.1"]


@pytest.mark.parametrize(("key", "holds"), [(KEY, True), ("some-other-key-entirely", False), (None, False)])
def test_under_isolate_it_needs_the_shared_secret(start_centre, start_cache, tmp_path, key, holds):
    start_centre("isolate example.com/tenant", env=key_variable(tmp_path / "central.key", KEY))
    node = start_cache(env=key_variable(tmp_path / "node.key", key))
    node.wait_for_log("taking any Service address" if holds else "would hide pods' own names")
    assert passes("ready") == holds


def test_a_path_that_drops_large_packets_blocks_no_query(start_centre, start_cache, pod, tmp_path):
    endpoints = [endpoint(f"10.1.0.{i}") for i in range(1, 101)]
    items = [service("shop", "big"), endpoint_slice("shop", "big", endpoints), service("shop", "api", "10.96.10.1")]
    start_centre(manifests=write_objects(tmp_path / "objects.yaml", *items))
    # Without this, loopback would carry several segments as one packet.
    output_of("ip", "link", "set", "lo", "gso_max_segs", "1")
    add_firewall("input", f"ip saddr {{ {CENTRE}, {UPSTREAM} }} meta length > 1450 drop")
    node = start_cache()
    node.wait_for_log("subscribed to")
    reply = Dug(output_of(*pod.enter, "dig", f"@{LINK_LOCAL}", "+tcp", "+tries=1", "big.shop.svc.cluster.local"))
    assert len(reply.data) == 100 and who_answers(pod, LINK_LOCAL) == "node" and node.log.count("subscribed to") == 1
