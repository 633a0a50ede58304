"""Runs the Redis and Patroni recipes of examples/ unchanged, under a real control plane and assist."""

import contextlib
import itertools
import operator
import secrets
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import psycopg2
import redis

from rig import objects
from rig.api import ApiError, Object
from rig.process_kubelet import GATEWAY, ProcessKubelet, ReachableControlPlane, RunningPod, passes
from rig.processes import BUILD, ROOT, Process, wait_for

MEMBER_TTL = 2
PATIENCE = 180
# It has every character that a shell or a configuration file could misread.
PASSWORD = "a b\"c'$d\\e#" + secrets.token_hex(4)


@contextlib.contextmanager
def cluster() -> Iterator[ProcessKubelet]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        plane = stack.enter_context(ReachableControlPlane())
        plane.start_controllers("statefulset", "disruption", "endpointslice")
        kubelet = stack.enter_context(ProcessKubelet(plane, folder))
        options = f"kubeconfig {plane.kubeconfig()} test\ncontrollers assist\nmember_ttl {MEMBER_TTL}\nassist_ttls 0 0"
        (folder / "Corefile").write_text(f".:53 {{\nbind {GATEWAY}\nkubernetes cluster.local {{\n{options}\n}}\n}}\n")
        server = stack.enter_context(Process([BUILD / "rollcall", "-conf", "Corefile"], folder / "rollcall.log"))
        server.wait_for_log("serving ", timeout=60)
        yield kubelet


class Recipe:
    """One installation of a recipe, in a namespace of its own."""

    name: str
    secret_keys: tuple[str, ...]
    # The database logs this when it is promoted.
    promotion: str
    errors: tuple[type[Exception], ...]

    def __init__(self, kubelet: ProcessKubelet, ns: str) -> None:
        self.kubelet, self.plane, self.api, self.ns = kubelet, kubelet.plane, kubelet.plane.api, ns
        self.is_assisted = True
        folder = ROOT / "examples" / self.name
        self.api.create(objects.namespace(ns))
        self.api.create(objects.make("Secret", ns, self.name, stringData=dict.fromkeys(self.secret_keys, PASSWORD)))
        self.plane.kubectl("-n", ns, "create", "configmap", self.name, f"--from-file={folder}")
        self.plane.kubectl("-n", ns, "apply", "-f", folder / f"{self.name}.yaml")
        self.annotations: dict[str, str] = self.api.get("StatefulSet", ns, self.name)["metadata"]["annotations"]

    def connect(self, address: str) -> Any:
        raise NotImplementedError

    def write(self, connection: Any, number: int) -> None:
        raise NotImplementedError

    def read(self, connection: Any) -> set[int]:
        raise NotImplementedError

    def pods(self) -> list[RunningPod]:
        return sorted(self.kubelet.running(self.ns), key=operator.attrgetter("name"))

    def passes(self, pod: RunningPod, probe: str) -> bool:
        url = urlsplit(self.annotations[f"rollcall.dev/{probe}"])
        return passes(pod.address, url.port or 80, f"{url.path}?{url.query}".rstrip("?"))

    def primary(self) -> RunningPod | None:
        """The pod behind the primary's Service. Without assist there is none, so the pods are probed instead."""
        pods = [pod for pod in self.pods() if not pod.crashed.is_set()]
        if not self.is_assisted:
            return next((pod for pod in pods if not pod.deleted.is_set() and self.passes(pod, "leader-probe")), None)
        addresses = [
            endpoint["addresses"][0]
            for item in self.api.items("EndpointSlice", self.ns)
            if item["metadata"]["labels"]["kubernetes.io/service-name"] == f"{self.name}-primary"
            for endpoint in item["endpoints"] or []
            if endpoint["conditions"]["ready"]
        ]
        return next((pod for pod in pods if [pod.address] == addresses), None)

    def failovers(self) -> int:
        return sum(log.read_text().count(self.promotion) for log in self.kubelet.folder.glob(f"{self.ns}-*.log"))

    def change(self, **spec: object) -> None:
        self.api.patch("StatefulSet", self.ns, self.name, {"spec": spec})

    def use_rolling_update(self) -> None:
        """Replaces assist with the built-in RollingUpdate and a plain PodDisruptionBudget."""
        self.is_assisted = False
        opt_out = {"metadata": {"annotations": dict.fromkeys(self.annotations)}}
        self.api.patch("StatefulSet", self.ns, self.name, opt_out | {"spec": {"updateStrategy": None}})
        budget = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": self.name}}}
        self.api.create(objects.make("PodDisruptionBudget", self.ns, "plain", spec=budget))

    def wait_until_settled(self, gone: list[RunningPod] | None = None) -> RunningPod:
        """Waits until `gone` have ended, every pod has settled, and one may be evicted. Returns the primary."""

        def settled_primary() -> RunningPod | None:
            pods = self.pods()
            if len(pods) != self.api.get("StatefulSet", self.ns, self.name)["spec"]["replicas"]:
                return None
            if any(pod in (gone or []) or pod.deleted.is_set() for pod in pods):
                return None
            allowed = [item["status"]["disruptionsAllowed"] for item in self.api.items("PodDisruptionBudget", self.ns)]
            is_settled = allowed == [1] and all(self.passes(pod, "settled-probe") for pod in pods)
            return self.primary() if is_settled else None

        return wait_for(settled_primary, "every pod to settle", PATIENCE, 1)

    def roll(self) -> None:
        before = self.pods()
        self.change(template={"metadata": {"annotations": {"restart": secrets.token_hex(4)}}})
        self.wait_until_settled(gone=before)

    def evict(self, pod: RunningPod, **options: object) -> bool:
        """Returns False if a PodDisruptionBudget refuses."""
        eviction: Object = objects.make("Eviction", self.ns, pod.name, deleteOptions=options)
        path = f"/api/v1/namespaces/{self.ns}/pods/{pod.name}/eviction"
        try:
            self.api.request("POST", path, eviction | {"apiVersion": "policy/v1"})
        except ApiError as error:
            if error.status != 429:
                raise
            return False
        return True

    def drain(self, pod: RunningPod) -> None:
        wait_for(lambda: self.evict(pod), f"the eviction of {pod.name}", PATIENCE, 1)
        self.wait_until_settled(gone=[pod])

    def stored_on(self, pod: RunningPod) -> set[int]:
        with contextlib.suppress(*self.errors), contextlib.closing(self.connect(pod.address)) as connection:
            return self.read(connection)
        return set()


