"""The options of `forward` that limit its connections and attempts."""

import concurrent.futures
import threading

from rig.processes import wait_for
from support.upstreams import SOA, address_for, reply_to


def test_read_timeout_and_max_connect_attempts(forward, upstream):
    silent = upstream(lambda _: None)
    server = forward(silent.address, "read_timeout 100ms", "max_connect_attempts 1", "max_fails 0")
    assert server.dig("www.example", "+time=1").status == "SERVFAIL"
    assert silent.count("www.example.") == 1


def test_source_address(forward, run_corefile):
    mirror = run_corefile('. {\nbind 127.0.0.1\ntemplate IN A {\nanswer "{{ .Name }} 5 A {{ .Remote }}"\n}\n}')
    server = forward(f"127.0.0.1:{mirror.port}", "source_address 127.0.0.77")
    assert server.dig("a.example").data == server.dig("b.example", "+tcp").data == ["127.0.0.77"]


def test_connections_are_reused_until_max_age(forward, upstream):
    scripted = upstream()
    server = forward(scripted.address, "force_tcp")
    for _ in range(3):
        server.lookup("www.example")
    assert server.metric("coredns_proxy_conn_cache_misses_total", proto="tcp") == 1
    assert server.metric("coredns_proxy_conn_cache_hits_total", proto="tcp") == 2

    scripted.seen.clear()
    server = forward(scripted.address, "force_tcp", "expire 200ms", "max_age 200ms")
    wait_for(lambda: server.lookup("www.example") and len({seen.port for seen in scripted.seen}) == 3)


def test_max_idle_conns(forward, upstream):
    together = threading.Barrier(4, timeout=10)
    scripted = upstream(lambda query: (together.wait(), address_for(query))[1])
    server = forward(scripted.address, "force_tcp", "max_idle_conns 1")
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for _ in range(2):
            assert list(pool.map(server.lookup, [f"{i}.example" for i in range(4)])) == [["192.0.2.1"]] * 4
    assert len({seen.port for seen in scripted.seen}) == 4 + 3


def test_next_on_nodata(forward, upstream):
    empty = upstream(lambda query: reply_to(query, authority=[SOA]))
    second = f"forward . {upstream().address}"
    assert forward(empty.address, "next_on_nodata", more=second).lookup("www.example") == ["192.0.2.1"]
    assert forward(empty.address, more=second).lookup("www.example") == []


def test_a_host_name_as_an_upstream(forward, upstream):
    resolver = upstream(
        lambda query: address_for(query, "127.0.0.1") if query.question[0].rdtype == 1 else reply_to(query)
    )
    server = forward(f"dns.example:{upstream().port}", f"resolver {resolver.address}")
    assert server.lookup("www.example") == ["192.0.2.1"]
    assert {seen.name for seen in resolver.seen} == {"dns.example."}


def test_failfast_sends_no_query_to_an_unhealthy_upstream(forward, upstream):
    silent = upstream(lambda _: None)
    options = ["read_timeout 100ms", "max_connect_attempts 1", "max_fails 1", "health_check 100ms"]
    server = forward(silent.address, *options, "failfast_all_unhealthy_upstreams")
    wait_for(lambda: server.lookup("a.example") and server.metric("coredns_forward_healthcheck_broken_total"))
    assert server.lookup("b.example") == "SERVFAIL"
    assert silent.count("a.example.") > 0 and silent.count("b.example.") == 0
