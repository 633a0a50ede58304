"""Running load, and showing figures."""

import functools
import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.servers import LOAD_CORE, Contestant
from rig.processes import BUILD

PER_CPU = "answers per CPU-second"


@dataclass
class Figures:
    """One case: each contestant's value in each round."""

    title: str
    unit: str
    rounds: dict[str, list[float]] = field(default_factory=dict)

    def add(self, name: str, value: float) -> None:
        self.rounds.setdefault(name, []).append(value)

    def median(self, name: str) -> float:
        return statistics.median(self.rounds[name])

    def ratio(self, name: str, other: str) -> float:
        """Round by round, since the machine's speed drifts less between neighbours than over a run."""
        return statistics.median(a / b for a, b in zip(self.rounds[name], self.rounds[other], strict=True))

    def __str__(self) -> str:
        first = next(iter(self.rounds))
        lines = [f"{self.title} ({self.unit})"]
        for name, values in self.rounds.items():
            spread = f"{shown(min(values))} to {shown(max(values))}" if len(values) > 1 else ""
            ratio = f"{first} / this = {self.ratio(first, name):.3g}" if name != first and all(values) else ""
            lines.append(f"  {name:<26}{shown(self.median(name)):>10}   {spread:<24}{ratio}".rstrip())
        return "\n".join(lines) + "\n"


def shown(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@functools.cache
def generator() -> subprocess.Popen[str]:
    """One for all runs, since it takes seconds to read a workload. It ends with its input."""
    command = ["taskset", "-c", str(LOAD_CORE), str(BUILD / "rollcall-load")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def send_load(server: Contestant, questions: Path, seconds: float, *options: str) -> dict[str, float]:
    """Goes on from where this server's last run ended. Starting over would measure only its cache."""
    arguments = [f"server=127.0.0.1:{server.port}", f"workload={questions}", f"offset={server.asked}"]
    arguments += [f"duration={seconds}s", *options, *(["echo"] if server.name == "echo" else [])]
    load = generator()
    assert load.stdin and load.stdout
    print(*arguments, sep="\t", file=load.stdin, flush=True)
    tally: dict[str, float] = json.loads(load.stdout.readline() or sys.exit("the load generator failed"))
    server.asked += int(tally["sent"])
    if tally["wrong"]:
        raise SystemExit(f"{server.name} gave {tally['wrong']} wrong answers of {tally['sent']}")
    return tally


def per_cpu_second(server: Contestant, questions: Path, seconds: float, *options: str, threads: str = "") -> float:
    before = server.cpu_seconds(threads)
    right = send_load(server, questions, seconds, *options)["right"]
    return right / (server.cpu_seconds(threads) - before)


def interleave(
    figures: Figures, servers: Sequence[Contestant], rounds: int, run: Callable[[Contestant], float]
) -> Figures:
    """Takes turns, so that a slow spell of the machine hits all alike."""
    for _ in range(rounds):
        for server in servers:
            figures.add(server.name, run(server))
    return figures
