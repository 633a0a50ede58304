"""What `forward` and `cache` pass on, in both directions, and how upstreams are found."""

import concurrent.futures
import socket
import struct
import threading
import time

import dns.edns
import dns.flags
import dns.message
import dns.query
import pytest

from rig.processes import free_port, wait_for
from support.server import run
from support.upstreams import SOA, address_for, make_certificate, reply_to


def without_opt(query, rcode):
    reply = reply_to(query, rcode=rcode)
    reply.use_edns(False)
    return reply


@pytest.mark.parametrize("rcode", ["FORMERR", "NOTIMP"])
def test_an_error_with_an_opt_record_is_not_retried_without_edns(forward, upstream, rcode):
    scripted = upstream(lambda query: reply_to(query, rcode=rcode) if query.edns == 0 else address_for(query))
    assert forward(scripted.address, more="cache").dig("www.example", "+noednsneg").status == rcode
    assert all(seen.query.edns == 0 for seen in scripted.seen)


def test_a_query_that_needs_edns_is_never_sent_without_it(forward, upstream):
    old = upstream(lambda query: without_opt(query, "FORMERR") if query.edns == 0 else address_for(query))
    assert forward(old.address).dig("www.example", "+dnssec", "+noednsneg").status == "FORMERR"
    assert forward(old.address, more="rewrite edns0 local set 0xffee a").lookup("www.example") == "FORMERR"
    assert forward(old.address).lookup("www.example") == ["192.0.2.1"]


def test_bufsize_is_offered_to_upstreams_and_clients(forward, upstream):
    scripted = upstream()
    assert "udp: 512" in forward(scripted.address, more="bufsize 512").dig("www.example").text
    assert scripted.seen[0].query.payload == 512


def test_an_extended_error_is_passed_on_and_cached(forward, upstream):
    def bogus(query):
        reply = reply_to(query, rcode="SERVFAIL")
        reply.use_edns(0, options=[dns.edns.GenericOption(15, b"\0\6no signature")])
        return reply

    scripted = upstream(bogus)
    server = forward(scripted.address, more="cache")
    for _ in range(2):
        assert "EDE: 6 (DNSSEC Bogus): (no signature)" in server.dig("www.example").text
    assert scripted.count("www.example.") == 1


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [(35, b"\0\1\0\2\1s\3SIP\0", b""), (26, b"\0\1\1a\0", b""), (24, bytes(18), b"signed"), (30, b"", b"\x40")],
)
def test_compressed_names_in_record_data_are_expanded(forward, upstream, kind, before, after):
    def compressed(query):
        wire = bytearray(without_opt(query, "NOERROR").to_wire())
        wire[7] = 1
        data = before + b"\4_sip\xc0\x10" + after
        return bytes(wire) + b"\xc0\x0c" + struct.pack("!HHIH", kind, 1, 60, len(data)) + data

    server = forward(upstream(compressed).address)
    shown = server.dig("www.example", f"TYPE{kind}", "+unknownformat", "+nosplit").data[0]
    assert bytes.fromhex(shown.split()[-1]) == before + b"\4_sip\7example\0" + after


def test_an_upstreams_authority_is_passed_on(forward, upstream):
    def authoritative(query):
        reply = address_for(query)
        reply.flags |= dns.flags.AA
        return reply

    assert "aa" in forward(upstream(authoritative).address).dig("www.example").flags


def test_a_reply_that_is_cut_over_tcp_says_so_and_is_not_cached(forward, run_corefile, tmp_path):
    (tmp_path / "hosts").write_text("".join(f"10.0.{i // 256}.{i % 256} big.example\n" for i in range(5000)))
    origin = run_corefile(f". {{\nbind 127.0.0.1\nhosts {tmp_path}/hosts\n}}")
    front = forward(f"127.0.0.1:{origin.port}", more="cache")
    for server in (origin, front):
        reply = server.dig("big.example", "+tcp")
        assert "reply cut at 65535 bytes" in reply.text and "tc" not in reply.flags and len(reply.data) > 4000
    assert front.metric("coredns_cache_entries", type="success") == 0


