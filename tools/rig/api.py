"""Just enough of a Kubernetes client."""

import http.client
import json
import ssl
import threading
import time
from pathlib import Path
from typing import Any

Object = dict[str, Any]

GROUPS = {
    "EndpointSlice": "discovery.k8s.io/v1",
    "Job": "batch/v1",
    "Lease": "coordination.k8s.io/v1",
    "PodDisruptionBudget": "policy/v1",
    **dict.fromkeys(["StatefulSet", "ControllerRevision", "ReplicaSet", "Deployment"], "apps/v1"),
    **dict.fromkeys(["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"], "rbac.authorization.k8s.io/v1"),
}


class ApiError(Exception):
    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"{status} {body.decode(errors='replace')}")
        self.status = status


def path_of(kind: str, namespace: str = "", name: str = "") -> str:
    root = f"/apis/{GROUPS[kind]}" if kind in GROUPS else "/api/v1"
    return f"{root}{f'/namespaces/{namespace}' if namespace else ''}/{kind.lower()}s{f'/{name}' if name else ''}"


class Api:
    def __init__(self, port: int, authority: Path, token: str) -> None:
        self.port = port
        self.token = token
        self.tls = ssl.create_default_context(cafile=authority)
        self.local = threading.local()

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls, timeout=60)

    def request(self, method: str, path: str, body: object = None, media: str = "application/json") -> Any:
        connection, last_used = self.local.__dict__.pop("idle", (None, 0))
        # The server closes idle connections after 90 s.
        if not connection or time.monotonic() > last_used + 60:
            connection = self.connect()
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
        response = connection.getresponse()
        content = response.read()
        self.local.idle = connection, time.monotonic()
        if response.status >= 300:
            raise ApiError(response.status, content)
        return json.loads(content) if content.startswith(b"{") else content.decode()

    def create(self, item: Object) -> Any:
        return self.request("POST", path_of(item["kind"], item["metadata"].get("namespace", "")), item)

    def get(self, kind: str, namespace: str, name: str) -> Any:
        """None if there is no such object."""
        try:
            return self.request("GET", path_of(kind, namespace, name))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def items(self, kind: str, namespace: str = "") -> list[Object]:
        return list(self.request("GET", path_of(kind, namespace))["items"])

    def patch(self, kind: str, namespace: str, name: str, patch: Object) -> Any:
        return self.request("PATCH", path_of(kind, namespace, name), patch, "application/merge-patch+json")

    def delete(self, kind: str, namespace: str, name: str, **options: object) -> Any:
        return self.request("DELETE", path_of(kind, namespace, name), options)
