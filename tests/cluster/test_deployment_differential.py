"""The same scenarios under kube-controller-manager and in the embedded cluster must end in the same objects."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.kubelet import Kubelet
from rig.objects import make, pod_template, workload
from support.server import run, write_objects
from support.workloads import owners, quietly

KINDS = ("Deployment", "ReplicaSet", "Pod")
COUNTS = (
    "replicas",
    "readyReplicas",
    "availableReplicas",
    "updatedReplicas",
    "unavailableReplicas",
    "fullyLabeledReplicas",
)


def web(replicas, image="one", surge="25%", unavailable="25%", **spec):
    strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    return with_probe(workload("Deployment", "", "web", replicas, image, **{"strategy": strategy} | spec))


def replica_set(name, replicas, image="one", **spec):
    return with_probe(workload("ReplicaSet", "", name, replicas, image, template=pod_template("web", image), **spec))


def with_probe(item):
    """Locally a pod is bad if it has a probe, since nothing listens."""
    container = item["spec"]["template"]["spec"]["containers"][0]
    if container["image"] == "bad":
        container["readinessProbe"] = {"tcpSocket": {"port": 1}, "initialDelaySeconds": 3600}
    return item


def bare(name, cost=0):
    pod = make("Pod", "", name, {"app": "web"}, spec=pod_template("web", name)["spec"])
    pod["metadata"]["annotations"] = {"controller.kubernetes.io/pod-deletion-cost": str(cost)}
    return pod


def matching(*expressions):
    return {"matchExpressions": [dict(zip(("key", "operator", "values"), each, strict=False)) for each in expressions]}


ANY_WEB = matching(("app", "In", ["web", "x"]), ("tier", "NotIn", ["db"]), ("app", "Exists"), ("off", "DoesNotExist"))
# Each step is the objects to apply, and how many pods are then ready.
SCENARIOS = {
    "history": [([web(3, image, revisionHistoryLimit=1)], 3) for image in ("one", "two", "one", "three")],
    "percentages": [
        ([web(10)], 10),
        ([web(10, "bad")], 8),
        ([web(20, "bad")], 15),
        ([web(6, "bad")], 5),
        ([web(6)], 6),
    ],
    "counts": [
        ([web(4, image, 0, 1, minReadySeconds=1)], ready) for image, ready in (("one", 4), ("bad", 3), ("two", 4))
    ],
    "recreate": [
        ([web(3, image, strategy={"type": "Recreate"})], ready) for image, ready in (("one", 3), ("bad", 0), ("two", 3))
    ],
    "pause": [([web(2)], 2), ([web(3, "two", paused=True)], 3), ([web(3, "two")], 3)],
    "deadline": [
        ([web(2, progressDeadlineSeconds=600)], 2),
        ([web(2, "bad", progressDeadlineSeconds=1)], "ProgressDeadlineExceeded"),
    ],
    "adoption": [
        ([bare("cheap", -5), bare("dear", 5)], 2),
        ([replica_set("a", 3, selector=ANY_WEB)], 3),
        ([replica_set("b", 2, "other", selector=ANY_WEB), replica_set("a", 3, "two", selector=ANY_WEB)], 5),
        ([replica_set("a", 2, "two", selector=ANY_WEB)], 4),
        ([bare("dear", 5) | {"metadata": {"name": "dear", "labels": {"app": "web", "off": "yes"}}}], 5),
    ],
}


def describe(item):
    spec, status = item["spec"], item.get("status", {})
    image = spec.get("template", item)["spec"]["containers"][0]["image"]
    # Generated names differ.
    held_by = [(kind, re.sub(r"^web-.*", "web-*", name), controller) for kind, name, controller in owners(item)]
    conditions = sorted((each["type"], each["status"], each.get("reason", "")) for each in status.get("conditions", []))
    revision = item["metadata"].get("annotations", {}).get("deployment.kubernetes.io/revision")
    counts = {name: status[name] for name in COUNTS if status.get(name)}
    return json.dumps(
        [
            item["kind"],
            image,
            spec.get("replicas"),
            revision,
            held_by,
            counts,
            conditions,
            "deletionTimestamp" in item["metadata"],
        ]
    )


def settle(items, expected):
    def reached(now):
        return (
            expected in str(now)
            if isinstance(expected, str)
            else sum('["Ready", "True"' in line for line in now) == expected
        )

    return quietly(lambda: sorted(map(describe, items())), reached, quiet=2.2)


def play_on_cluster(plane, name):
    plane.kubectl("create", "namespace", name)
    for objects, expected in SCENARIOS[name]:
        plane.kubectl("apply", "-n", name, "-f", "-", stdin="".join(map(json.dumps, objects)))
        yield settle(
            lambda: [item | {"kind": kind} for kind in KINDS for item in plane.api.items(kind, name)], expected
        )


def play_locally(name, path):
    def items():
        found = json.loads(run("status", "--json").stdout)["objects"]
        return [item for item in found if item["kind"] in KINDS and item["metadata"]["namespace"] == name]

    applied = {}
    for objects, expected in SCENARIOS[name]:
        applied |= {
            item["metadata"]["name"]: item | {"metadata": item["metadata"] | {"namespace": name}} for item in objects
        }
        write_objects(path, *applied.values())
        yield settle(items, expected)


@pytest.fixture
def outcomes(plane, serve, tmp_path, cleanup):
    cleanup.enter_context(Kubelet(plane.api))
    cleanup.enter_context(plane.start_controllers("deployment", "replicaset"))
    (tmp_path / "manifests").mkdir()
    serve("--manifests", tmp_path / "manifests", "--probes", "--pod-startup=10ms")
    with ThreadPoolExecutor(len(SCENARIOS)) as pool:
        stock = list(pool.map(lambda name: list(play_on_cluster(plane, name)), SCENARIOS))
        ours = list(pool.map(lambda name: list(play_locally(name, tmp_path / f"manifests/{name}.json")), SCENARIOS))
    return zip(SCENARIOS, stock, ours, strict=True)


def test_same_as_stock(outcomes):
    for name, stock_states, our_states in outcomes:
        for step, (stock, ours) in enumerate(zip(stock_states, our_states, strict=True)):
            assert ours == stock, (
                f"{name}, step {step}: only stock {set(stock) - set(ours)}, only ours {set(ours) - set(stock)}"
            )
