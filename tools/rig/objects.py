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


def service(ns: str, name: str, ip: str = "None", **spec: object) -> Object:
    usual: Object = {"clusterIP": ip, "ports": [{"name": "db", "port": 3306}]}
    return make("Service", ns, name, spec=usual | spec)


def endpoint(address: str, hostname: str = "", ready: bool = True, **fields: object) -> Object:
    named = {"hostname": hostname} if hostname else {}
    return {"addresses": [address], "conditions": {"ready": ready}, **named, **fields}


def endpoint_slice(ns: str, owner: str, endpoints: Sequence[Object], name: str = "") -> Object:
    labels = {"kubernetes.io/service-name": owner}
    ports = [{"name": "db", "port": 3306}]
    return make("EndpointSlice", ns, name or owner, labels, addressType="IPv4", ports=ports, endpoints=endpoints)


def imported(item: Object, owner: str, cluster: str) -> Object:
    """The EndpointSlice, as one of a ServiceImport."""
    labels = {"service-name": owner, "source-cluster": cluster}
    item["metadata"]["labels"] = {f"multicluster.kubernetes.io/{key}": value for key, value in labels.items()}
    return item


def pod_template(app: str, image: str = "one") -> Object:
    return {
        "metadata": {"labels": {"app": app}},
        "spec": {"nodeName": "node", "containers": [{"name": "main", "image": image}]},
    }


def workload(kind: str, ns: str, name: str, replicas: int, image: str = "one", **spec: object) -> Object:
    common = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": pod_template(name, image)}
    return make(kind, ns, name, spec=common | spec)


def stateful_set(ns: str, name: str, replicas: int, image: str = "one", **spec: object) -> Object:
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [{"metadata": {"name": "data"}, "spec": storage}]
    item = workload("StatefulSet", ns, name, replicas, image, serviceName=name, volumeClaimTemplates=claims)
    item["spec"] |= spec
    return item


def assisted(item: Object, **annotations: str) -> Object:
    """The StatefulSet, opted in. `pause_after` stands for rollcall.dev/pause-after."""
    given = {"rollout": "true"} | annotations
    item["metadata"]["annotations"] = {f"rollcall.dev/{key.replace('_', '-')}": value for key, value in given.items()}
    item["spec"]["updateStrategy"] = {"type": "OnDelete"}
    return item


def member(ns: str, owner: str, ordinal: int) -> Object:
    """A pod as a StatefulSet would make it."""
    name = f"{owner}-{ordinal}"
    labels = {"app": owner, "statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}
    labels["controller-revision-hash"] = f"{owner}-5d4f8c7b9d"
    return make("Pod", ns, name, labels, spec=pod_template(owner)["spec"] | {"hostname": name, "subdomain": owner})


def indexed_job(ns: str, name: str, ranks: int, subdomain: str = "ranks", **spec: object) -> Object:
    pod = {"spec": pod_template(name)["spec"] | {"restartPolicy": "Never", "subdomain": subdomain}}
    usual = {"completionMode": "Indexed", "completions": ranks, "parallelism": ranks, "template": pod}
    return make("Job", ns, name, spec=usual | spec)


def rank(ns: str, owner: str, index: int, suffix: str = "bcdfg") -> Object:
    """A pod as an Indexed Job would make it."""
    labels = {"app": owner, "job-name": owner, "batch.kubernetes.io/job-name": owner}
    labels["batch.kubernetes.io/job-completion-index"] = str(index)
    spec = pod_template(owner)["spec"] | {"hostname": f"{owner}-{index}", "subdomain": owner}
    return make("Pod", ns, f"{owner}-{index}-{suffix}", labels, spec=spec)
