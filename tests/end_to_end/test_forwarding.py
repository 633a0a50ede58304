"""The options of `forward`. test_upstream_faults.py has upstreams that misbehave."""

import threading
from concurrent.futures import ThreadPoolExecutor

import dns.flags
import dns.message
import pytest

from rig.processes import free_port, wait_for
from support.nodes import ask, data
from support.server import lookup
from support.upstreams import SOA, address_for, reply_to, start_unbound


def test_a_real_upstream(forward, tmp_path, cleanup):
    port = free_port()
    cleanup.enter_context(start_unbound(tmp_path, port))
    server = forward(f"127.0.0.1:{port}")
    reply = server.dig("WwW.exAmple", "+noedns")
    assert (reply.section("ANSWER"), reply.flags) == (
        [["WwW.exAmple.", "300", "IN", "A", "192.0.2.1"]],
        ["qr", "aa", "rd", "ra"],
    )
    assert "EDNS" not in reply.text
    assert server.dig("nothing.example").section("AUTHORITY")[0][3] == "SOA"
    cut = server.dig("big.example", "+noedns", "+ignore")
    assert ("tc" in cut.flags, len(cut.data), len(server.dig("big.example").data)) == (True, 30, 200)


def test_tls_names_are_verified(forward, tmp_path, cleanup):
    port = free_port()
    cleanup.enter_context(start_unbound(tmp_path, free_port(), tls_port=port))
    target, trust = f"tls://127.0.0.1:{port}", f"tls {tmp_path}/tls.crt"
    server = forward(target, trust, "tls_servername dns.example")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(server.lookup, [f"n{i}.example" for i in range(50)])) == {"NXDOMAIN"}
    assert len(server.lookup("big.example")) == 200
    assert forward(f"tls://127.0.0.1%dns.example:{port}", trust).lookup("www.example") == ["192.0.2.1"]
    for options, cause in [
        ([trust, "tls_servername other.example"], "hostname mismatch"),
        ([trust], "IP address mismatch"),
        (["tls_servername dns.example"], "self-signed certificate"),
    ]:
        server = forward(target, *options)
        assert server.lookup("www.example") == "SERVFAIL"
        server.wait_for_log(cause)


def test_ids_and_ports_vary_even_under_constant_load(forward, upstream):
    release = threading.Event()
    slow = upstream(lambda query: release.wait(10) and address_for(query))
    server = forward(slow.address)
    with ThreadPoolExecutor(100) as pool:
        answers = pool.map(server.lookup, [f"n{i}.example" for i in range(100)])
        wait_for(lambda: len({seen.name for seen in slow.seen}) == 100)
        release.set()
        assert list(answers) == [["192.0.2.1"]] * 100
    ids = [seen.query.id for seen in slow.seen]
    assert len({b - a for a, b in zip(ids, ids[1:], strict=False)}) > 90
    assert len({seen.port for seen in slow.seen}) >= 6


def test_identical_questions_share_a_query_and_cluster_names_do_not_wait(forward, upstream):
    release = threading.Event()
    slow = upstream(lambda query: release.wait(10) and address_for(query))
    server = forward(slow.address, "max_concurrent 20", more="multisocket 4")
    with ThreadPoolExecutor(21) as pool:
        answers = [pool.submit(server.lookup, name) for name in ["same.example", "SAME.example", "Same.Example"] * 7]
        wait_for(lambda: server.metric("coredns_forward_max_concurrent_rejects_total") == 1)
        assert server.lookup("api.shop.svc.cluster.local") == ["10.96.10.1"]
        release.set()
        assert sorted(str(answer.result()) for answer in answers) == ["REFUSED"] + ["['192.0.2.1']"] * 20
    assert len({seen.query.id for seen in slow.seen}) == 1


def test_lookups_pass_between_workers_and_outlive_reloads(forward, upstream):
    """Workers share each lookup. A truncated reply moves it from the worker that started it to the upstream thread."""

    def script(query):
        number = int(query.question[0].name.labels[0])
        threading.Event().wait(number % 3 / 100)
        reply = address_for(query, f"192.0.2.{number}")
        if number % 2 and not query.over_tcp:
            reply.flags |= dns.flags.TC
        return reply

    server = forward(upstream(script).address, "max_fails 100", "read_timeout 4s", more="multisocket 4")
    numbers = [number for number in range(1, 100) for _ in range(4)]
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda number: data(ask(server, f"{number}.example")), numbers)
        for limit in range(100, 104):
            server.reload(f"max_fails {limit}", f"max_fails {limit + 1}")
        assert list(answers) == [[f"192.0.2.{number}"] for number in numbers]


def test_a_reply_that_is_slow_after_quick_ones_is_waited_for(forward, upstream):
    def script(query):
        threading.Event().wait(1.2 if "slow" in str(query.question[0]) else 0)
        return address_for(query)

    server = forward(upstream(script).address)
    assert [server.lookup(f"{name}.example") for name in ["a", "b", "c", "d", "e", "slow"]] == [["192.0.2.1"]] * 6


