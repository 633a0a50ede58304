"""Signed queries and transfers. dnspython, dig, kdig and Knot each check our signatures with their own code."""

import base64
import socket
import struct
import subprocess
import time
from unittest import mock

import dns.flags
import dns.message
import dns.opcode
import dns.query
import dns.rcode
import dns.rdatatype
import dns.tsig
import dns.xfr
import pytest

from rig.processes import free_port, wait_for
from support.needs import need
from support.nodes import CHART_CACHE, KEY, ask, data, key_variable, start_node
from support.secondary import start_secondary, transfer
from support.server import lookup, run

SECRET = base64.b64encode(b"a secret that only tests use, of some length.").decode()
OTHER = base64.b64encode(b"another one").decode()
GOOD = ["192.0.2.1"]
RECORDS = ["@ SOA ns admin 1 3600 3600 86400 20", "@ NS ns", "ns A 192.0.2.53", "www A 192.0.2.1"]
RECORDS += [f"big A 192.0.2.{i}" for i in range(100)] + [f"fits A 192.0.2.{i}" for i in range(28)]
RECORDS += [f"n{i} TXT {'x' * 200}" for i in range(300)]


def key(name="xfer.", secret=SECRET, algorithm="hmac-sha256"):
    return dns.tsig.Key(name, secret, algorithm)


def signed(name="www.test", by=None, **options):
    query = dns.message.make_query(name, "A", **options)
    query.use_tsig(by or key())
    return query


def send(server, query, how=dns.query.udp):
    """dnspython raises if the reply's signature is wrong."""
    return how(query, "127.0.0.1", 8, server.port, one_rr_per_rrset=True)


def send_bytes(server, wire):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(8)
        client.sendto(wire, ("127.0.0.1", server.port))
        return client.recv(4096)


@pytest.fixture
def start(run_corefile, tmp_path):
    def start_with(options, more="", blocks="", records=RECORDS, zones="", **launching):
        (tmp_path / "zone").write_text("$TTL 300\n" + "\n".join(records) + "\n")
        tsig = f"tsig {zones} {{\nsecret XFER {SECRET}\n{options}\n}}"
        body = f"bind 127.0.0.1\nerrors\nlog\n{tsig}\nfile {tmp_path}/zone test\n{more}"
        return run_corefile(f". {{\n{body}\n}}\n{blocks}", **launching)

    return start_with


def test_knot_transfers_with_the_key_and_nobody_without(start, tmp_path, cleanup):
    server = start("require AXFR IXFR", "transfer {\nto *\n}")
    port = free_port()
    knot = cleanup.enter_context(start_secondary(tmp_path, port, server.port, ["test"], SECRET))
    wait_for(lambda: lookup(port, "n299.test", "TXT", 1) == [f'"{"x" * 200}"'], knot.log)

    messages = list(dns.query.xfr("127.0.0.1", "test", port=server.port, keyring=key(), timeout=20))
    assert len(messages) > 3 and all(each.had_tsig for each in messages)
    with pytest.raises(dns.xfr.TransferError, match="REFUSED"):
        transfer(server.port, "test")
    assert server.lookup("www.test") == GOOD


def test_dig_and_kdig_with_each_algorithm(start):
    need("kdig")
    server = start("require all", "transfer {\nto *\n}")
    for bits in (1, 224, 256, 384, 512):
        for program in (["dig", "-r", "+norecurse"], ["kdig"]):
            command = [*program, "@127.0.0.1", "-p", str(server.port), "-y", f"hmac-sha{bits}:Xfer:{SECRET}"]
            for question, expected in ((["www.test"], "192.0.2.1"), (["test", "AXFR"], "n299.test")):
                result = subprocess.run(command + question, capture_output=True, text=True, check=True)
                assert expected in result.stdout and "TSIG" in result.stdout
                assert "verif" not in result.stdout + result.stderr and "WARNING" not in result.stdout + result.stderr


def test_errors_are_those_of_the_rfc(start):
    server = start("")
    for given, error, has_mac in [
        (f"hmac-sha256:other:{SECRET}", "BADKEY", False),
        (f"hmac-md5:xfer:{SECRET}", "BADKEY", False),
        (f"hmac-sha256:xfer:{OTHER}", "BADSIG", False),
        (f"hmac-sha256-128:xfer:{SECRET}", "BADTRUNC", True),
    ]:
        reply = server.dig("www.test", "-y", given)
        fields = reply.text.split("TSIG PSEUDOSECTION:\n")[1].split("\n")[0].split()
        assert (reply.status, reply.data, fields[-2], fields[7] != "0") == ("NOTAUTH", [], error, has_mac)

    then = int(time.time()) - 1000
    with mock.patch("time.time", lambda: then):
        late = signed()
        wire = send_bytes(server, late.to_wire())
    assert wire[3] & 15 == dns.rcode.NOTAUTH and struct.unpack("!HH", wire[-10:-6]) == (dns.rcode.BADTIME, 6)
    assert int.from_bytes(wire[-6:], "big") >= then + 1000 and struct.pack("!IHH", then, 300, 32) in wire

    wire = signed().to_wire()
    not_last = wire[:11] + b"\2" + wire[12:] + b"\0\0\x29\2\0" + bytes(6)
    as_answer = wire[:6] + b"\0\1\0\0\0\0" + wire[12:]
    assert [send_bytes(server, each)[3] & 15 for each in (not_last, as_answer)] == [dns.rcode.FORMERR] * 2
    assert send_bytes(server, wire.replace(b"www", b"wWw"))[3] & 15 == dns.rcode.NOTAUTH
    server.wait_for_log("key xfer.: the client has signed with another secret")
    assert SECRET not in server.log and "only tests use" not in server.log


