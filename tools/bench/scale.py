"""Time and memory at the extremes."""

import json
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import bulk, changes, servers, workload
from bench.measure import Figures, send_load
from rig import objects
from rig.api import Object
from rig.control_plane import ControlPlane


def manifests(options: Namespace) -> Iterator[Figures]:
    start, memory = (
        Figures("Services from manifests, to the first answer", "s"),
        Figures("The same, peak memory", "MiB"),
    )
    for count in (options.services * 10, options.services):
        with tempfile.TemporaryDirectory() as folder:
            items = (json.dumps(objects.service(f"n{i % 100}", f"s{i}", "")) for i in range(count))
            Path(folder, "all.yaml").write_text("---\n" + "\n---\n".join(items))
            with servers.start_with_corefile(
                "Rollcall", Path(folder), f"kubernetes cluster.local {{\nmanifests {folder}/all.yaml\n}}"
            ) as server:
                start.add(f"{count:,}", server.wait_until_answering("s0.n0.svc.cluster.local"))
                memory.add(f"{count:,}", server.memory_mib("VmHWM"))
    yield from (start, memory)


def cost_of_changes(server: servers.Contestant, change: Callable[[int], str]) -> float:
    """In ms of CPU for each. `change` returns a name that will answer once the change has arrived."""
    count = 20
    before = server.cpu_seconds("cluster")
    for i in range(count):
        server.wait_until_answering(change(i))
    return (server.cpu_seconds("cluster") - before) / count * 1000


def large_service(plane: ControlPlane, size: int) -> dict[str, float]:
    name, domain = f"large-{size}", f"large-{size}.default.svc.cluster.local"

    def address(ordinal: int) -> str:
        return f"10.{ordinal >> 16}.{ordinal >> 8 & 255}.{ordinal & 255}"

    def endpoints(part: int) -> list[Object]:
        return [
            objects.endpoint(address(i), f"{name}-{i}", targetRef={"kind": "Pod", "name": f"{name}-{i}"})
            for i in range(part * 100, part * 100 + 100)
        ]

    def rename_endpoint(part: int) -> str:
        changed = [objects.endpoint(address(part * 100), f"new-{part}"), *endpoints(part)[1:]]
        plane.api.patch("EndpointSlice", "default", f"{name}-{part}", {"endpoints": changed})
        return f"new-{part}.{domain}"

    def add_pod(i: int) -> str:
        bulk.add_members(plane, [("default", name, size + i, address(size + i))])
        return f"{name}-{size + i}.{domain}"

    plane.api.create(objects.service("default", name, selector={"app": name}))
    slices = (objects.endpoint_slice("default", name, endpoints(i), f"{name}-{i}") for i in range(size // 100))
    workload.create_all(plane.api, slices)
    bulk.add_members(plane, (("default", name, i, address(i)) for i in range(size)))
    with servers.start_for_cluster("Rollcall", plane) as server:
        server.wait_until_answering(f"{name}-0.{domain}")
        return {"a slice": cost_of_changes(server, rename_endpoint), "a Pod": cost_of_changes(server, add_pod)}


def large_services(plane: ControlPlane) -> Iterator[Figures]:
    costs = {size: large_service(plane, size) for size in (50_000, 5000)}
    for source in ("a slice", "a Pod"):
        by_size = {f"{size:,} endpoints": [cost[source]] for size, cost in costs.items()}
        yield Figures(f"One endpoint of a large Service changes in {source}, CPU", "ms", by_size)


def add_pods(plane: ControlPlane, services: list[workload.Service]) -> None:
    headless = [service for service in services if service.headless]
    ordinals = range(workload.ENDPOINTS)
    bulk.add_members(plane, ((each.ns, each.name, i, each.address(i)) for each in headless for i in ordinals))


def sidecar(plane: ControlPlane) -> Iterator[Figures]:
    services = [workload.Service(number * 2 * workload.NAMESPACES) for number in range(7)]
    workload.load(plane.api, services)
    add_pods(plane, services)
    options = f"kubeconfig {plane.kubeconfig()}\nwatch_namespaces {services[0].ns}"
    with servers.start_with_corefile("Rollcall", plane.folder, f"kubernetes cluster.local {{\n{options}\n}}") as server:
        server.wait_until_answering(services[0].host(0))
        before = server.cpu_seconds()
        time.sleep(30)
        yield Figures("A sidecar with 105 pods, resident", "MiB", {"Rollcall": [server.memory_mib()]})
        yield Figures("The same, CPU in 30 idle seconds", "ms", {"Rollcall": [(server.cpu_seconds() - before) * 1000]})


def many_workers() -> Figures:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "web.json").write_text(json.dumps(objects.service("a", "web", "10.96.0.1")))
        questions = workload.write_questions(
            folder / "q.tsv", iter([["web.a.svc.cluster.local.", "A", "NOERROR", "10.96.0.1"]])
        )
        body = f"multisocket 64\nprometheus METRICS\nkubernetes cluster.local {{\nmanifests {folder}/web.json\n}}"
        with servers.start_with_corefile("Rollcall", folder, body) as server:
            server.wait_until_answering("web.a.svc.cluster.local")
            for transport in ("udp", "tcp"):
                send_load(server, questions, 1, "sockets=512", "window=16", transport)
            return Figures("64 workers under load, peak memory", "MiB", {"Rollcall": [server.memory_mib("VmHWM")]})


def extremes(options: Namespace) -> Iterator[Figures]:
    yield many_workers()
    yield from manifests(options)
    with ControlPlane() as plane:
        yield from sidecar(plane)
        yield from large_services(plane)


def pods(_: Namespace, cluster: workload.Cluster) -> Iterator[Figures]:
    add_pods(cluster.plane, cluster.services)
    count = len(cluster.services) // 2 * workload.ENDPOINTS
    figures = Figures(f"Peak memory with {count:,} StatefulSet pods", "MiB")
    for name in servers.PROGRAMS:
        with servers.start_for_cluster(name, cluster.plane) as server:
            server.wait_until_answering(cluster.probe)
            send_load(server, cluster.mix, 5)
            figures.add(name, server.memory_mib("VmHWM"))
    yield figures
    with servers.start_for_cluster("Rollcall", cluster.plane) as server:
        server.wait_until_answering(cluster.probe)
        yield changes.relist_memory(cluster, server, lambda: add_pods(cluster.plane, cluster.services))
