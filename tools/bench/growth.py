"""How the cost of files and of the embedded cluster grows with their size."""

import functools
import json
import resource
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import servers
from bench.measure import Figures
from rig import objects
from rig.api import Object
from rig.control_plane import ControlPlane
from rig.kubelet import Kubelet
from rig.processes import Process, free_port, wait_for

CLUSTER = "kubernetes cluster.local {\nmanifests manifests\npod_startup 0s\n}"
IDLE_SECONDS = 10


def write(folder: Path, name: str, items: list[Object]) -> None:
    (folder / "manifests").mkdir(exist_ok=True)
    (folder / "draft").write_text("\n".join(map(json.dumps, items)))
    (folder / "draft").rename(folder / "manifests" / f"{name}.json")


def cpu_once_idle(server: Process) -> float:
    for _ in range(600):
        before = server.cpu_seconds()
        time.sleep(0.3)
        if server.cpu_seconds() - before < 0.01:
            break
    return server.cpu_seconds()


def replicas(folder: Path, count: int, policy: str) -> dict[str, float]:
    members = objects.stateful_set("a", "db", count, podManagementPolicy=policy)
    write(folder, "all", [objects.service("a", "db", selector={"app": "db"}), members])
    with servers.start_with_corefile("Rollcall", folder, CLUSTER) as server:
        server.wait_until_answering(f"db-{count - 1}.db.a.svc.cluster.local")
        return {f"{policy} replicas": cpu_once_idle(server)}


def rollout(folder: Path, count: int) -> dict[str, float]:
    """No Service selects the pods until it is over, so that the slice controller's work does not count."""

    def save(version: str) -> None:
        strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        deployment = objects.workload("Deployment", "a", "web", count, strategy=strategy)
        deployment["spec"]["template"]["metadata"]["labels"]["version"] = version
        write(folder, "all", [deployment, objects.service("a", version, "")])

    save("old")
    with servers.start_with_corefile("Rollcall", folder, CLUSTER) as server:
        server.wait_until_answering("old.a.svc.cluster.local")
        started = cpu_once_idle(server)
        save("new")
        server.wait_until_answering("new.a.svc.cluster.local")
        seconds = cpu_once_idle(server) - started
        write(folder, "more", [objects.service("a", f"{v}-pods", selector={"version": v}) for v in ("old", "new")])
        server.wait_until_answering("new-pods.a.svc.cluster.local")
        cpu_once_idle(server)
        assert not servers.has_address(server.port, "old-pods.a.svc.cluster.local"), "the rollout has not ended"
        return {"A Deployment rolled one pod at a time": seconds}


def assisted_steps(folder: Path, count: int, guard: str) -> dict[str, float]:
    def save(image: str) -> None:
        item = objects.stateful_set("a", "db", count, image, podManagementPolicy="Parallel")
        write(folder, "all", [objects.assisted(item, drain_guard=guard), objects.service("a", image, "")])

    save("old")
    body = CLUSTER.replace("}", "member_ttl 0\nmember_negative_ttl 0\n}")
    with servers.start_with_corefile("Rollcall", folder, body) as server:
        server.wait_until_answering("old.a.svc.cluster.local")
        cpu_once_idle(server)
        save("new")
        server.wait_for_log("is terminating", 3, 120)
        started = server.cpu_seconds()
        server.wait_for_log("is terminating", 13, 120)
        return {f"Ten steps of an assisted rollout, with drain-guard {guard}": server.cpu_seconds() - started}


def pairs(folder: Path, count: int) -> dict[str, float]:
    items = [objects.service("a", f"s{i}", selector={"app": f"s{i}"}) for i in range(count)]
    write(folder, "all", items + [objects.workload("Deployment", "a", f"s{i}", 1) for i in range(count)])
    with servers.start_with_corefile("Rollcall", folder, CLUSTER) as server:
        server.wait_until_answering(f"s{count - 1}.a.svc.cluster.local")
        started = cpu_once_idle(server)
        write(folder, "more", [objects.service("a", "more", "")])
        server.wait_until_answering("more.a.svc.cluster.local")
        return {"Service and Deployment pairs": started, "Adding a Service to those": cpu_once_idle(server) - started}


