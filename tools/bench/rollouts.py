"""A real etcd of five members, written to while it is rolled and its nodes are drained: under assist, and under the
stock RollingUpdate with an ordinary disruption budget.

Its members take new addresses, and find each other through Unbound, which keeps each answer for its TTL. That takes
port 53 and /etc/resolv.conf, so the experiment runs in namespaces of its own.
"""

import contextlib
import http.client
import itertools
import json
import threading
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench import servers
from bench.measure import Figures
from rig import objects
from rig.api import ApiError, Object
from rig.control_plane import ControlPlane
from rig.kubelet import pod_status
from rig.pod_network import configure
from rig.processes import Process, find_program, wait_for

MEMBERS = 5
DRAINS_AT_ONCE = 2
MEMBER_TTL = 10
STRATEGIES = ("assist", "RollingUpdate")


def ask_etcd(address: str, path: str, body: Object | None = None) -> Object:
    """Empty on any failure. A client of a database seldom waits longer."""
    connection = http.client.HTTPConnection(address, 2379, timeout=1)
    with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
        connection.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body))
        if (response := connection.getresponse()).status == 200:
            return dict(json.load(response))
    return {}


@dataclass
class Member:
    uid: str
    address: str
    process: Process
    serving: bool = False
    leads: bool = False


