"""Taking over from kube-controller-manager, sharing the work among replicas, and handing back."""

import json
import select
import socket

import pytest

from rig.kubelet import Kubelet, pod_status
from rig.objects import make, namespace, service, stateful_set
from rig.processes import wait_for
from rig.proxy import FaultProxy
from support.monitoring import assert_all_right, start_load
from support.workloads import LiveSet


@pytest.fixture(scope="module", autouse=True)
def kubelet(plane):
    with Kubelet(plane.api) as running:
        yield running


@pytest.fixture
def control(plane, ns, serve):
    def start(mode="statefulset", until="active", port=None):
        server = serve("--kubeconfig", plane.kubeconfig(port=port, namespace=ns), "--controllers", mode)
        server.wait_for_log(f"controller: {until}", timeout=10)
        return server

    return start


def versions(db):
    kinds = ("StatefulSet", "Pod", "PersistentVolumeClaim", "ControllerRevision")
    return [item["metadata"]["resourceVersion"] for kind in kinds for item in db.api.items(kind, db.ns)]


def test_control_passes_both_ways_without_a_write(plane, ns, control):
    sets = {name: LiveSet(plane, f"{ns}-{name}") for name in ("settled", "partition", "on-delete", "old")}
    specs = {
        "partition": {"updateStrategy": {"rollingUpdate": {"partition": 1}}},
        "on-delete": {"updateStrategy": {"type": "OnDelete"}},
    }
    for name, db in sets.items():
        plane.api.create(namespace(db.ns))
        template = plane.api.create(stateful_set(db.ns, "db", 2, **specs.get(name, {})))["spec"]["template"]
    # As Kubernetes 1.33 wrote it, with keys in order.
    data = {
        "spec": {
            "template": {
                "$patch": "replace",
                "metadata": {"creationTimestamp": None, **template["metadata"]},
                "spec": template["spec"],
            }
        }
    }
    plane.kubectl(
        "create",
        "-f",
        "-",
        stdin=sorted_json(
            make("ControllerRevision", sets["old"].ns, "db-from133", {"app": "db"}, data=data, revision=1)
        ),
    )

    def all_settle(**status):
        for db in sets.values():
            db.settle(**status)

    with plane.start_controllers("statefulset"):
        all_settle(ready=2)
        sets["partition"].change("two"), sets["on-delete"].change("two")
        sets["partition"].settle(ready=2, updated=1)
        sets["on-delete"].settle(ready=2, updated=0)
    assert list(sets["old"].snapshot()["revisions"]) == ["db-from133"]
    before = [versions(db) for db in sets.values()]

    with control() as server:
        plane.api.create(stateful_set(ns, "db", 1))
        LiveSet(plane, ns).settle(ready=1)
        assert [versions(db) for db in sets.values()] == before
        sets["settled"].change("two")
        for db in sets.values():
            db.change(replicas=3)
        all_settle(ready=3)
        assert "WARNING" not in server.log
    before = [versions(db) for db in sets.values()]

    with plane.start_controllers("statefulset"):
        LiveSet(plane, ns).change(replicas=2)
        LiveSet(plane, ns).settle(ready=2)
    assert [versions(db) for db in sets.values()] == before


def sorted_json(item):
    return json.dumps(item, sort_keys=True, separators=(",", ":"))


def test_kubectl_stuck_pods_and_lost_nodes(plane, ns, control):
    control()
    db = LiveSet(plane, ns)
    item = stateful_set(ns, "db", 1)
    item["metadata"]["annotations"] = {"rollcall.dev/replace-stuck-pods": "true"}
    plane.api.create(item)

    def kubectl(*arguments):
        return plane.kubectl("-n", ns, *arguments, "statefulset/db")

    kubectl("scale", "--replicas=2")
    assert "complete" in kubectl("rollout", "status")
    first = db.uids()
    kubectl("rollout", "restart")
    kubectl("rollout", "status")
    assert not set(first.values()) & set(db.uids().values())
    db.change("bad")
    db.settle(ready=1, updated=1)
    kubectl("rollout", "undo")
    db.settle(ready=2, updated=2)
    assert [line.split()[0] for line in kubectl("rollout", "history").splitlines()[2:] if line] == ["1", "3", "4"]

    plane.api.patch("Pod", ns, "db-1", {"metadata": {"labels": {"lost": "true"}}})
    lost = plane.api.delete("Pod", ns, "db-1", gracePeriodSeconds=1)["metadata"]["uid"]
    wait_for(lambda: db.reasons() == {"SuccessfulCreate", "SuccessfulDelete", "PodStuckTerminating"}, pause=0.2)
    assert db.uids()["db-1"] == lost
    plane.api.delete("Pod", ns, "db-1", gracePeriodSeconds=0)
    db.settle(ready=2)


def test_only_pods_of_an_abandoned_revision_count_as_stuck(plane, ns, control):
    control()
    db = LiveSet(plane, ns)
    plane.api.create(stateful_set(ns, "db", 2))
    plane.api.patch("StatefulSet", ns, "db", {"metadata": {"annotations": {"rollcall.dev/replace-stuck-pods": "true"}}})
    db.settle(ready=2)
    before = db.uids()

    def set_ready(name, ready):
        plane.api.patch("Pod", ns, f"{name}/status", pod_status("10.9.0.1", ready))

    set_ready("db-0", False)
    db.change("two")
    db.settle(ready=1, updated=0)
    assert db.uids() == before

    db.change(updateStrategy={"rollingUpdate": {"partition": 1}})
    set_ready("db-0", True)
    db.settle(ready=2, updated=1)
    set_ready("db-1", False)
    db.change("one")
    db.settle(ready=2, updated=2)
    assert db.uids()["db-0"] == before["db-0"]


