"""check and explain, with a real API server as the judge."""

import contextlib
import copy
import functools
import json
import operator
import os
import random
import subprocess
from pathlib import Path

import pytest
import yaml

from rig.api import ApiError, path_of
from rig.kubelet import Kubelet
from rig.objects import make, service, stateful_set
from rig.processes import ROOT
from rig.schema import PATH, describe
from support.checks import budget
from support.server import ROLLCALL, run
from support.workloads import LiveSet


def places_in(node, path=()):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else []:
        yield (*path, key)
        yield from places_in(child, (*path, key))


SLIPS = ["drop", "misspell", "outdent", "retype", "revalue", "repeat"]


def mutate(item, place, slip):
    """One slip of the kinds that people make."""
    item = copy.deepcopy(item)
    *path, key = place
    grandparent = parent = item
    for step in path:
        grandparent, parent = parent, parent[step]
    value = parent[key]
    if slip == "misspell" and isinstance(key, str):
        parent[key[:-2] + key[-1]] = parent.pop(key)
    elif slip == "outdent" and isinstance(key, str) and isinstance(grandparent, dict):
        grandparent[key] = parent.pop(key)
    elif slip == "retype":
        parent[key] = {str: 7, int: str(value), bool: "true", list: {}, dict: [value]}[type(value)]
    elif slip == "revalue" and isinstance(value, str | int):
        parent[key] = value.upper() + "x" if isinstance(value, str) else -1
    elif slip == "repeat" and isinstance(key, int):
        parent.append(value)
    elif slip == "garble" and isinstance(value, str | int):
        parent[key] = "/a b" if isinstance(value, str) else 100_000
    else:
        del parent[key]
    return item


def made_by(taken):
    """The first pod of a StatefulSet, and its claims. Only then are their templates checked in full."""
    name, spec = taken["metadata"]["name"] + "-0", taken["spec"]
    claims = {each["metadata"].get("name", ""): each for each in spec.get("volumeClaimTemplates", [])}
    pod = spec["template"]["spec"] | {"hostname": name, "subdomain": spec["serviceName"]}
    pod["volumes"] = [each for each in pod.get("volumes", []) if each["name"] not in claims]
    pod["volumes"] += [{"name": each, "persistentVolumeClaim": {"claimName": f"{each}-{name}"}} for each in claims]
    yield make("Pod", "", name, spec=pod) | {"metadata": spec["template"]["metadata"] | {"name": name}}
    for each, claim in claims.items():
        metadata = claim["metadata"] | {"name": f"{each}-{name}"}
        yield make("PersistentVolumeClaim", "", name, spec=claim["spec"]) | {"metadata": metadata}


def refusal(plane, ns, item):
    def attempt(each):
        return plane.api.request("POST", path_of(each["kind"], ns) + "?dryRun=All&fieldValidation=Strict", each)

    try:
        taken = attempt(item)
        for made in made_by(taken) if taken["kind"] == "StatefulSet" else []:
            attempt(made)
    except ApiError as error:
        return str(error)
    return ""


def compare_with_dry_run(plane, ns, folder, slips):
    """Returns how many of the mutated objects the API server refuses."""
    cases = {}
    for number, (original, place, slip) in enumerate(slips):
        item = mutate(original, place, slip)
        item["metadata"] |= {"namespace": ns, "name": f"case-{number}"}
        path = folder / f"{number}.json"
        path.write_text(json.dumps(item))
        cases[str(path)] = ((slip, *place), refusal(plane, ns, item))
    findings = json.loads(run("check", folder, "--json").stdout)["findings"]
    invalid = {each["file"]: each["cause"] for each in findings if each["code"] == "invalid"}
    unsure = {each["file"] for each in findings if each["code"] == "unknown-field"}
    refused = {path for path, (_, reason) in cases.items() if reason}
    wrong = [f"false alarm {cases[path][0]}: {invalid[path]}" for path in invalid.keys() - refused]
    wrong += [f"missed {cases[path][0]}: {cases[path][1]}" for path in refused - invalid.keys() - unsure]
    assert not wrong, "\n".join(sorted(wrong))
    return len(refused)


def test_the_schema_is_the_api_servers(plane):
    assert PATH.read_text() == describe(plane.api), "run tools/api-schema"


