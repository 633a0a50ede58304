"""Assist beside the real kube-controller-manager, with the chart's role for one namespace."""

import json
import select
import shlex
import socket
import subprocess
import time
from datetime import datetime

import pytest
import yaml

from rig.kubelet import Kubelet, pod_status
from rig.objects import assisted, make, stateful_set
from rig.processes import ROOT, find_program, free_port, wait_for
from support.monitoring import metric
from support.pods import helm
from support.server import run
from support.workloads import LiveSet, evict, quietly

PROGRESS = "rollcall.dev/progress"


@pytest.fixture(scope="module")
def kubelet(plane):
    plane.start_controllers("statefulset", "disruption", "garbage-collector")
    with Kubelet(plane.api) as running:
        yield running


@pytest.fixture
def assist(plane, ns, run_corefile):
    def start(*settings, home=ns):
        values = ["placement=separate", "mode=assist", "namespaced=true", "ttls.member_ttl=1"]
        options = [f"--set=controller.{each}" for each in [*values, "ttls.member_negative_ttl=0", *settings]]
        rendered = helm(plane, "template", "team", ROOT / "deploy/chart", "-n", ns, *options)
        items = [item for item in yaml.safe_load_all(rendered) if item]
        assert {item["metadata"].get("namespace") for item in items} == {ns}
        plane.kubectl("apply", "-f", "-", stdin=rendered)
        env = {each["name"]: each["value"] for each in items[-1]["spec"]["template"]["spec"]["containers"][0]["env"]}
        kubeconfig = plane.kubeconfig(
            {"token": plane.token_for(ns, "team-controller")} if home == ns else None, namespace=home
        )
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
    live.lead = lambda name: plane.api.patch("Pod", ns, name, {"metadata": {"labels": {"role": "leader"}}})
    live.lead("db-0")
    live.budgets = lambda: {item["metadata"]["name"]: item for item in plane.api.items("PodDisruptionBudget", ns)}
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
    plane.api.patch("Pod", ns, "db-0", {"metadata": {"labels": {"role": None}}})
    db.lead("db-2")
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


def test_a_drain_takes_a_second_member_only_when_the_first_has_settled(plane, ns, assist, db, kubelet, monkeypatch):
    def allowed():
        return db.budgets().get("db-drain-guard", {}).get("status", {}).get("disruptionsAllowed")

    def start_slowly(change, pod):
        """A real pod takes seconds to turn ready, by which time the guard requires every pod."""
        if change == "ADDED" and pod["metadata"]["name"] == "db-1":
            wait_for(lambda: db.budgets()["db-drain-guard"]["spec"]["minAvailable"] == 3)

    monkeypatch.setattr(kubelet, "observe", start_slowly)
    server = assist("ttls.member_ttl=4")
    wait_for(allowed)
    started = time.monotonic()
    assert evict(plane, ns, "db-1") and not evict(plane, ns, "db-2")
    wait_for(lambda: evict(plane, ns, "db-2"), pause=0.1)
    assert time.monotonic() - started > 4 and "WARNING" not in server.log

    plane.api.create(make("PodDisruptionBudget", ns, "own", spec={"maxUnavailable": 1, "selector": {}}))
    wait_for(lambda: list(db.budgets()) == ["own"] and {"DrainGuardRemoved", "NoDrainGuard"} <= db.reasons())
    db.wait_for_status("the PodDisruptionBudget own protects all its pods")
    plane.api.delete("PodDisruptionBudget", ns, "own")
    wait_for(lambda: "db-drain-guard" in db.budgets())
    db.annotate("drain-guard", "false")
    wait_for(lambda: not db.budgets())


def wait_for_guard(db, **status):
    def is_current():
        guard = db.budgets().get("db-drain-guard")
        return (
            guard
            and (status | {"observedGeneration": guard["metadata"]["generation"]}).items() <= guard["status"].items()
        )

    wait_for(is_current, f"a drain guard with {status}")


def test_the_guard_holds_when_assist_dies_just_after_a_replacement(plane, ns, assist, db):
    server = assist("ttls.member_ttl=3")
    db.change("two")
    db.wait_for_status("1 of 3 updated; waiting for the TTL of db-2")
    server.kill()
    plane.api.patch("Pod", ns, "db-0/status", pod_status("10.9.9.9", False))
    wait_for_guard(db, currentHealthy=2)
    assert not evict(plane, ns, "db-2") and not evict(plane, ns, "db-1") and evict(plane, ns, "db-0")