def test_a_silent_upstream_ends_in_servfail_within_five_seconds(forward, upstream):
    server = forward(" ".join(upstream(lambda query: None).address for _ in range(3)))
    assert lookup(server.port, "www.example", timeout=5) == "SERVFAIL"
    server.wait_for_log("[ERROR] plugin/errors: 2 www.example. A: 127.0.0.1:")


def test_dead_upstreams_are_skipped_until_they_answer_a_probe(forward, upstream, tmp_path, cleanup):
    port, second = free_port(), upstream(lambda query: address_for(query, "192.0.2.2"))
    server = forward(f"127.0.0.1:{port} {second.address}", "policy sequential", "health_check 20ms")
    assert server.lookup("www.example") == ["192.0.2.2"]
    wait_for(lambda: server.metric("coredns_proxy_healthcheck_failures_total", to=f"127.0.0.1:{port}") > 3)
    cleanup.enter_context(start_unbound(tmp_path, port))
    server.expect("www.example", ["192.0.2.1"])


def test_policies_failover_except_and_next(forward, upstream):
    first, second = upstream(), upstream(lambda query: address_for(query, "192.0.2.2"))
    failing = upstream(lambda query: reply_to(query, rcode="SERVFAIL"))

    def answers(server, count=4):
        return [server.lookup("www.example")[0][-1] for _ in range(count)]

    assert answers(forward(f"{first.address} {second.address}", "policy round_robin")) == list("1212")
    assert set(answers(forward(f"{first.address} {second.address}"), 40)) == set("12")
    both = f"{failing.address} {second.address}"
    assert forward(both, "policy sequential").lookup("www.example") == "SERVFAIL"
    assert answers(forward(both, "policy sequential", "failover SERVFAIL REFUSED")) == list("2222")
    assert answers(forward(failing.address, "next SERVFAIL", more=f"forward . {second.address}")) == list("2222")
    server = forward(first.address, "except www.example", more=f"forward example {second.address}")
    assert (server.lookup("www.example"), server.lookup("other.example")) == (["192.0.2.2"], ["192.0.2.1"])


@pytest.mark.parametrize(
    ("option", "expected"), [("", [False, True]), ("force_tcp", [True] * 2), ("prefer_udp", [False] * 2)]
)
def test_transports(forward, upstream, option, expected):
    watched = upstream()
    server = forward(watched.address, option)
    assert server.dig("a.example").data == server.dig("b.example", "+tcp").data == ["192.0.2.1"]
    assert [seen.tcp for seen in watched.seen] == expected


def test_do_and_cd_are_copied_and_ad_is_only_for_those_who_ask(forward, upstream):
    def script(query):
        reply = address_for(query)
        reply.flags |= dns.flags.AD
        return reply

    watched = upstream(script)
    server = forward(watched.address, more="cache")
    assert "ad" in server.dig("a.example", "+ad").flags
    assert "ad" not in server.dig("a.example", "+noad").flags
    server.dig("a.example", "+dnssec"), server.dig("a.example", "+cd")
    asked = [
        (bool(seen.query.ednsflags & dns.flags.DO), bool(seen.query.flags & dns.flags.CD)) for seen in watched.seen
    ]
    assert asked == [(False, False), (True, False), (False, True)]


def test_a_server_that_predates_edns(forward, upstream):
    def script(query):
        had_edns = query.edns >= 0
        query.use_edns(False)
        return reply_to(query, rcode="FORMERR") if had_edns else address_for(query)

    server = forward(upstream(script).address)
    assert [server.lookup(f"{name}.example") for name in "abc"] == [["192.0.2.1"]] * 3


def test_forged_and_irrelevant_records_never_reach_the_client_or_the_cache(forward, upstream):
    def script(query):
        name = query.question[0].name
        if str(name) == "victim.example.":
            return reply_to(query, rcode="NXDOMAIN", authority=[SOA])
        wrong_id = address_for(query, "203.0.113.1")
        wrong_id.id ^= 1
        wrong_name = address_for(dns.message.make_query("victim.example", "A", id=query.id), "203.0.113.2")
        poison = "victim.example. 300 IN A 203.0.113.3"
        chain = ["target.example. 300 IN A 192.0.2.7", poison, f"{name} 300 IN CNAME target.example."]
        return [wrong_id, wrong_name, reply_to(query, *chain, additional=[poison]), address_for(query, "203.0.113.4")]

    server = forward(upstream(script).address, more="cache")
    for _ in range(2):
        reply = server.dig("www.example")
        assert (reply.data, reply.section("ADDITIONAL")) == (["target.example.", "192.0.2.7"], [])
    assert server.lookup("victim.example") == "NXDOMAIN"


@pytest.mark.parametrize("damage", ["cut", "oversized"])
def test_damaged_replies_are_not_cached(forward, upstream, damage):
    def script(query):
        if damage == "cut":
            return address_for(query, "203.0.113.1").to_wire()[:-14]
        lines = (f"{query.question[0].name} 300 IN A 203.0.{i // 250}.{i % 250}" for i in range(3000))
        return None if query.over_tcp else reply_to(query, *lines).to_wire(max_size=65535)[:20000]

    bad = upstream(script)
    server = forward(bad.address, more="cache")
    assert server.lookup("www.example") == "SERVFAIL"
    bad.script = address_for
    assert server.lookup("www.example") == ["192.0.2.1"]