def faulty_pairs(folder: Path, count: int) -> dict[str, float]:
    """Each Service selects nothing, and each set names a Service that is missing."""
    items = [objects.service("a", f"s{i}", selector={"app": f"none{i}"}) for i in range(count)]
    write(folder, "all", items + [objects.stateful_set("a", f"db{i}", 1) for i in range(count)])
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([servers.PROGRAMS["Rollcall"], "check", folder / "manifests"], capture_output=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {"`check` on pairs that do not match": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime}


def hosts(folder: Path, count: int) -> dict[str, float]:
    (folder / "hosts").write_text("".join(f"10.{i >> 16}.{i >> 8 & 255}.{i & 255} one\n" for i in range(count)))
    with servers.start_with_corefile("Rollcall", folder, "hosts hosts") as server:
        server.wait_until_answering("one")
        return {"Lines of a hosts file, all with one name": server.cpu_seconds()}


def idle_files(folder: Path, count: int) -> dict[str, float]:
    for i in range(count):
        write(folder, f"s{i}", [objects.service("a", f"s{i}", "")])
    with servers.start_with_corefile("Rollcall", folder, CLUSTER) as server:
        server.wait_until_answering("s0.a.svc.cluster.local")
        before = cpu_once_idle(server)
        time.sleep(IDLE_SECONDS)
        return {f"Manifest files, idle for {IDLE_SECONDS} s": server.cpu_seconds() - before}


def forward_blocks() -> Figures:
    with tempfile.TemporaryDirectory() as name:
        port, corefile = free_port(), Path(name, "Corefile")
        blocks = [f"z{i}:{port} {{\nbind 127.0.0.1\nforward . 127.0.0.1:{port + 1}\n}}\n" for i in range(10_000)]
        corefile.write_text("".join(blocks) + f".:{port} {{\nbind 127.0.0.1\nhosts {{\n192.0.2.1 one\n}}\n}}\n")
        with servers.Contestant("Rollcall", port, [servers.PROGRAMS["Rollcall"], "-conf", corefile], Path(name)) as own:
            own.wait_until_answering("one")
            sizes = {"address space": [own.memory_mib("VmPeak")], "resident": [own.memory_mib("VmHWM")]}
            return Figures("10,000 forward blocks", "MiB", sizes)


def ordered_start(plane: ControlPlane, count: int) -> float:
    """The server's CPU seconds, with the controller against a real API server."""
    ns = f"ordered-{count}"
    plane.api.create(objects.namespace(ns))
    plane.api.create(objects.service(ns, "db", selector={"app": "db"}))
    with servers.start_for_cluster("Rollcall", plane, option="controllers statefulset") as server:
        server.wait_for_log("controller: active", timeout=60)
        before = server.cpu_seconds("cluster")
        plane.api.create(objects.stateful_set(ns, "db", count))
        wait_for(lambda: servers.has_address(server.port, f"db-{count - 1}.db.{ns}.svc.cluster.local"), "", 900, 0.5)
        return server.cpu_seconds("cluster") - before


def at_two_sizes(cases: list[tuple[Callable[[Path, int], dict[str, float]], int]]) -> Iterator[Figures]:
    """Runs each case at its size and at ten times that. A ratio above 10 means that the cost outgrows the input."""
    figures: dict[str, Figures] = {}
    for measure, size in cases:
        for count in (10 * size, size):
            with tempfile.TemporaryDirectory() as folder:
                for title, seconds in measure(Path(folder), count).items():
                    figures.setdefault(title, Figures(title, "CPU seconds")).add(f"{count:,}", seconds)
    yield from figures.values()


def run(_: Namespace) -> Iterator[Figures]:
    cases: list[tuple[Callable[[Path, int], dict[str, float]], int]] = [
        (functools.partial(replicas, policy="OrderedReady"), 2000),
        (functools.partial(replicas, policy="Parallel"), 2000),
        (rollout, 1000),
        (functools.partial(assisted_steps, guard="false"), 200),
        (functools.partial(assisted_steps, guard="true"), 200),
        (pairs, 1000),
        (faulty_pairs, 1000),
        (hosts, 100_000),
        (idle_files, 1000),
    ]
    yield from at_two_sizes(cases)
    yield forward_blocks()
    with ControlPlane() as plane, Kubelet(plane.api):
        costs = {f"{count:,}": [ordered_start(plane, count)] for count in (100, 1000)}
    yield Figures("OrderedReady replicas on a real API server", "CPU seconds", dict(reversed(costs.items())))
