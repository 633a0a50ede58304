"""How soon names follow pods, and how fast a set starts."""

import contextlib
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import servers, workload
from bench.measure import Figures
from rig import objects
from rig.control_plane import ControlPlane
from rig.kubelet import Kubelet, pod_status
from rig.processes import wait_for

SETS = 200
REPLICAS = 100


def name_delays(plane: ControlPlane, server: servers.Contestant, ns: str) -> list[float]:
    """From the API server accepting each pod's readiness to its name answering, when all turn ready at once."""
    names = [f"db{i}" for i in range(SETS)]
    plane.api.create(objects.namespace(ns))
    workload.create_all(plane.api, (objects.service(ns, name, selector={"app": name}) for name in names))
    workload.create_all(plane.api, (objects.member(ns, name, 0) for name in names))
    wait_for(lambda: len(plane.api.items("EndpointSlice", ns)) == SETS, "the slice controller", 120, 0.5)
    time.sleep(2)  # Its rate limit fills up again.

    def turn_ready(i: int) -> float:
        with limit:
            plane.api.patch("Pod", ns, f"{names[i]}-0/status", pod_status(f"10.70.0.{i + 1}", True))
        start = time.monotonic()
        name = f"{names[i]}-0.{names[i]}.{ns}.svc.cluster.local"
        # Asking less often as time passes keeps the asking from slowing everything else.
        while not servers.has_address(server.port, name) and time.monotonic() < start + 120:
            time.sleep(0.001 + (time.monotonic() - start) / 20)
        return (time.monotonic() - start) * 1000

    limit = threading.Semaphore(8)
    with ThreadPoolExecutor(SETS) as pool:
        return sorted(pool.map(turn_ready, range(SETS)))


def wait_for_status(plane: ControlPlane, ns: str, name: str, field: str, value: int) -> None:
    wait_for(lambda: bool(plane.api.get("StatefulSet", ns, name)["status"].get(field) == value), field, 300, 0.05)


def start_time(plane: ControlPlane, ns: str) -> float:
    plane.api.create(objects.namespace(ns))
    start = time.monotonic()
    plane.api.create(objects.stateful_set(ns, "db", REPLICAS))
    wait_for_status(plane, ns, "db", "readyReplicas", REPLICAS)
    return time.monotonic() - start


def run(_: Namespace) -> Iterator[Figures]:
    with ControlPlane() as plane, contextlib.ExitStack() as stack:
        plane.api.create(objects.make("Node", "", "node"))
        body = f"kubernetes cluster.local {{\nkubeconfig {plane.kubeconfig()} test\n}}"
        median, p99 = (Figures(f"{SETS} pods turn ready, to their names, {which}", "ms") for which in ("median", "p99"))
        with plane.start_controllers("endpointslice", throttled=True):
            for name in servers.PROGRAMS:
                with servers.start_with_corefile(name, plane.folder, body) as server:
                    server.wait_until_answering("kubernetes.default.svc.cluster.local")
                    delays = name_delays(plane, server, name.lower())
                median.add(name, delays[SETS // 2])
                p99.add(name, delays[SETS * 99 // 100])
        yield from (median, p99)

        stack.enter_context(Kubelet(plane.api))
        starts = Figures(f"OrderedReady start of {REPLICAS} replicas", "s")
        with servers.start_with_corefile(
            "Rollcall", plane.folder, body.replace("}", "controllers statefulset\n}")
        ) as server:
            server.wait_for_log("controller: active")
            starts.add("Rollcall", start_time(plane, "ours"))
        for label, throttled in (("stock", True), ("stock, no rate limit", False)):
            with plane.start_controllers("statefulset", throttled=throttled):
                warm_up = f"warm-up-{throttled}".lower()
                plane.api.create(objects.stateful_set("default", warm_up, 0))
                wait_for_status(plane, "default", warm_up, "observedGeneration", 1)
                starts.add(label, start_time(plane, f"stock-{throttled}".lower()))
        yield starts
