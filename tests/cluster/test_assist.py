"""Assist beside the real kube-controller-manager, with the chart's role for one namespace."""

import json

import pytest
import yaml

from rig.kubelet import Kubelet
from rig.objects import assisted, make, stateful_set
from rig.processes import ROOT, free_port, wait_for
from support.monitoring import metric
from support.pods import helm
from support.server import run
from support.workloads import LiveSet, quietly


@pytest.fixture(scope="module")
def kubelet(plane):
    plane.start_controllers("statefulset", "disruption")
    with Kubelet(plane.api) as running:
        yield running


@pytest.fixture
def assist(plane, ns, run_corefile):
    def start(*settings):
        values = ["placement=separate", "mode=assist", "namespaced=true", "ttls.member_ttl=1"]
        options = [f"--set=controller.{each}" for each in [*values, "ttls.member_negative_ttl=0", *settings]]
        rendered = helm(plane, "template", "team", ROOT / "deploy/chart", "-n", ns, *options)
        items = [item for item in yaml.safe_load_all(rendered) if item]
        assert {item["metadata"].get("namespace") for item in items} == {ns}
        plane.kubectl("apply", "-f", "-", stdin=rendered)
        env = {each["name"]: each["value"] for each in items[-1]["spec"]["template"]["spec"]["containers"][0]["env"]}
        kubeconfig = plane.kubeconfig({"token": plane.token_for(ns, "team-controller")}, namespace=ns)
        port = free_port()
        block = f"bind 127.0.0.1\nprometheus 127.0.0.1:{port}\nkubernetes cluster.local {{\nkubeconfig {kubeconfig}\n}}"
        server = run_corefile(f". {{\n{block}\n}}", env=env)
        server.metric = lambda name, **labels: metric(port, name, **labels)
        return server

    return start


@pytest.fixture
def db(plane, ns, kubelet):
    plane.api.create(assisted(stateful_set(ns, "db", 3), update_last="role=leader"))
    live = LiveSet(plane, ns)
    live.settle(ready=3)
    live.taken_down = lambda: [entry[1:] for entry in kubelet.history[ns] if entry[0] == "-"]
    live.rollout = lambda *words: run("rollout", *words, "db", "-n", ns, "--kubeconfig", plane.kubeconfig())
    live.annotate = lambda key, value: plane.api.patch(
        "StatefulSet", ns, "db", {"metadata": {"annotations": {f"rollcall.dev/{key}": value}}}
    )
    live.wait_for_status = lambda text: wait_for(lambda: text in live.rollout("status", "--timeout=0").stdout, text, 40)
    return live


def test_the_leader_goes_last_although_assist_is_killed_on_the_way(plane, ns, assist, db):
    first = assist()
    first.wait_for_log("assist: active")
    second = assist()
    plane.api.patch("Pod", ns, "db-2", {"metadata": {"labels": {"role": "leader"}}})
    db.change("two")
    wait_for(db.taken_down)
    first.kill()
    result = db.rollout("status")
    assert (result.returncode, result.stdout) == (0, "complete: 3 of 3 updated\n")
    assert "waiting for the TTL of db-" in result.stderr
    assert db.taken_down() == ["db-1", "db-0", "db-2"]
    assert second.metric("rollcall_assist_state", state="active") == 1 and "WARNING" not in first.log + second.log
    assert second.metric("rollcall_rollout_state", set=f"{ns}/db", state="complete") == 1
    wait_for(lambda: {"SuccessfulEvict", "RolloutComplete"} <= db.reasons())
    assert [item["metadata"]["name"] for item in plane.api.items("StatefulSet", ns)] == ["db"]
    account = f"--as=system:serviceaccount:{ns}:team-controller"
    rights = plane.kubectl("auth", "can-i", "--list", "-n", ns, account).splitlines()
    assert not [
        line
        for line in rights
        if line.startswith(("pods ", "statefulsets")) and "[list watch]" not in line.replace("get ", "")
    ]


def test_a_pause_a_budget_and_a_revert(plane, ns, assist, db):
    assist()
    db.wait_for_status("complete")
    assert db.rollout("pause").stdout == "db paused\n"
    db.change("bad")
    assert db.rollout("status", "--until-paused").stdout == "paused: 0 of 3 updated\n"
    assert db.rollout("status", "--timeout=0").returncode == 1

    spec = {"minAvailable": 3, "selector": {"matchLabels": {"app": "db"}}}
    plane.api.create(make("PodDisruptionBudget", ns, "db", spec=spec))
    db.rollout("resume")
    db.wait_for_status("waiting for a disruption budget to allow the eviction of db-2")
    assert db.taken_down() == []
    plane.api.patch("PodDisruptionBudget", ns, "db", {"spec": {"minAvailable": 2}})
    db.wait_for_status("1 of 3 updated; waiting for db-2 to be ready")

    db.change("one")
    assert db.rollout("status").returncode == 0 and db.taken_down() == ["db-2", "db-2"]

    db.annotate("max-unavailable", "many")
    result = db.rollout("status")
    assert result.returncode == 1 and "max-unavailable" in result.stderr
    wait_for(lambda: {"InvalidAnnotation", "EvictionRefused", "RolloutPaused"} <= db.reasons())

    before = db.uids()
    for key in ("rollout", "update-last", "max-unavailable"):
        db.annotate(key, None)
    db.change(updateStrategy={"type": "RollingUpdate"})
    assert quietly(db.uids, bool) == before and db.rollout("status").returncode == 2


def test_observing_only_logs(assist, db):
    server = assist("observe=true")
    db.change("two")
    server.wait_for_log(f"observe: would evict Pod {db.ns}/db-2")
    assert db.taken_down() == [] and "WARNING" not in server.log


@pytest.mark.parametrize("can_expand", [True, False])
def test_claims_grow_if_their_class_allows_it(plane, ns, assist, kubelet, can_expand):
    storage = {"apiVersion": "storage.k8s.io/v1", "provisioner": "example.org/none", "allowVolumeExpansion": can_expand}
    plane.kubectl("create", "-f", "-", stdin=json.dumps(make("StorageClass", "", ns) | storage))
    item = stateful_set(ns, "db", 2)
    item["metadata"]["annotations"] = {"rollcall.dev/claim-sizes": "data=2Gi"}
    item["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"] = ns
    plane.api.create(item)
    db = LiveSet(plane, ns)
    db.settle(ready=2)

    def provide(ordinal, size):
        status = {"phase": "Bound", "capacity": {"storage": size}}
        plane.api.patch("PersistentVolumeClaim", ns, f"data-db-{ordinal}/status", {"status": status})

    def requests():
        return [
            claim["spec"]["resources"]["requests"]["storage"] for claim in plane.api.items("PersistentVolumeClaim", ns)
        ]

    provide(0, "1Gi")
    provide(1, "1Gi")
    assist()
    if can_expand:
        quietly(requests, lambda now: now == ["2Gi", "1Gi"])
        provide(0, "2Gi")
        wait_for(lambda: requests() == ["2Gi", "2Gi"])
    else:
        [event] = wait_for(lambda: [each for each in plane.api.items("Event", ns) if each["reason"] == "ResizeRefused"])
        assert "must support resize" in event["message"] and requests() == ["1Gi", "1Gi"]
