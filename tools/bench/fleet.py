"""What a server on every node costs the API server, beside plain watchers of Services and slices."""

import contextlib
import http.client
import json
import socket
import subprocess
import threading
from argparse import Namespace
from collections.abc import Iterator

from bench import servers, workload
from bench.changes import Churn
from bench.measure import Figures
from rig.api import path_of
from rig.control_plane import ControlPlane

AGENTS = 50
CHURN_SECONDS = 15


def start_agent(plane: ControlPlane, stack: contextlib.ExitStack) -> None:
    body = (
        f"kubernetes cluster.local {{\nkubeconfig {plane.kubeconfig()}\nnode here\nspread 0s\n}}\nforward . 127.0.0.1:9"
    )
    stack.enter_context(servers.start_with_corefile("Rollcall", plane.folder, body)).wait_for_log("synced", timeout=120)


def start_plain_watcher(plane: ControlPlane, stack: contextlib.ExitStack) -> None:
    """It lists and watches in protobuf, and throws the bytes away."""
    headers = {"Authorization": f"Bearer {plane.token}", "Accept": "application/vnd.kubernetes.protobuf"}
    for path in map(path_of, ("Service", "EndpointSlice")):
        version = plane.api.request("GET", f"{path}?limit=1")["metadata"]["resourceVersion"]
        connection = plane.api.connect()
        connection.request("GET", f"{path}?resourceVersion=0", headers=headers)
        connection.getresponse().read()
        connection.request("GET", f"{path}?watch=true&resourceVersion={version}", headers=headers)
        connection.sock.settimeout(None)
        stack.callback(connection.sock.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=drain, args=[connection.getresponse()], daemon=True).start()


def drain(stream: http.client.HTTPResponse) -> None:
    with contextlib.suppress(OSError, http.client.HTTPException):
        while stream.read1():
            pass


def usage(plane: ControlPlane) -> tuple[float, float]:
    """The API server's CPU seconds, and the bytes on this network namespace's loopback."""
    [link] = json.loads(subprocess.check_output(["ip", "-json", "-stats", "link", "show", "lo"]))
    return plane.api_server.cpu_seconds(), link["stats64"]["tx"]["bytes"]


def cost_of_an_event(plane: ControlPlane, churn: Churn) -> tuple[float, float]:
    before, first = usage(plane), next(churn.turns)
    churn.run(CHURN_SECONDS)
    after, events = usage(plane), next(churn.turns) - first
    return (after[0] - before[0]) / events, (after[1] - before[1]) / events


def run(_: Namespace, cluster: workload.Cluster) -> Iterator[Figures]:
    plane, churn = cluster.plane, Churn(cluster.plane, cluster.services)
    start_cpu, start_bytes = (Figures(f"One of {AGENTS} nodes starts", unit) for unit in ("API server's CPU ms", "MB"))
    event_cpu, event_bytes = (Figures("A node hears of a slice", unit) for unit in ("API server's CPU µs", "bytes"))
    unwatched = cost_of_an_event(plane, churn)
    for name, start in {"Rollcall": start_agent, "plain watcher": start_plain_watcher}.items():
        with contextlib.ExitStack() as stack:
            before = usage(plane)
            for _turn in range(AGENTS):
                start(plane, stack)
            after = usage(plane)
            watched = cost_of_an_event(plane, churn)
        start_cpu.add(name, (after[0] - before[0]) / AGENTS * 1e3)
        start_bytes.add(name, (after[1] - before[1]) / AGENTS / 1e6)
        event_cpu.add(name, (watched[0] - unwatched[0]) / AGENTS * 1e6)
        event_bytes.add(name, (watched[1] - unwatched[1]) / AGENTS)
    yield from (start_cpu, start_bytes, event_cpu, event_bytes)