def test_failover_does_not_use_up_max_connect_attempts(forward, upstream):
    failing = upstream(lambda query: reply_to(query, rcode="SERVFAIL"))
    options = ("policy sequential", "failover SERVFAIL", "max_connect_attempts 1")
    assert forward(f"{failing.address} {upstream().address}", *options).lookup("www.example") == ["192.0.2.1"]


def test_a_repeated_upstream_is_asked_once(forward, upstream):
    failing = upstream(lambda query: reply_to(query, rcode="SERVFAIL"))
    targets = f"{failing.address} [::ffff:127.0.0.1]:{failing.port} {failing.address}"
    assert forward(targets, "failover SERVFAIL").lookup("www.example") == "SERVFAIL"
    assert failing.count("www.example.") == 1


def test_except_never_covers_the_zones_own_name(run_corefile, upstream):
    server = run_corefile(f". {{\nbind 127.0.0.1\nforward a.example {upstream().address} {{\nexcept example\n}}\n}}")
    assert (server.lookup("a.example"), server.lookup("www.a.example")) == (["192.0.2.1"], "SERVFAIL")


def test_next_follows_only_a_reply_and_only_to_another_forward(forward, upstream):
    second = upstream()
    server = forward(f"127.0.0.1:{free_port()}", "next SERVFAIL", more=f"forward . {second.address}")
    assert server.lookup("secret.example") == "SERVFAIL" and not second.seen
    denying = upstream(lambda query: reply_to(query, rcode="NXDOMAIN", authority=[SOA]))
    assert forward(denying.address, "next NXDOMAIN", more="whoami").lookup("www.example") == "NXDOMAIN"


def test_a_stall_does_not_start_a_storm_of_handshakes(forward, upstream, tmp_path):
    resumed = threading.Event()
    scripted = upstream(tls=make_certificate(tmp_path))
    handshake, sessions = scripted.tls.wrap_socket, []

    def stalled_handshake(connection, **options):
        sessions.append(None)
        index = len(sessions) - 1
        resumed.wait(10)
        stream = handshake(connection, **options)
        sessions[index] = stream.session_reused
        return stream

    scripted.tls.wrap_socket = stalled_handshake
    options = (f"tls {tmp_path}/tls.crt", "tls_servername dns.example", "expire 300ms")
    server = forward(f"tls://{scripted.address}", *options, more=f"forward . {upstream().address}")
    with concurrent.futures.ThreadPoolExecutor(40) as pool:
        answers = pool.map(server.lookup, [f"{i}.example" for i in range(40)])
        wait_for(lambda: len(sessions) >= 8)
        server.dig("cluster.local", "SOA")
        assert len(sessions) == 8
        resumed.set()
        assert list(answers) == [["192.0.2.1"]] * 40
    wait_for(lambda: server.lookup("www.example") and any(sessions), "a resumed session", pause=0.5)


def test_handshakes_are_not_held_back_where_each_query_takes_one(forward, upstream, tmp_path):
    count = 40
    curt = upstream(hang_up=True, tls=make_certificate(tmp_path))
    options = [f"tls {tmp_path}/tls.crt", "tls_servername dns.example", "max_fails 0"]
    server = forward(f"tls://{curt.address}", *options)
    for i in range(2):
        assert server.lookup(f"first-{i}.example") == ["192.0.2.1"]
    handshake, begun, enough = curt.tls.wrap_socket, [], threading.Event()

    def stalled_handshake(connection, **options):
        begun.append(connection)
        enough.wait(20)
        return handshake(connection, **options)

    curt.tls.wrap_socket = stalled_handshake
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        wires = [dns.message.make_query(f"{i}.example", "A").to_wire() for i in range(count)]
        client.sendall(b"".join(struct.pack("!H", len(wire)) + wire for wire in wires))
        wait_for(lambda: len(begun) >= count)
        enough.set()
        assert all(dns.query.receive_tcp(client, time.time() + 20)[0].answer for _ in range(count))