def test_invalid_agrees_with_a_server_side_dry_run(plane, ns, tmp_path):
    files = ["examples/etcd/etcd.yaml", "examples/galera/galera.yaml", "examples/rollout/web.yaml"]
    originals = [item for name in files for item in yaml.safe_load_all((ROOT / name).read_text())]
    originals = [item for item in originals if item["kind"] != "NetworkPolicy"]  # `check` does not validate those.
    chance = random.Random(1)
    slips = [
        (item, chance.choice([place for place in places_in(item) if place[0] == "spec"]), chance.choice(SLIPS))
        for item in chance.choices(originals, k=400)
    ]
    assert 200 < compare_with_dry_run(plane, ns, tmp_path, slips) < 380


@pytest.mark.parametrize("recipe", ["etcd", "galera", "mongodb", "zookeeper"])
def test_the_api_server_accepts_the_recipe(plane, ns, recipe):
    path = ROOT / f"examples/{recipe}/{recipe}.yaml"
    assert "networkpolicy" in plane.kubectl("-n", ns, "create", "--dry-run=server", "--validate=strict", "-f", path)


def test_invalid_covers_the_pods_and_claims_that_a_set_would_make(plane, ns, tmp_path):
    originals = list(yaml.safe_load_all(Path(__file__).with_name("elaborate_set.yaml").read_text()))
    assert [refusal(plane, ns, item) for item in originals] == ["", ""]
    slips = []
    for item in originals:
        for place in (place for place in places_in(item) if place[0] == "spec"):
            is_leaf = isinstance(functools.reduce(operator.getitem, place, item), str | int)
            kinds = ["drop"] + ["revalue", "garble"] * is_leaf + ["repeat"] * isinstance(place[-1], int)
            slips += [(item, place, slip) for slip in kinds]
    assert 100 < compare_with_dry_run(plane, ns, tmp_path, slips) < len(slips) - 100


def test_budgets_are_read_from_a_cluster(plane, ns):
    plane.api.create(service(ns, "db", selector={"app": "db"}))
    plane.api.create(stateful_set(ns, "db", 3))
    plane.api.create(budget("a", ns, minAvailable=3))
    plane.api.create(budget("b", ns, maxUnavailable=1))
    report = json.loads(run("check", "-n", ns, "--kubeconfig", plane.kubeconfig(), "--json").stdout)
    assert {"budget-blocks", "overlapping-budgets"} <= {each["code"] for each in report["findings"]}


def test_a_pod_left_on_a_dead_revision_is_not_called_healthy(plane, ns, cleanup):
    cleanup.enter_context(plane.start_controllers("statefulset"))
    cleanup.enter_context(Kubelet(plane.api))
    plane.api.create(service(ns, "db", selector={"app": "db"}, publishNotReadyAddresses=True))
    plane.api.create(stateful_set(ns, "db", 3))
    db = LiveSet(plane, ns)
    db.settle(ready=3)
    db.change("bad")
    db.settle(ready=2, updated=1)
    db.change("one")
    db.settle(ready=2, updated=2)
    common = ["-n", ns, "--kubeconfig", plane.kubeconfig()]
    for command in (["check"], ["explain", "db-2.db"]):
        assert f"will not replace it\n  fix: kubectl delete pod -n {ns} db-2" in run(*command, *common).stdout

    plane.kubectl("-n", ns, "create", "serviceaccount", "owner")
    plane.kubectl("-n", ns, "create", "role", "owner", "--verb=list,watch", "--resource=pods,services")
    plane.kubectl("-n", ns, "create", "rolebinding", "owner", "--role=owner", f"--serviceaccount={ns}:owner")
    limited = plane.kubeconfig({"token": plane.token_for(ns, "owner")})
    shown = run("explain", "db-7.db", "-n", ns, "--kubeconfig", limited).stdout
    assert "may be outside the replica range" in shown and "did you mean" not in shown


def test_check_shows_its_progress_only_on_a_terminal(plane, ns):
    plane.api.create(stateful_set(ns, "db", 1))
    arguments = ["check", "--kubeconfig", str(plane.kubeconfig()), "-n", ns]
    piped = run(*arguments)
    assert piped.stderr.startswith("objects: ") and "names no Service" in piped.stdout

    screen, terminal = os.openpty()
    shown = b""
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([ROLLCALL, *arguments], stdout=subprocess.PIPE, stderr=terminal, env=environment) as child:
        os.close(terminal)
        # Reading fails once the program has ended.
        with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as reader:
            while chunk := reader.read(4096):
                shown += chunk
        assert child.stdout.read().decode() == piped.stdout
    lines = shown.decode().split("\r\x1b[K")
    assert "listing pods" in lines and lines[-2].startswith("checking ")
    assert lines[-1].strip() == piped.stderr.strip()
