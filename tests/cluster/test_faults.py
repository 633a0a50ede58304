"""Faults of the API server and the way to it, under constant checked load. SOAK=SECONDS adds a soak."""

import contextlib
import os
import re
import time

import pytest

from rig.objects import endpoint, endpoint_slice, service
from rig.processes import wait_for
from rig.proxy import FaultProxy
from support.monitoring import assert_all_right, start_load


@pytest.fixture
def rig(plane, ns, serve, cleanup, tmp_path):
    class Rig:
        proxy = cleanup.enter_context(FaultProxy(plane.port))
        token = tmp_path / "token"

        def grant(self):
            plane.kubectl(
                "create", "clusterrolebinding", ns, "--clusterrole=cluster-admin", f"--serviceaccount={ns}:dns"
            )

        def sign_up(self):
            plane.kubectl("-n", ns, "create", "serviceaccount", "dns")
            self.token.write_text(plane.token_for(ns, "dns"))

        def change(self):
            plane.api.delete("Service", ns, "doomed")
            plane.api.patch(
                "EndpointSlice",
                ns,
                "db",
                {"endpoints": [endpoint("10.1.0.1", "db-0"), endpoint("10.1.0.2", "db-1")]},
            )

        def converges(self, within=10):
            self.server.expect(f"db-1.db.{ns}.svc.cluster.local", ["10.1.0.2"], timeout=within)
            self.server.expect(f"doomed.{ns}.svc.cluster.local", "NXDOMAIN", timeout=within)

    rig = Rig()
    rig.sign_up(), rig.grant()
    for item in (
        service(ns, "doomed", ""),
        service(ns, "db"),
        endpoint_slice(ns, "db", [endpoint("10.1.0.1", "db-0")]),
    ):
        plane.api.create(item)
    rig.server = serve("--kubeconfig", plane.kubeconfig({"tokenFile": str(rig.token)}, rig.proxy.port))
    rows = [
        f"db-0.db.{ns}.svc.cluster.local A NOERROR 10.1.0.1",
        f"1.0.1.10.in-addr.arpa PTR NOERROR db-0.db.{ns}.svc.cluster.local.",
    ]
    load = start_load(rig.server.port, tmp_path, rows, "duration=30m", "sockets=1", "window=1", "rate=200", "patient")
    cleanup.callback(load.kill)
    yield rig
    assert_all_right(load)
    plane.api.delete("Service", ns, "db")
    assert rig.token.read_text() not in rig.server.log


def test_the_api_server_is_killed_and_restarted(rig, plane):
    plane.api_server.kill()
    rig.server.wait_for_log("cannot watch")
    plane.start_api_server()
    rig.change()
    rig.converges()


def test_history_is_compacted_during_an_outage(rig, plane):
    rig.proxy.disconnect()
    rig.change()
    plane.compact_history()
    rig.proxy.reconnect()
    rig.converges()
    assert "listing services again: 410" in rig.server.log


@pytest.mark.parametrize("writes_since", [0, 400])
def test_etcd_is_restored_from_a_snapshot(rig, plane, ns, writes_since):
    def write(count):
        for i in range(count):
            plane.api.patch("Namespace", "", ns, {"metadata": {"labels": {"count": str(i)}}})

    zone = f"{ns}.svc.cluster.local"
    plane.api.create(service(ns, "kept", ""))
    kept = plane.api.get("Service", ns, "kept")["spec"]["clusterIPs"]
    snapshot = plane.save_snapshot()
    write(300)
    plane.api.delete("Service", ns, "kept")
    lost = plane.api.create(service(ns, "lost", ""))["spec"]["clusterIPs"]
    plane.api.create(endpoint_slice(ns, "db", [endpoint("10.1.0.9", "db-9")], "lost"))
    rig.server.expect(f"lost.{zone}", lost)
    rig.server.expect(f"db-9.db.{zone}", ["10.1.0.9"])

    rig.proxy.disconnect()
    plane.restore_snapshot(snapshot)
    rig.change()
    write(writes_since)
    rig.proxy.reconnect()
    rig.converges(within=30)
    assert [rig.server.lookup(f"{name}.{zone}") for name in ("kept", "lost", "db-9.db")] == [
        kept,
        "NXDOMAIN",
        "NXDOMAIN",
    ]
    rig.server.expect(f"new.{zone}", plane.api.create(service(ns, "new", ""))["spec"]["clusterIPs"])


def test_connections_go_silent(rig):
    rig.proxy.silence()
    rig.change()
    rig.converges(within=45)


def test_a_stream_is_cut_in_mid_event(rig):
    rig.proxy.cut_at = 150
    rig.change()
    rig.converges()
    assert rig.proxy.cut_at is None


def test_401_until_the_token_is_rotated(rig, plane, ns):
    plane.api.delete("ServiceAccount", ns, "dns")
    wait_for(lambda: rig.proxy.disconnect() or rig.proxy.reconnect() or "401" in rig.server.log, timeout=40, pause=2)
    rig.change()
    rig.sign_up()
    rig.converges()


