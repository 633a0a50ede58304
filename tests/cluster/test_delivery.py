"""The waits of examples/delivery, on sets that the real controllers and assist roll."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from rig.api import ApiError
from rig.kubelet import Kubelet, pod_status
from rig.objects import assisted, make, stateful_set
from rig.processes import ROOT, find_program, wait_for
from support.needs import need
from support.pods import helm
from support.server import run
from support.workloads import LiveSet

EXAMPLES = ROOT / "examples/delivery"
FLUX_FOR_ARGO = {"Healthy": "current", "Suspended": "current", "Progressing": "in progress", "Degraded": "failed"}


@pytest.fixture(scope="module", autouse=True)
def kubelet(plane):
    plane.start_controllers("statefulset", "disruption", "job")
    with Kubelet(plane.api) as running:
        yield running


@pytest.fixture
def db(plane, ns, run_corefile):
    options = [f"kubeconfig {plane.kubeconfig(namespace=ns)}", "controllers assist", f"watch_namespaces {ns}"]
    lines = [
        ". {",
        "bind 127.0.0.1",
        "kubernetes cluster.local {",
        *options,
        "member_ttl 1",
        "assist_ttls 0 0",
        "}",
        "}",
    ]
    run_corefile("\n".join(lines)).wait_for_log("assist: active")
    return LiveSet(plane, ns)


def images(db):
    members = [pod for pod in db.api.items("Pod", db.ns) if pod["metadata"]["labels"].get("app") == "db"]
    return [pod["spec"]["containers"][0]["image"] for pod in members]


def run_hook(plane, ns):
    """Does a kubelet's part for the Job's pod, and leaves the verdict to the real Job controller."""

    def running():
        pods = plane.api.items("Pod", ns)
        return [pod for pod in pods if "job-name" in pod["metadata"]["labels"] and pod["status"]["phase"] == "Running"]

    [pod] = wait_for(running, "the hook's pod", 60, 0.1)
    kubeconfig = plane.kubeconfig({"token": plane.token_for(ns, pod["spec"]["serviceAccountName"])})
    result = run(*pod["spec"]["containers"][0]["args"], env={"KUBECONFIG": str(kubeconfig)}, timeout=120)
    status = {"phase": "Failed" if result.returncode else "Succeeded"}
    plane.api.patch("Pod", ns, f"{pod['metadata']['name']}/status", {"status": status})
    return result


def test_helm_reports_what_became_of_the_rollout(plane, ns, db, tmp_path):
    templates = tmp_path / "chart/templates"
    templates.mkdir(parents=True)
    (templates.parent / "Chart.yaml").write_text("{apiVersion: v2, name: db, version: 1.0.0}")
    shutil.copy(EXAMPLES / "helm-hook.tpl", templates)

    def succeeds(*arguments):
        with ThreadPoolExecutor() as pool:
            release = pool.submit(helm, plane, *arguments, "-n", ns, "--timeout=2m")
            hook = run_hook(plane, ns)
            assert hook.returncode == (1 if release.exception() else 0), hook.stderr
            print(hook.stderr, hook.stdout)
            assert " of 2 updated" in hook.stdout + hook.stderr
            return not release.exception()

    def upgrades(image, timeout="90s", **annotations):
        (templates / "db.yaml").write_text(json.dumps(assisted(stateful_set(ns, "db", 2, image), **annotations)))
        values = f"--set=rolloutWait.image=rollcall,rolloutWait.timeout={timeout}"
        return succeeds("upgrade", "--install", "db", templates.parent, "--wait", values)

    assert upgrades("one") and images(db) == ["one", "one"]
    assert not upgrades("bad", timeout="5s")
    wait_for(lambda: images(db) == ["one", "bad"])
    assert succeeds("rollback", "db", "1") and images(db) == ["one", "one"]
    assert upgrades("two", pause_after="1") and images(db) == ["one", "two"]
    assert upgrades("two") and images(db) == ["two", "two"]


def as_lua(value):
    if isinstance(value, list):
        return "{" + ",".join(map(as_lua, value)) + "}"
    if isinstance(value, dict):
        return "{" + ",".join(f"[{json.dumps(key)}]={as_lua(each)}" for key, each in value.items()) + "}"
    return "nil" if value is None else json.dumps(value)


def argo_health(item):
    [script] = yaml.safe_load((EXAMPLES / "argocd-cm.yaml").read_text())["data"].values()
    # Argo CD withholds these libraries by default.
    sandbox = 'string, math, io, os, getmetatable("").__index = nil'
    program = f"{sandbox}\nobj = {as_lua(item)}\nprint((function()\n{script}\nend)().status)"
    return subprocess.check_output([find_program("lua5.1"), "-"], input=program, text=True).strip()


@pytest.fixture(scope="module")
def flux_health(plane):
    """An admission policy refuses every Sample, with the expressions' verdict on its `item` as the message."""
    [check] = yaml.safe_load((EXAMPLES / "flux-kustomization.yaml").read_text())["spec"]["healthCheckExprs"]
    verdict = f"({check['failed']}) ? 'failed' : ({check['current']}) ? 'current' : 'in progress'"
    # Flux gives each top-level field as a variable.
    for field in ("metadata", "spec", "status"):
        verdict = f"[object.item.{field}].map({field}, {verdict})[0]"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "group": "example.org",
        "scope": "Cluster",
        "names": {"kind": "Sample", "plural": "samples"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    rule = {"apiGroups": ["example.org"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["samples"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "false", "messageExpression": f"'verdict=' + {verdict} + ';'"}],
    }
    binding = {"policyName": "samples.example.org", "validationActions": ["Deny"]}
    for group, kind, spec in [
        ("apiextensions", "CustomResourceDefinition", definition),
        ("admissionregistration", "ValidatingAdmissionPolicy", policy),
        ("admissionregistration", "ValidatingAdmissionPolicyBinding", binding),
    ]:
        item = make(kind, "", "samples.example.org", spec=spec, apiVersion=f"{group}.k8s.io/v1")
        plane.kubectl("create", "-f", "-", stdin=json.dumps(item))

    def evaluate(item):
        sample = make("Sample", "", "sample", item=item, apiVersion="example.org/v1")
        try:
            plane.api.request("POST", "/apis/example.org/v1/samples?dryRun=All", sample)
        except ApiError as error:
            if error.status != 404:
                assert "verdict=" in str(error)
                return str(error).split("verdict=")[1].split(";")[0]
        return None

    return lambda item: wait_for(lambda: evaluate(item), "the policy to take effect", 30, 0.1)


@pytest.fixture
def expect(db, flux_health):
    """Checks both tools on a state, which is the set as it is now unless one is given."""
    need("lua5.1")

    def check(health, item=None):
        item = item or db.api.get("StatefulSet", db.ns, "db")
        assert (argo_health(item), flux_health(item)) == (health, FLUX_FOR_ARGO[health]), item["status"]

    return check


def patch(db, spec=None, **annotations):
    given = {f"rollcall.dev/{key.replace('_', '-')}": value for key, value in annotations.items()}
    return db.api.patch("StatefulSet", db.ns, "db", {"metadata": {"annotations": given}, "spec": spec or {}})


def template(image):
    return {"template": stateful_set("", "db", 1, image)["spec"]["template"]}


def set_ready(db, name, ready):
    address = db.api.get("Pod", db.ns, name)["status"]["podIP"]
    db.api.patch("Pod", db.ns, f"{name}/status", pod_status(address, ready))


def test_health_of_an_assisted_set(db, expect):
    expect("Progressing", db.api.create(assisted(stateful_set(db.ns, "db", 3), pause_after="1")))
    db.settle(available=3, updated=3)
    expect("Healthy")
    assert run("rollout", "status", "db", "-n", db.ns, "--kubeconfig", db.plane.kubeconfig()).returncode == 0

    expect("Progressing", patch(db, template("bad")))
    db.settle(total=3, available=2, updated=1)
    expect("Progressing")

    db.change("two")
    db.settle(available=3, updated=1)
    expect("Suspended")
    expect("Degraded", patch(db, pause_after="some"))
    expect("Suspended", patch(db, pause_after=None, paused="true"))
    set_ready(db, "db-0", False)
    db.settle(available=2)
    expect("Progressing")
    set_ready(db, "db-0", True)
    db.settle(available=3, updated=1)
    expect("Healthy", patch(db, rollout=None))

    # Between two evictions every member is available.
    expect("Progressing", patch(db, rollout="true", paused=None, pause_after="2"))
    expect("Progressing", patch(db, pause_after=None))
    db.settle(available=3, updated=3)
    expect("Healthy")
    expect("Healthy", patch(db, paused="true"))
    set_ready(db, "db-1", False)
    db.settle(available=2)
    expect("Progressing")


def test_health_of_an_ordinary_set(db, expect):
    def partition(ordinal):
        return {"updateStrategy": {"rollingUpdate": {"partition": ordinal}}}

    def linger(name):
        db.api.patch("Pod", db.ns, name, {"metadata": {"labels": {"lost": "yes"}}})

    expect("Progressing", db.api.create(stateful_set(db.ns, "db", 3)))
    db.settle(available=3, updated=3)
    expect("Healthy")
    expect("Progressing", patch(db, template("two") | partition(2)))
    db.settle(available=3, updated=1)
    expect("Healthy")

    linger("db-1")
    patch(db, partition(0))
    db.settle(available=3, updated=1)
    expect("Progressing")
    # The stock controller does not heed a pause.
    expect("Progressing", patch(db, paused="true"))
    db.api.delete("Pod", db.ns, "db-1", gracePeriodSeconds=0)
    db.settle(available=3, updated=3)
    expect("Healthy")

    linger("db-2")
    db.change(replicas=2)
    db.settle(total=3)
    expect("Progressing")
    db.api.delete("Pod", db.ns, "db-2", gracePeriodSeconds=0)
    db.change("bad")
    db.settle(total=2, available=1, updated=1)
    expect("Progressing")
    db.change(replicas=0)
    db.settle(total=0)
    expect("Healthy")