def test_the_signature_fits_within_the_size_limit(start):
    server = start("")
    assert len(ask(server, "fits.test").answer) == 28
    for query, limit in ((signed("fits.test"), 512), (signed("big.test", use_edns=0, payload=1400), 1400)):
        wire = send_bytes(server, query.to_wire())
        reply = dns.message.from_wire(wire, key(), query.mac)
        assert len(wire) <= limit and reply.had_tsig and reply.flags & dns.flags.TC and not reply.answer
    assert len(send(server, signed("big.test"), dns.query.tcp).answer) == 100


def test_every_kind_of_reply_is_signed_and_no_signature_goes_upstream(start, upstream):
    outside = upstream()
    server = start("require all", f"cache\nforward . {outside.address}")
    relabelled = signed()
    relabelled.use_tsig(key(), original_id=relabelled.id ^ 1)
    too_new = signed()
    too_new.use_edns(1)
    queries = [signed("a.example"), signed("a.example"), signed("none.test"), too_new, relabelled]
    replies = [send(server, each) for each in queries]
    assert [data(each) for each in replies] == [GOOD, GOOD, "NXDOMAIN", "BADVERS", GOOD]
    assert all(each.had_tsig for each in replies) and [each.query.had_tsig for each in outside.seen] == [False]
    assert server.lookup("a.example") == "REFUSED"


def test_what_is_required_and_where(start):
    alias = 'template IN A open {\nanswer "{{ .Name }} 60 A 192.0.2.9"\n}'
    server = start("require MX\nrequire A\nrequire_opcode NOTIFY", alias, zones="test")
    assert [server.lookup("www.test", kind) for kind in ("A", "MX")] == ["REFUSED", []]
    assert server.lookup("open") == ["192.0.2.9"]
    for opcode, is_signed, expected in [("NOTIFY", 0, "REFUSED"), ("NOTIFY", 1, "NOTIMP"), ("STATUS", 0, "NOTIMP")]:
        query = dns.message.make_query("test", "SOA")
        query.set_opcode(dns.opcode.from_text(opcode))
        if is_signed:
            query.use_tsig(key())
        reply = send(server, query)
        assert (data(reply), reply.had_tsig) == (expected, is_signed)
    assert start("require_opcode QUERY").lookup("www.test") == "REFUSED"


def test_blocks_share_keys_and_an_alias_reveals_nothing(start, tmp_path):
    (tmp_path / "open").write_text("$TTL 60\n@ SOA ns admin 1 1 1 1 1\nalias CNAME www.test.\n")
    block = f"open {{\nbind 127.0.0.1\ntsig {{\nsecret second {OTHER}\n}}\nfile {tmp_path}/open\n}}"
    server = start("require all", blocks=block)
    assert server.lookup("alias.open") == "SERVFAIL"
    assert data(send(server, signed("alias.open"))) == ["192.0.2.1", "www.test."]
    assert data(send(server, signed(by=key("second.", OTHER)))) == GOOD


def test_rewrite_and_autopath_reveal_nothing(run_corefile, tmp_path):
    (tmp_path / "zone").write_text("$TTL 60\n" + "\n".join(RECORDS[:4]) + "\n")
    (tmp_path / "open").write_text("$TTL 60\n" + RECORDS[0] + "\n")
    (tmp_path / "search").write_text("search open test\n")
    lines = [f"tsig test {{\nsecret xfer {SECRET}\nrequire all\n}}", "rewrite name suffix .other .test answer auto"]
    lines += [f"autopath open {tmp_path}/search", f"file {tmp_path}/zone test", f"file {tmp_path}/open open"]
    server = run_corefile("\n".join([". {", "bind 127.0.0.1", *lines, "}"]))
    assert [server.lookup(f"www.{zone}") for zone in ("test", "other", "open")] == ["REFUSED", "REFUSED", "NXDOMAIN"]
    assert data(send(server, signed())) == GOOD


def test_a_record_that_leaves_no_room_for_the_signature_fails_the_transfer(start):
    strings = " ".join(["x" * 255] * 255 + ["x" * 180])
    server = start("", "transfer {\nto *\n}", records=[*RECORDS[:4], f"huge TXT {strings}"])
    assert any(record.rdtype == dns.rdatatype.TXT for _, record in transfer(server.port, "test"))
    with pytest.raises(dns.xfr.TransferError, match="SERVFAIL"):
        transfer(server.port, "test", keyring=key())


