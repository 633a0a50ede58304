"""A node's cache, subscribed to central servers."""

import itertools
import signal
import socket
import struct
import threading
import time

import dns.edns
import dns.flags
import dns.message
import dns.query
import dns.rcode
import pytest

from rig.objects import endpoint, endpoint_slice, make, service, stateful_set
from rig.processes import free_port, wait_for
from support.monitoring import metric, samples
from support.nodes import KEY, Service, ask, data, key_variable, start_node, subscription_states
from support.server import run, write_objects
from support.upstreams import address_for, reply_to, start_coredns

WEB, MEMBER = "web.shop.svc.cluster.local", "db-0.db.shop.svc.cluster.local"
# A node cache relays every query that has this.
UNKNOWN_OPTION = dns.edns.GenericOption(65001, b"x")


@pytest.fixture
def objects(tmp_path):
    def write(*more, web="10.96.0.1"):
        return write_objects(tmp_path / "objects.yaml", service("shop", "web", web), *more)

    write()
    return write


@pytest.fixture
def central(run_corefile, objects, tmp_path):
    def start(more="", key=KEY, options="ttl 30"):
        http = free_port()
        key_file = tmp_path / f"central-{http}.key"
        cluster = f"kubernetes cluster.local in-addr.arpa {{\nmanifests {tmp_path}/objects.yaml\n{options}\n}}"
        body = f"bind 127.0.0.1\nmultisocket 3\nlog\nprometheus 127.0.0.1:{http}\n{cluster}\n{more}"
        server = run_corefile(f". {{\n{body}\n}}", env=key_variable(key_file, key))
        server.key_file, server.http = key_file, http
        server.queries = lambda: sum(samples(http, "coredns_dns_requests_total"))
        return server

    return start


@pytest.fixture
def node(launch, tmp_path):
    return lambda upstream, **options: start_node(launch, tmp_path, upstream.port, **options)


def test_names_and_denials_cost_nothing_until_they_change(central, node, objects):
    centre = central(options="ttl 5")
    cache = node(centre)
    questions = [(WEB, "A"), (WEB, "AAAA"), ("new.shop.svc.cluster.local", "A"), ("2.0.96.10.in-addr.arpa", "PTR")]
    expected = [["10.96.0.1"], [], "NXDOMAIN", "NXDOMAIN"]
    first_asked = time.monotonic()

    def has_outlived_the_ttl():
        assert [data(ask(cache, *question)) for question in questions] == expected
        return time.monotonic() - first_asked > 7

    wait_for(has_outlived_the_ttl, pause=0.1)
    assert centre.queries() == 4

    objects(service("shop", "new", "10.96.0.2"))
    expected[2:] = [["10.96.0.2"], ["new.shop.svc.cluster.local."]]
    wait_for(lambda: [data(ask(cache, *question)) for question in questions] == expected)
    assert centre.log.count(" web.shop") == 2 and cache.metric("rollcall_invalidations_received_total") > 0
    assert metric(centre.http, "rollcall_subscribers", keyed="true") == 1


def test_other_endpoints_come_and_go_at_no_cost(central, node, objects):
    def write(*others):
        endpoints = [endpoint("10.1.0.1", "db-0"), *others]
        objects(service("shop", "db"), *(endpoint_slice("shop", name, endpoints) for name in ("web", "db")))

    write()
    centre = central()
    cache = node(centre)
    for others, expected in [([], "NXDOMAIN"), ([endpoint("10.1.0.2", "db-1")], ["10.1.0.2"]), ([], "NXDOMAIN")]:
        write(*others)
        wait_for(lambda expected=expected: data(ask(cache, MEMBER.replace("0", "1"))) == expected)
        assert [data(ask(cache, name)) for name in (WEB, MEMBER)] == [["10.96.0.1"], ["10.1.0.1"]]
    assert centre.queries() == 5


def test_a_member_follows_its_pod(central, node, objects):
    objects(service("shop", "db", selector={"app": "db"}), stateful_set("shop", "db", 1))
    centre = central(options="ttl 3600\nmember_negative_ttl 3600")
    cache = node(centre)
    for action, expected in [("ready", ["127.1.0.1"]), ("unready", "NXDOMAIN"), ("ready", ["127.1.0.1"])]:
        wait_for(lambda action=action: run("pod", action, "db-0").returncode == 0)
        wait_for(lambda expected=expected: data(ask(cache, MEMBER)) == expected)


