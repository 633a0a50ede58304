"""check and explain, with a real API server as the judge."""

import copy
import json
import random

import yaml

from rig.api import ApiError, path_of
from rig.kubelet import Kubelet
from rig.objects import service, stateful_set
from rig.processes import ROOT
from rig.schema import PATH, describe
from support.server import run
from support.workloads import LiveSet


def places_in(node, path=()):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else []:
        yield (*path, key)
        yield from places_in(child, (*path, key))


def mutate(item, chance):
    """One slip of the kinds that people make."""
    item = copy.deepcopy(item)
    *path, key = chance.choice([place for place in places_in(item) if place[0] == "spec"])
    grandparent = parent = item
    for step in path:
        grandparent, parent = parent, parent[step]
    value = parent[key]
    slip = chance.choice(["drop", "misspell", "outdent", "retype", "revalue", "repeat"])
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
    else:
        del parent[key]
    return item, (slip, *path, key)


def refusal(plane, ns, item):
    """A set's template is checked in full only when a pod is made from it."""
    attempts = [item]
    try:
        for attempt in attempts:
            path = path_of(attempt["kind"], ns) + "?dryRun=All&fieldValidation=Strict"
            taken = plane.api.request("POST", path, attempt)
            if taken["kind"] == "StatefulSet":
                spec = taken["spec"]["template"]["spec"]
                names = [claim["metadata"].get("name", "") for claim in taken["spec"].get("volumeClaimTemplates", [])]
                spec["volumes"] = [each for each in spec.get("volumes", []) if each["name"] not in names]
                spec["volumes"] += [{"name": name, "emptyDir": {}} for name in set(names)]
                attempts.append({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec})
    except ApiError as error:
        return str(error)
    return ""


def test_the_schema_is_the_api_servers(plane):
    assert PATH.read_text() == describe(plane.api), "run tools/api-schema"


def test_invalid_agrees_with_a_server_side_dry_run(plane, ns, tmp_path):
    files = ["examples/etcd/etcd.yaml", "examples/galera/galera.yaml", "examples/rollout/web.yaml"]
    originals = [item for name in files for item in yaml.safe_load_all((ROOT / name).read_text())]
    chance = random.Random(1)
    cases = {}
    for number in range(400):
        item, slip = mutate(chance.choice(originals), chance)
        item["metadata"] |= {"namespace": ns, "name": f"case-{number}"}
        path = tmp_path / f"{number}.json"
        path.write_text(json.dumps(item))
        cases[str(path)] = (slip, refusal(plane, ns, item))
    findings = json.loads(run("check", tmp_path, "--json").stdout)["findings"]
    invalid = {each["file"]: each["cause"] for each in findings if each["code"] == "invalid"}
    refused = {path for path, (_, reason) in cases.items() if reason}
    assert [(cases[path][0], invalid[path]) for path in invalid.keys() - refused] == []
    unsure = {each["file"] for each in findings if each["code"] == "unknown-field"}
    assert [cases[path] for path in refused - invalid.keys() - unsure] == [] and 200 < len(refused) < 380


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