def test_a_subscribed_node_passes_signatures_through(start, launch, tmp_path):
    centre = start("require A", env=key_variable(tmp_path / "node.key", KEY))
    node = start_node(launch, tmp_path, centre.port)
    for how in (dns.query.udp, dns.query.tcp) * 2:
        assert data(ask(node, "www.test")) == "REFUSED"
        reply = send(node, signed("WWW.test"), how)
        assert reply.had_tsig and data(reply) == GOOD
    centre.wait_for_log("NOERROR", 4)
    cut, whole = (send(node, signed("big.test"), how) for how in (dns.query.udp, dns.query.tcp))
    assert cut.had_tsig and cut.flags & dns.flags.TC and whole.had_tsig and len(whole.answer) == 100
    with pytest.raises(dns.tsig.PeerBadSignature):
        send(node, signed(by=key(secret=OTHER)))

    # A node that has a key of its own checks and signs by itself.
    checking = start_node(launch, tmp_path, centre.port, cache=f"{CHART_CACHE}\ntsig {{\nsecret own {OTHER}\n}}")
    reply = send(checking, signed(by=key("own.", OTHER)))
    assert reply.had_tsig and data(reply) == "REFUSED"


def test_key_files_as_people_save_them(start, tmp_path):
    text = f"""# From tsig-keygen
key "one" {{
\talgorithm hmac-sha512;
\tsecret "{SECRET}";
}};
/* Older
   keys */ key two. {{ algorithm "HMAC-MD5"; secret "{SECRET[:20]}
  {SECRET[20:]}"; }} // wrapped
"""
    path = tmp_path / "keys"
    path.write_text(text.replace("\n", "\r\n"), "utf-8-sig")
    server = start(f"secrets {path}")
    assert data(send(server, signed(by=key("one.", algorithm="hmac-sha512")))) == GOOD
    assert data(send(server, signed(by=key("two.")))) == GOOD
    assert f"{path}:7: this key's algorithm is not supported" in server.log
    with pytest.raises(dns.tsig.PeerBadKey):
        send(server, signed(by=key("one.")))
    path.write_text(f'key one {{ secret "{OTHER}"; }};', "utf-16")
    server.reload("errors", "errors")
    assert data(send(server, signed(by=key("one.", OTHER)))) == GOOD


@pytest.mark.parametrize(
    ("options", "file", "message"),
    [
        (f"secret {SECRET} name.", "", "Corefile:3: the key's secret"),
        (f"secret name hmac-sha256 {SECRET}", "", "needs a name and a key"),
        (f"secret name\n{SECRET}", "", "Corefile:4: tsig: unsupported option"),
        (f"secret a {SECRET}\nsecret A. {SECRET}", "", "already a key named a."),
        (f"secrets name {SECRET}", "", "needs the name of one file"),
        ("secrets FILE", f"{SECRET}\n", "keys:1: expected a statement"),
        ("secrets FILE", f'key a {{\n"{SECRET}";\n}};', "keys:2: expected algorithm, secret or }"),
        ("secrets FILE", f'key a {{\nsecret "{SECRET};\n}};', "keys:2: a quote is not closed"),
        ("secrets FILE", f'key \u201ca\u201d {{ secret "{SECRET}"; }};', "keys:1: the key's name"),
        ("secrets FILE", "\nkey a {\nalgorithm hmac-sha1;\n};", "keys:2: this key has no secret"),
        ("secrets FILE", "# Nothing\n", "there is no key statement"),
    ],
)
def test_mistakes_are_placed_and_show_no_secret(tmp_path, options, file, message):
    (tmp_path / "keys").write_text(file)
    (tmp_path / "Corefile").write_text(f". {{\ntsig {{\n{options.replace('FILE', str(tmp_path / 'keys'))}\n}}\n}}")
    result = run("-conf", tmp_path / "Corefile", "-validate")
    assert result.returncode == 2 and message in result.stdout
    assert SECRET[:12].lower() not in (result.stdout + result.stderr).lower()


@pytest.mark.parametrize(
    ("require", "to", "warns"),
    [
        ("", "*", True),
        ("require AXFR", "*", True),
        ("require AXFR IXFR", "*", False),
        ("require all", "*", False),
        ("", "192.0.2.1", False),
    ],
)
def test_validate_warns_of_transfers_that_need_no_key(tmp_path, require, to, warns):
    (tmp_path / "Corefile").write_text(
        f". {{\ntsig {{\nsecret key. c2VjcmV0\n{require}\n}}\ntransfer {{\nto {to}\n}}\n}}"
    )
    result = run("-conf", tmp_path / "Corefile", "-validate")
    assert result.returncode == 0 and ("anyone can transfer the zone" in result.stdout + result.stderr) == warns
