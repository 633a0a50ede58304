"""Writing very many objects straight to etcd, which is fifty times as quick as through the API server."""

import base64
import contextlib
import http.client
import itertools
import json
import uuid
from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from rig import objects
from rig.api import Object
from rig.control_plane import ControlPlane
from rig.kubelet import pod_status

# etcd's limit.
WRITES_PER_TRANSACTION = 128


def put(item: Object) -> Object:
    metadata = item["metadata"]
    metadata.pop("resourceVersion", None)
    folder = "services/specs" if item["kind"] == "Service" else f"{item['kind'].lower()}s"
    key = f"/registry/{folder}/{metadata['namespace']}/{metadata['name']}"
    key, value = (base64.b64encode(text.encode()).decode() for text in (key, json.dumps(item)))
    return {"requestPut": {"key": key, "value": value}}


def store(plane: ControlPlane, items: Iterable[Object]) -> None:
    """Each must be as the API server would have stored it."""
    connection = http.client.HTTPConnection(urlsplit(plane.etcd_url).netloc, timeout=60)
    writes = map(put, items)
    while batch := list(itertools.islice(writes, WRITES_PER_TRANSACTION)):
        connection.request("POST", "/v3/kv/txn", json.dumps({"success": batch}))
        response = connection.getresponse()
        reply = response.read()
        assert response.status == 200, reply


def model_pod(plane: ControlPlane) -> Object:
    """A ready member, as the API server stores it."""
    plane.api.create(objects.member("default", "model", 0))
    model: Object = plane.api.patch("Pod", "default", "model-0/status", pod_status("10.0.0.1", True))
    plane.api.delete("Pod", "default", "model-0", gracePeriodSeconds=0)
    return model


@contextlib.contextmanager
def plain_pods(plane: ControlPlane, pods: list[tuple[str, str, str]]) -> Iterator[None]:
    """Pods that are no members, each given as namespace, name and address. Leaving removes every pod there is."""
    model = model_pod(plane)

    def copy(ns: str, name: str, address: str) -> Object:
        metadata = {"namespace": ns, "name": name, "labels": {"app": "plain"}, "uid": str(uuid.uuid4())}
        return model | {
            "metadata": model["metadata"] | metadata,
            "status": model["status"] | pod_status(address, True)["status"],
        }

    store(plane, itertools.starmap(copy, pods))
    yield
    plane.etcdctl("--command-timeout=60s", "del", "--prefix", "/registry/pods/")


def add_members(plane: ControlPlane, members: Iterable[tuple[str, str, int, str]]) -> None:
    """Ready pods, each given as namespace, Service, ordinal and address."""
    model = model_pod(plane)

    def copy(ns: str, service: str, ordinal: int, address: str) -> Object:
        member = objects.member(ns, service, ordinal)
        return dict(model) | {
            "metadata": model["metadata"] | member["metadata"] | {"uid": str(uuid.uuid4())},
            "spec": model["spec"] | {name: member["spec"][name] for name in ("hostname", "subdomain")},
            "status": model["status"] | pod_status(address, True)["status"],
        }

    store(plane, itertools.starmap(copy, members))
