import argparse

from bench import readiness, servers, serving

SUITES = {"serving": serving.run, "readiness": readiness.run}


def main() -> None:
    parser = argparse.ArgumentParser("tools/benchmark", description="Measures Rollcall beside its peers.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--services", type=int, default=10_000, help="with 15 endpoints each (default: 10000)")
    parser.add_argument("--rounds", type=int, default=5, help="figures are medians of these (default: 5)")
    parser.add_argument("--seconds", type=float, default=2, help="of load in each round (default: 2)")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}")

    print("; ".join(servers.versions()), end="\n\n", flush=True)
    for name in options.suites or SUITES:
        for figures in SUITES[name](options):
            print(figures, flush=True)


main()
