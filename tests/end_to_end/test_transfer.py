"""Zone transfers, with Knot as the secondary."""

import collections
import random
import socket
import time

import dns.message
import dns.query
import dns.rdatatype
import dns.xfr
import pytest

from rig.objects import endpoint, endpoint_slice, service
from rig.processes import free_port, wait_for
from support.secondary import start_secondary, transfer
from support.server import CONFORMANCE, lookup, write_objects

ZONE = "$TTL 300\n@ SOA ns admin {} 3600 3600 86400 20\n@ NS ns\nns A 192.0.2.53\nwww A {}\n"


@pytest.fixture
def start(run_corefile):
    def start_with(manifests, *lines, options=""):
        cluster = f"kubernetes cluster.local {{\nmanifests {manifests}\n{options}\n}}"
        return run_corefile("\n".join([". {", "bind 127.0.0.1", cluster, *lines, "}"]))

    return start_with


def test_a_secondary_follows_every_kind_of_zone(start, tmp_path, cleanup):
    def change(version):
        address = f"192.0.2.{version}"
        (tmp_path / "draft").write_text(ZONE.format(version, address))
        (tmp_path / "draft").rename(tmp_path / "zone")
        members = endpoint_slice("shop", "db", [endpoint(address, "db-0")])
        web = service("shop", "web", "10.96.0.7", externalIPs=[address])
        write_objects(tmp_path / "objects.json", service("shop", "db"), members, web)

    change(1)
    port = free_port()
    lines = ["file zone test {\nreload 50ms\n}", "k8s_external outside", f"transfer {{\nto 127.0.0.1:{port}\n}}"]
    server = start(tmp_path / "objects.json", *lines)
    knot = cleanup.enter_context(start_secondary(tmp_path, port, server.port, ["cluster.local", "test", "outside"]))
    names = ["db-0.db.shop.svc.cluster.local", "www.test", "web.shop.outside"]
    for version in (1, 2, 3):
        change(version)
        wait_for(lambda: [lookup(port, name, timeout=1) for name in names] == [[f"192.0.2.{version}"]] * 3, knot.log)  # noqa: B023


def test_a_transfer_holds_what_queries_are_told(start):
    server = start(CONFORMANCE / "cluster.yaml", "transfer {\nto *\n}")
    first, *records, last = transfer(server.port, "cluster.local")
    assert first == last and first[1].rdtype == dns.rdatatype.SOA and len(records) > 30
    for name, kind in {(name, record.rdtype) for name, record in records}:
        listed = sorted(record.to_text() for owner, record in records if (owner, record.rdtype) == (name, kind))
        assert server.lookup(name, kind) == listed, (name, kind)


HOSTS = ["a", "b", "c"]
ZONES = ["east", "west"]
PORTS = [("db", "TCP"), ("web", "TCP"), ("dns", "UDP")]


def random_service(chance, number):
    """A Service and its slices, drawn from so few names, ports and addresses that they often collide."""

    def ports():
        picked = chance.sample(PORTS, chance.randint(1, 3))
        return [
            {"name": name, "protocol": protocol, "port": chance.choice([1, 2]) + (2 if name == "web" else 0)}
            for name, protocol in picked
        ]

    name, kind = f"s{number}", chance.choice(["headless"] * 3 + ["plain", "external", "balanced", "alias"])
    spec = {
        "external": {"externalIPs": [f"192.0.2.{number}", f"2001:db8::{number}"]},
        "balanced": {"externalIPs": ["target.example"]},
        "alias": {"type": "ExternalName", "externalName": "target.example"},
    }.get(kind, {})
    items = [service("shop", name, "None" if kind == "headless" else "", ports=ports(), **spec)]
    for i in range(chance.randint(0, 3)):
        family, prefix = chance.choice([("IPv4", "10.1.0."), ("IPv6", "fd00::")])
        members = [
            endpoint(f"{prefix}{last}", chance.choice([*HOSTS, ""]), chance.random() < 0.8, zone=ZONES[last % 2])
            for last in chance.sample(range(1, 5), chance.randint(1, 4))
        ]
        usual = endpoint_slice("shop", name, members, f"{name}-{i}")
        items.append(usual | {"addressType": family, "ports": ports() if chance.random() < 0.8 else []})
    return items


