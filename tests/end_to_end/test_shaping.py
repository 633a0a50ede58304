"""Directives that change a query or its reply, as CoreDNS 1.14 defines them."""

import collections
import socket

import dns.flags
import dns.message
import dns.query
import pytest

from rig.objects import make
from rig.processes import free_port, wait_for
from support.monitoring import metric
from support.server import write_objects
from support.upstreams import SOA, address_for, reply_to

HOSTS = "hosts {\n192.0.2.1 www.test\n192.0.2.2 both.test\n2001:db8::2 both.test\n}"


@pytest.fixture
def start(run_corefile):
    return lambda *lines: run_corefile("\n".join([". {", "bind 127.0.0.1", "errors", *lines, "}"]))


def text_template(text):
    return f'template IN TXT {{\nanswer "{{{{ .Name }}}} 5 TXT {text}"\n}}'


def test_dns64(start, upstream):
    def script(query):
        name, kind = query.question[0].name.to_text(), query.question[0].rdtype
        if name == "absent.example.":
            return reply_to(query, rcode="NXDOMAIN", authority=[SOA])
        if kind == 1:
            return reply_to(query, f"{name} 300 IN CNAME end.example.", "end.example. 300 IN A 192.0.2.33")
        if name == "both.example.":
            return reply_to(query, f"{name} 300 IN AAAA 2001:db8::1")
        return reply_to(query, authority=[SOA])

    forward, port = f"forward . {upstream(script).address}", free_port()
    server = start("dns64 {\nallow_ipv4\n}", f"prometheus 127.0.0.1:{port}", "cache", forward)
    for _ in range(2):
        assert server.dig("old.example", "AAAA").data == ["end.example.", "64:ff9b::c000:221"]
    assert server.lookup("both.example", "AAAA") == ["2001:db8::1"]
    assert server.lookup("absent.example", "AAAA") == "NXDOMAIN"
    assert metric(port, "coredns_dns64_requests_translated_total") == 2
    assert start("dns64", forward).lookup("old.example", "AAAA") == []

    # The examples of RFC 6052 section 2.4.
    for prefix, address in {"2001:db8:100::/40": "2001:db8:1c0:2:21::", "2001:db8::/32": "2001:db8:c000:221::"}.items():
        server = start(f"dns64 {prefix} {{\ntranslate_all\nallow_ipv4\n}}", forward)
        assert server.dig("both.example", "AAAA").data[-1] == address


def test_header(start, upstream):
    server = start("header {\nresponse set ra\nresponse clear aa\n}", HOSTS)
    assert server.dig("www.test").flags == ["qr", "rd", "ra"]
    scripted = upstream()
    start("header {\nquery clear rd\n}", f"forward . {scripted.address}").dig("www.example")
    assert not scripted.seen[0].query.flags & dns.flags.RD


def test_cancel_bounds_the_wait_for_an_upstream(start, upstream):
    server = start("cancel 200ms", f"forward . {upstream(lambda _: None).address}")
    assert server.dig("www.example", "+time=3").status == "SERVFAIL"


def test_timeouts(start):
    server = start("timeouts {\nread 1s\nmaxtcpqueries 2\n}", HOSTS)
    with socket.create_connection(("127.0.0.1", server.port), 5) as silent:
        assert silent.recv(1) == b""
    with socket.create_connection(("127.0.0.1", server.port), 5) as busy:
        for _ in range(2):
            dns.query.send_tcp(busy, dns.message.make_query("www.test", "A"))
            assert dns.query.receive_tcp(busy)[0].answer
        assert busy.recv(1) == b""


def test_pprof_and_stacktrace_are_accepted_with_a_warning(run_corefile):
    port = free_port()
    server = run_corefile(f". {{\nbind 127.0.0.1\npprof 127.0.0.1:{port}\nerrors {{\nstacktrace\n}}\n}}")
    assert "pprof has no effect" in server.log and "stacktrace" in server.log
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_views_pick_the_first_block_whose_conditions_hold(run_corefile):
    views = {
        "office": ["incidr(client_ip(), '127.0.1.0/24')", "name() matches '^db[0-9]+\\.'"],
        "stream": ["proto() == 'tcp' && !(type() in ['A', 'AAAA'])"],
        "suffix": ["name() endsWith 'x.test.' or bufsize() < 600"],
    }
    block = ". {{\nbind 127.0.0.1\nmetadata\n{}\n{}\n}}\n"
    shown = text_template(r"view-{{ .Meta \"view/name\" }}")
    text = "".join(
        block.format("\n".join([f"view {name} {{", *(f"expr {each}" for each in conditions), "}"]), shown)
        for name, conditions in views.items()
    )
    server = run_corefile(text + block.format("", shown))

    def view_of(*arguments):
        return server.dig("-t", "TXT", *arguments).data[0].strip('"').removeprefix("view-")

    assert view_of("db1.test", "-b", "127.0.1.7") == view_of("db1.test", "-b", "127.0.1.7", "+tcp") == "office"
    assert view_of("db.test", "-b", "127.0.1.7") == view_of("db1.test") == ""
    assert view_of("db1.test", "+tcp") == "stream"
    assert view_of("x.test") == view_of("y.test", "+noedns") == "suffix"