class Redis(Recipe):
    name = "redis"
    secret_keys = ("password",)
    promotion = "MASTER MODE enabled"
    errors = (redis.RedisError,)

    def connect(self, address: str) -> Any:
        return redis.Redis(address, password=PASSWORD, socket_timeout=2, single_connection_client=True)

    def write(self, connection: Any, number: int) -> None:
        connection.sadd("writes", number)

    def read(self, connection: Any) -> set[int]:
        return set(map(int, connection.smembers("writes")))


class Patroni(Recipe):
    name = "patroni"
    secret_keys = ("superuser", "replication", "api")
    promotion = "selected new timeline ID"
    errors = (psycopg2.Error,)

    def connect(self, address: str) -> Any:
        limits = {"connect_timeout": 2, "tcp_user_timeout": 2000, "keepalives_idle": 1, "keepalives_interval": 1}
        connection = psycopg2.connect(host=address, user="postgres", password=PASSWORD, **limits)
        connection.autocommit = True
        return connection

    def write(self, connection: Any, number: int) -> None:
        statement = "create table if not exists writes (number bigint); insert into writes values (%s)"
        connection.cursor().execute(statement, [number])
        # PostgreSQL warns of a commit whose wait for the synchronous standby was cut short.
        if any("canceling" in notice for notice in connection.notices):
            raise psycopg2.OperationalError(connection.notices)

    def read(self, connection: Any) -> set[int]:
        cursor = connection.cursor()
        cursor.execute("select number from writes")
        return {number for (number,) in cursor}


class Writer:
    """A client that writes up to ten times a second. It keeps its connection until a write fails."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.acknowledged: list[int] = []
        self.times: list[float] = []
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self.run, daemon=True)

    def __enter__(self) -> Self:
        self.thread.start()
        self.wait_for_writes()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            if not error:
                self.wait_for_writes()
        finally:
            self.stopping.set()
            self.thread.join(PATIENCE)

    def wait_for_writes(self) -> None:
        wanted = len(self.acknowledged) + 10
        wait_for(lambda: len(self.acknowledged) >= wanted, "writes to succeed", PATIENCE, 0.1)

    def run(self) -> None:
        numbers = itertools.count(secrets.randbits(62))
        while not self.stopping.wait(0.1):
            if not (primary := self.recipe.primary()):
                continue
            with contextlib.suppress(*self.recipe.errors):
                self.write_until_failure(primary.address, numbers)

    def write_until_failure(self, address: str, numbers: Iterator[int]) -> None:
        with contextlib.closing(self.recipe.connect(address)) as connection:
            while not self.stopping.wait(0.1):
                self.recipe.write(connection, number := next(numbers))
                self.acknowledged.append(number)
                self.times.append(time.monotonic())

    def lost(self) -> int:
        """The number of acknowledged writes that the primary lacks."""
        return len(set(self.acknowledged) - wait_for(lambda: self.recipe.stored_on(self.recipe.wait_until_settled())))

    def longest_pause(self) -> float:
        return max(later - earlier for earlier, later in itertools.pairwise(self.times))
