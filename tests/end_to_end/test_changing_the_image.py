"""What worked under CoreDNS, or what its users rely on, in Corefiles and surroundings that are not the usual ones."""

import collections
import socket
import struct

import dns.flags
import dns.message
import dns.query
import dns.rcode
import dns.rdatatype
import dns.rrset
import pytest

from rig.objects import endpoint, endpoint_slice, service
from rig.processes import free_port, wait_for
from support.certificates import identity
from support.monitoring import metric, samples
from support.nodes import ask, start_node
from support.server import ROLLCALL, lookup, run, write_objects
from support.upstreams import address_for, reply_to, start_coredns

SOA = "@ 60 SOA ns admin 7 60 60 60 60\n"


def block(*lines, zone="."):
    return "\n".join([f"{zone} {{", "bind 127.0.0.1", *lines, "}\n"])


def validate(tmp_path, *lines):
    (tmp_path / "Corefile").write_text(block(*lines))
    return run("-conf", tmp_path / "Corefile", "-validate")


@pytest.fixture
def many_addresses(tmp_path):
    """The directive for a zone in which `nCOUNT.test` has that many addresses."""
    lines = [f"n{count} 60 A 10.0.{i // 256}.{i % 256}\n" for count in (1, 200, 1000, 4200) for i in range(count)]
    (tmp_path / "zone").write_text(SOA + "".join(lines))
    return f"file {tmp_path}/zone test"


def addresses_and_tc(server, count, payload):
    reply = ask(server, f"n{count}.test", use_edns=0, payload=payload)
    return len(reply.answer), bool(reply.flags & dns.flags.TC)


@pytest.mark.parametrize("bufsize", ["", "bufsize", "bufsize 4096"])
def test_a_reply_is_as_large_as_the_client_allows(run_corefile, launch, many_addresses, cleanup, tmp_path, bufsize):
    coredns = cleanup.enter_context(start_coredns(tmp_path, many_addresses))
    direct = run_corefile(block(bufsize, many_addresses))
    servers = [
        direct,
        run_corefile(block(bufsize, "cache", f"forward . 127.0.0.1:{coredns.port}")),
        start_node(launch, tmp_path, direct.port, key=None, state="anonymous"),
    ]
    limit = {"": 65535, "bufsize": 1232, "bufsize 4096": 4096}[bufsize]
    # Each size comes twice, so that caches give both a miss and a hit, of an entry that another size has filled.
    for count, payload in 2 * [(200, 512), (200, 1232), (200, 8192), (1000, 8192), (1000, 65535)]:
        expected = addresses_and_tc(coredns, count, min(payload, limit))
        assert [addresses_and_tc(server, count, payload) for server in servers] == [expected] * 3, (count, payload)