@pytest.mark.parametrize("in_turn", [True, False])
def test_a_slow_name_does_not_hold_up_its_burst_over_tls(forward, upstream, tmp_path, in_turn):
    released = threading.Event()

    def script(query):
        if query.question[0].name.labels[0].startswith(b"slow"):
            released.wait(20)
        return address_for(query)

    scripted = upstream(script, tls=make_certificate(tmp_path))
    scripted.in_turn = in_turn
    server = forward(f"tls://{scripted.address}", f"tls {tmp_path}/tls.crt", "tls_servername dns.example")
    for i in range(3):
        assert server.lookup(f"first-{i}.example") == ["192.0.2.1"]
    names = [f"{'slow' if i % 25 == 24 else 'quick'}-{i}.example" for i in range(100)]
    with socket.create_connection(("127.0.0.1", server.port)) as client:

        def answered(count):
            replies = [dns.query.receive_tcp(client, time.time() + 20)[0] for _ in range(count)]
            return {reply.question[0].name.to_text(omit_final_dot=True) for reply in replies if reply.answer}

        wires = [dns.message.make_query(name, "A").to_wire() for name in names]
        client.sendall(b"".join(struct.pack("!H", len(wire)) + wire for wire in wires))
        assert answered(96) == {name for name in names if name.startswith("quick")}
        released.set()
        assert len(answered(4)) == 4


def test_no_query_is_lost_when_all_of_a_burst_is_slow(forward, upstream, tmp_path):
    count = 60
    arrived, all_here = set(), threading.Event()

    def script(query):
        if (label := query.question[0].name.labels[0]).startswith(b"slow"):
            arrived.add(label)
            if len(arrived) == count:
                all_here.set()
            all_here.wait(20)
        return address_for(query)

    scripted = upstream(script, tls=make_certificate(tmp_path))
    scripted.in_turn = True
    options = [f"tls {tmp_path}/tls.crt", "tls_servername dns.example", "read_timeout 30s"]
    server = forward(f"tls://{scripted.address}", *options)
    for i in range(3):
        assert server.lookup(f"quick-{i}.example") == ["192.0.2.1"]
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        wires = [dns.message.make_query(f"slow-{i}.example", "A").to_wire() for i in range(count)]
        client.sendall(b"".join(struct.pack("!H", len(wire)) + wire for wire in wires))
        assert all_here.wait(15)
        assert all(dns.query.receive_tcp(client, time.time() + 20)[0].answer for _ in range(count))


def resolving_to(address):
    """`address` is a list, so that the test can change it. None is a failure."""

    def script(query):
        if address[0] is None:
            return reply_to(query, rcode="SERVFAIL")
        is_a = query.question[0].rdtype == 1
        return reply_to(query, *([f"{query.question[0].name} 1 IN A {address[0]}"] if is_a else []))

    return script


@pytest.fixture
def two_upstreams(run_corefile):
    """One port on 127.0.0.2 and 127.0.0.3. Each answers with its own address."""
    block = '. {{\nbind {0}\ntemplate IN A {{\nanswer "{{{{ .Name }}}} 5 A {0}"\n}}\n}}\n'
    return run_corefile(block.format("127.0.0.2") + block.format("127.0.0.3")).port


def test_a_host_name_is_followed_as_its_ttl_ends(forward, upstream, two_upstreams):
    address = ["127.0.0.2"]
    resolver = upstream(resolving_to(address))
    server = forward(f"my_dns.example:{two_upstreams}", f"resolver {resolver.address}")
    assert server.lookup("www.example") == ["127.0.0.2"]
    address[0] = "127.0.0.3"
    server.expect("www.example", ["127.0.0.3"])

    address[0] = None
    server.wait_for_log("cannot find an address")
    server.reload("errors", "errors\nany")
    assert server.lookup("www.example") == ["127.0.0.3"]


def test_a_failing_resolver_does_not_stop_start_up(forward, upstream, two_upstreams):
    address = [None]
    server = forward(f"dns.example:{two_upstreams}", f"resolver {upstream(resolving_to(address)).address}")
    assert server.lookup("www.example") == "SERVFAIL" and server.dig("cluster.local", "SOA").status == "NOERROR"
    address[0] = "127.0.0.2"
    server.expect("www.example", ["127.0.0.2"])