def test_the_recreate_strategy_replaces_no_pod_and_never_mixes_revisions(plane, ns, control):
    def store(image, replicas=2):
        """This API server refuses the strategy, but serves what a newer one has written to etcd."""
        item = plane.api.get("StatefulSet", ns, "db")
        del item["metadata"]["resourceVersion"]
        item["metadata"]["generation"] += 1
        item["spec"] |= {"updateStrategy": {"type": "Recreate"}, "replicas": replicas}
        item["spec"]["template"]["spec"]["containers"][0]["image"] = image
        plane.etcdctl("put", f"/registry/statefulsets/{ns}/db", json.dumps(item))

    control()
    db = LiveSet(plane, ns)
    plane.api.create(stateful_set(ns, "db", 2))
    db.settle(ready=2)
    before = db.uids()
    store("two")
    db.settle(ready=2, updated=0)
    assert db.uids() == before
    warnings = [event for event in plane.api.items("Event", ns) if event["type"] == "Warning"]
    assert [(event["reason"], "Recreate" in event["message"]) for event in warnings] == [("UnknownStrategy", True)]

    plane.api.delete("Pod", ns, "db-1")
    db.settle(ready=2, updated=0)
    assert db.uids()["db-1"] != before["db-1"]
    store("two", replicas=0)
    db.settle(total=0)
    store("two")
    db.settle(ready=2, updated=2)


def test_a_negative_history_limit_keeps_all_and_claims_keep_their_owners(plane, ns, control):
    control()
    keeper = plane.api.create(make("ConfigMap", ns, "keeper"))
    item = stateful_set(ns, "db", 1, revisionHistoryLimit=-1)
    item["spec"]["persistentVolumeClaimRetentionPolicy"] = {"whenDeleted": "Delete"}
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "keeper", "uid": keeper["metadata"]["uid"]}
    item["spec"]["volumeClaimTemplates"][0]["metadata"]["ownerReferences"] = [owner]
    plane.api.create(item)
    db = LiveSet(plane, ns)
    for image in ("two", "three"):
        db.settle(ready=1, updated=1)
        db.change(image)
    state = db.settle(ready=1, updated=1)
    assert len(state["revisions"]) == 3
    assert state["claims"]["data-db-0"][1] == [("ConfigMap", "keeper", None), ("StatefulSet", "db", True)]


def test_pods_are_created_past_a_hung_webhook_that_fails_open(plane, ns, control, cleanup):
    hung = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    webhook = {
        "name": "hung.rollcall.test",
        "clientConfig": {"url": f"https://127.0.0.1:{hung.getsockname()[1]}"},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
    }
    path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    plane.api.request("POST", path, {"metadata": {"name": ns}, "webhooks": [webhook]})
    control()
    plane.api.create(stateful_set(ns, "db", 1))
    LiveSet(plane, ns).settle(ready=1)
    assert select.select([hung], [], [], 0)[0], "the webhook was never called"


def test_observe_writes_nothing(plane, ns, control):
    plane.api.create(stateful_set(ns, "db", 1))
    server = control("statefulset,observe", "observing")
    server.wait_for_log(f"observe: would create Pod {ns}/db-0")
    assert [
        len(plane.api.items(kind, ns)) for kind in ("StatefulSet", "Pod", "Lease", "ControllerRevision", "Event")
    ] == [1, 0, 0, 0, 0]


def test_a_lapsed_manager_lease_makes_it_wait(plane, control):
    spec = {"holderIdentity": "gone", "leaseDurationSeconds": 15, "renewTime": "2020-01-01T00:00:00.000000Z"}
    plane.api.create(make("Lease", "kube-system", "kube-controller-manager", spec=spec))
    server = control(until="waiting")
    server.wait_for_log("Lease has lapsed")
    with pytest.raises(AssertionError):
        server.wait_for_log("controller: active", timeout=6)
    plane.api.delete("Lease", "kube-system", "kube-controller-manager")
    server.wait_for_log("controller: active")


@pytest.mark.parametrize("fault", ["stopped", "killed", "paused", "cut off"])
def test_a_follower_finishes_the_rollout(plane, ns, control, kubelet, cleanup, tmp_path, fault):
    proxy = cleanup.enter_context(FaultProxy(plane.port))
    leader, follower, db = control(port=proxy.port), control(until="standby"), LiveSet(plane, ns)
    plane.api.create(service(ns, "db", selector={"app": "db"}))
    plane.api.create(stateful_set(ns, "db", 3))
    db.settle(ready=3)
    assert len(follower.lookup(f"db.{ns}.svc.cluster.local")) == 3

    rows = ["kubernetes.default.svc.cluster.local A NOERROR 10.96.0.1"]
    serving = [follower, leader] if fault == "cut off" else [follower]
    loads = [
        start_load(each.port, tmp_path, rows, "duration=5m", "sockets=1", "rate=100", "patient") for each in serving
    ]
    for load in loads:
        cleanup.callback(load.kill)
    db.change("two", minReadySeconds=1)
    wait_for(lambda: "-db-2" in kubelet.history[ns])
    {"stopped": leader.terminate, "killed": leader.kill, "paused": leader.pause, "cut off": proxy.disconnect}[fault]()
    follower.wait_for_log("controller: active", timeout=12 if fault == "stopped" else 40)
    if fault in ("paused", "cut off"):
        leader.resume()
        proxy.reconnect()
        leader.wait_for_log("controller: standby", 2)
    db.settle(available=3, updated=3)
    for load in loads:
        assert_all_right(load)
    assert kubelet.history[ns] == ["+db-0", "+db-1", "+db-2", "-db-2", "+db-2", "-db-1", "+db-1", "-db-0", "+db-0"]
    assert len(follower.lookup(f"db.{ns}.svc.cluster.local")) == 3
