"""A stand-in for the kubelets of a whole cluster. It runs nothing, and only reports."""

import contextlib
import http.client
import ipaddress
import json
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Self

from rig.api import Api, ApiError, Object
from rig.processes import wait_for


def pod_status(address: str, ready: bool) -> Object:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": now}
    return {
        "status": {
            "phase": "Running",
            "podIP": address,
            "podIPs": [{"ip": address}],
            "startTime": now,
            "conditions": [condition],
        }
    }


def remove_pod(api: Api, meta: Object) -> None:
    api.delete("Pod", meta["namespace"], meta["name"], gracePeriodSeconds=0, preconditions={"uid": meta["uid"]})


def remove_evicted_pod(api: Api, meta: Object) -> None:
    """Lets the disruption controller see the pod terminate first, as it does when real containers take time to stop.

    That controller remembers an eviction by the pod's name. If it sees only the replacement, it counts that pod as
    down for two minutes.
    """

    def is_forgotten() -> bool:
        budgets = api.items("PodDisruptionBudget", meta["namespace"])
        return not any(meta["name"] in each["status"].get("disruptedPods", {}) for each in budgets)

    # The test may have ended, or may have stopped the controller.
    with contextlib.suppress(ApiError, OSError, http.client.HTTPException):
        with contextlib.suppress(AssertionError):
            wait_for(is_forgotten)
        remove_pod(api, meta)


class Kubelet:
    """Pods turn ready at once, unless their image is `bad`, and end when told, unless they have the label `lost`."""

    def __init__(self, api: Api, observe: Callable[[str, Object], None] = lambda *_: None) -> None:
        self.api = api
        self.observe = observe
        # By namespace: `+name` for each creation and `-name` for each deletion.
        self.history: dict[str, list[str]] = defaultdict(list)
        self.seen: set[str] = set()
        if not api.get("Node", "", "node"):
            api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}})
        version = api.request("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
        self.connection = api.connect()
        self.connection.request(
            "GET", f"/api/v1/pods?watch=1&resourceVersion={version}", headers={"Authorization": f"Bearer {api.token}"}
        )
        self.socket = self.connection.sock
        self.socket.settimeout(None)
        threading.Thread(target=self.run, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def run(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            for line in self.connection.getresponse():
                event = json.loads(line)
                self.observe(event["type"], event["object"])
                with contextlib.suppress(ApiError):
                    self.tend(event["type"], event["object"])

    def tend(self, change: str, pod: Object) -> None:
        meta = pod["metadata"]
        ns, name = meta["namespace"], meta["name"]
        if change == "ADDED":
            self.history[ns].append(f"+{name}")
            self.seen.add(meta["uid"])
            address = str(ipaddress.IPv4Address("10.64.0.0") + len(self.seen))
            self.api.patch(
                "Pod", ns, f"{name}/status", pod_status(address, pod["spec"]["containers"][0]["image"] != "bad")
            )
        elif ("deletionTimestamp" in meta or change == "DELETED") and f"-{meta['uid']}" not in self.seen:
            self.history[ns].append(f"-{name}")
            self.seen.add(f"-{meta['uid']}")
            if "lost" in meta.get("labels", {}):
                return
            if any(each["type"] == "DisruptionTarget" for each in pod["status"].get("conditions", [])):
                threading.Thread(target=remove_evicted_pod, args=[self.api, meta], daemon=True).start()
            else:
                remove_pod(self.api, meta)
