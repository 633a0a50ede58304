"""Answering for a large cluster."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator

from bench import servers, workload
from bench.measure import Figures, interleave, per_cpu_second
from rig.control_plane import ControlPlane


def run(options: Namespace) -> Iterator[Figures]:
    with ControlPlane() as plane, contextlib.ExitStack() as stack:
        folder = plane.folder
        services = workload.prepare(plane.api, folder, options.services)
        mix, probe = folder / "mix.tsv", services[-2].host(0)

        body = servers.cluster_corefile(plane.kubeconfig())
        watchers = [stack.enter_context(servers.start_with_corefile(name, folder, body)) for name in servers.PROGRAMS]
        static = [
            stack.enter_context(servers.start_knot(folder, servers.ZONES)),
            stack.enter_context(servers.start_nsd(folder)),
        ]
        echo = stack.enter_context(servers.start_echo(folder))
        for server in watchers + static:
            server.wait_until_answering(probe)

        yield interleave(
            Figures("UDP", "answers per CPU-second"),
            [*watchers, *static, echo],
            options.rounds,
            lambda server: per_cpu_second(server, mix, options.seconds),
        )
        yield Figures("Peak memory", "MiB", {server.name: [server.memory_mib("VmHWM")] for server in watchers})
