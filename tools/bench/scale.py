"""Time and memory at the extremes."""

import json
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from bench import servers, workload
from bench.measure import Figures, send_load
from rig import objects
from rig.api import Object
from rig.control_plane import ControlPlane
from rig.kubelet import pod_status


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


def one_large_service(plane: ControlPlane) -> Figures:
    figures = Figures("One Service under churn, CPU for each change", "ms")
    with servers.start_for_cluster("Rollcall", plane) as server:
        for slices in (500, 50):
            name = f"large-{slices}"

            def endpoints(part: int, extra: str = "") -> list[Object]:
                return [
                    objects.endpoint(f"10.{part // 250}.{part % 250}.{i}", f"m{part}-{i}{extra}") for i in range(100)
                ]

            plane.api.create(objects.service("default", name))
            workload.create_all(
                plane.api, (objects.endpoint_slice("default", name, endpoints(i), f"{name}-{i}") for i in range(slices))
            )
            server.wait_until_answering(f"m{slices - 1}-0.{name}.default.svc.cluster.local")
            before = server.cpu_seconds()
            for i in range(20):
                plane.api.patch("EndpointSlice", "default", f"{name}-{i}", {"endpoints": endpoints(i, "x")})
                server.wait_until_answering(f"m{i}-0x.{name}.default.svc.cluster.local")
            figures.add(f"{slices * 100:,} endpoints", (server.cpu_seconds() - before) / 20 * 1000)
    return figures


def add_pods(plane: ControlPlane, services: list[workload.Service]) -> None:
    def add(pair: tuple[workload.Service, int]) -> None:
        service, i = pair
        plane.api.create(objects.member(service.ns, service.name, i))
        plane.api.patch("Pod", service.ns, f"{service.name}-{i}/status", pod_status(service.address(i), True))

    workload.in_parallel(
        add, ((service, i) for service in services if service.headless for i in range(workload.ENDPOINTS))
    )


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
        yield one_large_service(plane)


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
