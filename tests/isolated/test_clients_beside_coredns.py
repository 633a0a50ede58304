"""Real clients in front of CoreDNS and of Rollcall, which watch one cluster. None may find less through Rollcall."""

import contextlib
import os
import subprocess

import pytest

from rig.objects import endpoint, endpoint_slice, make, namespace, service
from rig.processes import Process, free_port, wait_for
from support.clients import HaProxy, build_resolver, is_address, resolve, resolve_with_nginx
from support.needs import skip
from support.server import ROLLCALL, Server, dig
from support.upstreams import start_unbound
from support.workloads import quietly

COREDNS = "127.0.0.10"
OURS = {
    "Rollcall": "127.0.0.11",
    "Rollcall over IPv6": "::1",
    "a node cache before Rollcall": "127.0.0.12",
    "a node cache before CoreDNS": "127.0.0.13",
}
SHOP = "shop.svc.cluster.local"
LONG = "long-enough-that-a-thousand-srv-records-exceed-a-message"

# The addresses of each headless Service.
PODS = {
    f"v4-{size}": [f"10.{i}.{n // 250}.{n % 250 + 1}" for n in range(size)]
    for i, size in enumerate((1, 30, 74, 250, 1000))
}
PODS |= {f"v6-{size}": [f"fd00:{size}::{n + 1:x}" for n in range(size)] for size in (1, 30, 74, 250, 1000)}
PODS["dual-30"] = [address for n in range(30) for address in (f"10.20.0.{n + 1}", f"fd00:d::{n + 1:x}")]
PODS[LONG] = [f"10.21.{n // 250}.{n % 250 + 1}" for n in range(1000)]
LARGE = [f"{prefix}{name}.{SHOP}" for name in PODS for prefix in ("", "_db._tcp.")]

# Each of these must resolve. The comments give the numbers of the differences in docs/records.md that they meet.
SEARCHED = {
    "api": {"10.96.0.7"},
    "api.shop": {"10.96.0.7"},
    "pod-0.v4-1": {"10.0.0.1"},
    "pod-0.v6-1.shop.svc": {"fd00:1::1"},
    "pod-3.dual-30.shop": {"10.20.0.4", "fd00:d::4"},
    "www": {"192.0.2.1", "2001:db8::1"},
    "www.example": {"192.0.2.1", "2001:db8::1"},
    # 1: on the way down the search list, these pass names that have only other names below them.
    "tcp.api": {"10.96.0.8"},
    "tcp.v4-1": {"10.96.0.9"},
    "dns": {"192.0.2.53"},
    # 3
    "outside": {"192.0.2.1", "2001:db8::1"},
    "inside": {"10.96.0.7"},
}
# 3: what these give differs between clients, and must only be no less. Names below an ExternalName are left out,
# since only CoreDNS before 1.11 has them.
ALIASES = ["dangling", "dangling-inside", "failing", "_db._tcp.inside"]
# 2: a cluster IP, a member that is in a second Service too, a member over IPv6, and an external address.
ADDRESSES = ["10.96.0.7", "10.0.0.1", "fd00:1::1", "192.0.2.1"]


def create_objects(api):
    def members(name, family, addresses):
        for first in range(0, len(addresses), 100):
            endpoints = [endpoint(addresses[n], f"pod-{n}") for n in range(first, min(first + 100, len(addresses)))]
            item = endpoint_slice("shop", name, endpoints, f"{name}-{family.lower()}-{first}")
            yield item | {"addressType": family}

    items = [namespace(name) for name in ("shop", "api", "v4-1")]
    for name, addresses in PODS.items():
        items.append(service("shop", name))
        items += members(name, "IPv4", [each for each in addresses if ":" not in each])
        items += members(name, "IPv6", [each for each in addresses if ":" in each])
    targets = {
        "outside": "www.example",
        "inside": f"api.{SHOP}",
        "dangling": "absent.example",
        "dangling-inside": f"absent.{SHOP}",
        "failing": "www.failing.test",
    }
    items += [
        make("Service", "shop", name, spec={"type": "ExternalName", "externalName": to}) for name, to in targets.items()
    ]
    items += [service("api", "tcp", "10.96.0.8"), service("v4-1", "tcp", "10.96.0.9"), service("shop", "late")]
    items += [endpoint_slice("shop", "api", [endpoint("10.0.0.1")]), service("shop", "api", "10.96.0.7")]
    for item in items:
        api.create(item)


def start_node_cache(folder, address, upstream):
    base = folder / f"node-{address}"
    base.write_text(
        ".:53 {\nbind __PILLAR__LOCAL__DNS__\ncache 30\nforward . __PILLAR__CLUSTER__DNS__ {\nforce_tcp\n}\n}"
    )
    flags = ["-localip", address, "-setupinterface=false", "-setupiptables=false", "-kubednscm", folder]
    flags += ["-basecorefile", base, "-conf", f"{base}.filled", f"-metrics-listen-address=127.0.0.1:{free_port()}"]
    return Server([ROLLCALL, *flags], folder / f"node-{address}.log", 53, {"KUBE_DNS_SERVICE_HOST": upstream})