def test_orphaned_pods_stay_guarded_and_a_new_stateful_set_takes_the_guard_over(plane, ns, assist, db):
    assist()
    wait_for_guard(db, disruptionsAllowed=1)
    uid = db.budgets()["db-drain-guard"]["metadata"]["uid"]
    plane.kubectl("-n", ns, "delete", "statefulset", "db", "--cascade=orphan")
    wait_for_guard(db, disruptionsAllowed=0)
    assert (
        "adopt the orphaned pods"
        in db.budgets()["db-drain-guard"]["metadata"]["annotations"]["rollcall.dev/waiting-for"]
    )
    assert not any(evict(plane, ns, f"db-{ordinal}") for ordinal in range(3))
    plane.api.create(assisted(stateful_set(ns, "db", 3)))
    db.settle(ready=3)
    wait_for_guard(db, disruptionsAllowed=1)
    assert db.budgets()["db-drain-guard"]["metadata"]["uid"] == uid
    plane.kubectl("-n", ns, "delete", "statefulset", "db", "--cascade=orphan")
    plane.kubectl("-n", ns, "delete", "pods", "--all")
    wait_for(lambda: not db.budgets())


def test_a_corefile_waits_as_for_coredns_unless_told_otherwise(plane, ns, db, serve):
    serve("--kubeconfig", plane.kubeconfig(namespace=ns), "--namespace", ns, "--controllers=assist")
    started = time.time()
    db.wait_for_status("waiting for the TTL of db-2's name, until")
    until = json.loads(db.rollout("status", "--timeout=0", "--json").stdout)["waitingFor"].split()[-1]
    assert datetime.fromisoformat(until).timestamp() > started + 20


@pytest.mark.parametrize("namespaced", [True, False])
def test_uninstalling_the_chart_removes_the_guards_and_labels(plane, ns, db, serve, namespaced):
    values = ["placement=separate", "mode=assist", "leaderLabel=true", f"namespaced={str(namespaced).lower()}"]
    options = [f"--set=controller.{each}" for each in values]
    helm(plane, "install", ns, ROOT / "deploy/chart", "-n", ns, "--set=validate=never", *options)
    kubeconfig = plane.kubeconfig({"token": plane.token_for(ns, f"{ns}-controller")}, namespace=ns)
    server = serve("--kubeconfig", kubeconfig, "--namespace", ns, "--controllers=assist")
    wait_for(lambda: "db-drain-guard" in db.budgets())
    plane.api.create(make("PodDisruptionBudget", ns, "own", spec={"selector": {"matchLabels": {"app": "other"}}}))
    assert "assists it" in run("cleanup", "-n", ns, "--kubeconfig", plane.kubeconfig()).stdout
    assert "db-drain-guard" in db.budgets()

    # Assist keeps running, as a pod does while it terminates.
    command = [find_program("helm"), f"--kubeconfig={plane.kubeconfig()}", "uninstall", ns, "-n", ns, "--timeout=60s"]
    with subprocess.Popen(command) as uninstall:
        hook = wait_for(lambda: plane.api.get("Pod", ns, f"{ns}-cleanup"))["spec"]
        plane.api.patch("Pod", ns, "db-0", {"metadata": {"labels": {"rollcall.dev/leader": "true"}}})
        kubeconfig = plane.kubeconfig({"token": plane.token_for(ns, hook["serviceAccountName"])})
        result = run(*hook["containers"][0]["args"], "--kubeconfig", kubeconfig)
        phase = "Failed" if result.returncode else "Succeeded"
        plane.api.patch("Pod", ns, f"{ns}-cleanup/status", {"status": {"phase": phase}})
    assert uninstall.returncode == 0, result.stderr
    assert list(quietly(db.budgets, bool)) == ["own"] and server.running()
    assert "rollcall.dev/leader" not in plane.api.get("Pod", ns, "db-0")["metadata"]["labels"]
    assert ns not in plane.kubectl("get", "clusterroles,clusterrolebindings,validatingadmissionpolicies", "-o=name")


