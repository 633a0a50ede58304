"""What CoreDNS starts with, although it is sloppy or rare, and the metrics of the smaller directives."""

import subprocess

import dns.flags
import pytest

from rig.processes import free_port, wait_for
from support.monitoring import get, metric, samples
from support.server import CONFORMANCE, ROLLCALL, lookup
from support.upstreams import address_for

SOA = "@ 5 SOA ns admin 1 1 1 1 1\n"
HOSTS = "hosts /dev/null {\n192.0.2.1 a.test a.second.test\n198.51.100.1 a.test\nfallthrough\n}"


@pytest.fixture
def start(run_corefile):
    """The first of the lines is line 3."""
    return lambda *lines: run_corefile("\n".join([". {", "bind 127.0.0.1", *lines, "}"]))


def test_of_two_lines_the_first_counts(start):
    lines = ["chaos one b a b", "chaos two", "bufsize 600", "bufsize 900", "header", "header { RESPONSE SET RA }"]
    server = start(
        *lines, "header { response clear aa }", "whoami", "whoami", "any", "any", "minimal", "minimal", "shed"
    )
    assert server.dig("version.bind", "TXT", "CH").data == ['"one"']
    assert server.dig("authors.bind", "TXT", "CH").data == ['"a"', '"b"']
    reply = server.dig("x.test")
    assert {"aa", "ra"} <= set(reply.flags) and "udp: 600" in reply.text
    for line in ("4: chaos", "6: bufsize", "7: header", "9: header", "11: whoami", "13: any", "15: minimal"):
        assert f":{line}: is ignored" in server.log


def test_lines_that_are_merged(start, tmp_path):
    (tmp_path / "search").write_text("search first.test second.test\n")
    server = start(
        *("dns64 2001:db8:1::/96 { allow_ipv4 }", "dns64 { prefix 2001:db8:2::/96 translate_all }"),
        *("local", "local { localhost_prefix off }"),
        *("loadbalance { prefer 198.51.100.0/24 }", "loadbalance round_robin { prefer }"),
        *("autopath other search", "autopath test search"),
        "template IN A first.test localhost.test {\nrcode NXDOMAIN\n}",
        HOSTS,
    )
    assert server.lookup("a.second.test", "AAAA") == ["2001:db8:2::c000:201"]
    assert (server.lookup("localhost"), server.lookup("localhost.test")) == (["127.0.0.1"], "NXDOMAIN")
    assert {server.dig("a.test").data[0] for _ in range(8)} == {"198.51.100.1"}
    assert server.lookup("a.first.test") == ["192.0.2.1", "a.second.test."]
    assert ":4: dns64: is merged" in server.log and ":9: autopath: its zones are ignored" in server.log


def test_several_options_on_a_line(start, upstream):
    first, second = upstream(), upstream()
    server = start(
        f"forward . {first.address} {second.address} {{ max_fails 3 expire 10s policy sequential force_tcp }}",
        'template IN TXT { rcode NXDOMAIN authority "test. 5 SOA a. b. 1 1 1 1 1" }',
    )
    assert [server.lookup(f"{i}.test") for i in range(8)] == [["192.0.2.1"]] * 8
    assert [seen.tcp for seen in first.seen] == [True] * 8
    reply = server.dig("x.test", "TXT")
    assert (reply.status, reply.ttls) == ("NXDOMAIN", [5])


def test_what_is_ignored_gets_a_warning(start):
    server = start(
        "hosts /dev/null test 10.0.0.0/33 a..b {\nttl 60 1\nnonsense a.test\n192.0.2.1 a.test\n}",
        "cache {\nsuccess 2000 30 5 1\ndenial -1\n}",
        f"kubernetes cluster.local {{\nmanifests {CONFORMANCE}/cluster.yaml",
        "ignore\nttl 7 8\nnamespaces shop Default\n}",
        "errors { consolidate 0s .* }",
        "health 127.0.0.1:0",
        "view all { expr server_ip() != '' }",
    )
    assert (server.dig("a.test").ttls, server.dig("api.shop.svc.cluster.local").ttls) == ([30], [7])
    for line in (
        *(
            '3: hosts: "10.0.0.0/33"',
            '3: hosts: "a..b"',
            '4: ttl: "1" is an extra argument',
            '5: hosts: "nonsense a.test"',
        ),
        *(
            "9: success",
            "10: denial",
            "14: ignore",
            "15: ttl",
            '16: namespaces: "Default"',
            "18: consolidate",
            "19: health",
        ),
    ):
        assert f":{line}" in server.log


def test_rare_names_of_codes_and_types(start):
    server = start(
        "template IN A bad.test { rcode BADCOOKIE }",
        "rewrite rcode exact x.bad.test BADCOOKIE NXDOMAIN",
        "acl none.test { block type None }",
        "acl { filter type NXNAME }",
    )
    assert (server.lookup("bad.test"), server.lookup("x.bad.test")) == ("BADCOOKIE", "NXDOMAIN")
    assert (server.lookup("none.test", "MX"), server.lookup("x.test", "TYPE128")) == ("REFUSED", [])


def test_groups_that_are_missing_or_many(start):
    server = start(
        r"rewrite name regex ^(a)(b)\.odd\.$ {7}{2}.test",
        "rewrite name regex ^(a)" + "(x?)" * 40 + r"\.many\.$ {1}.test",
        'template IN TXT { answer "{{ .Name }} 5 TXT {{ .Name }}" }',
    )
    assert (server.lookup("ab.odd", "TXT"), server.lookup("axx.many", "TXT")) == (['"{7}b.test."'], ['"a.test."'])
    assert "has no group 7" in server.log


