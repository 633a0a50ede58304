"""One Corefile given to both servers, for the features that the packaged CoreDNS has."""

import dns.edns
import dns.flags
import dns.message
import dns.query
import dns.rcode
import pytest

from support.upstreams import SOA, ScriptedUpstream, reply_to, start_coredns

ZONE = """\
$TTL 300
@        SOA ns admin 1 60 60 60 300
         NS ns
ns       A 192.0.2.53
www      A 192.0.2.1
both     A 192.0.2.2
both     AAAA 2001:db8::2
mail     MX 10 www
alias    CNAME www
old      DNAME new.test.
a.new    A 192.0.2.3
$GENERATE 1-5/2 host-$ 60 A 192.0.2.${10}
$GENERATE 10-11 wide-${0,4,x} 60 CNAME host-1
$INCLUDE included sub.test.
after    A 192.0.2.4
"""
FILE = "file zone test"


def template(answer, match=r"^(?P<first>[^.]*)\.(.*)$", kind="TXT"):
    return f'template IN {kind} {{\nmatch {match}\nanswer "{{{{ .Name }}}} 60 IN {kind} {answer}"\n}}'


CASES = {
    "any": (["any", FILE], ["www.test ANY", "absent.test ANY", "www.test A"]),
    "local": (
        ["local", FILE],
        [
            *("localhost A", "localhost AAAA", "localhost MX", "localhost SOA", "localhost NS", "localhost.test A"),
            *("1.0.0.127.in-addr.arpa PTR", "2.0.0.127.in-addr.arpa PTR", "127.in-addr.arpa SOA"),
            *("0.in-addr.arpa NS", "255.in-addr.arpa A", "www.test A"),
        ],
    ),
    "minimal": (["minimal", FILE], ["mail.test MX", "www.test A", "absent.test A", "www.test TXT"]),
    "nsid": (["nsid Use The Force", FILE], ["www.test A nsid", "www.test A", "absent.test A nsid"]),
    "cancel": (["cancel 3s", FILE], ["www.test A"]),
    "root": (["root .", FILE], ["www.test A"]),
    "file": (
        [FILE],
        [
            *("a.old.test A", "old.test DNAME", "host-1.test A", "host-2.test A", "host-5.test A"),
            *("wide-000b.test A", "x.sub.test A", "after.test A"),
        ],
    ),
    "rewrite class": (["rewrite class CH IN", FILE], ["www.test A"]),
    "template if": (
        [
            template(
                r"{{ if eq .Group.first \"a\" \"b\" }}early{{ else if not .Group.first }}none{{ else }}late{{ end }}"
            )
        ],
        ["a.test TXT", "b.test TXT", "c.test TXT"],
    ),
    "template pipeline": (
        [template(r"{{ $n := len .Group.first }}{{ $n | printf \"%03d\" }} {{- index .Match 2 -}} {{/* no */}} x")],
        ["abc.test TXT"],
    ),
    "template fields": (
        [template(r"{{ .Zone }} {{ .Class }} {{ .Type }} {{ .Question.Qtype }} {{ .Remote }} {{ slice .Name 1 3 }}")],
        ["abcd.test TXT"],
    ),
}


def ask(port, question):
    name, kind, *extras = question.split()
    options = [dns.edns.GenericOption(dns.edns.NSID, b"")] if "nsid" in extras else []
    reply = dns.query.udp(dns.message.make_query(name, kind, use_edns=0, options=options), "127.0.0.1", 5, port)
    sections = [sorted(line for records in each for line in records.to_text().splitlines()) for each in reply.sections]
    return dns.rcode.to_text(reply.rcode()), sections, [option.to_wire() for option in reply.options]


@pytest.fixture
def both(run_corefile, tmp_path, cleanup):
    (tmp_path / "zone").write_text(ZONE)
    (tmp_path / "included").write_text("x 60 A 192.0.2.9\n")

    def start(*lines):
        ours = run_corefile("\n".join([". {", "bind 127.0.0.1", *lines, "}"]))
        return ours.port, cleanup.enter_context(start_coredns(tmp_path, *lines)).port

    return start


@pytest.mark.parametrize("case", CASES)
def test_answers(both, case):
    lines, questions = CASES[case]
    ours, theirs = both(*lines)
    assert {each: ask(ours, each) for each in questions} == {each: ask(theirs, each) for each in questions}


def test_whoami(both):
    for port in both("whoami"):
        for kind in ("A", "TXT"):
            reply = dns.query.tcp(dns.message.make_query("me.test", kind), "127.0.0.1", 5, port)
            address, service = (records.to_text() for records in reply.additional)
            assert (reply.answer, address) == ([], "me.test. 0 IN A 127.0.0.1")
            assert service.startswith("_tcp.me.test. 0 IN SRV 0 0 ")


@pytest.mark.parametrize(
    "rule",
    [
        "local set 0xffee 0x61626364",
        "local set 65518 text",
        "local append 0xffee {client_ip}",
        "local set 0xffee {qname}",
        "local set 0xffee {qtype}",
        "local set 0xffee {protocol}",
        "local replace 0xffee text",
        "nsid set",
        "subnet set 20 56",
    ],
)
def test_options_that_rewrite_sends_upstream(both, cleanup, rule):
    upstream = cleanup.enter_context(ScriptedUpstream(lambda query: reply_to(query, authority=[SOA])))
    for port in both(f"rewrite edns0 {rule}", f"forward . {upstream.address}"):
        ask(port, "www.example A")
    ours, theirs = ([(each.otype, each.to_wire()) for each in seen.query.options] for seen in upstream.seen)
    assert ours == theirs and bool(ours) != ("replace" in rule)
