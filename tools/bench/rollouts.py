"""A real etcd of three members, written to throughout a rollout: under the stock RollingUpdate, and under assist.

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
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import servers
from bench.measure import Figures
from rig import objects
from rig.api import ApiError, Object
from rig.control_plane import ControlPlane
from rig.kubelet import pod_status
from rig.processes import Process, find_program, wait_for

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


class Database:
    """Stands in for the kubelet, and for a sidecar that labels the leader."""

    def __init__(self, plane: ControlPlane, ns: str, addresses: Iterator[str], cleanup: contextlib.ExitStack) -> None:
        self.plane, self.ns, self.addresses, self.cleanup = plane, ns, addresses, cleanup
        self.members: dict[str, Member] = {}
        self.term = 0

    def start(self, name: str, uid: str) -> Member:
        address = next(self.addresses)
        self.plane.api.patch("Pod", self.ns, f"{name}/status", pod_status(address, False))
        urls = {f"db-{i}": f"http://db-{i}.db.{self.ns}.svc.cluster.local:2380" for i in range(3)}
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
            member.process.terminate()
            self.plane.api.delete("Pod", self.ns, name, gracePeriodSeconds=0)
            return
        if (healthy := bool(ask_etcd(member.address, "/health"))) != member.serving:
            member.serving = healthy
            self.plane.api.patch("Pod", self.ns, f"{name}/status", pod_status(member.address, healthy))
        if status := ask_etcd(member.address, "/v3/maintenance/status", {}):
            self.term = max(self.term, int(status["raftTerm"]))
            role = "leader" if status.get("leader") == status["header"]["member_id"] else "follower"
            if pod["metadata"]["labels"].get("role") != role:
                self.plane.api.patch("Pod", self.ns, name, {"metadata": {"labels": {"role": role}}})

    def run_until_whole(self, image: str, quiet: float) -> None:
        """Until every member has this image, and has been ready for `quiet` seconds."""
        since = time.monotonic()

        def step() -> bool:
            nonlocal since
            pods = self.plane.api.items("Pod", self.ns)
            for pod in pods:
                with contextlib.suppress(ApiError):
                    self.tend(pod)
            images = [pod["spec"]["containers"][0]["image"] for pod in pods]
            if images != [image] * 3 or not all(member.serving for member in self.members.values()):
                since = time.monotonic()
            return time.monotonic() - since > quiet

        wait_for(step, f"three members of image {image}", 240, 0.1)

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


def roll(plane: ControlPlane, ns: str, strategy: str, addresses: Iterator[str]) -> dict[str, float]:
    item = objects.stateful_set(ns, "db", 3, podManagementPolicy="Parallel")
    plane.api.create(objects.namespace(ns))
    plane.api.create(objects.service(ns, "db", selector={"app": "db"}, publishNotReadyAddresses=True))
    plane.api.create(objects.assisted(item, update_last="role=leader") if strategy == "assist" else item)
    with contextlib.ExitStack() as cleanup:
        database = Database(plane, ns, addresses, cleanup)
        database.run_until_whole("one", 2)
        stop, term, started = threading.Event(), database.term, time.monotonic()
        results: list[bool] = []
        cleanup.callback(stop.set)
        threading.Thread(target=database.write_until, args=[stop, results]).start()
        plane.api.patch("StatefulSet", ns, "db", {"spec": {"template": objects.pod_template("db", "two")}})
        database.run_until_whole("two", MEMBER_TTL)
        seconds = time.monotonic() - started - MEMBER_TTL
        counts = {"failed writes": results.count(False), "writes": len(results), "elections": database.term - term}
    return {**counts, "s": seconds}


def run(options: Namespace) -> Iterator[Figures]:
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.53\n")
    addresses = (f"127.7.{number // 250}.{number % 250 + 1}" for number in itertools.count())
    figures: dict[str, Figures] = {}
    with ControlPlane() as plane, contextlib.ExitStack() as cleanup:
        plane.start_controllers("statefulset")
        option = f"controllers assist\nmember_ttl {MEMBER_TTL}"
        dns = cleanup.enter_context(servers.start_for_cluster("Rollcall", plane, option=option))
        cleanup.enter_context(servers.start_unbound(plane.folder, dns.port, "127.0.0.53", 53))
        for number, strategy in itertools.product(range(servers.rounds_of_restarts(options.rounds)), STRATEGIES):
            for unit, value in roll(plane, f"{strategy.lower()}-{number}", strategy, addresses).items():
                figures.setdefault(unit, Figures("A rollout of etcd", unit)).add(strategy, value)
    yield from figures.values()
