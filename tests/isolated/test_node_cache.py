"""node-cache's device, rules and Corefile, as a pod behind a veth pair meets them."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from rig.pod_network import configure
from rig.processes import wait_for
from support.monitoring import get, metric
from support.node_network import (
    API,
    BASE,
    CENTRE,
    KUBE_DNS,
    KUBE_PROXY,
    LINK_LOCAL,
    LINK_LOCAL_V6,
    UPSTREAM,
    add_firewall,
    nft,
    output_of,
    own_tables,
    who_answers,
)
from support.server import dig, run


def test_both_families_are_served_untracked_and_all_is_removed_at_exit(start_holder, pod, tmp_path):
    assert who_answers(pod, KUBE_DNS) == "centre"
    node = start_holder()
    for address in (LINK_LOCAL, KUBE_DNS, LINK_LOCAL_V6):
        assert who_answers(pod, address) == who_answers(pod, address, "+tcp") == "node"
    assert f"ip6 daddr {LINK_LOCAL_V6} udp dport 53 meta l4proto @leased notrack" in output_of("nft", "list", "ruleset")
    assert dig(53, "www.example", host=KUBE_DNS).data == ["192.0.2.1"]
    assert get(8080, "/health", LINK_LOCAL) == (200, "OK")
    assert metric(9353, "coredns_nodecache_setup_errors_total") == 0
    assert f"forward . {UPSTREAM}" in (tmp_path / "Corefile").read_text()

    node.terminate()
    assert not own_tables() and LINK_LOCAL not in output_of("ip", "address", "show", "nodelocaldns")
    assert who_answers(pod, KUBE_DNS) == "centre"


@pytest.mark.parametrize("backend", ["nft", "legacy"])
def test_it_reports_the_notrack_rules_that_node_local_dns_left(start_holder, cleanup, backend):
    # The last two are somebody else's: one is for another address, and one does something else.
    rules = [(KUBE_DNS, "NOTRACK"), (LINK_LOCAL_V6, "NOTRACK"), ("192.0.2.9", "NOTRACK"), (LINK_LOCAL, "ACCEPT")]
    for address, target in rules:
        table = [f"ip6tables-{backend}" if ":" in address else f"iptables-{backend}", "-t", "raw"]
        rule = ["PREROUTING", "-d", address, "-p", "udp", "--dport", "53", "-j", target]
        subprocess.run([*table, "-A", *rule], check=True)
        cleanup.callback(subprocess.run, [*table, "-D", *rule], check=True)
    start_holder().wait_for_log("probably left by node-local-dns")
    assert set(json.loads(run("status", "--json").stdout)["server"]["leftoverRules"]) == {KUBE_DNS, LINK_LOCAL_V6}


@pytest.mark.parametrize("hook", ["input", "output"])
def test_behind_a_firewall_that_drops_it_takes_no_traffic_and_says_why(start_holder, pod, hook):
    add_firewall(hook, f"policy drop; ct state established accept; {hook[0]}if lo accept; ip daddr {CENTRE} accept")
    node = start_holder()
    wait_for(lambda: who_answers(pod, KUBE_DNS, "+time=1") == "centre")
    assert "packets are dropped" in node.log and "wall" in node.log.partition("policy of")[2]
    assert metric(9353, "coredns_nodecache_setup_errors_total", errortype="iptables") == 1


def test_a_pod_that_may_not_use_tcp_costs_its_node_nothing(start_holder, pod):
    add_firewall("input", f"ip saddr 10.244.0.5 ip daddr {KUBE_DNS} tcp dport 53 drop")
    node = start_holder()
    lookups = [[*pod.enter, "dig", f"@{KUBE_DNS}", "+tcp", "+tries=1", "+time=2", API]] * 16
    for lookup in [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in lookups]:
        lookup.wait()
    node.wait_for_log("packets are dropped")
    wait_for(lambda: who_answers(pod, KUBE_DNS, "+tcp", "+time=1") == "centre")
    assert get(8080, "/health", LINK_LOCAL) == (200, "OK") and who_answers(pod, KUBE_DNS) == "node"
    assert run("status", "--check", "live").returncode == run("status", "--check", "ready").returncode == 0


def test_a_firewall_that_accepts_dns_raises_no_alarm(start_holder, pod):
    accepted = "ct state established accept; iif lo accept; th dport 53 accept; meta l4proto icmpv6 accept"
    add_firewall("input", f"policy drop; {accepted}")
    node = start_holder()
    assert {who_answers(pod, KUBE_DNS, *options) for options in [(), ("+tcp",)] * 20} == {"node"}
    assert "packets are dropped" not in node.log


def test_a_killed_process_leaves_no_rule(start_holder, pod):
    node = start_holder()
    nft("flush ruleset" + KUBE_PROXY)
    assert who_answers(pod, KUBE_DNS) == "node"
    node.kill()
    assert not own_tables() and who_answers(pod, KUBE_DNS) == who_answers(pod, KUBE_DNS, "+tcp") == "centre"
    start_holder()
    assert who_answers(pod, KUBE_DNS) == "node"


def test_upgrades_lose_no_query_and_no_probe(start_holder, pod, cleanup):
    running = start_holder()
    script = Path(__file__).parent / "clients/ask_until_eof.py"
    command = [*pod.enter, sys.executable, script, API, LINK_LOCAL, KUBE_DNS]
    client = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    assert client.stdout.readline() == b"asking\n"
    probes, done = [], threading.Event()

    def probe():
        while not done.wait(0.02):
            probes.append(None)
            probes[-1] = get(8080, "/health", LINK_LOCAL)[0], get(9253, "/metrics")[0]

    prober = threading.Thread(target=probe, daemon=True)
    prober.start()
    for _ in range(4):
        old, running = running, start_holder()
        assert len(own_tables()) == 2 and old.terminate() == 0
        assert len(own_tables()) == 1 and who_answers(pod, KUBE_DNS) == "node"
    done.set()
    prober.join()
    tally = json.loads(client.communicate(timeout=30)[0])
    assert tally["answered"] > 100 and tally["lost"] == 0 and set(probes) == {(200, 200)}


def test_a_successor_that_cannot_start_removes_nothing(start_holder, pod, tmp_path):
    start_holder()
    (tmp_path / "base").write_text(". {\nfoward . 192.0.2.1\n}")
    failed = start_holder(wait=False)
    failed.expect_exit(2)
    assert "base:2" in failed.log and who_answers(pod, LINK_LOCAL) == "node"


def test_nothing_is_removed_under_a_successor_that_has_yet_to_listen(start_holder, pod, tmp_path):
    old = start_holder()
    # The successor has looked at the device by the time that it opens its Corefile, and a pipe keeps it there.
    os.mkfifo(tmp_path / "pipe")
    new = start_holder("-basecorefile", "pipe", wait=False)
    with (tmp_path / "pipe").open("w") as pipe:
        old.terminate()
        pipe.write(BASE)
    new.wait_for_log("serving")
    assert who_answers(pod, LINK_LOCAL) == "node"


def test_addresses_are_put_back_and_skipteardown_leaves_them(start_holder, pod):
    node = start_holder("-syncinterval", "50ms", "-skipteardown=true", "-setupiptables=false")
    configure(f"address delete {LINK_LOCAL}/32 dev nodelocaldns")
    node.wait_for_log(f"added {LINK_LOCAL}", 2)
    assert (who_answers(pod, LINK_LOCAL), who_answers(pod, KUBE_DNS)) == ("node", "centre")
    node.terminate()
    assert LINK_LOCAL in output_of("ip", "address", "show", "nodelocaldns")


def test_the_kube_dns_config_map(start_holder, tmp_path):
    (tmp_path / "stubDomains").write_text(f'\ufeff{{"corp": ["{CENTRE}"]}}\r\n')
    node = start_holder("-reloadwithsignal")
    assert dig(53, "a.corp", host=LINK_LOCAL).data == ["192.0.2.7"]

    (tmp_path / "stubDomains").write_text('{"corp {\\nwhoami": ["192.0.2.1"]}')
    wait_for(lambda: metric(9353, "coredns_nodecache_setup_errors_total", errortype="configmap") > 0, pause=0.1)
    node.wait_for_log("is not a domain")
    assert dig(53, "a.corp", host=LINK_LOCAL).data == ["192.0.2.7"]

    (tmp_path / "stubDomains").unlink()
    (tmp_path / "upstreamNameservers").write_text(f'["{CENTRE}:53"]')
    node.child.send_signal(signal.SIGUSR1)
    node.wait_for_log("reloaded")
    assert dig(53, "a.corp", host=LINK_LOCAL).data == ["192.0.2.7"] != dig(53, "www.example", host=LINK_LOCAL).data


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-localip", "169.254.20.10,__PILLAR__DNS__SERVER__"], '-localip: "__PILLAR__DNS__SERVER__" is not'),
        (["-skipteardown"], "need -localip"),
        (["-localip", LINK_LOCAL, "-syncinterval", "soon"], "-syncinterval"),
        (["-localip", LINK_LOCAL, "-syncinterval", "60ns"], "KUBE_DNS_SERVICE_HOST"),
    ],
)
def test_bad_flags_are_named(tmp_path, flags, message):
    (tmp_path / "base").write_text(BASE)
    result = run(*flags, "-basecorefile", tmp_path / "base", "-validate")
    assert result.returncode == 2 and message in result.stderr
