"""External names: from the cache, and from an upstream."""

import contextlib
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from bench import servers, workload
from bench.measure import PER_CPU, Figures, interleave, per_cpu_second, send_load
from bench.servers import Contestant


@contextlib.contextmanager
def forwarders(folder: Path, upstream: Contestant, tcp: bool, tls: bool = False) -> Iterator[list[Contestant]]:
    option = f"tls {folder}/tls.crt\ntls_servername {servers.TLS_NAME}" if tls else "force_tcp" if tcp else ""
    body = f"forward . {'tls://' if tls else ''}127.0.0.1:{upstream.port} {{\nmax_concurrent 1000\n{option}\n}}\n"
    body += "errors\nprometheus METRICS\ncache 3600\nloadbalance"
    with contextlib.ExitStack() as stack:
        started = [
            stack.enter_context(servers.start_with_corefile(each, folder, body)) for each in servers.ALL_PROGRAMS
        ]
        started.append(stack.enter_context(servers.start_unbound(folder, upstream.port, tcp=tcp, tls=tls)))
        started.append(stack.enter_context(servers.start_dnsdist(folder, upstream.port, tcp, tls)))
        if not tcp and servers.dnsdist_can_randomise():
            started.append(stack.enter_context(servers.start_dnsdist(folder, upstream.port, tcp, random=True)))
        for server in started:
            server.wait_until_answering("a.example")
        yield started


def run(options: Namespace) -> Iterator[Figures]:
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        workload.write_zone(folder / "example.zone", "example", iter(["*.example. 3600 A 192.0.2.1"]))
        upstream = stack.enter_context(servers.start_knot(folder, ["example"], str(servers.LOAD_CORE)))
        upstream.wait_until_answering("a.example")

        def questions(count: int) -> Path:
            return workload.write_questions(
                folder / f"{count}.tsv", ([f"host-{i}.example.", "A", "NOERROR", "192.0.2.1"] for i in range(count))
            )

        def compare(title: str, who: list[Contestant], asked: Path, *flags: str) -> Figures:
            return interleave(
                Figures(title, PER_CPU),
                who,
                options.rounds,
                lambda each: per_cpu_second(each, asked, options.seconds, *flags),
            )

        popular, unique = questions(2000), questions(300_000)
        with forwarders(folder, upstream, tcp=False) as contestants, servers.start_echo(folder) as echo:
            for server in contestants:
                send_load(server, popular, 1.5)
            yield compare("Cache hits", [*contestants, echo], popular)
            yield compare("Forwarded misses", contestants, unique)
            yield compare("Forwarded misses, one at a time", contestants, unique, "sockets=1", "window=1")
        with forwarders(folder, upstream, tcp=True) as contestants:
            yield compare("Forwarded misses, over TCP", contestants, unique)
        secure = stack.enter_context(servers.start_tls_upstream(folder))
        with forwarders(folder, secure, tcp=True, tls=True) as contestants:
            yield compare("Forwarded misses, over TLS", contestants, unique)