def test_the_central_server_sees_the_pod(central, node):
    mirror = 'template IN A mirror {\nanswer "{{ .Name }} 30 A {{ .Remote }}"\n}'
    centre = central(f"acl shop.svc.cluster.local {{\nblock net 127.0.0.3\ndrop net 127.0.0.4\n}}\n{mirror}\nnsid one")
    cache = node(centre)
    for _ in range(2):
        assert [data(ask(cache, WEB, client=client)) for client in (2, 3)] == [["10.96.0.1"], "REFUSED"]
        assert [data(ask(cache, "a.mirror", client=client)) for client in (2, 3)] == [["127.0.0.2"], ["127.0.0.3"]]
    assert centre.queries() == 4
    centre.wait_for_log("127.0.0.3:")
    with pytest.raises(TimeoutError):
        ask(cache, WEB, client=4, timeout=0.3)
    assert not ask(cache, WEB, use_edns=0).options
    assert ask(cache, WEB, use_edns=0, options=[dns.edns.GenericOption(3, b"")]).options[0].to_wire() == b"one"


def test_autopath_follows_the_pod_that_has_the_address(central, node, objects, tmp_path):
    pod = make("Pod", "home", "client", spec={"containers": []}, status={"phase": "Running", "podIP": "127.0.0.7"})
    pod["metadata"]["uid"] = "1"
    objects(pod)
    cache = node(central("autopath @kubernetes", options="pods verified"))
    searched = "web.shop.home.svc.cluster.local"
    assert data(ask(cache, searched, client=7)) == ["10.96.0.1", f"{WEB}."]
    assert data(ask(cache, searched, client=8)) == "NXDOMAIN"
    pod["status"]["podIP"] = "127.0.0.8"
    objects(pod)
    wait_for(lambda: data(ask(cache, searched, client=7)) == "NXDOMAIN", timeout=10)
    wait_for(lambda: data(ask(cache, searched, client=8)) == ["10.96.0.1", f"{WEB}."], timeout=10)


@pytest.mark.parametrize(("key", "state"), [(None, "anonymous"), ("some-other-key-entirely", "key-refused")])
def test_without_the_key_a_node_is_one_client(central, node, objects, key, state):
    centre = central("acl {\nblock net 127.0.0.3\n}")
    cache = node(centre, key=key, state=state)
    assert [data(ask(cache, WEB, client=client)) for client in (2, 3)] == [["10.96.0.1"]] * 2
    assert centre.queries() == 1 and "127.0.0.3:" not in centre.log
    objects(web="10.96.0.9")
    wait_for(lambda: data(ask(cache, WEB)) == ["10.96.0.9"], timeout=10)


def test_a_name_rewritten_by_the_clients_metadata_is_not_shared(central, node, objects):
    def pod(namespace, address):
        status = {"phase": "Running", "podIP": address, "podIPs": [{"ip": address}]}
        spec = {"containers": [{"name": "main", "image": "one"}]}
        metadata = {"name": "client", "namespace": namespace, "uid": namespace}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}

    objects(service("bank", "web", "10.96.0.2"), pod("shop", "127.0.0.3"), pod("bank", "127.0.0.4"))
    rule = (
        r"rewrite name regex ^(\w+)\.mine\.$ {1}.{kubernetes/client-namespace}.svc.cluster.local metadata answer auto"
    )
    centre = central(f"metadata\n{rule}\nrewrite name web.mine none.cluster.local", options="pods verified")
    wait_for(lambda: [data(ask(centre, "web.mine", client=each)) for each in (3, 4)] == [["10.96.0.1"], ["10.96.0.2"]])
    cache = node(centre)
    for _ in range(2):
        replies = [ask(cache, "web.mine", client=client) for client in (2, 3, 4)]
        assert [data(reply) for reply in replies] == ["NXDOMAIN", ["10.96.0.1"], ["10.96.0.2"]]
        assert str(replies[1].answer[0].name) == "web.mine."
    assert cache.hits() > 0