def test_of_two_installations_one_acts(plane, ns, assist, db):
    assert "no assist seems to be running" in db.rollout("status", "--timeout=0").stdout
    assist()
    db.wait_for_status("complete")
    other = assist("ttls.member_ttl=0", home="default")
    other.wait_for_log(f"leaving namespace {ns}")
    db.change("two")
    assert db.rollout("status").returncode == 0 and db.taken_down() == ["db-2", "db-1", "db-0"]
    revisions = plane.api.items("ControllerRevision", ns)
    writers = {each["manager"] for item in revisions for each in item["metadata"]["managedFields"]}
    assert writers == {"kube-controller-manager", f"rollcall-{ns}"}


def test_status_sees_a_canary_go_down_while_assist_is_dead(plane, ns, assist, db):
    server = assist()
    db.annotate("pause-after", "1")
    db.change("two")
    assert db.rollout("status", "--until-paused").returncode == 0
    server.kill()
    plane.api.patch("Pod", ns, "db-2/status", pod_status("10.9.9.9", False))
    result = db.rollout("status", "--until-paused", "--timeout=1s")
    assert result.returncode == 1 and "waiting for db-2 to be ready" in result.stdout

    # Assist would take ten minutes to say this.
    name = plane.api.get("StatefulSet", ns, "db")["status"]["updateRevision"]
    progress = json.loads(plane.api.get("ControllerRevision", ns, name)["metadata"]["annotations"][PROGRESS])
    stalled = json.dumps(progress | {"state": "stalled", "waitingFor": "db-2 to be ready"})
    plane.api.patch("ControllerRevision", ns, name, {"metadata": {"annotations": {PROGRESS: stalled}}})
    result = db.rollout("status", "--json")
    assert (result.returncode, json.loads(result.stdout)["state"]) == (1, "stalled")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [({}, "not call loopback or link-local addresses"), ({"hostNetwork": True}, "not call pods on the host's network")],
)
def test_a_probe_goes_only_to_a_pods_own_address(plane, ns, assist, kubelet, cleanup, spec, cause):
    address = "127.0.0.1"
    listener = cleanup.enter_context(socket.create_server((address, 0)))
    port = listener.getsockname()[1]
    item = assisted(stateful_set(ns, "db", 1), settled_probe=f"http://:{port}/")
    item["spec"]["template"]["spec"] |= spec
    item["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": port}]
    plane.api.create(item)
    LiveSet(plane, ns).settle(ready=1)
    plane.api.patch("Pod", ns, "db-0/status", pod_status(address, True))
    assist()
    status = ["rollout", "status", "db", "-n", ns, "--kubeconfig", plane.kubeconfig(), "--timeout=0"]
    wait_for(lambda: cause in run(*status).stdout, cause, pause=0.2)
    assert select.select([listener], [], [], 0)[0] == []


def test_a_set_that_exists_opts_in_and_out_as_the_manual_says(plane, ns, assist, kubelet, tmp_path, monkeypatch):
    item = stateful_set(ns, "db", 2)
    plane.kubectl("apply", "-f", "-", stdin=json.dumps(item))
    db = LiveSet(plane, ns)
    db.settle(ready=2)
    before = db.uids()
    guide = (ROOT / "docs/rollouts.md").read_text().replace("etcd", "db")
    # These pods run nothing that could answer the guide's probes.
    patch = [line for line in guide.split("```yaml\n")[1].split("```")[0].splitlines() if "-probe" not in line]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "assist.yaml").write_text("\n".join(patch))
    opt_in, *opt_out = [shlex.split(line)[1:] for line in guide.splitlines() if " statefulset db " in line]

    plane.kubectl("-n", ns, *opt_in)
    plane.kubectl("apply", "-f", "-", stdin=json.dumps(assisted(item)))
    assist()
    assert run("rollout", "status", "db", "-n", ns, "--kubeconfig", plane.kubeconfig()).returncode == 0
    wait_for(lambda: plane.kubectl("-n", ns, "get", "pdb", "-o", "name"), "the drain guard", pause=0.2)

    for command in opt_out:
        plane.kubectl("-n", ns, *command)
    wait_for(lambda: not plane.kubectl("-n", ns, "get", "pdb", "-o", "name"), "the drain guard to go", pause=0.2)
    assert plane.api.get("StatefulSet", ns, "db")["spec"]["updateStrategy"]["type"] == "RollingUpdate"
    assert db.uids() == before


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
