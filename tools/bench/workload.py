"""The cluster that is measured: as API objects, as zone files, and as questions with their right answers."""

import contextlib
import ipaddress
import random
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from rig import objects
from rig.api import Api, Object
from rig.control_plane import ControlPlane

T = TypeVar("T")

ENDPOINTS = 15
NAMESPACES = 100
QUESTIONS = 200_000
# A tenth of the Services have it, so that one cluster can be watched at two sizes.
SAMPLE_LABEL = "sample"
MIX = {"pod": 30, "cluster_ip": 15, "headless": 10, "srv": 5, "ptr": 5, "no_data": 15, "search_path": 20}


@dataclass(frozen=True)
class Service:
    number: int

    @property
    def headless(self) -> bool:
        return self.number % 2 == 0

    @property
    def is_in_sample(self) -> bool:
        return self.number % 20 < 2

    @property
    def name(self) -> str:
        return f"app-{self.number}"

    @property
    def ns(self) -> str:
        return f"team-{self.number // 2 % NAMESPACES}"

    @property
    def domain(self) -> str:
        return f"{self.name}.{self.ns}.svc.cluster.local."

    @property
    def cluster_ip(self) -> str:
        return str(ipaddress.IPv4Address("10.96.1.0") + self.number)

    def address(self, i: int) -> str:
        return str(ipaddress.IPv4Address("10.128.0.0") + self.number * ENDPOINTS + i)

    def host(self, i: int) -> str:
        label = f"{self.name}-{i}" if self.headless else self.address(i).replace(".", "-")
        return f"{label}.{self.domain}"

    def pod_name(self, i: int) -> str:
        return f"{self.name}-{i}" if self.headless else f"{self.name}-5d4f8c7b9d-{i:05}"

    def addresses(self) -> list[str]:
        return [self.address(i) for i in range(ENDPOINTS)] if self.headless else [self.cluster_ip]

    def targets(self) -> list[str]:
        names = [self.host(i) for i in range(ENDPOINTS)] if self.headless else [self.domain]
        return [f"0 {100 // len(names)} 3306 {name}" for name in names]

    def endpoints(self) -> list[Object]:
        def one(i: int) -> Object:
            pod = self.pod_name(i)
            target = {
                "kind": "Pod",
                "namespace": self.ns,
                "name": pod,
                "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, pod)),
            }
            return objects.endpoint(
                self.address(i), pod if self.headless else "", targetRef=target, nodeName=f"node-{i}"
            )

        return [one(i) for i in range(ENDPOINTS)]

    def objects(self) -> list[Object]:
        ip = "None" if self.headless else self.cluster_ip
        items = [
            objects.service(self.ns, self.name, ip, selector={"app": self.name}),
            objects.endpoint_slice(self.ns, self.name, self.endpoints()),
        ]
        for item in items if self.is_in_sample else []:
            item["metadata"].setdefault("labels", {})[SAMPLE_LABEL] = "yes"
        return items

    def records(self) -> Iterator[str]:
        yield from (f"{self.domain} A {address}" for address in self.addresses())
        for owner in (self.domain, f"_db._tcp.{self.domain}"):
            yield from (f"{owner} SRV {target}" for target in self.targets())
        yield from (f"{self.host(i)} A {self.address(i)}" for i in range(ENDPOINTS))

    def pointers(self) -> Iterator[str]:
        yield from (f"{reverse(self.address(i))} PTR {self.host(i)}" for i in range(ENDPOINTS))
        if not self.headless:
            yield f"{reverse(self.cluster_ip)} PTR {self.domain}"


def reverse(address: str) -> str:
    return ".".join(reversed(address.split("."))) + ".in-addr.arpa."


def in_parallel(work: Callable[[T], object], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(8) as pool:
        for _ in pool.map(work, items):
            pass


def create_all(api: Api, items: Iterable[Object]) -> None:
    in_parallel(api.create, items)


def write_zone(path: Path, zone: str, records: Iterator[str]) -> None:
    head = f"$TTL 30\n{zone}. SOA ns.dns.{zone}. hostmaster.{zone}. 1 7200 1800 86400 30\n{zone}. NS ns.test.\n"
    path.write_text(head + "".join(f"{record}\n" for record in records))


def question(kind: str, services: list[Service], chance: random.Random) -> list[str]:
    pair = chance.randrange(len(services) // 2) * 2
    headless, plain = services[pair], services[pair + 1]
    either, i = chance.choice([headless, plain]), chance.randrange(ENDPOINTS)
    match kind:
        case "pod":
            return [headless.host(i), "A", "NOERROR", headless.address(i)]
        case "cluster_ip":
            return [plain.domain, "A", "NOERROR", plain.cluster_ip]
        case "headless":
            return [headless.domain, "A", "NOERROR", *headless.addresses()]
        case "srv":
            return [f"_db._tcp.{either.domain}", "SRV", "NOERROR", *either.targets()]
        case "ptr":
            return [reverse(either.address(i)), "PTR", "NOERROR", either.host(i)]
        case "no_data":
            return [chance.choice([headless.host(i), plain.domain]), "AAAA", "NOERROR"]
    suffix = chance.choice([f"{either.ns}.svc.", "svc.", ""])
    return [f"host-{chance.randrange(50_000)}.example.com.{suffix}cluster.local.", "A", "NXDOMAIN"]


def write_questions(path: Path, rows: Iterator[list[str]]) -> Path:
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    return path


def load(api: Api, services: list[Service]) -> None:
    spaces = {service.ns for service in services}
    create_all(api, [objects.namespace(name) for name in spaces if not api.get("Namespace", "", name)])
    create_all(api, (item for service in services for item in service.objects()))


@dataclass(frozen=True)
class Cluster:
    """Its zone files are in the control plane's folder."""

    plane: ControlPlane
    services: list[Service]
    mix: Path

    @property
    def probe(self) -> str:
        """A name that answers only when all is listed."""
        return self.services[-2].host(0)


@contextlib.contextmanager
def large_cluster(size: int) -> Iterator[Cluster]:
    services = [Service(number) for number in range(size)]
    with ControlPlane() as plane:
        load(plane.api, services)
        write_zone(plane.folder / "cluster.local.zone", "cluster.local", (r for s in services for r in s.records()))
        write_zone(plane.folder / "in-addr.arpa.zone", "in-addr.arpa", (r for s in services for r in s.pointers()))
        chance = random.Random(1)
        kinds = chance.choices(list(MIX), list(MIX.values()), k=QUESTIONS)
        mix = write_questions(plane.folder / "mix.tsv", (question(kind, services, chance) for kind in kinds))
        yield Cluster(plane, services, mix)
