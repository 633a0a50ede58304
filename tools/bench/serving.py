"""Answering for a large cluster at rest."""

import contextlib
import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from bench import servers, workload
from bench.changes import metrics
from bench.measure import PER_CPU, Figures, interleave, per_cpu_second, send_load
from bench.servers import Contestant
from rig.processes import wait_for


def start_times(options: Namespace, cluster: workload.Cluster) -> Figures:
    figures = Figures("Start to first right answer", "s")
    saving = f"state_dir {cluster.plane.folder}/state"
    with servers.start_for_cluster("Rollcall", cluster.plane, option=saving):
        wait_for((cluster.plane.folder / "state/objects.state").exists, "the state to be saved", 60)
    for _ in range(servers.rounds_of_restarts(options.rounds)):
        with servers.start_for_cluster("Rollcall", cluster.plane, option=saving) as server:
            figures.add("from saved state", server.wait_until_answering(cluster.probe))
        for name in servers.PROGRAMS:
            with servers.start_for_cluster(name, cluster.plane) as server:
                figures.add(name, server.wait_until_answering(cluster.probe))
    return figures


def speeds(options: Namespace, mix: Path, contestants: list[Contestant]) -> Iterator[Figures]:
    ours, coredns, *previous, knot, nsd, _ = contestants

    def compare(title: str, who: list[Contestant], flags: list[str]) -> Figures:
        return interleave(
            Figures(title, PER_CPU),
            who,
            options.rounds,
            lambda server: per_cpu_second(server, mix, options.seconds, *flags),
        )

    yield compare("UDP", contestants, [])
    yield compare("UDP, one query at a time from 32 sockets", contestants, ["sockets=32", "window=1"])
    yield compare("UDP with EDNS", [ours, knot, nsd], ["edns"])
    yield compare("TCP, pipelined", [ours, coredns, *previous, knot], ["tcp", "sockets=16", "window=16"])
    yield compare("TCP, one query at a time", [ours, coredns, *previous, knot], ["tcp", "sockets=64", "window=1"])

    rate = int(send_load(coredns, mix, options.seconds)["right"] / options.seconds / 2)
    figures = Figures(f"p99 latency at {rate:,} a second, half of CoreDNS's capacity", "ms")
    yield interleave(
        figures,
        [ours, coredns],
        options.rounds,
        lambda server: send_load(server, mix, options.seconds, f"rate={rate}")["p99"] * 1000,
    )


def popular_questions(options: Namespace, cluster: workload.Cluster, ours: Contestant) -> Figures:
    """This is CoreDNS's best case: its cache holds every question. kubeadm turns that cache off for cluster names."""
    popular = cluster.mix.with_name("popular.tsv")
    popular.write_text("".join(cluster.mix.read_text().splitlines(keepends=True)[:5000]))
    with servers.start_for_cluster("CoreDNS", cluster.plane, caches_cluster_names=True) as coredns:
        coredns.wait_until_answering(cluster.probe)
        with servers.off_the_server_core(cluster.plane):
            send_load(coredns, popular, 1)
            return interleave(
                Figures("UDP, 5,000 questions that CoreDNS caches", PER_CPU),
                [ours, coredns],
                options.rounds,
                lambda server: per_cpu_second(server, popular, options.seconds),
            )


def logging(options: Namespace, cluster: workload.Cluster, quiet: Contestant) -> Iterator[Figures]:
    with servers.start_for_cluster("Rollcall", cluster.plane, "log") as server:
        server.name = "with log"
        server.wait_until_answering(cluster.probe)
        with servers.off_the_server_core(cluster.plane):
            yield interleave(
                Figures("UDP, logging every query to a file", PER_CPU),
                [server, quiet],
                options.rounds,
                lambda each: per_cpu_second(each, cluster.mix, options.seconds),
            )
        answered = sum(map(float, re.findall(r"coredns_dns_responses_total{.*} (.*)", metrics(server))))
        server.terminate()
        with server.log_path.open() as lines:
            logged = sum(" IN " in line for line in lines)
        server.log_path.unlink()
        yield Figures("The same, in all", "queries", {"logged": [logged], "answered": [answered]})


def two_workers(options: Namespace, cluster: workload.Cluster) -> Figures:
    figures = Figures("Throughput with the server on both cores, which it shares with the load", "answers a second")
    cores = f"{servers.SERVER_CORE},{servers.LOAD_CORE}"
    with (
        servers.start_for_cluster("Rollcall", cluster.plane, "multisocket 2", cores) as two,
        servers.start_for_cluster("Rollcall", cluster.plane, "multisocket 1", cores) as one,
    ):
        two.name, one.name = "2 workers", "1 worker"
        for server in (two, one):
            server.wait_until_answering(cluster.probe)
        seconds: float = options.seconds
        return interleave(
            figures,
            [two, one],
            options.rounds,
            lambda server: send_load(server, cluster.mix, seconds)["right"] / seconds,
        )


def run(options: Namespace, cluster: workload.Cluster) -> Iterator[Figures]:
    plane = cluster.plane
    yield start_times(options, cluster)
    with contextlib.ExitStack() as stack:
        watchers = [stack.enter_context(servers.start_for_cluster(name, plane)) for name in servers.ALL_PROGRAMS]
        static = [stack.enter_context(servers.start_knot(plane.folder))]
        static.append(stack.enter_context(servers.start_nsd(plane.folder)))
        for server in (*watchers, *static):
            server.wait_until_answering(cluster.probe)
        echo = stack.enter_context(servers.start_echo(plane.folder))
        with servers.off_the_server_core(plane):
            yield from speeds(options, cluster.mix, [*watchers, *static, echo])
        yield popular_questions(options, cluster, watchers[0])
        yield from logging(options, cluster, watchers[0])
        yield Figures("Peak memory", "MiB", {server.name: [server.memory_mib("VmHWM")] for server in watchers})
    yield two_workers(options, cluster)
