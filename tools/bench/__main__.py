import argparse
import contextlib
import functools
import os
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import (
    autopath,
    changes,
    checking,
    commands,
    comparing,
    databases,
    fleet,
    forwarding,
    growth,
    jobs,
    node,
    plot,
    readiness,
    rollouts,
    scale,
    servers,
    serving,
    sidecars,
    tenants,
    workload,
)
from bench.measure import Figures

ON_THEIR_OWN = {
    "forwarding": forwarding.run,
    "readiness": readiness.run,
    "rollouts": rollouts.run,
    "databases": databases.run,
    "extremes": scale.extremes,
    "large": scale.large_services,
    "growth": growth.run,
    "commands": commands.run,
    "checking": checking.run,
    "sidecars": sidecars.run,
    "jobs": jobs.run,
    "waiters": jobs.run_waiters,
}
# These share the large cluster, which takes minutes to load. `pods` adds to it, so it comes last.
ON_THE_CLUSTER = {
    "serving": serving.run,
    "changes": changes.run,
    "comparing": comparing.run,
    "node": node.run,
    "hits": node.hits,
    "autopath": autopath.run,
    "fleet": fleet.run,
    "tenants": tenants.run,
    "pods": scale.pods,
}
SUITES = [*ON_THEIR_OWN, *ON_THE_CLUSTER]
VARIABLES = (
    "The variables COREDNS and DNSDIST name those programs. PREVIOUS_RELEASE names an earlier Rollcall, "
    "which the suites serving, forwarding and hits then measure in the same run."
)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tools/benchmark", description="Measures Rollcall beside its peers.", epilog=VARIABLES
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--services", type=int, default=10_000, help="with 15 endpoints each (default: 10000)")
    parser.add_argument("--rounds", type=int, default=35, help="figures are medians of these (default: 35)")
    parser.add_argument("--seconds", type=float, default=0.4, help="of load in each round (default: 0.4)")
    parser.add_argument("--jobs", type=int, default=200, help="that start at once (default: 200)")
    parser.add_argument("--ranks", type=int, nargs="+", default=[4096, 10_000], help="of a Job (default: 4096 10000)")
    parser.add_argument("--waiters", type=int, default=1000, help="that run `peers` at once (default: 1000)")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the comparisons with peers here, as SVG")
    parser.add_argument("--headline", type=Path, metavar="FILE", help="draw the README's picture here")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}")
    return options


def measure(options: argparse.Namespace, cluster: Callable[[], workload.Cluster]) -> Iterator[Figures]:
    for name in filter((options.suites or SUITES).count, SUITES):
        yield from ON_THEIR_OWN[name](options) if name in ON_THEIR_OWN else ON_THE_CLUSTER[name](options, cluster())


def main() -> None:
    options = parse_options()
    if "ISOLATED" not in os.environ:
        sys.exit("the benchmark needs private network and mount namespaces")
    # The servers are in sessions of their own, so only unwinding ends them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))

    print("; ".join(servers.versions()), end="\n\n", flush=True)
    compared = []
    with contextlib.ExitStack() as stack:
        cluster = functools.cache(lambda: stack.enter_context(workload.large_cluster(options.services)))
        for figures in measure(options, cluster):
            print(figures, flush=True)
            compared += [figures] if {"CoreDNS", "Knot"} & set(figures.rounds) else []
            if options.plot:
                options.plot.write_text(plot.draw(compared))
            if options.headline:
                options.headline.write_text(plot.draw_headline(compared))


main()
