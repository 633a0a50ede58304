"""A stand-in for a kubelet that really runs pods, with this machine's programs in place of their images.

Each pod gets a network namespace and a new address. Each container gets its command, environment, volumes and preStop
hook from the pod's spec, and runs as PID 1. Use this only in private network and mount namespaces.
"""

import base64
import contextlib
import http.client
import ipaddress
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

from rig import objects
from rig.api import ApiError, Object
from rig.control_plane import ControlPlane
from rig.kubelet import pod_status, remove_evicted_pod
from rig.pod_network import configure
from rig.processes import BUILD, Process

GATEWAY = "10.244.0.1"
API_ADDRESS = "10.96.0.1"
FAILURES_UNTIL_UNREADY = 3


class ReachableControlPlane(ControlPlane):
    """Pods can reach its API server."""

    def surroundings_flags(self) -> list[str]:
        assert os.environ.get("ISOLATED")
        return [*super().surroundings_flags(), "--bind-address=0.0.0.0"]


def passes(address: str, port: int, path: str) -> bool:
    connection = http.client.HTTPConnection(address, port, timeout=3)
    with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False


class RunningPod:
    def __init__(self, plane: ControlPlane, folder: Path, pod: Object, number: int) -> None:
        self.plane, self.folder, self.spec = plane, folder, pod["spec"]
        self.ns, self.name, self.uid = (pod["metadata"][key] for key in ("namespace", "name", "uid"))
        self.address = str(ipaddress.IPv4Address(GATEWAY) + number)
        self.network = f"pod{number}"
        self.files = folder / self.uid
        self.containers: dict[str, Process] = {}
        self.deleted, self.crashed = threading.Event(), threading.Event()
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()

    def run(self) -> None:
        with contextlib.ExitStack() as cleanup:
            self.connect(cleanup)
            self.report(ready=False)
            mounts = self.write_system_files()
            volumes = {volume["name"]: self.prepare(volume) for volume in self.spec["volumes"]}
            for container in self.spec.get("initContainers", []):
                # `rollcall install` refuses to copy a build that has shared libraries, so a link takes its place.
                assert container["args"][0] == "install"
                (volumes[container["volumeMounts"][0]["name"]] / "rollcall").symlink_to("/rollcall")
            for container in self.spec["containers"]:
                own = [f"{volumes[each['name']]}:{each['mountPath']}" for each in container["volumeMounts"]]
                self.containers[container["name"]] = cleanup.enter_context(self.start(container, mounts + own))
            self.follow_readiness()
            if not self.crashed.is_set():
                with ThreadPoolExecutor() as pool:
                    list(pool.map(self.stop, self.spec["containers"]))
        self.report(ready=False)
        self.deleted.wait()
        remove_evicted_pod(self.plane.api, {"namespace": self.ns, "name": self.name, "uid": self.uid})

    def connect(self, cleanup: contextlib.ExitStack) -> None:
        name = self.network
        configure(f"netns add {name}", f"link add {name} up master pods type veth peer name eth1 netns {name}")
        cleanup.callback(configure, f"link delete {name}", f"netns delete {name}")
        inside = ["link set lo up", "link set eth1 up", f"address add {self.address}/16 dev eth1"]
        configure(*inside, f"route add default via {GATEWAY}", prefix=("nsenter", f"--net=/run/netns/{name}"))

    def report(self, ready: bool) -> None:
        status = pod_status(self.address, ready) | {"metadata": {"uid": self.uid}}
        with contextlib.suppress(ApiError):
            self.plane.api.patch("Pod", self.ns, f"{self.name}/status", status)

    def write_system_files(self) -> list[str]:
        domain = f"{self.ns}.svc.cluster.local"
        full_name = f"{self.name}.{self.spec['subdomain']}.{domain}"
        files = {
            "/etc/hosts": f"127.0.0.1 localhost\n{self.address} {full_name} {self.name}\n",
            "/etc/resolv.conf": f"nameserver {GATEWAY}\nsearch {domain} svc.cluster.local\noptions ndots:5\n",
            "/etc/passwd": "database:x:999:999::/data:/bin/sh\n",
        }
        if account := self.spec.get("serviceAccountName"):
            files["/run/secrets/kubernetes.io/serviceaccount/token"] = self.plane.token_for(self.ns, account)
            files["/run/secrets/kubernetes.io/serviceaccount/ca.crt"] = self.plane.authority.read_text()
        (self.files / "root").mkdir(parents=True)
        for path, text in files.items():
            (self.files / Path(path).name).write_text(text)
        return [f"{BUILD / 'rollcall'}:/rollcall", *(f"{self.files / Path(path).name}:{path}" for path in files)]

    def prepare(self, volume: Object) -> Path:
        folder: Path = self.files / volume["name"]
        if claim := volume.get("persistentVolumeClaim"):
            found = self.plane.api.get("PersistentVolumeClaim", self.ns, claim["claimName"])
            folder = self.folder / found["metadata"]["uid"]
        folder.mkdir(exist_ok=True)
        if source := volume.get("configMap"):
            for name, text in self.plane.api.get("ConfigMap", self.ns, source["name"])["data"].items():
                (folder / name).write_text(text)
        return folder

    def environment(self, container: Object) -> list[str]:
        fields = {"metadata.name": self.name, "metadata.namespace": self.ns, "status.podIP": self.address}
        values = {"PATH": "/usr/bin:/usr/sbin", "HOSTNAME": self.name, "HOME": "/data"}
        values |= {"KUBERNETES_SERVICE_HOST": API_ADDRESS, "KUBERNETES_SERVICE_PORT": str(self.plane.port)}
        for variable in container.get("env", []):
            source = variable.get("valueFrom", {})
            if secret := source.get("secretKeyRef"):
                encoded = self.plane.api.get("Secret", self.ns, secret["name"])["data"][secret["key"]]
                value = base64.b64decode(encoded).decode()
            elif source:
                value = fields[source["fieldRef"]["fieldPath"]]
            else:
                value = re.sub(r"\$\((\w+)\)", lambda found: str(values[found[1]]), variable["value"])
            values[variable["name"]] = value
        return ["env", "-i", *(f"{name}={value}" for name, value in values.items())]

    def log_path(self, container: Object) -> Path:
        """A pod's successors append to the same log."""
        return self.folder / f"{self.ns}-{self.name}-{container['name']}.log"

    def start(self, container: Object, mounts: list[str]) -> Process:
        command = ["nsenter", f"--net=/run/netns/{self.network}", "unshare", "--mount", "--uts", "--pid", "--fork"]
        command += ["bash", str(Path(__file__).with_name("container.sh")), str(self.files / "root"), self.name]
        command += [*mounts, "--", *self.environment(container), *container["command"]]
        return Process(command, self.log_path(container))

    def follow_readiness(self) -> None:
        """Returns when the pod is deleted or has crashed. No container is restarted, so that a test notices."""
        probe = self.spec["containers"][0]["readinessProbe"]["httpGet"]
        is_ready, failures = False, FAILURES_UNTIL_UNREADY
        while not self.deleted.wait(1) and not self.crashed.is_set():
            failures = 0 if passes(self.address, probe["port"], probe["path"]) else failures + 1
            if is_ready != (failures < FAILURES_UNTIL_UNREADY):
                is_ready = not is_ready
                self.report(is_ready)

    def stop(self, container: Object) -> None:
        process = self.containers[container["name"]]
        deadline = time.monotonic() + self.spec["terminationGracePeriodSeconds"]
        with contextlib.suppress(IndexError, ProcessLookupError, subprocess.TimeoutExpired):
            first = process.pids()[1]
            if hook := container.get("lifecycle", {}).get("preStop"):
                command = ["nsenter", f"--target={first}", "--all", "--root", "--wd", "--preserve-credentials"]
                command += [*self.environment(container), *hook["exec"]["command"]]
                with Process(command, self.log_path(container)) as running:
                    running.child.wait(deadline - time.monotonic())
            os.kill(first, signal.SIGTERM)
            process.child.wait(deadline - time.monotonic())

    def crash(self) -> None:
        """Kills every container, as the loss of a node would. The pod stays, unready, until it is deleted."""
        self.crashed.set()
        for process in list(self.containers.values()):
            process.kill()


