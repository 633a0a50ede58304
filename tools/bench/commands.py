"""What each command costs, on an input of the usual size and on one ten times as large."""

import http.client
import json
import os
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import growth, servers
from bench.measure import Figures
from rig import objects
from rig.api import Object
from rig.processes import Process, free_port, wait_for

Costs = dict[str, float]


@dataclass
class Cost:
    seconds: float
    mib: float
    output: str


def cost_of(arguments: Sequence[object], env: dict[str, str] | None = None, exit_code: int = 0) -> Cost:
    """Runs the program once. A child of this process would inherit its peak memory, so GNU time starts it."""
    command = ["time", "--format=%M", servers.PROGRAMS["Rollcall"], *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        child = subprocess.Popen(command, stdout=output, stderr=errors, env=os.environ | (env or {}))
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        messages = errors.read()
        assert child.returncode == exit_code, (arguments, messages[-500:], output.read(500))
        return Cost(usage.ru_utime + usage.ru_stime, int(messages.split()[-1]) / 1024, output.read())


class LocalServer(Process):
    """`rollcall serve` on the manifests in a folder, once it is idle."""

    def __init__(self, folder: Path, last_name: str) -> None:
        self.port = free_port()
        self.env = {"XDG_RUNTIME_DIR": str(folder), "KUBECONFIG": ""}
        command = [servers.PROGRAMS["Rollcall"], "serve", "--manifests=manifests", "--pod-startup=0s"]
        super().__init__([*command, f"--listen=127.0.0.1:{self.port}"], folder / "server.log", self.env)
        self.last_name = last_name

    def wait_until_idle(self) -> float:
        wait_for(lambda: servers.has_address(self.port, self.last_name), self.last_name, 300, 0.1)
        return growth.cpu_once_idle(self)

    def cost_of(self, *arguments: object, exit_code: int = 0) -> float:
        """The CPU seconds of a command, together with what it causes in this server."""
        before = self.cpu_seconds()
        return cost_of(arguments, self.env, exit_code).seconds + growth.cpu_once_idle(self) - before


def database(ns: str, name: str, replicas: int, is_probed: bool = True) -> list[Object]:
    members = objects.stateful_set(ns, name, replicas, podManagementPolicy="Parallel")
    objects.assisted(members, **({"leader_probe": "http://:8008/leader"} if is_probed else {}))
    return [objects.service(ns, name, selector={"app": name}), members]


def many_databases(folder: Path, count: int) -> Costs:
    """Only the first is probed, so that the server can fall idle."""
    growth.write(folder, "all", [item for i in range(count) for item in database("a", f"db{i}", 3, i == 0)])
    files, name = f"--manifests={folder / 'manifests'}", f"db{count - 1}-2.db{count - 1}.a.svc.cluster.local"
    with LocalServer(folder, name) as server:
        costs = {
            "`serve`": server.wait_until_idle(),
            "`check` of files": cost_of(["check", folder / "manifests"]).seconds,
            "`explain --manifests`": cost_of(["explain", name, files]).seconds,
            "`explain` with the local server": server.cost_of("explain", name),
            "`status`": server.cost_of("status"),
            "`status --json`": server.cost_of("status", "--json"),
            "`status --check`": server.cost_of("status", "--check=ready"),
            "`top`": server.cost_of("top", "--json"),
            "`rollout status`": server.cost_of("rollout", "status", "db0", "-n", "a", "--local", "--timeout=1m"),
            "`pod leader`": server.cost_of("pod", "leader", "db0-1"),
            "`pod evict`": server.cost_of("pod", "evict", "db1-1"),
            "`delete`": server.cost_of("delete", "statefulset/db2"),
        }
    with LocalServer(folder, name) as old, LocalServer(folder, name) as new:
        old.wait_until_idle()
        new.wait_until_idle()
        addresses = [f"127.0.0.1:{each.port}" for each in (old, new)]
        costs["`compare --manifests`"] = cost_of(["compare", *addresses, files, "--rate=0"]).seconds
    return {f"{title}, by StatefulSets of 3 pods": seconds for title, seconds in costs.items()}


def probed_databases(folder: Path, count: int) -> Costs:
    growth.write(folder, "all", [item for i in range(count) for item in database("a", f"db{i}", 3)])
    cost = cost_of(["explain", "db0-2.db0.a.svc.cluster.local", f"--manifests={folder / 'manifests'}"])
    return {"`explain --manifests`, by StatefulSets of 3 pods with a `leader-probe`": cost.seconds}


def one_database(folder: Path, count: int) -> Costs:
    growth.write(folder, "all", database("a", "db", count))
    with LocalServer(folder, f"db-{count - 1}.db.a.svc.cluster.local") as server:
        costs = {
            "`serve`": server.wait_until_idle(),
            "`rollout status`": server.cost_of("rollout", "status", "db", "-n", "a", "--local", "--timeout=1m"),
            "`pod leader`": server.cost_of("pod", "leader", "db-1"),
            "`pod unready`": server.cost_of("pod", "unready", "db-2"),
            "`explain` of that pod": server.cost_of("explain", "db-2.db.a.svc.cluster.local", exit_code=1),
        }
    return {f"{title}, by the pods of one StatefulSet": seconds for title, seconds in costs.items()}


def one_job(folder: Path, count: int) -> Costs:
    service = objects.service("a", "ranks", selector={"job-name": "train"})
    growth.write(folder, "all", [service, objects.indexed_job("a", "train", count)])
    name = f"train-{count - 1}.ranks.a.svc.cluster.local"
    with LocalServer(folder, name) as server:
        costs = {"`serve`": server.wait_until_idle()}
        peers = ["peers", "ranks.a.svc.cluster.local", f"--server=127.0.0.1:{server.port}", "--self=train-0"]
        for form in ("names", "addresses", "json", "etcd", "mpi", "torchrun"):
            arguments = [*peers, f"--format={form}", f"--min={count}", f"--replicas={count}"]
            costs[f"`peers --format {form}`"] = server.cost_of(*arguments)
        costs["`pod delete`"] = server.cost_of("pod", "delete", any_pod(server), "--force")
        costs["`explain --manifests`"] = cost_of(["explain", name, f"--manifests={folder / 'manifests'}"]).seconds
    return {f"{title}, by the ranks of one Job": seconds for title, seconds in costs.items()}


def any_pod(server: LocalServer) -> str:
    state = json.loads(cost_of(["status", "--json"], server.env).output)
    return str(next(each for each in state["objects"] if each["kind"] == "Pod")["metadata"]["name"])


def many_jobs(folder: Path, count: int) -> Costs:
    """Beside each Job are a PodDisruptionBudget, a Secret and a Service that select nothing, all in one namespace."""

    def items(i: int) -> list[Object]:
        budget = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": f"other{i}"}}}
        return [
            objects.service("a", f"ranks{i}", selector={"job-name": f"train{i}"}),
            objects.indexed_job("a", f"train{i}", 3, f"ranks{i}"),
            objects.make("PodDisruptionBudget", "a", f"other{i}", spec=budget),
            objects.make("Secret", "a", f"other{i}"),
            objects.service("a", f"other{i}", selector={"app": f"other{i}"}),
        ]

    growth.write(folder, "all", [item for i in range(count) for item in items(i)])
    with LocalServer(folder, f"train{count - 1}-2.ranks{count - 1}.a.svc.cluster.local") as server:
        costs = {"`serve`": server.wait_until_idle(), "`check`": cost_of(["check", folder / "manifests"]).seconds}
    return {f"{title}, by Jobs with other objects beside them": seconds for title, seconds in costs.items()}


def probes(folder: Path, count: int) -> Costs:
    port = free_port()
    command = [servers.PROGRAMS["Rollcall"], "probe-server", f"--listen=127.0.0.1:{port}", "--probe=leader=true"]
    with Process(command, folder / "probes.log") as server:
        server.wait_for_log("serving probes")
        client = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
        for _ in range(count):
            client.request("GET", "/leader")
            assert client.getresponse().read() == b"passed\n"
        return {"`probe-server`, by requests": server.cpu_seconds()}


def run(_: Namespace) -> Iterator[Figures]:
    cases: list[tuple[Callable[[Path, int], Costs], int]] = [
        (many_databases, 100),
        (probed_databases, 100),
        (one_database, 100),
        (one_job, 2000),
        (many_jobs, 200),
        (probes, 500),
    ]
    yield from growth.at_two_sizes(cases)
    with tempfile.TemporaryDirectory() as folder:
        fixed: dict[str, list[str]] = {"help": [], "completion": ["bash"], "install": [folder]}
        costs = {name: [cost_of([name, *arguments]).seconds] for name, arguments in fixed.items()}
    yield Figures("Commands without an input", "CPU seconds", costs)
