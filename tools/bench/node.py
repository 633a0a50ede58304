"""A node's server as a pod meets it, beside CoreDNS with node-local-dns's Corefile."""

import contextlib
import itertools
import statistics
import subprocess
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from bench import servers, workload
from bench.measure import Figures
from rig import objects
from rig.control_plane import ControlPlane
from rig.kubelet import pod_status
from rig.pod_network import ADDRESS, PodNetwork, configure
from rig.processes import Process

ADDRESSES = {"Rollcall": "169.254.20.10", "CoreDNS": "169.254.20.11"}
COMPILERS = {"glibc": "cc", "musl": "musl-gcc"}
# Each of CoreDNS's takes five seconds.
CHANGES = {"Rollcall": 100, "CoreDNS": 3}


class Resolver(subprocess.Popen[str]):
    def __init__(self, pod: PodNetwork, program: Path) -> None:
        super().__init__([*pod.enter, program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, name: str) -> list[str]:
        print(name, file=self.stdin, flush=True)
        return self.read()

    def read(self) -> list[str]:
        assert self.stdout
        return self.stdout.readline().split()


def start_node(name: str, plane: ControlPlane, centre: int) -> Process:
    common = f"errors\nbind {ADDRESSES[name]}\nprometheus {ADDRESSES[name]}:9253\n"
    over_tcp = f"forward . 127.0.0.1:{centre} {{\nforce_tcp\n}}\n"
    corefile = plane.folder / f"node-{name}"
    arguments: list[object] = [servers.PROGRAMS[name], "-conf", corefile]
    if name == "Rollcall":
        options = f"kubeconfig {plane.kubeconfig()}\npods insecure\nttl 30\nnode here\nspread 0s"
        kubernetes = f"kubernetes cluster.local in-addr.arpa ip6.arpa {{\n{options}\n}}\nautopath @kubernetes\n"
        corefile.write_text(f".:53 {{\n{common}{kubernetes}cache 30\nloadbalance\n{over_tcp}}}\n")
    else:
        cache = "cache {\nsuccess 9984 30\ndenial 9984 5\n}\n"
        outside = f".:53 {{\n{common}cache 30\nforward . 127.0.0.1:{centre}\n}}\n"
        corefile.write_text(f"cluster.local:53 {{\n{common}{cache}{over_tcp}}}\n{outside}")
    return servers.Contestant(name, 53, arguments, plane.folder)


def delay_after_change(plane: ControlPlane, resolver: Resolver, member: str) -> float:
    """From before the write is sent."""
    assert resolver.ask(f"{member}.late.default.svc.cluster.local.") == ["early"]
    start = time.monotonic()
    plane.api.patch("EndpointSlice", "default", "late", {"endpoints": [objects.endpoint("10.250.0.1", member)]})
    return (float(resolver.read()[1]) - start) * 1000


def lookup_time(resolver: Resolver) -> float:
    spans = [resolver.ask("www.example") for _ in range(101)]
    return statistics.median(float(end) - float(start) for start, end in spans) * 1e6


def run(options: Namespace, cluster: workload.Cluster) -> Iterator[Figures]:
    plane, folder, members = cluster.plane, cluster.plane.folder, (f"late-{i}" for i in itertools.count())
    configure(*(f"address replace {address}/32 dev lo" for address in ADDRESSES.values()))
    spec = objects.pod_template("client")["spec"] | {"nodeName": "here"}
    client = objects.make("Pod", "default", "client", spec=spec)
    workload.create_all(
        plane.api, [client, objects.service("default", "late"), objects.endpoint_slice("default", "late", [])]
    )
    plane.api.patch("Pod", "default", "client/status", pod_status(ADDRESS, True))
    workload.write_zone(folder / "example.zone", "example", iter(["*.example. 3600 A 192.0.2.1"]))

    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(servers.start_knot(folder, ["example"]))
        centre = stack.enter_context(
            servers.start_for_cluster("Rollcall", plane, f"forward . 127.0.0.1:{upstream.port}")
        )
        centre.wait_until_answering(cluster.probe)
        nodes = {name: stack.enter_context(start_node(name, plane, centre.port)) for name in ADDRESSES}
        nodes["Rollcall"].wait_for_log("synced", timeout=120)
        pod = stack.enter_context(PodNetwork(folder, ADDRESSES["Rollcall"], "default"))

        for libc, compiler in COMPILERS.items():
            subprocess.run([compiler, Path(__file__).with_name("resolve.c"), "-o", folder / libc], check=True)
            fresh = Figures(f"A changed slice to a {libc} pod that asked too early, p99", "ms")
            outside = Figures(f"A cached outside name from a {libc} pod, p50", "µs")
            for turn, name in itertools.product(range(servers.rounds_of_restarts(options.rounds)), ADDRESSES):
                pod.use_nameserver(ADDRESSES[name])
                with Resolver(pod, folder / libc) as resolver:
                    outside.add(name, lookup_time(resolver))
                    if turn == 0:
                        delays = [delay_after_change(plane, resolver, next(members)) for _ in range(CHANGES[name])]
                        fresh.add(name, statistics.quantiles(delays, n=100, method="inclusive")[-1])
            yield from (fresh, outside)
        yield Figures("A node's peak memory", "MiB", {name: [node.memory_mib("VmHWM")] for name, node in nodes.items()})
