"""The options of `cache` reach the cache. tests/dns/cache_test.cpp has their timing, on a simulated clock."""

import pytest

from rig.processes import wait_for
from support.server import run
from support.upstreams import reply_to


@pytest.mark.parametrize(("duration", "is_cached"), [("0s", False), ("5m", True)])
def test_servfail(forward, upstream, duration, is_cached):
    failing = upstream(lambda query: reply_to(query, rcode="SERVFAIL"))
    server = forward(failing.address, more=f"cache {{\nservfail {duration}\n}}")
    assert [server.lookup("www.example") for _ in range(3)] == ["SERVFAIL"] * 3
    assert failing.count("www.example.") == (1 if is_cached else 3)


def test_keepttl(forward, upstream):
    scripted = upstream()
    keeping = forward(scripted.address, more="cache {\nkeepttl\n}")
    usual = forward(scripted.address, more="cache")
    assert keeping.dig("www.example").ttls == [300]
    wait_for(lambda: usual.dig("www.example").ttls[0] < 299)
    assert keeping.dig("www.example").ttls == [300]
    assert scripted.count("www.example.") == 2


def test_prefetch_asks_again_before_the_entry_expires(forward, upstream):
    scripted = upstream(lambda query: reply_to(query, "www.example. 20 IN A 192.0.2.1"))
    server = forward(scripted.address, more="cache {\nprefetch 1 1m 90%\n}")
    wait_for(lambda: server.lookup("www.example") == ["192.0.2.1"] and scripted.count("www.example.") > 1)
    assert server.metric("coredns_cache_prefetch_total") >= 1
    assert server.metric("coredns_cache_misses_total") == 1


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("prefetch 1 1m 9%", "from 10% to 90%"),
        ("prefetch 1 1m 91%", "from 10% to 90%"),
        ("prefetch 1 1m 50", "from 10% to 90%"),
        ("servfail 301s", "at most 5m"),
    ],
)
def test_a_value_out_of_range_is_refused(option, message):
    result = run("-conf", "stdin", "-validate", stdin=f". {{\ncache {{\n{option}\n}}\n}}\n")
    assert result.returncode != 0 and message in result.stdout + result.stderr