def test_kubernetes_metadata_in_log_rewrite_and_template(start, upstream, tmp_path):
    status = {"phase": "Running", "podIP": "127.0.3.4", "podIPs": [{"ip": "127.0.3.4"}]}
    spec = {"containers": [{"name": "main", "image": "one"}]}
    pod = make("Pod", "shop", "web", {"tier": "front"}, spec=spec, status=status)
    pod["metadata"]["uid"] = "1"
    scripted = upstream()
    server = start(
        "metadata",
        f"kubernetes cluster.local {{\nmanifests {write_objects(tmp_path / 'pod.json', pod)}\npods verified\n}}",
        'log . "{/kubernetes/client-pod-name} asks {/kubernetes/port-name} {/kubernetes/service} {/forward/upstream}."',
        "rewrite edns0 local set 0xffee {kubernetes/client-namespace}",
        text_template(r"tier-{{ .Meta \"kubernetes/client-label/tier\" }}"),
        f"forward . {scripted.address}",
    )
    wait_for(lambda: server.dig("x.test", "TXT", "-b", "127.0.3.4").data == ['"tier-front"'])
    assert server.dig("x.test", "TXT").data == ['"tier-"']
    server.dig("_http._tcp.api.shop.svc.cluster.local", "SRV", "-b", "127.0.3.4")
    server.wait_for_log("web asks http api -.")
    server.dig("www.example", "-b", "127.0.3.4")
    server.wait_for_log(f" {scripted.address}.")
    assert [option.to_wire() for option in scripted.seen[0].query.options] == [b"shop"]


def test_template_parses_numbers(start):
    octets = ".".join(f"{{{{ parseInt .Group.{each} 16 8 }}}}" for each in "ab")
    server = start(f'template IN A {{\nmatch ^(?P<a>..)(?P<b>\\w+)\\.\nanswer "{{{{ .Name }}}} 5 A 10.0.{octets}"\n}}')
    assert server.lookup("0aff.test") == ["10.0.10.255"]
    assert server.lookup("0a100.test") == server.lookup("zzzz.test") == "SERVFAIL"


def test_what_varies_with_a_subnet_is_not_shared_through_the_cache(start, upstream):
    scripted = upstream(lambda query: address_for(query, query.options[0].address))
    server = start("rewrite edns0 subnet set 24 56", "cache", f"forward . {scripted.address}")
    for client, subnet in [("127.0.1.1", "127.0.1.0"), ("127.0.2.1", "127.0.2.0"), ("127.0.1.2", "127.0.1.0")]:
        assert server.dig("www.example", "-b", client).data == [subnet]
    assert len(scripted.seen) == 2


def test_rewrite_class_rcode_and_cname(start, upstream):
    def script(query):
        name = query.question[0].name.to_text()
        if name == "www.example.":
            return reply_to(query, f"{name} 300 IN CNAME cdn.far.example.", "cdn.far.example. 300 IN A 192.0.2.1")
        return address_for(query, "192.0.2.2") if name == "cdn.near.example." else reply_to(query, rcode="SERVFAIL")

    server = start(
        "rewrite continue class CH IN",
        "rewrite continue rcode suffix .flaky.example SERVFAIL NOERROR",
        "rewrite cname suffix .far.example .near.example",
        "cache",
        f"forward . {upstream(script).address}",
    )
    for _ in range(2):
        assert server.dig("www.example").data == ["cdn.near.example.", "192.0.2.2"]
    assert server.dig("cdn.near.example", "CH", "A").data == ["192.0.2.2"]
    assert (server.lookup("a.flaky.example"), server.lookup("a.example")) == ([], "SERVFAIL")


def test_loadbalance_by_weight_and_by_preference(start, tmp_path):
    hosts = "hosts {\n192.0.2.1 www.test\n192.0.2.2 www.test\n10.0.0.3 www.test\n}"

    def firsts(server):
        query = dns.message.make_query("www.test", "A")
        replies = (dns.query.udp(query, "127.0.0.1", 5, server.port, one_rr_per_rrset=True) for _ in range(300))
        return collections.Counter(reply.answer[0][0].address for reply in replies)

    (tmp_path / "weights").write_text("# Saved on Windows\r\nwww.test\r\n192.0.2.2 200\r\n")
    server = start("loadbalance weighted weights {\nreload 20ms\n}", hosts)
    assert firsts(server)["192.0.2.2"] > 270
    (tmp_path / "weights").write_text("www.test\n192.0.2.1 255\n")
    wait_for(lambda: firsts(server)["192.0.2.1"] > 270)
    assert firsts(start("loadbalance round_robin {\nprefer 10.0.0.0/8\n}", hosts)) == {"10.0.0.3": 300}