def test_an_alias_whose_target_cannot_be_looked_up_fails(run_corefile, upstream, tmp_path):
    (tmp_path / "alias.yaml").write_text(
        "{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {type: ExternalName, externalName: db.example}}"
    )
    (tmp_path / "zone").write_text("@ 60 SOA a b 1 1 1 1 1\ndb CNAME db.example.\n")
    body = f"""bind 127.0.0.1
        kubernetes cluster.local {{\nmanifests {tmp_path}/alias.yaml\n}}
        file {tmp_path}/zone filed
        template IN A made {{\nanswer "{{{{ .Name }}}} 5 CNAME db.example."\n}}\n"""
    names = ("db.default.svc.cluster.local", "db.filed", "db.made")
    for rcode in ("SERVFAIL", "REFUSED"):
        failing = upstream(lambda query, rcode=rcode: reply_to(query, rcode=rcode))
        server = run_corefile(f". {{\n{body}forward . {failing.address}\n}}")
        assert [server.lookup(name) for name in names] == ["SERVFAIL"] * 3
        assert server.lookup(names[0], "TXT") == ["db.example."]
    server = run_corefile(f". {{\n{body}}}")
    assert [server.lookup(name) for name in names] == [["db.example."]] * 3


def stale_cache(*options):
    return "cache {\nsuccess 1024 1 0\n" + "\n".join(options) + "\n}"


def test_a_slow_upstream_yields_to_the_stale_answer_and_still_refreshes_it(forward, upstream):
    released = threading.Event()
    scripted = upstream()
    server = forward(scripted.address, "read_timeout 20s", more=stale_cache("serve_stale 1h verify 100ms 30s"))
    assert server.dig("www.example").ttls == [1]
    scripted.script = lambda query: released.wait(20) and address_for(query, "192.0.2.2")
    wait_for(lambda: server.dig("www.example").ttls == [30])
    scripted.script = lambda _: None
    released.set()
    server.expect("www.example", ["192.0.2.2"])


def test_a_failed_refresh_is_not_repeated_until_the_recheck(forward, upstream):
    scripted = upstream()
    server = forward(scripted.address, more=stale_cache("serve_stale 1h VERIFY 0 7s 5m"))
    server.lookup("www.example")
    scripted.script = lambda query: reply_to(query, rcode="SERVFAIL")
    wait_for(lambda: server.dig("www.example").ttls == [7])
    assert server.dig("www.example").data == ["192.0.2.1"] and scripted.count("www.example.") == 2


def test_prefer_positive_keeps_a_stale_answer_over_a_denial(forward, upstream):
    scripted = upstream()
    server = forward(scripted.address, more=stale_cache("serve_stale 1h verify", "serve_stale_policy prefer_positive"))
    server.lookup("www.example")
    scripted.script = lambda query: reply_to(query, rcode="NXDOMAIN", authority=[SOA])
    wait_for(lambda: server.lookup("www.example") and scripted.count("www.example.") > 2)
    assert server.lookup("www.example") == ["192.0.2.1"]


def test_an_expired_signature_is_not_cached(forward, upstream):
    signature = "www.example. 60 IN RRSIG A 13 2 60 20200201000000 20200101000000 1 example. AAAA"
    scripted = upstream(lambda query: reply_to(query, "www.example. 60 IN A 192.0.2.1", signature))
    server = forward(scripted.address, more="cache")
    for _ in range(2):
        server.dig("www.example", "+dnssec")
    assert scripted.count("www.example.") == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("forward . " + " ".join(f"127.0.0.{i}" for i in range(1, 17)), "more than 15 upstreams"),
        ("forward . JUNK", "no usable nameserver"),
        ("forward . tls://127.0.0.1 {\ntls JUNK\n}", "unusable certificate authority"),
        ("file JUNK example", "not a record type"),
        ("loadbalance weighted JUNK", "expected a name"),
        ("acl {\nallow net type A\n}", "net needs a value"),
    ],
)
def test_validate_refuses_what_start_up_would(tmp_path, line, cause):
    (tmp_path / "junk").write_text("this is junk\n")
    (tmp_path / "Corefile").write_text(". {\n" + line.replace("JUNK", str(tmp_path / "junk")) + "\n}")
    result = run("-conf", tmp_path / "Corefile", "-validate")
    assert result.returncode == 2 and cause in result.stdout
