"""Zone transfers, with Knot as the secondary."""

import socket

import dns.message
import dns.query
import dns.rdatatype
import dns.xfr
import pytest

from rig.objects import endpoint, endpoint_slice, service
from rig.processes import Process, find_program, free_port, wait_for
from support.needs import need
from support.server import CONFORMANCE, lookup, write_objects

ZONE = "$TTL 300\n@ SOA ns admin {} 3600 3600 86400 20\n@ NS ns\nns A 192.0.2.53\nwww A {}\n"


def transfer(port, zone, **options):
    messages = dns.query.xfr("127.0.0.1", zone, port=port, relativize=False, timeout=20, **options)
    return [(records.name.to_text(), each) for message in messages for records in message.answer for each in records]


def start_secondary(folder, port, primary, zones):
    need("knotd")
    (folder / "knot.conf").write_text(
        f"""
server:
  listen: 127.0.0.1@{port}
  rundir: {folder}
database:
  storage: {folder}
control:
  listen: knot.sock
log:
  - target: stdout
    any: info
remote:
  - id: primary
    address: 127.0.0.1@{primary}
acl:
  - id: notify
    address: 127.0.0.1
    action: notify
template:
  - id: default
    storage: {folder}
    master: primary
    acl: notify
zone:
"""
        + "".join(f"  - domain: {zone}\n" for zone in zones)
    )
    return Process([find_program("knotd"), "-c", folder / "knot.conf"], folder / "knot.log")


@pytest.fixture
def start(run_corefile):
    def start_with(manifests, *lines):
        cluster = f"kubernetes cluster.local {{\nmanifests {manifests}\n}}"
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
    assert len(addresses) == 2 * 40 * 250 and all(each.startswith("10.1.") for each in addresses)