class ProcessKubelet:
    def __init__(self, plane: ControlPlane, folder: Path) -> None:
        self.plane, self.folder = plane, folder
        self.pods: dict[str, RunningPod] = {}
        self.stopping = threading.Event()
        configure(
            # Without an address of its own, a bridge takes that of a port, which changes as pods come and go.
            "link add pods address 02:00:00:00:00:01 up type bridge",
            f"address add {GATEWAY}/16 dev pods",
            f"address add {API_ADDRESS}/32 dev pods",
        )
        plane.api.create(objects.make("Node", "", "node"))
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self.thread.join()
        for pod in self.pods.values():
            pod.crash()
            pod.deleted.set()
        for pod in self.pods.values():
            pod.thread.join()
        configure("link delete pods")

    def run(self) -> None:
        while not self.stopping.wait(0.25):
            for pod in self.plane.api.items("Pod"):
                with contextlib.suppress(ApiError):
                    self.tend(pod)

    def tend(self, pod: Object) -> None:
        meta = pod["metadata"]
        if meta["uid"] not in self.pods:
            binding = objects.make("Binding", meta["namespace"], meta["name"], target={"name": "node"})
            self.plane.api.create(binding)
            self.pods[meta["uid"]] = RunningPod(self.plane, self.folder, pod, len(self.pods) + 1)
        if "deletionTimestamp" in meta:
            self.pods[meta["uid"]].deleted.set()

    def running(self, ns: str) -> Iterator[RunningPod]:
        return (pod for pod in list(self.pods.values()) if pod.ns == ns and pod.thread.is_alive())
