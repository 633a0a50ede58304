"""The same scenarios under kube-controller-manager and under Rollcall must make the same objects, in the same order."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.kubelet import Kubelet, pod_status
from rig.objects import make, namespace, pod_template, stateful_set
from rig.processes import free_port
from support.server import ROLLCALL, Server
from support.workloads import LiveSet


def scaling(db):
    db.api.create(stateful_set(db.ns, "db", 3, ordinals={"start": 5}))
    yield db.settle(ready=3)
    db.change(replicas=1)
    yield db.settle(total=1)
    db.change(replicas=2, ordinals={"start": 4})
    yield db.settle(ready=2)


def parallel(db):
    db.api.create(stateful_set(db.ns, "db", 4, image="bad", podManagementPolicy="Parallel"))
    yield db.settle(total=4)
    db.change(replicas=2)
    yield db.settle(total=2)


def rollout_and_rollback(db):
    db.api.create(
        stateful_set(db.ns, "db", 3, revisionHistoryLimit=1, updateStrategy={"rollingUpdate": {"partition": 2}})
    )
    yield db.settle(ready=3)
    db.change("two")
    yield db.settle(ready=3, updated=1)
    db.api.delete("Pod", db.ns, "db-0")
    yield db.settle(ready=3)
    db.change(updateStrategy={"rollingUpdate": {"partition": 0}})
    for image in ("two", "one", "three", "four"):
        db.change(image)
        yield db.settle(ready=3, updated=3)


def max_unavailable(db):
    strategy = {"rollingUpdate": {"maxUnavailable": "50%"}}
    db.api.create(stateful_set(db.ns, "db", 5, podManagementPolicy="Parallel", updateStrategy=strategy))
    yield db.settle(ready=5)
    db.change("bad")
    yield db.settle(ready=3, updated=2)


def bare_strategy_with_a_pod_down(db):
    strategy = {"type": "RollingUpdate"}
    db.api.create(stateful_set(db.ns, "db", 3, podManagementPolicy="Parallel", updateStrategy=strategy))
    yield db.settle(ready=3)
    db.api.patch("Pod", db.ns, "db-0/status", pod_status("10.9.0.1", False))
    db.settle(ready=2)
    db.change("two")
    yield db.settle(ready=2)
    db.api.patch("Pod", db.ns, "db-0/status", pod_status("10.9.0.1", True))
    yield db.settle(ready=3, updated=3)


def bad_image(db):
    db.api.create(stateful_set(db.ns, "db", 2))
    yield db.settle(ready=2)
    db.change("bad")
    yield db.settle(ready=1, updated=1)
    db.change("one")
    yield db.settle(ready=1, updated=1)
    db.api.delete("Pod", db.ns, "db-1")
    yield db.settle(ready=2)


def on_delete(db):
    db.api.create(stateful_set(db.ns, "db", 2, updateStrategy={"type": "OnDelete"}))
    yield db.settle(ready=2)
    db.change("two")
    yield db.settle(updated=0)
    db.api.delete("Pod", db.ns, "db-1")
    yield db.settle(ready=2, updated=1)
    db.api.delete("Pod", db.ns, "db-0")
    state = db.settle(ready=2, updated=2)
    if db.ns.startswith("stock"):
        # Kubernetes completes this update since 1.37, which is newer than the one that runs here.
        state["status"] |= {"currentRevision": state["status"]["updateRevision"], "currentReplicas": 2}
    yield state


def revision_without_defaults(db):
    """The revision is as an API server without any defaults would have left it, and the generation is unobserved."""
    item = stateful_set(db.ns, "db", 0)
    probe = {"httpGet": {"port": 80}}
    fields = [{"fieldRef": {"fieldPath": "metadata.name"}}, {"resourceFieldRef": {"resource": "limits.cpu"}}]
    claim = {"spec": item["spec"]["volumeClaimTemplates"][0]["spec"]}
    volumes = [
        {},
        {"configMap": {"name": "a"}},
        {"secret": {"secretName": "a"}},
        {"downwardAPI": {}},
        {"projected": {"sources": [{"serviceAccountToken": {"path": "a"}}]}},
        {"hostPath": {"path": "/a"}},
        {"ephemeral": {"volumeClaimTemplate": claim}},
        {"iscsi": {"targetPortal": "a", "iqn": "iqn.2001-04.com.example:a", "lun": 0}},
        {"rbd": {"monitors": ["a"], "image": "a"}},
        {"azureDisk": {"diskName": "a", "diskURI": "https://a"}},
        {"scaleIO": {"gateway": "a", "system": "a", "volumeName": "a", "secretRef": {"name": "a"}}},
    ]
    images = ["a:1", "a:latest", "registry:5000/a", "a@sha256:" + "0" * 64]
    spec = item["spec"]["template"]["spec"]
    spec["volumes"] = [{"name": f"v{i}", **volume} for i, volume in enumerate(volumes)]
    spec["initContainers"] = [{"name": f"c{i}", "image": image} for i, image in enumerate(images)]
    spec["containers"][0] |= {
        "ports": [{"containerPort": 80}],
        "env": [{"name": f"V{i}", "valueFrom": field} for i, field in enumerate(fields)],
        "livenessProbe": probe,
        "readinessProbe": probe,
        "startupProbe": {"grpc": {"port": 80}},
    }
    data = {"spec": {"template": {"$patch": "replace", **item["spec"]["template"]}}}
    revision = make("ControllerRevision", db.ns, "db-old", {"app": "db"}, data=data, revision=1)
    db.plane.kubectl("create", "-f", "-", stdin=json.dumps(revision, sort_keys=True, separators=(",", ":")))
    db.api.create(item)
    state = db.settle()
    assert list(state["revisions"]) == ["db-old"]
    yield state
    # A field that a user adds is no default.
    db.change(template={"spec": {"priorityClassName": "high"}})
    yield db.settle()


def finished_pods(db):
    db.api.create(stateful_set(db.ns, "db", 2, minReadySeconds=1))
    yield db.settle(available=2)
    for name, phase in (("db-0", "Failed"), ("db-1", "Succeeded")):
        db.api.patch("Pod", db.ns, f"{name}/status", {"status": {"phase": phase}})
        yield db.settle(available=2)


def adoption_and_release(db):
    storage = stateful_set(db.ns, "db", 2)["spec"]["volumeClaimTemplates"][0]["spec"]
    db.api.create(make("PersistentVolumeClaim", db.ns, "data-db-1", spec=storage))
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-1"}}]
    db.api.create(
        make("Pod", db.ns, "db-1", {"app": "db"}, spec=pod_template("db", "stray")["spec"] | {"volumes": volumes})
    )
    db.api.create(stateful_set(db.ns, "db", 2, updateStrategy={"type": "OnDelete"}))
    yield db.settle(ready=2)
    db.api.patch("Pod", db.ns, "db-1", {"metadata": {"labels": {"app": "other"}}})
    yield db.settle(total=1)
    db.api.delete("StatefulSet", db.ns, "db", propagationPolicy="Orphan")
    yield db.settle()
    db.api.create(stateful_set(db.ns, "db", 1))
    yield db.settle(ready=1)


def awkward_template(db):
    item = stateful_set(db.ns, "db", 1)
    item["spec"]["template"]["spec"]["containers"][0]["args"] = ["a && b <c> \u2028\u2029 é 😀 \b\f\x01\x7f / \\"]
    item["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 2**53 + 3
    item["spec"]["replicas"] = 0
    db.api.create(item)
    yield db.settle()


def retention(when_deleted, when_scaled):
    def scenario(db):
        policy = {"whenDeleted": when_deleted, "whenScaled": when_scaled}
        db.api.create(stateful_set(db.ns, "db", 2, persistentVolumeClaimRetentionPolicy=policy))
        yield db.settle(ready=2)
        db.change(replicas=1)
        left = 1 if when_scaled == "Delete" else 2
        yield db.settle(total=1, claims=left)
        db.api.delete("StatefulSet", db.ns, "db")
        yield db.settle(claims=0 if when_deleted == "Delete" else left)

    scenario.__name__ = f"claims_{when_deleted}_{when_scaled}".lower()
    return scenario


UNORDERED = [parallel, max_unavailable, bare_strategy_with_a_pod_down]
SCENARIOS = [scaling, rollout_and_rollback, bad_image, on_delete, finished_pods, adoption_and_release, awkward_template]
SCENARIOS += [revision_without_defaults, *UNORDERED]
SCENARIOS += [retention(deleted, scaled) for deleted in ("Retain", "Delete") for scaled in ("Retain", "Delete")]


@pytest.fixture(scope="module")
def outcomes(plane):
    def play(scenario, controller):
        db = LiveSet(plane, f"{controller}-{scenario.__name__.replace('_', '-')}")
        plane.api.create(namespace(db.ns))
        return [*scenario(db)], kubelet.history[db.ns]

    def play_all(controller):
        with ThreadPoolExecutor(7) as pool:
            return {scenario: pool.submit(play, scenario, controller) for scenario in SCENARIOS}

    with Kubelet(plane.api) as kubelet, plane.start_controllers("garbage-collector"):
        with plane.start_controllers("statefulset"):
            stock = play_all("stock")
        port = free_port()
        arguments = [
            "serve",
            f"--listen=127.0.0.1:{port}",
            "--kubeconfig",
            plane.kubeconfig(),
            "--controllers=statefulset",
        ]
        with Server([ROLLCALL, *arguments], plane.folder / "rollcall.log", port) as server:
            server.wait_for_log("controller: active")
            return stock, play_all("ours")


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_same_as_stock(outcomes, scenario):
    (stock_states, stock_order), (our_states, our_order) = (outcome[scenario].result() for outcome in outcomes)
    for stock, ours in zip(stock_states, our_states, strict=True):
        for part in stock:
            assert ours[part] == stock[part]
    if scenario in UNORDERED:
        # With a lagging cache, the built-in controller sometimes replaces a pod twice.
        assert set(our_order) == set(stock_order) and Counter(our_order) <= Counter(stock_order)
    else:
        assert our_order == stock_order
