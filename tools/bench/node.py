"""A node's cache as a pod meets it, beside CoreDNS with node-local-dns's Corefile."""

import contextlib
import re
import statistics
import subprocess
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import servers, workload
from bench.changes import metrics
from bench.measure import PER_CPU, Figures, interleave, per_cpu_second, send_load
from bench.servers import Contestant
from rig import objects
from rig.control_plane import ControlPlane
from rig.kubelet import pod_status
from rig.pod_network import PodNetwork, configure

ADDRESSES = {"Rollcall": "169.254.20.10", "CoreDNS": "169.254.20.11"}
COMPILERS = {"glibc": "cc", "musl": "musl-gcc"}
# Each of CoreDNS's takes five seconds.
PODS_IN_TURN = {"Rollcall": 100, "CoreDNS": 3}
PODS_AT_ONCE, WRITERS = 200, 8
ENTRIES = 10_000
POLLED_NAMES, POLL_SECONDS = 100, 35


class Resolver(subprocess.Popen[str]):
    def __init__(self, pod: PodNetwork, program: Path) -> None:
        super().__init__([*pod.enter, program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, name: str) -> list[str]:
        print(name, file=self.stdin, flush=True)
        return self.read()

    def read(self) -> list[str]:
        assert self.stdout
        return self.stdout.readline().split()


def start_node(
    name: str, folder: Path, centre: int, address: str, port: int = 53, subscribes: bool = True
) -> Contestant:
    """With the chart's Corefile, or node-local-dns's. One that does not subscribe is a plain cache."""
    common = f"errors\nbind {address}\nprometheus {address}:{port + 9200}\n"
    over_tcp = f"forward . 127.0.0.1:{centre} {{\nforce_tcp\n}}\n"
    corefile, program = folder / f"node-{address}-{port}", servers.ALL_PROGRAMS[name]
    if name == "CoreDNS":
        cache = "cache {\nsuccess 9984 30\ndenial 9984 5\n}\n"
        outside = f".:{port} {{\n{common}cache 30\nforward . 127.0.0.1:{centre}\n}}\n"
        corefile.write_text(f"cluster.local:{port} in-addr.arpa:{port} {{\n{common}{cache}{over_tcp}}}\n{outside}")
        return Contestant(name, port, [program, "-conf", corefile], folder)

    # A plain cache is told of no change, so only a minimum TTL keeps its entries for the whole measurement.
    ttls = f"86400 {0 if subscribes else 3600}"
    cache = f"cache {{\nsuccess 9984 {ttls}\ndenial 9984 {ttls}\nserve_stale 24h verify\n}}\n"
    corefile.write_text(f".:{port} {{\n{common}{cache}{over_tcp}loadbalance\n}}\n")
    if not subscribes:
        return Contestant("plain cache", port, [program, "-conf", corefile], folder)
    arguments: list[object] = [*servers.with_key(folder), "KUBE_DNS_SERVICE_HOST=127.0.0.1", program]
    arguments += ["-localip", address, "-setupinterface=false", "-setupiptables=false", "-basecorefile", corefile]
    arguments += ["-conf", f"{corefile}.filled", "-metrics-listen-address", f"{address}:{port + 9300}"]
    node = Contestant(name, port, arguments, folder)
    node.wait_for_log("subscribed to")
    return node


def build_resolver(folder: Path, libc: str) -> Path:
    subprocess.run([COMPILERS[libc], Path(__file__).with_name("resolve.c"), "-o", folder / libc], check=True)
    return folder / libc


def make_members(plane: ControlPlane, name: str, count: int) -> list[str]:
    """The pods of a headless Service, not yet ready."""
    pods = [objects.member("default", name, i) for i in range(count)]
    workload.create_all(plane.api, [objects.service("default", name, selector={"app": name}), *pods])
    return [f"{name}-{i}" for i in range(count)]


def turn_ready(plane: ControlPlane, resolver: Resolver, member: str) -> tuple[float, float]:
    """The milliseconds to the name, from before the write is sent and from its acceptance."""
    service, ordinal = member.rsplit("-", 1)
    assert resolver.ask(f"{member}.{service}.default.svc.cluster.local.") == ["early"]
    sent = time.monotonic()
    plane.api.patch("Pod", "default", f"{member}/status", pod_status(f"10.250.0.{int(ordinal) + 1}", True))
    accepted = time.monotonic()
    found = float(resolver.read()[1])
    return (found - sent) * 1000, max(0.0, found - accepted) * 1000


def p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[-1]


def one_at_a_time(plane: ControlPlane, pod: PodNetwork, libc: str) -> Figures:
    program = build_resolver(plane.folder, libc)
    figures = Figures(f"Writing a pod's readiness to a {libc} pod that asked too early, p99", "ms")
    for name, address in ADDRESSES.items():
        pod.use_nameserver(address)
        with Resolver(pod, program) as resolver:
            members = make_members(plane, f"{libc}-{name.lower()}", PODS_IN_TURN[name])
            figures.add(name, p99([turn_ready(plane, resolver, member)[0] for member in members]))
    return figures


def many_at_once(plane: ControlPlane, pod: PodNetwork) -> Figures:
    members = make_members(plane, "many", PODS_AT_ONCE)
    pod.use_nameserver(ADDRESSES["Rollcall"])

    def write(first: int) -> list[float]:
        with Resolver(pod, plane.folder / "glibc") as resolver:
            return [turn_ready(plane, resolver, member)[1] for member in members[first::WRITERS]]

    with ThreadPoolExecutor(WRITERS) as pool:
        delays = [delay for some in pool.map(write, range(WRITERS)) for delay in some]
    return Figures(f"{PODS_AT_ONCE} pods turn ready, to a glibc pod, p99", "ms", {"Rollcall": [p99(delays)]})


def count_queries(exposition: str) -> float:
    return sum(map(float, re.findall(r"coredns_dns_requests_total{.*} (.*)", exposition)))


def polling(cluster: workload.Cluster, centre: Contestant, nodes: list[Contestant]) -> Figures:
    figures = Figures(f"Central queries after the first, polling {POLLED_NAMES} names for {POLL_SECONDS} s", "in all")
    for node in nodes:
        for second in range(POLL_SECONDS + 1):
            assert all(servers.has_address(node.port, service.domain) for service in cluster.services[:POLLED_NAMES])
            if second == 0:
                first = count_queries(metrics(centre))
            time.sleep(1)
        figures.add(node.name, count_queries(metrics(centre)) - first)
    return figures


def hits(options: Namespace, cluster: workload.Cluster) -> Iterator[Figures]:
    """The same questions, from a subscribed cache and from a plain one."""
    plane, folder = cluster.plane, cluster.plane.folder
    distinct = list(dict.fromkeys(cluster.mix.read_text().splitlines(keepends=True)))
    questions = folder / "entries.tsv"
    questions.write_text("".join(distinct[:ENTRIES]))
    with contextlib.ExitStack() as stack:
        centre = stack.enter_context(servers.start_for_cluster("Rollcall", plane, caches_cluster_names=True))
        centre.wait_until_answering(cluster.probe)
        kinds = [("Rollcall", True), ("Rollcall", False), ("CoreDNS", False), *((n, True) for n in servers.PREVIOUS)]
        nodes = [
            stack.enter_context(start_node(name, folder, centre.port, "127.0.0.1", port, subscribes))
            for port, (name, subscribes) in enumerate(kinds, 1053)
        ]
        echo = stack.enter_context(servers.start_echo(folder))
        stack.enter_context(servers.off_the_server_core(plane))
        for node in nodes:
            node.wait_until_answering(cluster.probe)
            while node.asked < 2 * ENTRIES:
                send_load(node, questions, options.seconds)
        yield interleave(
            Figures(f"UDP, from a node cache of {ENTRIES:,} entries", PER_CPU),
            [*nodes, echo],
            options.rounds,
            lambda server: per_cpu_second(server, questions, options.seconds),
        )
        yield Figures("The node cache's peak memory", "MiB", {node.name: [node.memory_mib("VmHWM")] for node in nodes})


def run(_: Namespace, cluster: workload.Cluster) -> Iterator[Figures]:
    plane, folder = cluster.plane, cluster.plane.folder
    configure(*(f"address replace {address}/32 dev lo" for address in ADDRESSES.values()))
    with contextlib.ExitStack() as stack:
        centre = stack.enter_context(servers.start_for_cluster("Rollcall", plane))
        centre.wait_until_answering(cluster.probe)

        for name, address in ADDRESSES.items():
            stack.enter_context(start_node(name, folder, centre.port, address))
        pod = stack.enter_context(PodNetwork(folder, ADDRESSES["Rollcall"], "default"))
        for libc in COMPILERS:
            yield one_at_a_time(plane, pod, libc)
        yield many_at_once(plane, pod)

        # The polling asks only on loopback.
        nodes = [
            stack.enter_context(start_node(name, folder, centre.port, "127.0.0.1", port))
            for port, name in enumerate(ADDRESSES, 1053)
        ]
        for node in nodes:
            node.wait_until_answering(cluster.probe)
        yield polling(cluster, centre, nodes)