def records_told(port, name, kind):
    reply = dns.query.tcp(dns.message.make_query(name, kind), "127.0.0.1", 20, port, one_rr_per_rrset=True)
    return sorted(
        (each.ttl, each[0].to_text()) for each in reply.answer if each.rdtype == dns.rdatatype.from_text(kind)
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_transfer_holds_exactly_what_queries_give(start, tmp_path, seed):
    chance, count = random.Random(seed), 10
    items = [item for number in range(1, count + 1) for item in random_service(chance, number)]
    lines = ["k8s_external outside {\nheadless\nttl 17\n}", "transfer {\nto *\n}"]
    server = start(write_objects(tmp_path / "objects.json", *items), *lines, options="zonal\nmember_ttl 7")
    labels = [*HOSTS, "10-1-0-1", "fd00--2", *(f"_{name}._{protocol.lower()}" for name, protocol in PORTS)]
    for zone, suffix, more in [
        ("cluster.local", "shop.svc.cluster.local.", [f"{each}.pin._zone" for each in ZONES]),
        ("outside", "shop.outside.", []),
    ]:
        listed = collections.defaultdict(list)
        messages = dns.query.xfr("127.0.0.1", zone, port=server.port, relativize=False, timeout=20)
        for records in (records for message in messages for records in message.answer):
            listed[records.name.to_text(), dns.rdatatype.to_text(records.rdtype)] += [
                (records.ttl, each.to_text()) for each in records
            ]
        del listed[f"{zone}.", "SOA"]
        owners = {name for name, _ in listed}
        names = owners | {f"{each}.{zone}." for each in ("dns-version", "ns.dns", "ns1.dns")}
        for name in (f"s{number}.{suffix}" for number in range(1, count + 1)):
            names |= {name, *(f"{label}.{name}" for label in labels + more)}
        for name in names:
            parent = name.split(".", 1)[1]
            owner = name if name in owners else f"*.{parent}"
            kinds = ["A", "AAAA", "SRV", "CNAME"] + (["NS", "TXT"] if name.count(".") < 4 else [])
            for kind in ["CNAME"] if (owner, "CNAME") in listed else kinds:
                assert records_told(server.port, name, kind) == sorted(listed.get((owner, kind), [])), (name, kind)


def test_a_restart_under_churn_does_not_set_the_serial_back(start, tmp_path):
    def serial(server):
        return int(server.lookup("cluster.local", "SOA")[0].split()[2])

    def change(number):
        write_objects(tmp_path / "objects.json", service("shop", "web", f"10.96.1.{number}"))

    change(1)
    first = start(tmp_path / "objects.json", "transfer {\nto *\n}")
    for number in range(2, 30):
        change(number)
        first.expect("web.shop.svc.cluster.local", [f"10.96.1.{number}"])
        given = serial(first)
        assert given <= time.time()
    first.kill()
    change(30)
    second = start(tmp_path / "objects.json", "transfer {\nto *\n}")
    assert serial(second) >= given
    wait_for(lambda: serial(second) > given)


def test_a_reload_raises_the_serial(start):
    server = start(CONFORMANCE / "cluster.yaml", "transfer {\nto *\n}", options="ttl 5")
    # A start takes a serial of its own in the next second.
    started = time.time()
    wait_for(lambda: time.time() > started + 2)
    before = server.lookup("cluster.local", "SOA")[0].split()[2]
    server.reload("ttl 5", "ttl 6")
    wait_for(lambda: server.lookup("cluster.local", "SOA")[0].split()[2] > before)


def test_only_the_addresses_allowed_may_transfer(start):
    server = start(CONFORMANCE / "cluster.yaml", f"transfer cluster.local {{\nto 127.0.0.9:{free_port()}\n}}")
    assert transfer(server.port, "cluster.local", source="127.0.0.9")
    for zone, source in [("cluster.local", "127.0.0.1"), ("svc.cluster.local", "127.0.0.9"), ("test", "127.0.0.9")]:
        with pytest.raises(dns.xfr.TransferError, match="REFUSED"):
            transfer(server.port, zone, source=source)


def test_a_reader_that_stalls_gets_one_view_and_holds_nobody_up(start, tmp_path):
    def publish(octet):
        items = []
        for i in range(40):
            members = [endpoint(f"10.{octet}.{i}.{j}", f"{'m' * 50}-{j}") for j in range(250)]
            items += [service("shop", f"db-{i}"), endpoint_slice("shop", f"db-{i}", members)]
        write_objects(tmp_path / "objects.json", *items)
        return f"{'m' * 50}-0.db-39.shop.svc.cluster.local", [f"10.{octet}.39.0"]

    probe = publish(1)
    server = start(tmp_path / "objects.json", "multisocket 1", "transfer {\nto *\n}", "timeouts {\nwrite 2m\n}")
    server.expect(*probe, timeout=60)
    with socket.socket() as reader:
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        reader.connect(("127.0.0.1", server.port))
        dns.query.send_tcp(reader, dns.message.make_query("cluster.local", "AXFR"))
        server.wait_for_log("transferring")
        server.expect(*publish(2), timeout=60)
        records = []
        while len(records) < 2 or records[-1].rdtype != dns.rdatatype.SOA:
            records += [each[0] for each in dns.query.receive_tcp(reader, one_rr_per_rrset=True)[0].answer]
    addresses = [each.address for each in records if each.rdtype == dns.rdatatype.A and each.address.startswith("10.")]
    assert len(addresses) == 3 * 40 * 250 and all(each.startswith("10.1.") for each in addresses)


def test_a_notification_comes_from_the_source_address(start, tmp_path):
    (tmp_path / "zone").write_text(ZONE.format(1, "192.0.2.1"))
    with socket.socket(type=socket.SOCK_DGRAM) as secondary:
        secondary.bind(("127.0.0.1", 0))
        secondary.settimeout(20)
        options = f"to 127.0.0.1:{secondary.getsockname()[1]}\nsource 127.0.0.77"
        start(CONFORMANCE / "cluster.yaml", "file zone test", f"transfer test {{\n{options}\n}}")
        wire, (sender, _) = secondary.recvfrom(512)
    notification = dns.message.from_wire(wire)
    assert (sender, notification.opcode().name, str(notification.question[0].name)) == ("127.0.0.77", "NOTIFY", "test.")
