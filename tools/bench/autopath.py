"""What the search list costs a pod that looks up an external name, and what `autopath` costs the servers."""

import contextlib
import statistics
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from bench import bulk, servers, workload
from bench.changes import metrics_at
from bench.measure import Figures
from bench.node import COMPILERS, Resolver, build_resolver, count_queries, start_node
from rig.pod_network import ADDRESS, PodNetwork, configure

NAME = "www.example"
LOOKUPS = 101
# Each node cache's address.
NODES = {"with autopath": "169.254.20.12", "without": "169.254.20.13", "node-local-dns": "169.254.20.14"}


def queries_at(address: str) -> float:
    return count_queries(metrics_at(f"{address}:9253"))


def lookups(options: Namespace, folder: Path, pod: PodNetwork, libc: str) -> Iterator[Figures]:
    program = build_resolver(folder, libc)
    times = Figures(f"A cached external name from a {libc} pod, p50", "µs")
    queries = Figures("The same", "queries for each lookup")
    for _ in range(options.rounds):
        for name, address in NODES.items():
            pod.use_nameserver(address)
            before = queries_at(address)
            with Resolver(pod, program) as resolver:
                spans = [resolver.ask(NAME) for _ in range(LOOKUPS)]
            times.add(name, statistics.median(float(end) - float(start) for start, end in spans) * 1e6)
            queries.add(name, (queries_at(address) - before) / LOOKUPS)
    yield from (times, queries)


def run(options: Namespace, cluster: workload.Cluster) -> Iterator[Figures]:
    """The pods are of Deployments, so only the server with `autopath` watches them."""
    plane, folder = cluster.plane, cluster.plane.folder
    configure(*(f"address replace {address}/32 dev lo" for address in NODES.values()))
    workload.write_zone(folder / "example.zone", "example", iter(["*.example. 3600 A 192.0.2.1"]))
    plain = [service for service in cluster.services if not service.headless]
    pods = [(each.ns, each.pod_name(i), each.address(i)) for each in plain for i in range(workload.ENDPOINTS)]

    with contextlib.ExitStack() as stack:
        stack.enter_context(bulk.plain_pods(plane, [*pods, ("default", "client", ADDRESS)]))
        port = stack.enter_context(servers.start_knot(folder, ["example"])).port
        walking = stack.enter_context(
            servers.start_for_cluster("Rollcall", plane, "autopath @kubernetes", upstream_port=port, pods="verified")
        )
        usual = stack.enter_context(servers.start_for_cluster("Rollcall", plane, upstream_port=port))
        walking.name, usual.name = "with autopath", "without"
        for centre in (walking, usual):
            centre.wait_until_answering(cluster.probe)
            stack.enter_context(start_node("Rollcall", folder, centre.port, NODES[centre.name]))
        stack.enter_context(start_node("CoreDNS", folder, usual.port, NODES["node-local-dns"]))

        pod = stack.enter_context(PodNetwork(folder, NODES["without"], "default"))
        for libc in COMPILERS:
            yield from lookups(options, folder, pod, libc)
        memory = {centre.name: [centre.memory_mib("VmHWM")] for centre in (walking, usual)}
        yield Figures(f"A replica's peak memory with {len(pods):,} pods of Deployments", "MiB", memory)
