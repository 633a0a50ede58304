"""Running load, and showing figures."""

import json
import statistics
import subprocess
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

    def __str__(self) -> str:
        first = next(iter(self.rounds))
        lines = [f"{self.title} ({self.unit})"]
        for name, values in self.rounds.items():
            spread = f"{shown(min(values))} to {shown(max(values))}" if len(values) > 1 else ""
            ratio = f"{first} / this = {self.median(first) / self.median(name):.2f}" if name != first else ""
            lines.append(f"  {name:<26}{shown(self.median(name)):>10}   {spread:<24}{ratio}".rstrip())
        return "\n".join(lines) + "\n"


def shown(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def send_load(server: Contestant, questions: Path, seconds: float, *options: str) -> dict[str, float]:
    command = ["taskset", "-c", str(LOAD_CORE), str(BUILD / "rollcall-load"), f"server=127.0.0.1:{server.port}"]
    command += [f"workload={questions}", f"duration={seconds}s", *options, *(["echo"] if server.name == "echo" else [])]
    tally: dict[str, float] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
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