def test_the_largest_replies_fit_a_datagram_and_share_a_batch(run_corefile, many_addresses, cleanup):
    server = run_corefile(block(many_addresses))
    clients = [(cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM)), count) for count in 6 * (4200, 1)]
    server.pause()
    for client, count in clients:
        client.settimeout(10)
        query = dns.message.make_query(f"n{count}.test", "A", use_edns=0, payload=65535)
        client.sendto(query.to_wire(), ("127.0.0.1", server.port))
    server.resume()
    counts = [struct.unpack_from("!H", client.recv(65535), 6)[0] for client, _ in clients]
    assert counts == 6 * [(65507 - 12 - 16 - 11) // 16, 1]


@pytest.mark.parametrize(("bufsize", "offered"), [("", 1232), ("bufsize 512", 512), ("bufsize 4096", 4096)])
def test_the_size_offered_to_upstreams(forward, upstream, bufsize, offered):
    scripted = upstream()
    reply = ask(forward(scripted.address, more=bufsize), "www.example", use_edns=0, payload=8192)
    assert (scripted.seen[0].query.payload, reply.payload) == (offered, offered)


def test_a_root_certificate_counts_under_any_name(run_corefile, upstream, tmp_path):
    authority = identity(tmp_path, "dns")
    secure = upstream(tls=authority)
    (tmp_path / "roots").mkdir()
    damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    (tmp_path / "roots/corp-ca.crt").write_text(damaged + (authority / "tls.crt").read_text())
    (tmp_path / "roots/folder").mkdir()
    corefile = block(f"forward . tls://{secure.address} {{\ntls_servername dns.example\n}}")
    folders = f"{tmp_path}/absent:{tmp_path}/roots"
    assert run_corefile(corefile, env={"SSL_CERT_DIR": folders}).lookup("www.example") == ["192.0.2.1"]
    assert run_corefile(corefile).lookup("www.example") == "SERVFAIL"


def test_an_empty_authority_file_does_not_mean_the_systems_roots(tmp_path):
    (tmp_path / "ca.crt").touch()
    result = validate(tmp_path, f"forward . tls://127.0.0.1 {{\ntls {tmp_path}/ca.crt\n}}")
    assert result.returncode != 0 and "ca.crt: is empty" in result.stdout


def test_an_upstream_keeps_the_family_whose_lookup_fails(forward, upstream):
    state = {"a": "SERVFAIL", "ttl": 3600}

    def resolve(query):
        name = query.question[0].name
        if query.question[0].rdtype == dns.rdatatype.AAAA:
            return reply_to(query, f"{name} {state['ttl']} IN AAAA ::1")
        return reply_to(query, f"{name} 1 IN A 127.0.0.1") if state["a"] == "up" else reply_to(query, rcode=state["a"])

    # The upstream listens only on IPv4.
    resolver = upstream(resolve)
    server = forward(f"dns.example:{upstream().port}", f"resolver {resolver.address}")
    state["a"] = "up"
    server.expect("www.example", ["192.0.2.1"], timeout=10)

    failures = server.log.count("cannot find an address")
    state["a"] = "SERVFAIL"
    server.wait_for_log("cannot find an address", failures + 1)
    assert server.lookup("www.example") == ["192.0.2.1"]

    state["a"] = "NOERROR"
    server.expect("www.example", "SERVFAIL")


def test_queries_that_no_block_takes_are_refused_and_counted(run_corefile, cleanup, tmp_path):
    http = free_port()
    server = run_corefile(block(f"prometheus 127.0.0.1:{http}", "whoami", zone="test") + block(zone="empty"))
    assert [server.lookup(name) for name in ("a.test", "a.other", "a.empty")] == [[], "REFUSED", "REFUSED"]
    assert metric(http, "coredns_dns_requests_total", zone="dropped", type="A") == 2
    assert metric(http, "coredns_dns_responses_total", zone="dropped", rcode="REFUSED") == 2
    for lines in ([], ["errors"]):
        coredns = cleanup.enter_context(start_coredns(tmp_path, *lines))
        assert run_corefile(block(*lines)).lookup("a.test") == lookup(coredns.port, "a.test")


@pytest.mark.parametrize("zone", [".", "test", "sub.example.test"])
def test_a_zone_file_whose_soa_is_for_another_name(run_corefile, cleanup, tmp_path, zone):
    (tmp_path / "zone").write_text(f"$ORIGIN example.test.\n{SOA}www.sub 60 A 192.0.2.1\n")
    directive = f"file {tmp_path}/zone {zone}"
    servers = run_corefile(block(directive)), cleanup.enter_context(start_coredns(tmp_path, directive))
    for question in (("www.sub.example.test", "A"), ("www.sub.example.test", "MX"), ("no.sub.example.test", "A")):
        ours, theirs = (ask(server, *question) for server in servers)
        assert (ours.rcode(), ours.answer, ours.authority) == (theirs.rcode(), theirs.answer, theirs.authority)


def test_the_name_servers_beside_the_soa_are_no_delegation(run_corefile, tmp_path):
    (tmp_path / "zone").write_text(f"$ORIGIN example.test.\n{SOA}@ 60 NS ns\nwww 60 A 192.0.2.1\n")
    assert run_corefile(block(f"file {tmp_path}/zone")).lookup("www.example.test") == ["192.0.2.1"]


def test_an_ixfr_that_is_up_to_date_gets_one_soa(run_corefile, tmp_path):
    (tmp_path / "zone").write_text(SOA + "www 60 A 192.0.2.1\n")
    server = run_corefile(block(f"file {tmp_path}/zone test", "transfer {\nto *\n}"))
    for serial, types in ((7, "SOA"), (8, "SOA"), (6, "SOA A SOA"), (2**32 - 1, "SOA A SOA")):
        query = dns.message.make_query("test", "IXFR")
        query.authority = [dns.rrset.from_text("test.", 0, "IN", "SOA", f"ns.test. admin.test. {serial} 0 0 0 0")]
        reply = dns.query.tcp(query, "127.0.0.1", 5, server.port, one_rr_per_rrset=True)
        assert [dns.rdatatype.to_text(each.rdtype) for each in reply.answer] == types.split()


def test_no_answer_repeats_a_record(run_corefile, upstream, tmp_path):
    records = ["www A 192.0.2.1", "WWW 5 A 192.0.2.1", "mail MX 1 a", "mail MX 1 A", "mail MX 65 b", "mail MX 97 b"]
    records += ["old DNAME new", "a.new CNAME b.old", "b.new A 192.0.2.2", "two MX 1 a.one", "two MX 1 a.other"]
    records += 2 * ["$GENERATE 1-20 many A 192.0.2.$"]
    (tmp_path / "zone").write_text("$TTL 60\n" + SOA + "\n".join(records))
    balanced = service("shop", "web", "10.96.0.7", externalIPs=["192.0.2.7"], type="LoadBalancer")
    balanced["status"] = {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}
    balanced["spec"]["ports"] = [{"name": each.lower(), "port": 53, "protocol": each} for each in ("TCP", "UDP")]
    slices = [endpoint_slice("shop", "db", [endpoint("10.1.0.1", host)], name) for name, host in ("aa", "ba", "cb")]
    objects = write_objects(tmp_path / "objects.json", balanced, service("shop", "db"), *slices)
    repeating = upstream(lambda query: reply_to(query, *2 * [address_for(query).answer[0].to_text()]))
    server = run_corefile(
        block(
            "rewrite stop {\nname regex ^two.test.$ two.test.\nanswer value ^a[.].* a.test.\n}",
            "template IN A template {\n" + 2 * 'answer "{{ .Name }} 5 A 192.0.2.3"\n' + "}",
            "hosts /dev/null hosts {\n192.0.2.4 a.hosts a.hosts\n192.0.2.4 A.hosts\n}",
            "k8s_external outside",
            f"kubernetes cluster.local in-addr.arpa {{\nmanifests {objects}\n}}",
            f"file {tmp_path}/zone test",
            f"forward . {repeating.address}",
        )
    )
    expected = {
        **{"www.test A": 1, "mail.test MX": 3, "many.test A": 20, "a.old.test A": 5, "two.test MX": 1},
        **{"a.template A": 1, "a.hosts A": 1, "a.example A": 1, "web.shop.outside A": 1, "web.shop.outside SRV": 1},
        **{"web.shop.svc.cluster.local SRV": 1, "db.shop.svc.cluster.local A": 1, "db.shop.svc.cluster.local SRV": 2},
        "1.0.1.10.in-addr.arpa PTR": 2,
    }
    replies = {question: ask(server, *question.split()) for question in expected}
    assert {question: len(reply.answer) for question, reply in replies.items()} == expected
    for reply in replies.values():
        assert set(collections.Counter(each.to_text() for each in reply.additional).values()) <= {1}


def test_an_upstream_on_an_interface_that_this_machine_lacks(run_corefile, upstream, tmp_path):
    (tmp_path / "resolv.conf").write_text("nameserver fe80::1%absent7\n")
    for target in (tmp_path / "resolv.conf", "fe80::1%absent7"):
        assert validate(tmp_path, f"forward . {target}").returncode == 0
    server = run_corefile(block(f"forward . {tmp_path}/resolv.conf {upstream().address} {{\npolicy sequential\n}}"))
    assert server.lookup("www.example") == ["192.0.2.1"]
    assert "fe80::1 is on an interface that does not exist" in server.log


@pytest.mark.parametrize("web", ["", "# To do\n", "{}", "tls_server_config:\n", "basic_auth_users: {}\n"])
def test_a_web_configuration_that_protects_nothing_is_refused(tmp_path, web):
    (tmp_path / "web.yml").write_text(web)
    result = validate(tmp_path, f"prometheus 127.0.0.1:9153 {{\ntls {tmp_path}/web.yml\n}}")
    assert result.returncode != 0 and "protects nothing" in result.stdout


def test_swapped_letters_are_one_mistake(tmp_path):
    assert "did you mean cache?" in validate(tmp_path, "cahce").stdout


def test_the_node_cache_fills_in_the_prometheus_address(launch, tmp_path):
    port, http = free_port(), free_port()
    (tmp_path / "base").write_text(block("whoami", "prometheus __PROMETHEUS__ENDPOINT__", zone=f".:{port}"))
    flags = ["-localip", "127.0.0.1", "-setupinterface=false", "-setupiptables=false", "-kubednscm", tmp_path]
    flags += ["-basecorefile", tmp_path / "base", "-conf", tmp_path / "filled"]
    flags += [f"-metrics-listen-address=127.0.0.1:{free_port()}", f"-prometheus-listen-address=127.0.0.1:{http}"]
    launch([ROLLCALL, *flags], port).lookup("a.test")
    wait_for(lambda: samples(http, "coredns_dns_requests_total") == [1])
