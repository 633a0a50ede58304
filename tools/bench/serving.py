"""Answering for a large cluster, while it rests and while it changes."""

import contextlib
import os
import re
import time
import urllib.request
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import servers, workload
from bench.measure import PER_CPU, Figures, interleave, per_cpu_second, send_load
from bench.servers import Contestant
from rig import objects
from rig.control_plane import ControlPlane
from rig.processes import wait_for

CHANGES_PER_SECOND = 500
CHANGES_PER_EVENT = 5


def churn(plane: ControlPlane, services: list[workload.Service], seconds: float) -> float:
    """Flips the readiness of endpoints that no question asks about. Returns the changes a second that it reached."""

    def flip(turn: int) -> None:
        time.sleep(max(0.0, start + turn * CHANGES_PER_EVENT / CHANGES_PER_SECOND - time.monotonic()))
        endpoints = [
            objects.endpoint(f"10.250.{turn % 200}.{i}", ready=(turn // 200 + flips) % 2 == 0)
            for i in range(CHANGES_PER_EVENT)
        ]
        service = services[turn % 200 * 2 + 1]
        plane.api.patch("EndpointSlice", service.space, service.name, {"endpoints": service.endpoints() + endpoints})

    start, flips, turns = time.monotonic(), time.monotonic_ns(), int(seconds * CHANGES_PER_SECOND / CHANGES_PER_EVENT)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(flip, range(turns)))
    return turns * CHANGES_PER_EVENT / (time.monotonic() - start)


def update_delay_p99(server: Contestant) -> float:
    """The upper bound of the histogram's bucket, in ms."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{server.port + 1}/metrics"
    ) as page:
        buckets = re.findall(r'rollcall_update_delay_seconds_bucket{le="(.*)"} (.*)', page.read().decode())
    return next(float(bound) * 1000 for bound, count in buckets if float(count) >= 0.99 * float(buckets[-1][1]))


def speeds(options: Namespace, plane: ControlPlane, contestants: list[Contestant]) -> Iterator[Figures]:
    mix = plane.folder / "mix.tsv"
    ours, coredns, knot, nsd, _ = contestants

    def compare(title: str, who: list[Contestant], flags: list[str]) -> Figures:
        return interleave(
            Figures(title, PER_CPU),
            who,
            options.rounds,
            lambda server: per_cpu_second(server, mix, options.seconds, *flags),
        )

    yield compare("UDP", contestants, [])
    yield compare("UDP with EDNS", [ours, knot, nsd], ["edns"])
    yield compare("TCP, pipelined", [ours, coredns, knot], ["tcp", "sockets=16", "window=16"])
    yield compare("TCP, one query at a time", [ours, coredns, knot], ["tcp", "sockets=64", "window=1"])

    rate = int(send_load(coredns, mix, options.seconds)["right"] / options.seconds / 2)
    figures = Figures(f"p99 latency at {rate:,} a second, half of CoreDNS's capacity", "ms")
    yield interleave(
        figures,
        [ours, coredns],
        options.rounds,
        lambda server: send_load(server, mix, options.seconds, f"rate={rate}")["p99"] * 1000,
    )


def under_change(
    options: Namespace, plane: ControlPlane, ours: Contestant, services: list[workload.Service]
) -> Iterator[Figures]:
    mix = plane.folder / "mix.tsv"
    workers, reached = Figures("Query workers' speed", PER_CPU), Figures("Endpoint changes made meanwhile", "a second")
    for _ in range(options.rounds):
        with ThreadPoolExecutor() as pool:
            changes = pool.submit(churn, plane, services, options.seconds + 1)
            workers.add("under change", per_cpu_second(ours, mix, options.seconds, threads="dns-"))
            reached.add("reached", changes.result())
        workers.add("at rest", per_cpu_second(ours, mix, options.seconds, threads="dns-"))
    yield from (workers, reached)


def update_delay(plane: ControlPlane, services: list[workload.Service]) -> float:
    with servers.start_for_cluster("Rollcall", plane) as server:
        server.wait_until_answering(services[-2].host(0))
        churn(plane, services, 4)
        return update_delay_p99(server)


def two_workers(options: Namespace, plane: ControlPlane, probe: str) -> Figures:
    figures = Figures("Throughput with the server on both cores, which it shares with the load", "answers a second")
    for count in (2, 1):
        with servers.start_for_cluster(
            "Rollcall", plane, f"multisocket {count}", cores=f"{servers.SERVER_CORE},{servers.LOAD_CORE}"
        ) as server:
            server.wait_until_answering(probe)
            for _ in range(options.rounds):
                figures.add(
                    f"{count} worker{'s' * (count - 1)}", send_load(server, plane.folder / "mix.tsv", 1)["right"]
                )
    return figures


def run(options: Namespace) -> Iterator[Figures]:
    with ControlPlane() as plane, contextlib.ExitStack() as stack:
        services = [workload.Service(number) for number in range(options.services)]
        tenth = services[: max(400, len(services) // 10)]
        workload.load(plane.api, tenth)
        small_delay = update_delay(plane, tenth)
        workload.load(plane.api, services[len(tenth) :])
        workload.write_files(plane.folder, services)
        probe = services[-2].host(0)
        delays = {
            f"{len(services):,} Services": [update_delay(plane, services)],
            f"{len(tenth):,} Services": [small_delay],
        }
        yield Figures("Event read to answer visible, p99 at most", "ms", delays)
        yield two_workers(options, plane, probe)

        starts, watchers = Figures("Start to first right answer", "s"), []
        for name in servers.PROGRAMS:
            watchers.append(stack.enter_context(servers.start_for_cluster(name, plane)))
            starts.add(name, watchers[-1].wait_until_answering(probe))
        yield starts
        static = [stack.enter_context(servers.start_knot(plane.folder))]
        static.append(stack.enter_context(servers.start_nsd(plane.folder)))
        for server in static:
            server.wait_until_answering(probe)

        # The API server's own work must not be charged to the server's core.
        for thread in os.listdir(f"/proc/{plane.api_server.child.pid}/task"):
            os.sched_setaffinity(int(thread), {servers.LOAD_CORE})
        yield from speeds(options, plane, [*watchers, *static, stack.enter_context(servers.start_echo(plane.folder))])
        yield Figures("Peak memory", "MiB", {server.name: [server.memory_mib("VmHWM")] for server in watchers})
        ours = watchers[0]
        watchers[1].kill()
        yield from under_change(options, plane, ours, services)

        before = ours.memory_mib("VmHWM")
        ours.pause()
        plane.api_server.kill()  # Or the event below would reach it through the old watch.
        plane.start_api_server()
        plane.api.create(
            objects.endpoint_slice(
                services[0].space, services[0].name, [objects.endpoint("10.251.0.1", "late")], "late"
            )
        )
        plane.compact_history()
        ours.resume()
        wait_for(lambda: servers.has_address(ours.port, f"late.{services[0].domain}"), "the relist", 60)
        yield Figures("Peak memory around a relist", "MiB", {"after": [ours.memory_mib("VmHWM")], "before": [before]})