@pytest.fixture(scope="module", autouse=True)
def servers(plane, tmp_path_factory):
    coredns = os.environ.get("COREDNS") or skip("needs COREDNS; see docs/development.md")
    folder = tmp_path_factory.mktemp("servers")
    create_objects(plane.api)
    # As on a pod network, a large reply must travel in fragments.
    subprocess.run(["ip", "link", "set", "lo", "mtu", "1450"], check=True)

    def corefile(name, addresses):
        zones = "in-addr.arpa ip6.arpa"
        cluster = f"kubeconfig {plane.kubeconfig()} test\npods insecure\nfallthrough {zones}\nttl 30"
        lines = [f"bind {addresses}", f"kubernetes cluster.local {zones} {{\n{cluster}\n}}", "cache 30", "loadbalance"]
        lines += ["template ANY ANY failing.test {\nrcode SERVFAIL\n}", "forward . 127.0.0.54"]
        (folder / name).write_text("\n".join([".:53 {", *lines, "}"]))
        return folder / name

    external = ['local-data: "dns.example. A 192.0.2.53"']
    with contextlib.ExitStack() as running:
        running.enter_context(start_unbound(folder, 53, "127.0.0.54", more=external))
        running.enter_context(
            Process([coredns, "-conf", corefile("theirs", COREDNS)], folder / "coredns.log")
        ).wait_for_log("CoreDNS-")
        central = Server([ROLLCALL, "-conf", corefile("ours", "127.0.0.11 ::1")], folder / "rollcall.log", 53)
        running.enter_context(central).wait_for_log("serving ")
        for address, upstream in (("127.0.0.12", "127.0.0.11"), ("127.0.0.13", COREDNS)):
            running.enter_context(start_node_cache(folder, address, upstream)).wait_for_log("serving ")
        for address in (COREDNS, *OURS.values()):
            wait_for(lambda: dig(53, f"api.{SHOP}", host=address).data == ["10.96.0.7"], address)  # noqa: B023
        yield


def shortfalls(theirs, ours):
    """The questions for which a client found less through Rollcall, with both counts."""

    def is_no_less(question):
        if is_address(question):
            # Of several names, a client takes any. Rollcall gives only the most stable ones.
            return bool(ours[question]) >= bool(theirs[question])
        # Which part of a truncated answer a client gets is up to chance.
        return ours[question] >= theirs[question] or (
            question in LARGE and len(ours[question]) >= len(theirs[question])
        )

    return {question: (len(theirs[question]), len(ours[question])) for question in theirs if not is_no_less(question)}


def assert_no_less(look_up):
    theirs = look_up(COREDNS)
    found = {name: shortfalls(theirs, look_up(address)) for name, address in OURS.items()}
    assert not any(found.values()), f"{found}"
    return theirs


@pytest.mark.parametrize("client", ["glibc", "musl", "c-ares", "go", "java"])
def test_resolvers(client, plane, tmp_path):
    command = build_resolver(client, tmp_path)
    questions = [*LARGE, *SEARCHED, *ALIASES, *([] if client == "c-ares" else ADDRESSES)]
    if client in ("glibc", "musl"):
        questions = [question for question in questions if not question.startswith("_")]
    theirs = assert_no_less(lambda server: resolve(command, server, questions))
    assert {name: theirs[name] for name in SEARCHED} == SEARCHED
    assert all(theirs[question] for question in questions if question in ADDRESSES or "-30." in question)

    # 5 and 6: a client that asked just before a pod was ready finds it at its next try.
    late, fresh = f"{client}.late", [OURS["Rollcall"], OURS["a node cache before Rollcall"]]
    assert [resolve(command, server, [late]) for server in fresh] == [{late: set()}] * 2
    plane.api.create(endpoint_slice("shop", "late", [endpoint("10.22.0.1", client)], client))
    for server in fresh:
        wait_for(lambda: resolve(command, server, [late])[late] == {"10.22.0.1"}, "the new pod", timeout=15)  # noqa: B023


def test_nginx(tmp_path):
    names = [f"{name}.{SHOP}" for name in (*PODS, "api", "outside", "inside", "dangling", "failing")] + ["big.example"]
    theirs = assert_no_less(lambda server: resolve_with_nginx(tmp_path, server, names))
    assert {name: theirs[f"{name}.{SHOP}"] for name in PODS} == {name: set(each) for name, each in PODS.items()}


@pytest.mark.parametrize("payload", [512, 8192])
def test_haproxy(tmp_path, cleanup, payload):
    """It meets difference 4 in the servers' weights, and 7 since it never retries over TCP."""
    most_that_fit = payload // 16
    slots = {name: min(len(PODS[name.removeprefix("_db._tcp.").split(".")[0]]), most_that_fit) for name in LARGE}
    slots |= {f"outside.{SHOP}": 2, f"_db._tcp.api.{SHOP}": 1, "big.example": 200}
    proxies = {
        server: cleanup.enter_context(HaProxy(tmp_path, server, slots, payload)) for server in (COREDNS, *OURS.values())
    }

    def counts():
        return {name: len(found) for name, found in proxies[COREDNS].found().items()}

    quietly(counts, lambda now: now[f"_db._tcp.v4-1.{SHOP}"] == 1, quiet=3)
    theirs = proxies[COREDNS].found()
    with contextlib.suppress(AssertionError):
        wait_for(lambda: not any(shortfalls(theirs, proxies[each].found()) for each in OURS.values()), pause=0.5)
    assert_no_less(lambda server: theirs if server == COREDNS else proxies[server].found())
    if payload == 8192:
        assert [len(theirs[f"{name}.{SHOP}"]) for name in ("_db._tcp.v4-30", "v4-74", "v6-250")] == [30, 74, 250]