def test_a_client_cannot_be_stated_without_subscribing(central):
    centre = central()
    relayed = struct.pack("!HH4s", 0, 53, socket.inet_aton("10.0.0.9")) + dns.message.make_query(WEB, "A").to_wire()
    for kind, payload in ((0xF903, relayed), (0xF901, bytes(32))):
        message = struct.pack("!HH8xHH", 7, 6 << 11, kind, len(payload)) + payload
        with socket.create_connection(("127.0.0.1", centre.port), 8) as client:
            client.sendall(struct.pack("!H", len(message)) + message)
            assert client.recv(99)[5] & 15 == 4  # NOTIMP


def test_the_key_is_rotated_in_one_step_whichever_side_learns_first(central, node, cleanup):
    centre = central("acl {\nallow net 127.0.0.2\nblock\n}")
    link = cleanup.enter_context(Service(centre.port))
    cache = node(link)
    for count, side in enumerate((centre, cache), 2):
        # The complaint shows that it has read the file, and the next read is a second later.
        key_variable(side.key_file, "short")
        side.wait_for_log("keeping the secrets")
        key_variable(side.key_file, "the-second-key-is-this\n")
        link.cut()
        cache.wait_for_log("subscribed to", count)
        assert data(ask(cache, WEB)) == ["10.96.0.1"]
    fresh = node(link, key="the-second-key-is-this")
    assert data(ask(fresh, WEB)) == ["10.96.0.1"] and "refuses our shared secret" not in cache.log


def test_validate_reads_the_key_file(tmp_path):
    (tmp_path / "Corefile").write_text(". {\nwhoami\n}")
    result = run("-conf", tmp_path / "Corefile", "-validate", env=key_variable(tmp_path / "key", "short"))
    assert result.returncode == 2 and "shorter than 16" in result.stdout


def test_a_reload_or_a_changed_file_expires_everything(central, node, tmp_path):
    (tmp_path / "hosts").write_text("192.0.2.1 a.corp\n")
    centre = central(f"hosts {tmp_path}/hosts corp {{\nreload 50ms\n}}")
    cache = node(centre)
    assert (data(ask(cache, "a.corp")), data(ask(cache, WEB))) == (["192.0.2.1"], ["10.96.0.1"])
    (tmp_path / "hosts").write_text("192.0.2.2 a.corp\n")
    wait_for(lambda: data(ask(cache, "a.corp")) == ["192.0.2.2"])
    ask(cache, WEB)
    centre.reload("log", "log\nacl {\nblock\n}")
    wait_for(lambda: data(ask(cache, WEB)) == "REFUSED")


def test_an_outside_name_keeps_its_ttl(central, node, upstream):
    scripted = upstream()
    cache = node(central(f"forward . {scripted.address}\nrewrite ttl exact www.example 2"))
    assert ask(cache, "www.example").answer[0].ttl == 2
    scripted.script = lambda query: address_for(query, "192.0.2.2")
    cached_at = time.monotonic()

    def has_expired():
        age = int(time.monotonic() - cached_at)
        reply = ask(cache, "www.example")
        if data(reply) == ["192.0.2.2"]:
            return True
        assert data(reply) == ["192.0.2.1"] and 0 < reply.answer[0].ttl <= 2 - age
        return False

    wait_for(has_expired)
    assert scripted.count("www.example.") == 2


def test_what_the_central_cache_must_not_keep_the_node_does_not_keep(central, node, upstream):
    centre = central(f"forward . {upstream(address_for).address}\ncache {{\ndisable success example cluster.local\n}}")
    cache = node(centre)
    for name in ["www.example", WEB] * 3:
        assert len(data(ask(cache, name))) == 1
    assert centre.queries() == 4


def test_addresses_are_shuffled_only_if_the_central_server_would(central, node, objects):
    objects(service("shop", "db"), endpoint_slice("shop", "db", [endpoint(f"10.1.0.{i}") for i in range(1, 9)]))
    for more, is_shuffled in (("loadbalance", True), ("", False)):
        cache = node(central(more))
        firsts = {ask(cache, "db.shop.svc.cluster.local").answer[0][0].to_text() for _ in range(30)}
        assert (len(firsts) > 1) == is_shuffled


