import argparse
from pathlib import Path

from bench import forwarding, plot, readiness, scale, servers, serving

SUITES = {
    "serving": serving.run,
    "forwarding": forwarding.run,
    "readiness": readiness.run,
    "extremes": scale.extremes,
    "pods": scale.pods,
}


def main() -> None:
    parser = argparse.ArgumentParser("tools/benchmark", description="Measures Rollcall beside its peers.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--services", type=int, default=10_000, help="with 15 endpoints each (default: 10000)")
    parser.add_argument("--rounds", type=int, default=5, help="figures are medians of these (default: 5)")
    parser.add_argument("--seconds", type=float, default=2, help="of load in each round (default: 2)")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the comparisons with CoreDNS here, as SVG")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}")

    print("; ".join(servers.versions()), end="\n\n", flush=True)
    compared = []
    for name in options.suites or SUITES:
        for figures in SUITES[name](options):
            print(figures, flush=True)
            compared += [figures] if "CoreDNS" in figures.rounds else []
    if options.plot:
        options.plot.write_text(plot.draw(compared))


main()
