"""The same scenarios under kube-controller-manager and under Rollcall must make the same objects, in the same order."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.kubelet import Kubelet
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
    for updated, name in enumerate(("db-1", "db-0"), 1):
        db.api.delete("Pod", db.ns, name)
        yield db.settle(ready=2, updated=updated)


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


UNORDERED = [parallel, max_unavailable]
SCENARIOS = [scaling, rollout_and_rollback, bad_image, on_delete, finished_pods, adoption_and_release, awkward_template]
SCENARIOS += UNORDERED + [
    retention(deleted, scaled) for deleted in ("Retain", "Delete") for scaled in ("Retain", "Delete")
]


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
    assert our_order == stock_order or (scenario in UNORDERED and sorted(our_order) == sorted(stock_order))
