"""Real resolvers in front of a node cache, whose cluster DNS server has `autopath`."""

from pathlib import Path

import pytest

from rig.objects import make, namespace, service
from rig.pod_network import configure
from rig.processes import free_port, wait_for
from support.clients import build_resolver, resolve
from support.monitoring import samples
from support.nodes import CHART_CACHE, KEY, key_variable, start_node
from support.server import ROLLCALL, dig, write_objects

NODE = "127.0.0.12"
TENANTS = {"shop": "red", "stock": "red", "bank": "blue"}
PODS = {"shop": "127.0.0.7", "stock": "127.0.0.8", "bank": "127.0.0.9"}
EXTERNAL = {"192.0.2.1", "2001:db8::1"}
ISOLATION = {"isolated": "isolate tenant", "open": ""}


@pytest.fixture(scope="module", params=["glibc", "musl", "c-ares", "go", "java"])
def resolver(request, tmp_path_factory):
    return build_resolver(request.param, tmp_path_factory.mktemp("resolver"))


@pytest.fixture
def objects(tmp_path):
    def pod(ns, address):
        item = make("Pod", ns, "client", spec={"containers": []}, status={"phase": "Running", "podIP": address})
        item["metadata"]["uid"] = f"{ns}-{address}"
        return item

    def write(*more, pods=PODS):
        items = [namespace(name, {"tenant": tenant}) for name, tenant in TENANTS.items()]
        items += [service("stock", "api", "10.96.0.2"), service("kube-system", "dns", "10.96.0.10")]
        write_objects(tmp_path / "objects.yaml", *items, *(pod(*each) for each in pods.items()), *more)

    write()
    return write


@pytest.fixture
def start_servers(objects, node_resolver, launch, tmp_path, cleanup):
    def start(isolation):
        # The kubelet appends the node's own search domain to each pod's list.
        Path("/etc/resolv.conf").write_text("nameserver 127.0.0.54\nsearch example\n")
        port, centre_http, node_http = free_port(), free_port(), free_port()
        cluster = (
            f"kubernetes cluster.local {{\nmanifests {tmp_path}/objects.yaml\npods verified\nttl 3600\n{isolation}\n}}"
        )
        lines = ["bind 127.0.0.1", f"prometheus 127.0.0.1:{centre_http}", "autopath @kubernetes", cluster]
        (tmp_path / "central").write_text("\n".join([f".:{port} {{", *lines, "forward . /etc/resolv.conf", "}"]))
        centre = launch([ROLLCALL, "-conf", tmp_path / "central"], port, key_variable(tmp_path / "key", KEY))
        cache = f"prometheus 127.0.0.1:{node_http}\n{CHART_CACHE}"
        node = start_node(launch, tmp_path, port, cache=cache, addresses=NODE, port=53)
        centre.queries = lambda: sum(samples(centre_http, "coredns_dns_requests_total"))
        node.queries = lambda: sum(samples(node_http, "coredns_dns_requests_total"))
        return centre, node

    configure(f"route replace local {NODE} dev lo table local")
    cleanup.callback(configure, f"route delete local {NODE} table local")
    return start


@pytest.mark.parametrize("isolation", ISOLATION.values(), ids=ISOLATION)
def test_a_lookup_takes_two_queries_and_stays_right(resolver, isolation, start_servers, objects):
    centre, node = start_servers(isolation)

    def look_up(ns, *names):
        # A resolver cannot be given a source address, but the route to its server can.
        configure(f"route replace local {NODE} dev lo src {PODS[ns]} table local")
        return list(resolve(resolver, NODE, names, ns).values())

    searched = {"www.example": EXTERNAL, "www": EXTERNAL, "api.stock": {"10.96.0.2"}}

    def count_queries():
        before = node.queries(), centre.queries()
        assert look_up("shop", *searched) == list(searched.values())
        return node.queries() - before[0], centre.queries() - before[1]

    # The first round fills the node cache. After a stall of the machine, a resolver or the node cache may ask again.
    wait_for(lambda: count_queries() == (2 * len(searched), 0), "two queries for each name, all from the cache", 60)

    # These lead other namespaces' pods to the very questions that the node cache holds for the first pod.
    for ns in ("stock", "bank"):
        assert look_up(ns, "www.shop", "www.example.shop", "api.stock.shop") == [set()] * 3
    assert look_up("bank", "www.example", "api.stock") == [EXTERNAL, set() if isolation else {"10.96.0.2"}]

    # One Service appears under the first search domain, and one under the second.
    earlier = [service("shop", "www", "10.96.0.3"), service("example", "www", "10.96.0.4")]
    objects(namespace("example", {"tenant": "red"}), *earlier)
    wait_for(lambda: look_up("shop", "www", "www.example") == [{"10.96.0.3"}, {"10.96.0.4"}], "the Services", 60)
    assert look_up("bank", "www", "www.example") == [EXTERNAL, EXTERNAL if isolation else {"10.96.0.4"}]


def ask(name, source=PODS["shop"]):
    return dig(53, f"{name}.svc.cluster.local", "-b", source, host=NODE)


@pytest.mark.parametrize("isolation", ISOLATION.values(), ids=ISOLATION)
def test_a_pod_inherits_no_answer_with_its_address(isolation, start_servers, objects):
    start_servers(isolation)
    assert ask("www.shop").data == ["www.example.", "192.0.2.1"]
    objects(pods={"bank": PODS["shop"]})
    wait_for(lambda: ask("www.bank").data == ["www.example.", "192.0.2.1"])
    assert ask("www.shop").status == "NXDOMAIN"


@pytest.mark.parametrize("isolation", ISOLATION.values(), ids=ISOLATION)
def test_an_answer_is_not_served_while_no_replica_vouches_for_the_address(isolation, start_servers):
    centre, _ = start_servers(isolation)
    assert ask("www.shop").data == ["www.example.", "192.0.2.1"] and ask("dns.kube-system").data == ["10.96.0.10"]
    centre.terminate()
    wait_for(lambda: ask("www.shop").status == "SERVFAIL", pause=0.2)
    assert ask("dns.kube-system").data == ["10.96.0.10"]


def test_pods_share_the_negative_answers_that_no_search_list_can_change(start_servers):
    centre, _ = start_servers(ISOLATION["open"])
    for source in PODS.values():
        assert dig(53, "absent.cluster.local", "-b", source, host=NODE).status == "NXDOMAIN"
    assert centre.queries() == 1
