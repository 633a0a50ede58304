"""Rehearsing an assisted rollout on the embedded cluster."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rig.objects import assisted, make, service, stateful_set
from rig.processes import ROOT, free_port, wait_for
from support.server import run, write_objects
from support.workloads import local_items

NO_TTLS = {"ROLLCALL_MEMBER_TTL": "0", "ROLLCALL_MEMBER_NEGATIVE_TTL": "0"}


def test_a_canary_goes_on_and_claims_grow(serve, tmp_path):
    def save(image, **annotations):
        db = assisted(stateful_set("n", "db", 2, image), **annotations)
        return write_objects(tmp_path / "db.yaml", service("n", "db", selector={"app": "db"}), db)

    serve("--manifests", save("one"), env=NO_TTLS)
    assert run("rollout", "status", "statefulset/db").stdout == "complete: 2 of 2 updated\n"
    save("two", pause_after="1", claim_sizes="data=3Gi")
    assert run("rollout", "status", "db", "--until-paused").stdout == "paused: 1 of 2 updated\n"
    assert run("rollout", "pause", "db", "--local").returncode == 0
    assert "as far as its own pause-after" in run("rollout", "resume", "db", "-n", "n", "--local").stdout
    assert run("rollout", "resume", "db", "--local").returncode == 1
    assert local_items("StatefulSet")[0]["metadata"]["annotations"]["rollcall.dev/pause-after"] == "1"
    save("two", claim_sizes="data=3Gi")
    assert run("rollout", "status", "db").returncode == 0
    assert [pod["spec"]["containers"][0]["image"] for pod in local_items("Pod")] == ["two", "two"]
    assert [claim["status"]["capacity"]["storage"] for claim in local_items("PersistentVolumeClaim")] == ["3Gi", "3Gi"]


def test_status_is_not_complete_while_a_saved_edit_has_not_taken_effect(serve, tmp_path):
    path = write_objects(tmp_path / "db.yaml", assisted(stateful_set("n", "db", 1)))
    server = serve("--manifests", path, env=NO_TTLS)
    assert run("rollout", "status", "db").returncode == 0
    path.write_text("kind: [")
    server.wait_for_log("keeping the last good state")
    result = run("rollout", "status", "db", "--timeout=0s")
    assert result.returncode == 1 and f"waiting for the manifests to be corrected ({path}:" in result.stdout
    assert "gave up waiting" in result.stderr and "no assist" not in result.stdout


@pytest.fixture
def rehearse(serve, tmp_path, request):
    port = free_port()

    def save(image, *more, **annotations):
        db = assisted(stateful_set("n", "db", 3, image), **annotations)
        db["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": port}]
        return write_objects(tmp_path / "db.yaml", service("n", "db", selector={"app": "db"}), db, *more)

    serve("--manifests", save("one"), *getattr(request, "param", []), env=NO_TTLS)
    assert run("rollout", "status", "db").returncode == 0
    save.port = port
    return save


def wait_for_status(text):
    wait_for(lambda: text in run("rollout", "status", "db", "--timeout=0").stdout, text, pause=0.1)


def test_status_goes_by_the_pods_and_a_write_needs_a_clear_target(rehearse, tmp_path):
    run("pod", "unready", "db-1")
    wait_for_status("db-1 to be ready")
    result = run("rollout", "status", "db", "--timeout=0", "--json")
    expected = {"state": "rolling", "replicas": 3, "updated": 3, "ready": 2, "waitingFor": "db-1 to be ready"}
    assert result.returncode == 1 and json.loads(result.stdout) == expected | {"assist": "running"}
    result = run("rollout", "pause", "db", env={"KUBECONFIG": str(tmp_path / "config")})
    assert result.returncode == 2 and "--local" in result.stderr
    assert run("rollout", "status", "db", env={"KUBECONFIG": str(tmp_path / "config")}).returncode == 2
    assert "rollcall.dev/paused" not in local_items("StatefulSet")[0]["metadata"]["annotations"]


def test_a_drain_is_rehearsed_against_the_guard_and_against_a_budget(rehearse):
    run("pod", "unready", "db-0")
    wait_for(lambda: "db-drain-guard is waiting for db-0 to be ready" in run("pod", "evict", "db-1").stderr)
    assert run("pod", "evict", "db-1").returncode == 1
    assert run("pod", "evict", "db-0").returncode == 0
    spec = {"minAvailable": "100%", "selector": {"matchLabels": {"app": "db"}}}
    rehearse("one", make("PodDisruptionBudget", "n", "own", spec=spec))
    wait_for(lambda: [each["metadata"]["name"] for each in local_items("PodDisruptionBudget")] == ["own"])
    wait_for_status("complete: 3 of 3 updated; db has no drain guard, because the PodDisruptionBudget own protects")
    assert "own needs 3 healthy pods, and this eviction would leave 2" in run("pod", "evict", "db-1").stderr


def test_a_rollout_says_what_to_do_about_a_dead_node(rehearse):
    run("pod", "lose", "db-1")
    run("pod", "unready", "db-2")
    rehearse("two")
    wait_for_status("0 of 3 updated; waiting for db-1 to terminate, but it is past its grace period, as on a dead node")
    assert "Make sure that the node is off" in run("pod", "evict", "db-0").stderr
    refused = run("pod", "leader", "db-0")
    assert refused.returncode == 2 and "rollcall.dev/leader-probe" in refused.stderr


def test_the_etcd_example_rolls_with_simulated_probes(serve, tmp_path):
    def leaders():
        pods = [pod["metadata"] for pod in local_items("Pod")]
        return [pod["name"] for pod in pods if "rollcall.dev/leader" in pod["labels"]]

    manifest, text = tmp_path / "etcd.yaml", (ROOT / "examples/etcd/etcd.yaml").read_text()
    manifest.write_text(text)
    server = serve("--manifests", manifest, env=NO_TTLS)
    assert run("rollout", "status", "etcd").returncode == 0 and leaders() == ["etcd-0"]
    assert run("pod", "leader", "etcd-2").returncode == run("pod", "lagging", "etcd-0").returncode == 0
    wait_for(lambda: leaders() == ["etcd-2"])
    manifest.write_text(text.replace("image: etcd:", "image: other-etcd:"))
    waiting = "0 of 3 updated; waiting for etcd-0 to pass settled-probe (simulated lag)"
    wait_for(lambda: waiting in run("rollout", "status", "etcd", "--timeout=0").stdout, pause=0.1)
    assert "is waiting for etcd-0 to pass settled-probe" in run("pod", "evict", "etcd-1").stderr
    run("pod", "settled", "etcd-0")
    assert run("rollout", "status", "etcd").stdout == "complete: 3 of 3 updated\n"
    assert re.findall(r"pod default/(\S+) is terminating", server.log) == ["etcd-1", "etcd-0", "etcd-2"]
    wait_for(lambda: leaders() == ["etcd-0"])


@pytest.mark.parametrize("rehearse", [["--probes"]], indirect=True)
def test_probes_and_hooks_go_to_the_members_over_http(rehearse, cleanup):
    addresses = {pod["metadata"]["name"]: pod["status"]["podIP"] for pod in local_items("Pod")}
    port, hooked = rehearse.port, []
    replies = {"/settled": (200, b"x" * 3_000_000), "/leave": (307, b"secret")}

    class Member(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.server.name
            status, body = replies.get(self.path, (200, f"# leads 1\r\nleads {int(name == 'db-2')}\r\n".encode()))
            hooked.extend([name] if self.command == "POST" else [])
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.send_header("Location", "/metrics")
                self.end_headers()
                self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

    for name, address in addresses.items():
        server = cleanup.enter_context(ThreadingHTTPServer((address, port), Member))
        server.name = name
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        cleanup.callback(server.shutdown)

    url = f"http://:{port}"
    urls = {
        "leader_probe": f"{url}/metrics ^leads 1$",
        "settled_probe": f"{url}/settled",
        "before_evict": f"{url}/leave",
    }
    rehearse("two", **urls)
    wait_for_status("to pass settled-probe (the response is larger than the limit of 2 MiB)")
    replies["/settled"] = (204, b"")
    wait_for_status("waiting for db-1 to pass before-evict (HTTP 307)")
    assert set(hooked) == {"db-1"} and "--probes" in run("pod", "lagging", "db-0").stderr
    replies["/leave"] = (200, b"")
    assert run("rollout", "status", "db").returncode == 0
    assert list(dict.fromkeys(hooked)) == ["db-1", "db-0", "db-2"]


def test_check_reports_annotations_that_would_not_work():
    db = assisted(stateful_set("n", "db", 1), pause_aftr="1", max_unavailable="half", leader_probe="http://:81/")
    db["metadata"]["annotations"]["rolcall.dev/claim-sizes"] = "data=2Gi"
    db["metadata"]["labels"] = {"rollcall.dev/rollout-group": "all"}
    del db["spec"]["updateStrategy"]
    findings = json.loads(run("check", "-", "--json", stdin=json.dumps(db)).stdout)["findings"]
    causes = [each["cause"] for each in findings if each["code"] == "bad-annotation"]
    expected = ["rollcall.dev/pause-after?", '"half"', "OnDelete", "rollcall.dev/claim-sizes?", "metadata.labels"]
    expected += ["no container declares port 81"]
    assert [sum(text in cause for cause in causes) for text in expected] == [1] * 6