def test_the_corefile_on_standard_input(cleanup):
    port, http = free_port(), free_port()
    server = cleanup.enter_context(subprocess.Popen([ROLLCALL, "-conf", "stdin"], stdin=subprocess.PIPE, text=True))
    cleanup.callback(server.terminate)
    # With capitals, the name is looked up in the hosts file as any other would be.
    server.stdin.write(f".:{port} {{\nbind 127.0.0.1\nhealth LocalHost:{http}\n{HOSTS}\n}}")
    server.stdin.close()
    assert wait_for(lambda: lookup(port, "a.second.test", timeout=1)) == ["192.0.2.1"]
    assert get(http, "/health") == (200, "OK")


def test_a_zone_file_may_turn_up_later_and_have_a_stray_soa(start, tmp_path):
    def write(text):
        (tmp_path / "draft").write_text(text)
        (tmp_path / "draft").rename(tmp_path / "zone")

    server = start("file zone test { reload 50ms 1h }", "transfer { to * }")
    assert server.lookup("www.test") == "SERVFAIL" and "SERVFAIL until it does" in server.log
    assert "Transfer failed" in server.dig("test", "AXFR").text
    write(SOA + "www 5 A 192.0.2.1\n")
    server.expect("www.test", ["192.0.2.1"])
    write(SOA + "www 5 A 192.0.2.2\n" + SOA.replace("@", "sub"))
    server.wait_for_log("the SOA record of sub.test. is ignored")
    server.expect("www.test", ["192.0.2.2"])


def test_a_cache_hit_has_the_stored_aa(start, upstream):
    def answer(query):
        reply = address_for(query)
        reply.flags |= dns.flags.AA if str(query.question[0].name) == "own.test." else 0
        return reply

    scripted = upstream(answer)
    server = start("cache", f"forward . {scripted.address}")
    assert ["aa" in server.dig(name).flags for name in ["own.test", "other.test"] * 2] == [True, False] * 2
    assert len(scripted.seen) == 2


def test_template_variables_and_conditions(start):
    server = start(
        "template IN A test {\nmatch ^(?P<ip>[0-9-]+)[.]\nmatch .*",
        "var ip replace(group('ip'), '-', '.')",
        "expr \"any(['10.0.0.0/8', '172.16.0.0/12'], incidr(ip, #))\"",
        'answer "{{ .Name }} 60 A {{ .Var.ip }}"\nfallthrough\n}',
        "template IN TXT {\nmatch ^(\\d+)\nvar n int(group(1))\nvar more n * 2 + 1\nexpr n > 1 ? true : 'no'",
        "var parts split(trimSuffix(name(), '.') + group(9) + group('none'), '.')",
        'var last "upper(parts[-1]) + string(count(parts, len(#) == 1))"',
        'answer "{{ .Name }} 5 TXT {{ .Var.more }} {{ .Var.last }} {{ .Var.parts }}"\n}',
        "template IN A {\nrcode NXDOMAIN\n}",
    )
    names = ["10-1-2-3.test", "172-17-0-1.test", "192-0-2-1.test", "1-2.test", "word.test"]
    assert [server.lookup(name) for name in names] == [["10.1.2.3"], ["172.17.0.1"], "NXDOMAIN", "SERVFAIL", "SERVFAIL"]
    assert server.lookup("4.a.test", "TXT") == ['"9" "TEST2" "[4" "a" "test]"']
    assert server.lookup("1.test", "TXT") == "SERVFAIL"


def test_a_view_that_fails_does_not_match_even_under_not(run_corefile):
    block = ". {{\nbind 127.0.0.1\n{}\ntemplate IN A {{ rcode {} }}\n}}\n"
    views = ["view a {\nexpr not incidr(name(), '10.0.0.0/8')\n}", "view b {\nexpr !incidr(client_ip(), '10/8')\n}"]
    server = run_corefile("".join(block.format(view, "REFUSED") for view in views) + block.format("", "NXDOMAIN"))
    assert server.lookup("a.test") == "NXDOMAIN" and '"10/8" is not a CIDR' in server.log


def test_metrics_of_the_smaller_directives(start, upstream, tmp_path):
    http = free_port()
    (tmp_path / "search").write_text("search first.test second.test\n")
    server = start(
        *(f"prometheus 127.0.0.1:{http}", "local", "autopath search", HOSTS, f"forward . {upstream().address}"),
        "acl test {\nblock type MX\nfilter type SRV\ndrop type NS\n}",
        "template IN A first.test { rcode NXDOMAIN }",
        'template IN TXT {\nanswer "{{ .Name }} 5 A {{ slice .Name 0 9 }}"\n}',
    )
    for question in ("x.test MX", "x.test SRV", "x.test TXT", "longer.test TXT", "localhost.test A", "forwarded A"):
        server.lookup(*question.split())
    with pytest.raises(TimeoutError):
        lookup(server.port, "x.test", "NS", timeout=0.1)
    assert metric(http, "coredns_acl_allowed_requests_total") == 3
    for action in ("blocked", "filtered", "dropped"):
        assert wait_for(lambda name=f"coredns_acl_{action}_requests_total": metric(http, name, zone="test.")) == 1
    assert metric(http, "coredns_template_matches_total", zone=".", type="TXT") == 2
    for kind in ("template", "rr"):
        assert metric(http, f"coredns_template_{kind}_failures_total", section="answer") == 1
    server.lookup("a.first.test")
    assert metric(http, "coredns_autopath_success_total") == metric(http, "coredns_local_localhost_requests_total") == 1
    assert metric(http, "coredns_hosts_entries", hostsfile="/dev/null") == 6
    assert metric(http, "coredns_hosts_reload_timestamp_seconds") > 0
    assert samples(http, "coredns_health_request_failures_total") == [0]
    server.reload("local", "any")
    assert samples(http, "coredns_reload_version_info", hash="sha512") == [1]