def test_when_the_only_replica_hangs_ttls_run_down_and_then_answers_are_stale(central, node):
    centre = central(options="ttl 30")
    cache = node(centre)
    assert ask(cache, WEB).answer[0].ttl == 30
    centre.reload("ttl 30", "ttl 4")
    wait_for(lambda: ask(cache, WEB).answer[0].ttl == 4)
    centre.pause()
    paused_at = time.monotonic()

    def has_run_down():
        age = int(time.monotonic() - paused_at)
        ttl = ask(cache, WEB).answer[0].ttl
        assert ttl <= max(4 - age, 0)
        return ttl == 0

    wait_for(has_run_down)
    assert cache.metric("coredns_cache_served_stale_total") > 0 and data(ask(cache, "never.example")) == "SERVFAIL"
    centre.resume()
    wait_for(lambda: ask(cache, WEB).answer[0].ttl == 4)


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL, signal.SIGTERM])
def test_it_moves_to_another_replica_and_loses_no_query(central, node, cleanup, how):
    first, second = central(f"health 127.0.0.1:{free_port()} {{\nlameduck 1m\n}}"), central()
    link = cleanup.enter_context(Service(first.port))
    cache = node(link)
    link.ports = [first.port, first.port, second.port]
    first.kill() if how == signal.SIGKILL else first.child.send_signal(how)
    names = (f"n{i}.shop.svc.cluster.local" for i in itertools.count())

    def has_moved():
        assert data(ask(cache, next(names))) == "NXDOMAIN"
        return second.queries()

    wait_for(has_moved)


def test_behind_coredns_it_is_a_plain_cache_until_rollcall_takes_over(central, node, cleanup, tmp_path):
    old = cleanup.enter_context(start_coredns(tmp_path, f'template IN A {{\nanswer "{WEB} 3600 A 192.0.2.9"\n}}'))
    link = cleanup.enter_context(Service(old.port))
    cache = node(link, state="plain")
    assert data(ask(cache, WEB)) == data(ask(cache, WEB)) == ["192.0.2.9"] and cache.hits() == 1
    assert subscription_states() == ["plain"] and " plain " in run("status").stdout
    link.ports = [central().port]
    cache.await_state("subscribed")
    assert data(ask(cache, WEB)) == ["10.96.0.1"]


@pytest.mark.parametrize(("key", "state"), [(KEY, "subscribed"), (None, "anonymous")])
def test_one_pods_flood_to_a_silent_zone_costs_its_neighbour_nothing(central, node, upstream, key, state):
    silent = socket.socket(type=socket.SOCK_DGRAM)
    silent.bind(("127.0.0.1", 0))
    healthy = upstream()
    centre = central(
        f"forward silent 127.0.0.1:{silent.getsockname()[1]} {{\nmax_concurrent 1000\n}}\nforward . {healthy.address}"
    )
    cache = node(centre, key=key, state=state)
    with silent, socket.socket(type=socket.SOCK_DGRAM) as flood:
        flood.bind(("127.0.0.9", 0))
        for batch in range(30):
            for i in range(60):
                flood.sendto(dns.message.make_query(f"{batch}-{i}.silent", "A").to_wire(), ("127.0.0.1", cache.port))
            assert data(ask(cache, f"{batch}.example")) == ["192.0.2.1"]
            assert data(ask(cache, f"n{batch}.shop.svc.cluster.local", client=9)) == "NXDOMAIN"
        assert dns.message.from_wire(flood.recv(512)).rcode() == 5  # REFUSED
        assert data(ask(cache, "neighbour.silent")) == "SERVFAIL"


def test_a_flood_of_large_uncacheable_replies_costs_its_neighbour_nothing(central, node, objects):
    endpoints = [endpoint(f"10.1.{i // 250}.{i % 250 + 1}", f"db-{i}") for i in range(1000)]
    objects(service("shop", "db"), endpoint_slice("shop", "db", endpoints))
    cache = node(central())
    query = dns.message.make_query(
        "db.shop.svc.cluster.local", "SRV", use_edns=0, payload=65535, options=[UNKNOWN_OPTION]
    )
    with socket.socket(type=socket.SOCK_DGRAM) as flood:
        flood.bind(("127.0.0.9", 0))
        for batch in range(20):
            for _ in range(150):
                flood.sendto(query.to_wire(), ("127.0.0.1", cache.port))
            assert data(ask(cache, f"n{batch}.shop.svc.cluster.local", tcp=True)) == "NXDOMAIN"
        assert len(flood.recv(65535)) > 30000
    assert cache.log.count("subscribed to") == 1


