"""The protocol, as dig and raw sockets see it."""

import random
import socket
import struct
import subprocess

import dns.message
import dns.query
import pytest

from rig.objects import endpoint, endpoint_slice, service
from rig.processes import free_port
from support.server import CONFORMANCE, check_conformance, dig, run, write_objects

API = "api.shop.svc.cluster.local"


@pytest.fixture
def server(serve):
    return serve("--manifests", CONFORMANCE / "cluster.yaml")


def framed(name, number):
    wire = dns.message.make_query(name, "A", id=number).to_wire()
    return struct.pack("!H", len(wire)) + wire


@pytest.mark.parametrize("transport", ["+notcp", "+tcp"])
def test_conformance(server, transport):
    check_conformance(server, transport)


def test_nslookup(server):
    output = subprocess.run(["nslookup", f"-port={server.port}", API + ".", "127.0.0.1"], capture_output=True)
    assert b"Address: 10.96.10.1" in output.stdout
    assert b"Address: fd00:96::a01" in output.stdout


@pytest.mark.parametrize(
    ("options", "status", "present", "absent"),
    [
        ("+noedns +norec +noad", "NOERROR", ["flags: qr aa;", "ANSWER: 1"], ["EDNS"]),
        ("+noedns +norec +noad -t TYPE1000", "NOERROR", ["ANSWER: 0"], []),
        ("+noedns +cd +ad +rec", "NOERROR", ["flags: qr aa rd cd;"], []),
        ("+noedns +zflag", "NOERROR", ["ANSWER: 1"], ["MBZ"]),
        ("+noedns +header-only +opcode=15", "NOTIMP", ["opcode: RESERVED15", "QUERY: 0"], ["EDNS"]),
        ("+edns=0 +nocookie", "NOERROR", ["EDNS: version: 0, flags:; udp: 1232"], []),
        ("+edns=1 +noednsneg +ednsopt=100 +ednsflags=0x40", "BADVERS", ["version: 0", "ANSWER: 0"], ["MBZ", "OPT="]),
        ("+edns=1 +noednsneg +dnssec", "BADVERS", ["flags: do;"], []),
        ("+ednsopt=100 +ednsflags=0x40", "NOERROR", ["ANSWER: 1"], ["MBZ", "OPT="]),
        ("+dnssec", "NOERROR", ["flags: do;"], []),
        ("+cookie +nsid +subnet=0.0.0.0/0 +expire", "NOERROR", ["ANSWER: 1"], ["COOKIE"]),
        ("+header-only", "FORMERR", ["EDNS"], []),
        ("-c CH", "REFUSED", [], []),
    ],
)
def test_rfc_8906(server, options, status, present, absent):
    reply = server.dig("+nocmd", "-q", "cluster.local", "-t", "SOA", *options.split())
    assert reply.status == status
    assert [text for text in present if text not in reply.text] == []
    assert [text for text in absent if text in reply.text] == []


def test_names_outside_the_zones_are_refused(server):
    assert server.dig("example.com").status == "REFUSED"


@pytest.mark.parametrize("listen", ["", "0.0.0.0"])
def test_replies_come_from_the_address_that_was_asked(run_corefile, listen):
    bind = f"bind {listen}" if listen else ""
    server = run_corefile(f".  {{\n{bind}\nkubernetes cluster.local {{\nmanifests {CONFORMANCE}/cluster.yaml\n}}\n}}")
    for host in ["127.0.0.1", "127.7.7.7"] + ([] if listen else ["::1"]):
        # dig ignores a reply from any other address.
        assert server.dig(API, host=host).data == ["10.96.10.1"]
        assert server.dig(API, "+tcp", host=host).data == ["10.96.10.1"]


def test_several_addresses(serve):
    port = free_port()
    server = serve("--manifests", CONFORMANCE / "cluster.yaml", "--listen", f"[::1]:{port}", "--zone", "k8s.test")
    assert server.dig("api.shop.svc.k8s.test").data == dig(port, "api.shop.svc.k8s.test", host="::1").data != []


def test_large_sets_are_truncated_over_udp_and_whole_over_tcp(serve, tmp_path):
    endpoints = [endpoint(f"10.1.0.{i}", f"big-{i}") for i in range(200)]
    path = write_objects(tmp_path / "big.json", service("db", "big"), endpoint_slice("db", "big", endpoints))
    server = serve("--manifests", path)
    name = "big.db.svc.cluster.local"
    plain, extended = server.dig(name, "+noedns", "+ignore"), server.dig(name, "+bufsize=1232", "+ignore")
    assert ("tc" in plain.flags, len(plain.data)) == (True, 29)
    assert ("tc" in extended.flags, len(extended.data), "EDNS" in extended.text) == (True, 73, True)
    assert len(server.dig(name).data) == len(server.dig(name, "SRV").section("ADDITIONAL")) == 200
    assert len({server.dig(name).data[0] for _ in range(8)}) > 1


def test_pipelined_queries_split_anywhere_and_a_half_close(server):
    stream = b"".join(framed(API, number) for number in range(300))
    chance = random.Random(1)
    with socket.create_connection(("127.0.0.1", server.port), 10) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while stream:
            size = chance.choice([1, 2, 3, 40, 700, 5000])
            client.sendall(stream[:size])
            stream = stream[size:]
        client.shutdown(socket.SHUT_WR)
        assert [dns.query.receive_tcp(client)[0].id for _ in range(300)] == list(range(300))
        assert client.recv(1) == b""


def test_malformed_packets_get_formerr_or_silence(server):
    good = dns.message.make_query(API, "A", id=7).to_wire()
    response = good[:2] + b"\x80\x00" + good[4:]
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(10)
        client.connect(("127.0.0.1", server.port))
        for packet in [b"", good[:11], response, b"\0\1" + good[2:-3], good]:
            client.send(packet)
        first, second = (dns.message.from_wire(client.recv(512)) for _ in range(2))
    assert (first.id, first.rcode(), second.id, second.rcode()) == (1, 1, 7, 0)


def test_a_port_in_use_is_an_error(server):
    result = run("serve", "--manifests", CONFORMANCE / "cluster.yaml", "--listen", f"127.0.0.1:{server.port}")
    assert result.returncode == 1
    assert f"cannot listen on 127.0.0.1:{server.port} (UDP): Address already in use" in result.stderr


def test_sigterm_ends_it_cleanly(server):
    assert server.terminate() == 0