class Database:
    """Stands in for the kubelet."""

    def __init__(self, plane: ControlPlane, ns: str, addresses: Iterator[str], cleanup: contextlib.ExitStack) -> None:
        self.plane, self.ns, self.addresses, self.cleanup = plane, ns, addresses, cleanup
        self.members: dict[str, Member] = {}
        self.term = self.leaders_stopped = 0

    def start(self, name: str, uid: str) -> Member:
        address = next(self.addresses)
        self.plane.api.patch("Pod", self.ns, f"{name}/status", pod_status(address, False))
        urls = {f"db-{i}": f"http://db-{i}.db.{self.ns}.svc.cluster.local:2380" for i in range(MEMBERS)}
        flags = [f"--name={name}", f"--data-dir={self.ns}-{name}", f"--initial-advertise-peer-urls={urls[name]}"]
        flags += [f"--listen-peer-urls=http://{address}:2380", f"--listen-client-urls=http://{address}:2379"]
        flags += [f"--advertise-client-urls=http://{address}:2379", f"--initial-cluster-token={self.ns}"]
        flags += ["--initial-cluster=" + ",".join(f"{peer}={url}" for peer, url in urls.items())]
        process = Process([find_program("etcd"), *flags], self.plane.folder / f"{self.ns}-{name}.log")
        return Member(uid, address, self.cleanup.enter_context(process))

    def tend(self, pod: Object) -> None:
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        if name not in self.members or self.members[name].uid != uid:
            self.members[name] = self.start(name, uid)
        member = self.members[name]
        if "deletionTimestamp" in pod["metadata"]:
            member.serving = False
            self.leaders_stopped += member.leads and member.process.running()
            member.process.terminate()
            self.plane.api.delete("Pod", self.ns, name, gracePeriodSeconds=0)
            return
        if (healthy := bool(ask_etcd(member.address, "/health"))) != member.serving:
            member.serving = healthy
            self.plane.api.patch("Pod", self.ns, f"{name}/status", pod_status(member.address, healthy))
        if status := ask_etcd(member.address, "/v3/maintenance/status", {}):
            self.term = max(self.term, int(status["raftTerm"]))
            member.leads = status.get("leader") == status["header"]["member_id"]

    def drain(self, name: str) -> None:
        """Evicts whichever pod has the name, trying again as kubectl does."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name, "namespace": self.ns}}

        def evict() -> bool:
            with contextlib.suppress(ApiError):
                return bool(
                    self.plane.api.request("POST", f"/api/v1/namespaces/{self.ns}/pods/{name}/eviction", eviction)
                )
            return False

        wait_for(evict, f"the drain of {name}", 300, 0.5)

    def run_until_whole(self, image: str, quiet: float, drains: Sequence[Future[None]] = ()) -> None:
        """Until the drains are over, and every member has this image and has been ready for `quiet` seconds."""
        since = time.monotonic()

        def step() -> bool:
            nonlocal since
            pods = self.plane.api.items("Pod", self.ns)
            for pod in pods:
                with contextlib.suppress(ApiError):
                    self.tend(pod)
            images = [pod["spec"]["containers"][0]["image"] for pod in pods]
            is_whole = images == [image] * MEMBERS and all(member.serving for member in self.members.values())
            if not is_whole or not all(drain.done() for drain in drains):
                since = time.monotonic()
            return time.monotonic() - since > quiet

        wait_for(step, f"all members to have image {image}", 300, 0.1)

    def write_until(self, stop: threading.Event, results: list[bool]) -> None:
        """Ten times a second, to the ready members in turn, as through a Service. A slow write delays no other."""

        def write(turn: int) -> None:
            ready = [member.address for member in list(self.members.values()) if member.serving]
            record = {"key": "aw==", "value": "dg=="}
            results.append(bool(ready and ask_etcd(ready[turn % len(ready)], "/v3/kv/put", record)))

        for turn in range(3000):
            if stop.wait(0.1):
                return
            threading.Thread(target=write, args=[turn]).start()


def template(image: str) -> Object:
    pod = objects.pod_template("db", image)
    pod["spec"]["containers"][0]["ports"] = [{"containerPort": 2379}]
    return pod


def roll(plane: ControlPlane, ns: str, strategy: str, addresses: Iterator[str]) -> dict[str, float]:
    item = objects.stateful_set(ns, "db", MEMBERS, podManagementPolicy="Parallel", template=template("one"))
    plane.api.create(objects.namespace(ns))
    plane.api.create(objects.service(ns, "db", selector={"app": "db"}, publishNotReadyAddresses=True))
    if strategy == "assist":
        leader_probe = "http://:2379/metrics ^etcd_server_is_leader 1$"
        item = objects.assisted(item, leader_probe=leader_probe, settled_probe="http://:2379/health")
    else:
        budget = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "db"}}}
        plane.api.create(objects.make("PodDisruptionBudget", ns, "db", spec=budget))
    plane.api.create(item)
    with contextlib.ExitStack() as cleanup:
        database = Database(plane, ns, addresses, cleanup)
        database.run_until_whole("one", MEMBER_TTL + 2)
        stop, term, started = threading.Event(), database.term, time.monotonic()
        results: list[bool] = []
        cleanup.callback(stop.set)
        threading.Thread(target=database.write_until, args=[stop, results]).start()
        plane.api.patch("StatefulSet", ns, "db", {"spec": {"template": template("two")}})
        with ThreadPoolExecutor(DRAINS_AT_ONCE) as pool:
            drains = [pool.submit(database.drain, f"db-{i}") for i in range(MEMBERS)]
            database.run_until_whole("two", MEMBER_TTL, drains)
        for drain in drains:
            drain.result()
        seconds = time.monotonic() - started - MEMBER_TTL
        counts = {"failed writes": results.count(False), "writes": len(results), "elections": database.term - term}
    return {**counts, "times the leader went": database.leaders_stopped, "s": seconds}


def run(options: Namespace) -> Iterator[Figures]:
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.53\n")
    # Assist probes no loopback address.
    configure("route replace local 10.7.0.0/16 dev lo")
    addresses = (f"10.7.{number // 250}.{number % 250 + 1}" for number in itertools.count())
    figures: dict[str, Figures] = {}
    with ControlPlane() as plane, contextlib.ExitStack() as cleanup:
        plane.start_controllers("statefulset", "disruption")
        option = f"controllers assist\nassist_ttls 0 0\nmember_ttl {MEMBER_TTL}"
        dns = cleanup.enter_context(servers.start_for_cluster("Rollcall", plane, option=option))
        cleanup.enter_context(servers.start_unbound(plane.folder, dns.port, "127.0.0.53", 53))
        for number, strategy in itertools.product(range(servers.rounds_of_restarts(options.rounds)), STRATEGIES):
            for unit, value in roll(plane, f"{strategy.lower()}-{number}", strategy, addresses).items():
                figures.setdefault(unit, Figures("A rollout and drains of etcd", unit)).add(strategy, value)
    yield from figures.values()
