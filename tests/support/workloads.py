"""Waiting for controllers, and describing what they have made."""

import json
import time

from rig.api import ApiError
from rig.objects import pod_template
from rig.processes import wait_for
from support.server import run


def quietly(snapshot, condition, quiet=0.8, timeout=90):
    """Waits until `condition` holds of a snapshot that has stopped changing: doing no more is under test too."""
    last, since = None, 0

    def check():
        nonlocal last, since
        now = snapshot()
        if now != last:
            last, since = now, time.monotonic()
        return time.monotonic() - since > quiet and condition(now)

    try:
        wait_for(check, "the controllers to settle", timeout, 0.1)
    except AssertionError as error:
        raise AssertionError(f"{error}: {last}") from None
    return last


def owners(item):
    return [
        (owner["kind"], owner["name"], owner.get("controller")) for owner in item["metadata"].get("ownerReferences", [])
    ]


class LiveSet:
    """The StatefulSet `db` in a namespace of a real cluster."""

    def __init__(self, plane, ns):
        self.plane, self.api, self.ns = plane, plane.api, ns

    def snapshot(self):
        def describe(kind, details):
            return {
                item["metadata"]["name"]: (item["metadata"].get("labels"), owners(item), details(item))
                for item in self.api.items(kind, self.ns)
            }

        whole = self.api.get("StatefulSet", self.ns, "db")
        return {
            "status": whole
            and whole["status"]
            | {"seen": whole["status"].get("observedGeneration") == whole["metadata"]["generation"]},
            "pods": describe("Pod", lambda pod: (pod["metadata"].get("generateName"), pod["spec"])),
            "claims": describe("PersistentVolumeClaim", lambda claim: claim["spec"]),
            "revisions": describe("ControllerRevision", lambda revision: (revision["revision"], revision["data"])),
        }

    def settle(self, claims=None, **status):
        def reached(now):
            counts = all(
                now["status"].get(f"{name}Replicas" if name != "total" else "replicas", 0) == value
                for name, value in status.items()
            )
            return (not now["status"] or now["status"]["seen"]) and counts and claims in (None, len(now["claims"]))

        return quietly(self.snapshot, reached)

    def change(self, image=None, **spec):
        self.api.patch(
            "StatefulSet", self.ns, "db", {"spec": spec | ({"template": pod_template("db", image)} if image else {})}
        )

    def uids(self):
        return {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in self.api.items("Pod", self.ns)}

    def reasons(self):
        return {event["reason"] for event in self.api.items("Event", self.ns)}


def evict(plane, ns, name):
    """As `kubectl drain` does. Returns whether it was allowed."""
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name, "namespace": ns}}
    try:
        plane.api.request("POST", f"/api/v1/namespaces/{ns}/pods/{name}/eviction", eviction)
    except ApiError as error:
        assert "disruption budget" in str(error)
        return False
    return True


def local_items(kind):
    """From the running local server."""
    return [item for item in json.loads(run("status", "--json").stdout)["objects"] if item["kind"] == kind]


def local_names(kind):
    return sorted(item["metadata"]["name"] for item in local_items(kind))
