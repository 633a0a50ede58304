"""What changes to a large cluster cost: in delay, in query speed, and in memory when it must be listed again."""

import itertools
import re
import time
import urllib.request
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import bulk, servers, workload
from bench.measure import PER_CPU, Figures, per_cpu_second
from bench.servers import Contestant
from rig import objects
from rig.control_plane import ControlPlane
from rig.processes import wait_for

# Offered. The API server falls a little behind, and at least 500 should arrive.
CHANGES_PER_SECOND = 600
# An API server that shares a core with the load takes about 100 writes a second.
CHANGES_PER_EVENT = 6
# Enough events for a 99th percentile to mean something.
DELAY_SECONDS = 5


class Churn:
    """Flips the readiness of endpoints that no question asks about."""

    def __init__(self, plane: ControlPlane, services: list[workload.Service]) -> None:
        self.plane = plane
        self.services = [service for service in services if service.is_in_sample and not service.headless]
        self.turns = itertools.count()

    def flip(self, due: float) -> None:
        time.sleep(max(0.0, due - time.monotonic()))
        lap, index = divmod(next(self.turns), len(self.services))
        service = self.services[index]
        spares = [
            objects.endpoint(f"10.{240 + i}.{index // 250}.{index % 250}", ready=lap % 2 == 0)
            for i in range(CHANGES_PER_EVENT)
        ]
        self.plane.api.patch("EndpointSlice", service.ns, service.name, {"endpoints": service.endpoints() + spares})

    def run(self, seconds: float) -> float:
        """Returns the changes a second that it reached."""
        start, gap = time.monotonic(), CHANGES_PER_EVENT / CHANGES_PER_SECOND
        times = [start + turn * gap for turn in range(int(seconds / gap))]
        workload.in_parallel(self.flip, times)
        return len(times) * CHANGES_PER_EVENT / (time.monotonic() - start)


def metrics_at(address: str) -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{address}/metrics") as page:
        return str(page.read().decode())


def metrics(server: Contestant) -> str:
    return metrics_at(f"127.0.0.1:{server.port + 1}")


def p99_of(server: Contestant, histogram: str) -> float:
    """In ms, interpolated within its bucket as Prometheus does."""
    lines = re.findall(histogram + r'_bucket{le="(.*)"} (.*)', metrics(server))
    buckets = [(0.0, 0.0), *((float(bound) * 1000, float(count)) for bound, count in lines)]
    rank = 0.99 * buckets[-1][1]
    (low, below), (high, within) = next(pair for pair in itertools.pairwise(buckets) if pair[1][1] >= rank)
    return low + (high - low) * (rank - below) / (within - below)


def update_delays(options: Namespace, churn: Churn, services: list[workload.Service]) -> Figures:
    figures = Figures("Event read to answer visible, p99", "ms")
    sample = sum(service.is_in_sample for service in services)
    for _ in range(servers.rounds_of_restarts(options.rounds)):
        for count, option in ((len(services), ""), (sample, f"labels {workload.SAMPLE_LABEL}")):
            with servers.start_for_cluster("Rollcall", churn.plane, option=option) as server:
                server.wait_until_answering(services[0].host(0))
                churn.run(DELAY_SECONDS)
                figures.add(f"{count:,} Services", p99_of(server, "rollcall_update_delay_seconds"))
    return figures


def speed_under_change(options: Namespace, churn: Churn, server: Contestant, mix: Path) -> Iterator[Figures]:
    def speed() -> float:
        return per_cpu_second(server, mix, options.seconds, threads="dns-")

    workers, reached = Figures("Query workers' speed", PER_CPU), Figures("Endpoint changes made meanwhile", "a second")
    for _ in range(options.rounds):
        with ThreadPoolExecutor() as pool:
            changes = pool.submit(churn.run, options.seconds + 1)
            workers.add("under change", speed())
            reached.add("reached", changes.result())
        workers.add("at rest", speed())
    yield from (workers, reached)


def change_every_service(plane: ControlPlane) -> None:
    """No answer that is asked for changes: an endpoint is added, which is unready if its Service is headless."""
    services, slices = plane.api.items("Service"), plane.api.items("EndpointSlice")
    for item in services:
        item |= {"apiVersion": "v1", "kind": "Service"}
    for i, item in enumerate(slices):
        item |= {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice"}
        is_headless = "hostname" in item["endpoints"][0]
        item["endpoints"].append(objects.endpoint(f"10.252.{i >> 8}.{i & 255}", ready=not is_headless))
    bulk.store(plane, services + slices)


def relist_memory(cluster: workload.Cluster, server: Contestant, meanwhile: Callable[[], None]) -> Figures:
    # Not a headless Service, whose answers the added endpoint would change for later suites.
    plane, service, name = cluster.plane, cluster.services[1], f"late-{server.port}"
    before = server.memory_mib("VmHWM")
    server.pause()
    plane.api_server.kill()  # Or the events below would reach it through the old watches.
    plane.start_api_server()
    meanwhile()
    change_every_service(plane)
    plane.api.create(objects.endpoint_slice(service.ns, service.name, [objects.endpoint("10.251.0.1", name)], name))
    plane.compact_history()
    server.resume()
    wait_for(lambda: servers.has_address(server.port, f"{name}.{service.domain}"), "the relist", 120)
    wait_for(lambda: "\nrollcall_watch_age_seconds 0\n" in re.sub("{.*}", "", metrics(server)), "the rest", 120, 0.5)
    title = "Peak memory around a relist in which everything has changed"
    return Figures(title, "MiB", {"after": [server.memory_mib("VmHWM")], "before": [before]})


def run(options: Namespace, cluster: workload.Cluster) -> Iterator[Figures]:
    plane, services = cluster.plane, cluster.services
    churn = Churn(plane, services)
    with servers.off_the_server_core(plane):
        yield update_delays(options, churn, services)
    with servers.start_for_cluster("Rollcall", plane) as server:
        server.wait_until_answering(cluster.probe)
        with servers.off_the_server_core(plane):
            yield from speed_under_change(options, churn, server, cluster.mix)
        yield relist_memory(cluster, server, lambda: None)
