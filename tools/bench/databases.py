"""The Redis and Patroni recipes, written to through a rollout and through a drain of the primary: under assist, and
under the built-in RollingUpdate with a plain PodDisruptionBudget. Both keep the recipe's preStop hook."""

import itertools
from argparse import Namespace
from collections.abc import Iterator

from bench import servers
from bench.measure import Figures
from rig.processes import wait_for
from rig.recipes import PATIENCE, Patroni, Recipe, Redis, Writer, cluster

STRATEGIES = ("assist", "RollingUpdate")


def measure(database: Recipe, disruption: str) -> dict[str, float]:
    primary = database.wait_until_settled()
    before = database.failovers()
    with Writer(database) as writer:
        if disruption == "a rollout":
            database.roll()
        else:
            database.drain(primary)
    return {
        "writes acknowledged": len(writer.acknowledged),
        "acknowledged writes lost": writer.lost(),
        "failovers": database.failovers() - before,
        "longest pause in writes, s": writer.longest_pause(),
        "s": writer.times[-1] - writer.times[0],
    }


def compare(database: Recipe, strategy: str, figures: dict[tuple[str, str], Figures]) -> None:
    database.wait_until_settled()
    if strategy != "assist":
        database.use_rolling_update()
    for disruption in ("a drain of the primary", "a rollout"):
        title = f"{type(database).__name__}, {disruption}"
        for unit, value in measure(database, disruption).items():
            figures.setdefault((title, unit), Figures(title, unit)).add(strategy, value)
    database.change(replicas=0)
    wait_for(lambda: not database.pods(), "the pods to end", PATIENCE, 1)


def run(options: Namespace) -> Iterator[Figures]:
    figures: dict[tuple[str, str], Figures] = {}
    cases = itertools.product(range(servers.rounds_of_restarts(options.rounds)), (Redis, Patroni), STRATEGIES)
    with cluster() as kubelet:
        for number, (_, recipe, strategy) in enumerate(cases):
            compare(recipe(kubelet, f"run{number}"), strategy, figures)
    yield from figures.values()
