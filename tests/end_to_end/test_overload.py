"""Floods and hostile clients, on loopback and bounded. Cluster names and /health must answer throughout."""

import contextlib
import resource
import socket
import struct

import dns.message
import pytest

from rig.objects import endpoint, endpoint_slice, service
from rig.processes import free_port, wait_for
from support.monitoring import finish_load, get, metric, start_load
from support.server import SANITIZED, write_objects

WEB = "web.a.svc.cluster.local"


@pytest.fixture
def server(run_corefile, tmp_path, cleanup):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    big = endpoint_slice("a", "big", [endpoint(f"10.1.{i // 250}.{i % 250}") for i in range(4000)])
    path = write_objects(tmp_path / "a.json", service("a", "web", "10.96.0.1"), service("a", "big"), big)
    dead = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    dead.bind(("127.0.0.1", 0))
    http = free_port()
    lines = f"bind 127.0.0.1\nhealth 127.0.0.1:{http}\nprometheus 127.0.0.1:{http}\n"
    lines += f"cache\nforward . 127.0.0.1:{dead.getsockname()[1]}"
    server = run_corefile(f". {{\n{lines}\nkubernetes cluster.local {{\nmanifests {path}\n}}\n}}")
    server.http = http
    yield server
    assert_answers(server)
    # A bound, not a measurement: CoreDNS's usual limit. The sanitizers need far more.
    assert SANITIZED or server.memory_mib("VmHWM") < 170


def assert_answers(server):
    server.expect(WEB, ["10.96.0.1"])
    assert server.dig(WEB, "+tcp").data == ["10.96.0.1"] and get(server.http, "/health") == (200, "OK")


def crowd(cleanup, port, count, greeting=b""):
    for _ in range(count):
        client = cleanup.enter_context(socket.create_connection(("127.0.0.1", port), 20))
        with contextlib.suppress(ConnectionError):
            client.sendall(greeting)


def test_udp_beyond_capacity(server, tmp_path):
    load = start_load(server.port, tmp_path, [f"{WEB} A NOERROR 10.96.0.1"], "duration=20s", "sockets=256", "window=64")
    wait_for(lambda: metric(server.http, "coredns_dns_requests_total") > 20000)
    assert_answers(server)
    assert finish_load(load)["wrong"] == 0


def test_ten_thousand_idle_and_slow_connections(server, cleanup):
    crowd(cleanup, server.port, 5000)
    crowd(cleanup, server.port, 5000, b"\0\x40\0")
    assert_answers(server)


def test_clients_that_never_read(server, cleanup):
    query = dns.message.make_query("big.a.svc.cluster.local", "A").to_wire()
    crowd(cleanup, server.port, 400, (struct.pack("!H", len(query)) + query) * 90)
    assert_answers(server)


def test_descriptor_exhaustion(server, cleanup):
    resource.prlimit(server.child.pid, resource.RLIMIT_NOFILE, (80, 80))
    crowd(cleanup, server.port, 300)
    assert_answers(server)


def test_a_flood_of_unique_names_toward_a_dead_upstream(server, tmp_path):
    load = start_load(
        server.port,
        tmp_path,
        [f"n{i}.example A SERVFAIL|REFUSED" for i in range(50000)],
        "duration=20s",
        "sockets=128",
        "window=64",
    )
    wait_for(lambda: metric(server.http, "coredns_forward_max_concurrent_rejects_total") > 1000)
    assert_answers(server)
    tally = finish_load(load)
    assert tally["wrong"] == 0 and tally["right"] > 0


def test_slow_http_clients(server, cleanup):
    crowd(cleanup, server.http, 500, b"GET /health HTTP/1.1\r\nX: ")
    assert_answers(server)
