"""How soon the names of Indexed Jobs follow their pods, beside StatefulSets', and what `peers` costs at that size."""

import contextlib
import ipaddress
import re
import time
import urllib.request
from argparse import Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import servers, workload
from bench.measure import Figures
from rig import objects
from rig.api import Object
from rig.control_plane import ControlPlane
from rig.kubelet import pod_status
from rig.processes import Process, wait_for

MakePod = Callable[[str, str, int], Object]
KINDS: dict[str, MakePod] = {"Job": objects.rank, "StatefulSet": objects.member}


def start_server(plane: ControlPlane) -> servers.Contestant:
    server = servers.start_for_cluster("Rollcall", plane)
    server.wait_until_answering("kubernetes.default.svc.cluster.local")
    return server


def create(plane: ControlPlane, ns: str, make_pod: MakePod, owners: list[str], size: int) -> list[Object]:
    plane.api.create(objects.namespace(ns))
    workload.create_all(plane.api, (objects.service(ns, owner, selector={"app": owner}) for owner in owners))
    pods = [make_pod(ns, owner, i) for owner in owners for i in range(size)]
    workload.create_all(plane.api, pods)
    return pods


def turn_ready(plane: ControlPlane, server: servers.Contestant, pods: list[Object]) -> tuple[float, float]:
    """Returns the 99th percentile of the delays to the names in ms, and when the API server accepted the last pod."""

    def one(i: int) -> tuple[float, float]:
        meta, spec = pods[i]["metadata"], pods[i]["spec"]
        address = str(ipaddress.IPv4Address("10.70.0.1") + i)
        plane.api.patch("Pod", meta["namespace"], f"{meta['name']}/status", pod_status(address, True))
        accepted = time.monotonic()
        name = f"{spec['hostname']}.{spec['subdomain']}.{meta['namespace']}.svc.cluster.local"
        wait_for(lambda: servers.has_address(server.port, name), name, 120, 0.001)
        return (time.monotonic() - accepted) * 1000, accepted

    with ThreadPoolExecutor(8) as pool:
        delays, times = zip(*pool.map(one, range(len(pods))), strict=True)
    return sorted(delays)[len(pods) * 99 // 100], max(times)


@contextlib.contextmanager
def waiting(plane: ControlPlane, port: int, ns: str, ranks: int, count: int) -> Iterator[Callable[[], float]]:
    """Starts `count` waiters. Yields a function that waits for their lists, and returns when the last was written."""
    command = [servers.PROGRAMS["Rollcall"], "peers", f"train.{ns}.svc.cluster.local", f"--server=127.0.0.1:{port}"]
    command += [f"--min={ranks}", f"--replicas={ranks}", "--timeout=1h"]
    lists = [plane.folder / f"{ns}-{i}.list" for i in range(count)]
    offset = time.monotonic() - time.time()

    def finish() -> float:
        for waiter, path in zip(waiters, lists, strict=True):
            assert waiter.child.wait() == 0 and len(path.read_text().split()) == ranks, waiter.log
        return max(path.stat().st_mtime for path in lists) + offset

    with contextlib.ExitStack() as stack:
        waiters = [
            stack.enter_context(Process([*command, f"--output={path}"], path.with_suffix(".log"))) for path in lists
        ]
        yield finish


def settled_memory(plane: ControlPlane) -> float:
    """The memory in bytes of a server that has just listed the cluster."""
    with start_server(plane) as server:
        time.sleep(2)  # It returns the memory of the lists.
        return server.memory_mib("RssAnon") * 2**20


def wait_for_slices(plane: ControlPlane, ns: str, count: int) -> None:
    def ready() -> int:
        slices = plane.api.items("EndpointSlice", ns)
        return sum(endpoint["conditions"]["ready"] for each in slices for endpoint in each.get("endpoints") or [])

    wait_for(lambda: ready() == count, "the EndpointSlice controller", 900, 2)


def many_jobs(plane: ControlPlane, count: int) -> Figures:
    figures = Figures(f"{count} workloads start at once, from readiness to name, p99", "ms")
    for kind, make_pod in KINDS.items():
        ns = f"many-{kind.lower()}"
        with start_server(plane) as server:
            pods = create(plane, ns, make_pod, [f"train{i}" for i in range(count)], 1)
            figures.add(kind, turn_ready(plane, server, pods)[0])
        wait_for_slices(plane, ns, count)
    return figures


def one_large_job(plane: ControlPlane, ranks: int) -> Iterator[Figures]:
    delays = Figures(f"One workload of {ranks} pods, from readiness to name, p99", "ms")
    listing = Figures(f"peers --min {ranks}, from the last pod to the list", "s")
    memory = Figures(f"Memory for each of {ranks} further pods", "bytes")
    for kind, make_pod in KINDS.items():
        ns, before = f"large-{kind.lower()}-{ranks}", settled_memory(plane)
        pods = create(plane, ns, make_pod, ["train"], ranks)
        with start_server(plane) as server, waiting(plane, server.port, ns, ranks, 1) as finish:
            delay, last = turn_ready(plane, server, pods)
            delays.add(kind, delay)
            listing.add(kind, finish() - last)
        wait_for_slices(plane, ns, ranks)
        memory.add(kind, (settled_memory(plane) - before) / ranks)
    yield from (delays, listing, memory)


def queries_answered(server: servers.Contestant) -> float:
    with urllib.request.urlopen(f"http://127.0.0.1:{server.port + 1}/metrics") as reply:
        return sum(map(float, re.findall(r"^coredns_dns_requests_total\S* (\S+)", reply.read().decode(), re.MULTILINE)))


def many_waiters(plane: ControlPlane, count: int) -> Iterator[Figures]:
    seconds = Figures(f"{count} ranks wait for each other, from the last pod to the last list", "s")
    queries = Figures(f"{count} ranks wait for each other, queries", "for each waiter")
    pods = create(plane, "waiters", objects.rank, ["train"], count)
    # A second server tells when each name resolves, so that the first counts only the waiters' queries.
    with start_server(plane) as server, start_server(plane) as witness:
        before = queries_answered(server)
        with waiting(plane, server.port, "waiters", count, count) as finish:
            _, last = turn_ready(plane, witness, pods)
            seconds.add("Rollcall", finish() - last)
        queries.add("Rollcall", (queries_answered(server) - before) / count)
    yield from (seconds, queries)


def run(options: Namespace) -> Iterator[Figures]:
    with ControlPlane() as plane:
        plane.api.create(objects.make("Node", "", "node"))
        with plane.start_controllers("endpointslice", throttled=True):
            yield many_jobs(plane, options.jobs)
            for ranks in options.ranks:
                yield from one_large_job(plane, ranks)


def run_waiters(options: Namespace) -> Iterator[Figures]:
    with ControlPlane() as plane:
        yield from many_waiters(plane, options.waiters)
