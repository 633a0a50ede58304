"""Short ways to write Kubernetes objects."""

from collections.abc import Sequence

from rig.api import GROUPS, Object


def make(kind: str, namespace: str, name: str, labels: dict[str, str] | None = None, **fields: object) -> Object:
    metadata: Object = {"name": name} | ({"namespace": namespace} if namespace else {})
    if labels:
        metadata["labels"] = labels
    return {"apiVersion": GROUPS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}


def namespace(name: str, labels: dict[str, str] | None = None) -> Object:
    return make("Namespace", "", name, labels)


def service(space: str, name: str, ip: str = "None", **spec: object) -> Object:
    return make("Service", space, name, spec={"clusterIP": ip, "ports": [{"name": "db", "port": 3306}], **spec})


def endpoint(address: str, hostname: str = "", ready: bool = True, **fields: object) -> Object:
    named = {"hostname": hostname} if hostname else {}
    return {"addresses": [address], "conditions": {"ready": ready}, **named, **fields}


def endpoint_slice(space: str, owner: str, endpoints: Sequence[Object], name: str = "") -> Object:
    labels = {"kubernetes.io/service-name": owner}
    ports = [{"name": "db", "port": 3306}]
    return make("EndpointSlice", space, name or owner, labels, addressType="IPv4", ports=ports, endpoints=endpoints)