def test_403_until_the_right_is_back(rig, plane, ns):
    plane.api.delete("ClusterRoleBinding", "", ns)
    wait_for(lambda: rig.proxy.disconnect() or rig.proxy.reconnect() or "missing RBAC right" in rig.server.log, pause=1)
    rig.change()
    rig.grant()
    rig.converges()


FLOW_CONTROL = "/apis/flowcontrol.apiserver.k8s.io/v1"


def starve(plane, ns, verbs, excess):
    """Gives these requests of the test's ServiceAccount no share of the API server's capacity."""
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": excess}}
    if excess == "Queue":
        limited["limitResponse"]["queuing"] = {"queues": 1, "handSize": 1}
    level = {"metadata": {"name": ns}, "spec": {"type": "Limited", "limited": limited}}
    plane.api.request("POST", f"{FLOW_CONTROL}/prioritylevelconfigurations", level)
    subject = {"kind": "ServiceAccount", "serviceAccount": {"namespace": ns, "name": "dns"}}
    requests = {"verbs": verbs, "apiGroups": ["*"], "resources": ["*"], "clusterScope": True}
    spec = {
        "matchingPrecedence": 5,
        "priorityLevelConfiguration": {"name": ns},
        "rules": [{"subjects": [subject], "resourceRules": [requests]}],
    }
    plane.api.request("POST", f"{FLOW_CONTROL}/flowschemas", {"metadata": {"name": ns}, "spec": spec})


def test_429(rig, plane, ns, cleanup):
    def crowd_out():
        # A request whose body never comes keeps its seat.
        stalled = cleanup.enter_context(contextlib.closing(plane.api.connect()))
        headers = {"Authorization": f"Bearer {rig.token.read_text()}", "Content-Length": "9"}
        stalled.request("POST", "/api/v1/namespaces", headers=headers)
        rig.proxy.disconnect()
        rig.proxy.reconnect()
        return "retrying: 429" in rig.server.log

    starve(plane, ns, ["*"], "Reject")
    wait_for(crowd_out, timeout=40, pause=1)
    rig.change()
    plane.api.request("DELETE", f"{FLOW_CONTROL}/flowschemas/{ns}")
    rig.converges()


def test_a_queued_watch_runs_its_course(plane, ns, serve, tmp_path):
    def count(metric):
        pattern = rf'^apiserver_flowcontrol_{metric}{{flow_schema="{ns}".*}} (\d+)$'
        return sum(map(int, re.findall(pattern, plane.api.request("GET", "/metrics"), re.MULTILINE)))

    token = tmp_path / "token"
    plane.kubectl("-n", ns, "create", "serviceaccount", "dns")
    plane.kubectl("create", "clusterrolebinding", ns, "--clusterrole=cluster-admin", f"--serviceaccount={ns}:dns")
    token.write_text(plane.token_for(ns, "dns"))
    starve(plane, ns, ["watch"], "Queue")
    wait_for(lambda: plane.api.request("GET", f"{FLOW_CONTROL}/flowschemas/{ns}")["status"])
    server = serve("--kubeconfig", plane.kubeconfig({"tokenFile": str(token)}))
    time.sleep(7)  # The length of the overload.
    assert count("current_inqueue_requests") > 0
    relief = {"spec": {"limited": {"nominalConcurrencyShares": 30}}}
    plane.api.request(
        "PATCH", f"{FLOW_CONTROL}/prioritylevelconfigurations/{ns}", relief, "application/merge-patch+json"
    )
    wait_for(lambda: count("current_inqueue_requests") == 0)
    before = count("dispatched_requests_total")
    wait_for(lambda: count("dispatched_requests_total") > before, "a watch to be renewed", timeout=45, pause=1)
    assert "cannot watch" not in server.log


def test_a_slow_handshake_is_waited_for(plane, serve):
    plane.api_server.pause()
    try:
        server = serve("--kubeconfig", plane.kubeconfig())  # It starts to serve after waiting 5 s for the cluster.
    finally:
        plane.api_server.resume()
    server.wait_for_log("synced: ")
    assert "cannot list" not in server.log


if os.environ.get("SOAK"):

    def test_memory_stays_flat_under_churn(rig, plane, ns):
        samples, began, seconds, i = [], time.monotonic(), float(os.environ["SOAK"]), 0
        while time.monotonic() - began < seconds:
            members = [endpoint(f"10.{100 + i % 100}.{i // 100 % 250}.{k}", f"m-{i}-{k}") for k in range(15)]
            plane.api.create(service(ns, f"s{i}")), plane.api.create(endpoint_slice(ns, f"s{i}", members))
            if i >= 100:
                (
                    plane.api.delete("Service", ns, f"s{i - 100}"),
                    plane.api.delete("EndpointSlice", ns, f"s{i - 100}"),
                )
            samples.append(rig.server.memory_mib())
            i += 1
            time.sleep(0.1)  # Paces the churn.
        print(f"{i} Services: {samples[i // 4]:.1f} MiB after a quarter, {samples[-1]:.1f} MiB at the end")
        assert samples[-1] - samples[i // 4] < 1
