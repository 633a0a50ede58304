"""Outside names: from the cache, and from an upstream."""

import contextlib
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from bench import servers, workload
from bench.measure import PER_CPU, Figures, interleave, per_cpu_second, send_load


def run(options: Namespace) -> Iterator[Figures]:
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        workload.write_zone(folder / "example.zone", "example", iter(["*.example. 3600 A 192.0.2.1"]))
        upstream = stack.enter_context(servers.start_knot(folder, ["example"], str(servers.LOAD_CORE)))
        upstream.wait_until_answering("a.example")
        body = f"forward . 127.0.0.1:{upstream.port} {{\nmax_concurrent 1000\n}}\n"
        body += "errors\nprometheus METRICS\ncache 3600\nloadbalance"
        forwarders = [stack.enter_context(servers.start_with_corefile(each, folder, body)) for each in servers.PROGRAMS]
        unbound = stack.enter_context(servers.start_unbound(folder, upstream.port))

        def questions(count: int) -> Path:
            return workload.write_questions(
                folder / f"{count}.tsv", ([f"host-{i}.example.", "A", "NOERROR", "192.0.2.1"] for i in range(count))
            )

        popular, unique = questions(2000), questions(300_000)
        for server in (*forwarders, unbound):
            server.wait_until_answering("a.example")
            send_load(server, popular, 1.5)
        yield interleave(
            Figures("Cache hits", PER_CPU),
            [*forwarders, unbound, stack.enter_context(servers.start_echo(folder))],
            options.rounds,
            lambda server: per_cpu_second(server, popular, options.seconds),
        )
        yield interleave(
            Figures("Forwarded misses", PER_CPU),
            forwarders,
            options.rounds,
            lambda server: per_cpu_second(server, unique, options.seconds),
        )