def test_a_burst_of_large_forwarded_replies_does_not_cost_the_node_its_connection(central, node, upstream):
    all_are_waiting = threading.Event()

    def large_and_late(query):
        all_are_waiting.wait(20)
        return reply_to(query, *(f'big.example. 30 IN TXT "{i:0200}"' for i in range(250)))

    centre = central(f"forward . {upstream(large_and_late).address} {{\nforce_tcp\nread_timeout 1m\n}}")
    cache = node(centre)
    with socket.socket(type=socket.SOCK_DGRAM) as flood:
        flood.bind(("127.0.0.9", 0))
        for _ in range(10):
            for _ in range(80):
                flood.sendto(dns.message.make_query("big.example", "TXT").to_wire(), ("127.0.0.1", cache.port))
            assert data(ask(cache, "absent.shop.svc.cluster.local", client=9, options=[UNKNOWN_OPTION])) == "NXDOMAIN"
        all_are_waiting.set()
        wait_for(lambda: centre.queries() >= 810)
    assert data(ask(cache, WEB)) == ["10.96.0.1"] and cache.log.count("subscribed to") == 1


def test_each_pods_copy_of_a_large_answer_is_cached(central, node, objects):
    endpoints = [endpoint(f"10.1.0.{i}", f"db-{i}") for i in range(1, 201)]
    objects(service("shop", "db"), endpoint_slice("shop", "db", endpoints))
    centre = central("acl {\nblock net 192.0.2.1\n}")
    cache = node(centre)
    for client in [*range(2, 62)] * 2:
        assert ask(cache, "db.shop.svc.cluster.local", "SRV", client=client).answer
    assert centre.queries() == cache.hits() == 60


def test_cancel_and_max_concurrent_apply_while_subscribed(central, node, cleanup):
    silent = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    silent.bind(("127.0.0.1", 0))
    centre = central(f"forward . 127.0.0.1:{silent.getsockname()[1]} {{\nread_timeout 1m\n}}")
    cache = node(centre, cache="cache\ncancel 300ms")
    assert data(ask(cache, "slow.example", timeout=4)) == "SERVFAIL"

    cache.reload("cancel 300ms\n", "")
    cache.reload("force_tcp", "max_concurrent 4")
    client = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    client.settimeout(8)
    for i in range(10):
        client.sendto(dns.message.make_query(f"{i}.example", "A").to_wire(), ("127.0.0.1", cache.port))
    assert dns.message.from_wire(client.recv(512)).rcode() == dns.rcode.REFUSED
    wait_for(lambda: cache.metric("coredns_forward_max_concurrent_rejects_total") == 6)


def test_header_applies_while_subscribed(central, node, upstream):
    centre = central(f"forward . {upstream().address}")
    cache = node(centre, cache="cache\nheader {\nquery clear rd\nresponse clear aa\n}")
    for _ in range(2):
        assert dns.flags.to_text(ask(cache, WEB).flags) == "QR RA"
    cache.reload("query clear rd\n", "")
    assert dns.flags.to_text(ask(cache, WEB).flags) == "QR RD RA" and centre.queries() == 2


def test_a_reload_changes_the_source_address(central, node):
    centre = central('template IN A mirror {\nanswer "{{ .Name }} 30 A {{ .Remote }}"\n}')
    cache = node(centre, key=None, state="anonymous")
    for old, new, source in [("force_tcp", "source_address 127.0.0.8", "127.0.0.8"), ("0.8", "0.9", "127.0.0.9")]:
        cache.reload(old, new)
        assert data(ask(cache, "a.mirror")) == [source]


@pytest.mark.parametrize(("key", "state"), [(KEY, "subscribed"), (None, "anonymous")])
def test_in_an_outage_an_invalidated_answer_stays_dead_and_failures_are_not_logged_singly(
    central, node, objects, key, state
):
    objects(service("shop", "api", "10.96.0.2"))
    centre = central()
    cache = node(centre, key=key, state=state)
    api = WEB.replace("web", "api")
    assert (data(ask(cache, WEB)), data(ask(cache, api))) == (["10.96.0.1"], ["10.96.0.2"])
    objects(service("shop", "api", "10.96.0.2"), web="10.96.0.9")
    wait_for(lambda: cache.metric("rollcall_invalidations_received_total") > 0)
    centre.kill()
    cache.await_state("unreachable")
    assert (data(ask(cache, WEB)), data(ask(cache, api))) == ("SERVFAIL", ["10.96.0.2"])
    assert "plugin/errors" not in cache.log
