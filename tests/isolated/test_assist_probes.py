"""Assist's probes and the leader's label, with a real API server and pods that answer over HTTP."""

import contextlib
import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from rig.api import Api, ApiError
from rig.kubelet import Kubelet
from rig.objects import assisted, stateful_set
from rig.processes import ROOT, wait_for
from support.pods import helm
from support.server import run

LABEL = "rollcall.dev/leader"
PORT = 8008


@pytest.fixture(scope="module")
def kubelet(plane):
    subprocess.run(["ip", "route", "replace", "local", "10.64.0.0/16", "dev", "lo"], check=True)
    plane.start_controllers("statefulset", "disruption")
    with Kubelet(plane.api) as running:
        yield running
    subprocess.run(["ip", "route", "del", "local", "10.64.0.0/16", "dev", "lo"], check=True)


class Database(ThreadingHTTPServer):
    """Answers for every pod of the namespace. A hook, or a call to an unresponsive pod, gets no answer."""

    request_queue_size = 128

    def __init__(self, plane, ns):
        super().__init__(("0.0.0.0", PORT), Member)
        self.api, self.ns, self.ended = plane.api, ns, threading.Event()
        self.leader, self.lagging, self.unresponsive, self.timing_out = "db-1", set(), set(), set()
        self.names, self.hooked = {}, set()

    def add(self, name, replicas, **annotations):
        urls = {key: f"http://:{PORT}/{path}" for key, path in annotations.items()}
        item = assisted(stateful_set(self.ns, name, replicas), **urls)
        item["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": PORT}]
        self.api.create(item)

    def name_at(self, address):
        if address not in self.names:
            self.names |= {
                pod["status"].get("podIP"): pod["metadata"]["name"] for pod in self.api.items("Pod", self.ns)
            }
        return self.names.get(address)

    def labelled(self):
        pods = [pod["metadata"] for pod in self.api.items("Pod", self.ns)]
        names = [pod["name"] for pod in pods if pod["labels"].get(LABEL) == "true"]
        assert len(names) <= 1
        return names


class Member(BaseHTTPRequestHandler):
    def do_GET(self):
        database = self.server
        name = database.name_at(self.connection.getsockname()[0])
        if name in database.unresponsive:
            database.ended.wait()
        passes = name == database.leader if self.path == "/leader" else name not in database.lagging
        with contextlib.suppress(OSError):
            self.send_response(504 if name in database.timing_out else 200 if passes else 503)
            self.end_headers()

    def do_POST(self):
        self.server.hooked.add(self.connection.getsockname()[0])
        self.server.ended.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def database(plane, ns, kubelet, cleanup):
    server = cleanup.enter_context(Database(plane, ns))
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    cleanup.callback(server.shutdown)
    cleanup.callback(server.ended.set)
    server.add("db", 3, leader_probe="leader", settled_probe="settled")
    command = ["rollout", "status", "db", "-n", ns, "--kubeconfig", plane.kubeconfig()]
    server.status = lambda *more: run(*command, *more, timeout=180)
    return server


def apply_chart(plane, ns, *settings, only=()):
    options = [f"--set=controller.{each}" for each in ("placement=separate", "mode=assist", *settings)]
    rendered = helm(plane, "template", "team", ROOT / "deploy/chart", "-n", ns, *options, *only)
    plane.kubectl("apply", "-f", "-", stdin=rendered)
    return [item for item in yaml.safe_load_all(rendered) if item]


@pytest.fixture
def assist(plane, ns, serve):
    def start(*settings):
        apply_chart(plane, ns, "namespaced=true", *settings)
        kubeconfig = plane.kubeconfig({"token": plane.token_for(ns, "team-controller")}, namespace=ns)
        env = {"ROLLCALL_MEMBER_TTL": "0", "ROLLCALL_MEMBER_NEGATIVE_TTL": "0", "ROLLCALL_ASSIST_TTLS": "0 0"}
        return serve("--kubeconfig", kubeconfig, "--namespace", ns, "--controllers=assist", env=env)

    return start


def test_the_label_follows_the_leader_and_the_policy_allows_nothing_else(plane, ns, database, assist):
    apply_chart(plane, ns, "leaderLabel=true", only=["--show-only=templates/leader-label-policy.yaml"])
    server = assist("leaderLabel=true")
    wait_for(lambda: database.labelled() == ["db-1"])
    account = Api(plane.port, plane.authority, plane.token_for(ns, "team-controller"))

    def is_refused(patch):
        try:
            account.patch("Pod", ns, "db-0?dryRun=All", patch)
        except ApiError as error:
            return "assist may change only the label" in str(error)
        return False

    [container] = plane.api.get("Pod", ns, "db-0")["spec"]["containers"]
    wait_for(lambda: is_refused({"spec": {"containers": [container | {"image": "other"}]}}))
    for labels in ({"app": "other"}, {"app": None}, {"new": "x"}, None):
        assert is_refused({"metadata": {"labels": labels}})
    for metadata in ({"annotations": {"a": "b"}}, {"finalizers": ["example.org/x"]}):
        assert is_refused({"metadata": metadata})

    def move_to(name):
        database.leader, started = name, time.monotonic()
        wait_for(lambda: database.labelled() == [name], pause=0.05)
        print(f"the label moved to {name} in {time.monotonic() - started:.1f} s")

    move_to("db-0")
    database.unresponsive = {"db-0"}
    move_to("db-2")
    database.unresponsive, database.timing_out = set(), {"db-2"}
    wait_for(lambda: not database.labelled())
    database.timing_out = set()
    wait_for(database.labelled)
    plane.api.patch("Pod", ns, "db-2", {"metadata": {"labels": {"lost": "true"}}})
    plane.api.patch("Pod", ns, "db-2", {"metadata": {"finalizers": ["example.org/hold"]}})
    plane.api.delete("Pod", ns, "db-2")
    wait_for(lambda: not database.labelled())
    assert "WARNING" not in server.log


def test_without_the_right_a_rollout_works_and_status_says_why_there_is_no_label(plane, ns, database, assist):
    server = assist()
    plane.kubectl("-n", ns, "set", "image", "statefulset/db", "*=two")
    result = database.status()
    assert (result.returncode, result.stdout) == (0, "complete: 3 of 3 updated\n")
    assert result.stderr.count("db-1 leads but lacks") == 1
    assert "controller.leaderLabel" in json.loads(database.status("--json").stdout)["leaderLabel"]
    assert not database.labelled() and "WARNING" not in server.log


def test_slow_calls_to_other_stateful_sets_do_not_hide_a_lagging_pod(plane, ns, database, assist):
    others = [f"other{number}" for number in range(9)]
    for name in others:
        database.add(name, 1, before_evict="leave")
    assist()
    assert database.status().returncode == 0
    plane.kubectl("-n", ns, "set", "image", *(f"statefulset/{name}" for name in others), "*=two")
    wait_for(lambda: len(database.hooked) == len(others), timeout=25)
    database.lagging, started = {"db-2"}, time.monotonic()
    wait_for(lambda: "db-2 to pass settled-probe" in database.status("--timeout=0").stdout, timeout=20, pause=0.1)
    print(f"the lag was noticed in {time.monotonic() - started:.1f} s")
