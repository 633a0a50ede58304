"""The chart's hooks under a real Helm and API server. Their containers are run here, as tests/node has a kubelet do."""

import json
import re
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from rig.objects import make
from rig.processes import ROOT, find_program, wait_for
from support.needs import need
from support.pods import render_chart
from support.server import run
from support.upstreams import make_certificate

CHART = ROOT / "deploy/chart"
EVERYTHING = {"controller": {"placement": "separate", "mode": "assist"}, "node": {"enabled": True}}


@pytest.fixture
def logs(plane, tmp_path, cleanup):
    """A ready node, whose kubelet's port serves these logs by pod."""
    by_pod = {}

    class Logs(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(by_pod[self.path.split("/")[3]].encode())

    server = cleanup.enter_context(HTTPServer(("127.0.0.1", 0), Logs))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(make_certificate(tmp_path) / "tls.crt", tmp_path / "tls.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cleanup.callback(server.shutdown)
    status = {
        "conditions": [{"type": "Ready", "status": "True"}],
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
    }
    metadata = {"name": "node", "labels": {"kubernetes.io/os": "linux"}}
    plane.api.create({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status})
    cleanup.callback(plane.kubectl, "delete", "node", "node")
    set_taints(plane, "node-role.kubernetes.io/control-plane")
    return by_pod


def set_taints(plane, *keys):
    taints = [{"key": key, "effect": "NoSchedule"} for key in keys]
    plane.kubectl("patch", "node", "node", "--type=merge", "-p", json.dumps({"spec": {"taints": taints}}))


def run_pod(plane, ns, pod, logs):
    name, [container] = pod["metadata"]["name"], pod["spec"]["containers"]
    sources = {volume["name"]: volume["configMap"] for volume in pod["spec"]["volumes"]}
    for mount in container["volumeMounts"]:
        folder, source = Path(mount["mountPath"]), sources[mount["name"]]
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        found = plane.api.get("ConfigMap", ns, source["name"])
        assert found or source["optional"]
        for file, text in (found["data"] if found else {}).items():
            (folder / file).write_text(text)
    result = run(*container["args"], env={each["name"]: each["value"] for each in container.get("env", [])})
    logs[name] = result.stderr + result.stdout
    target = {"kind": "Node", "name": "node"}
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": target}
    plane.kubectl("-n", ns, "create", "-f", "-", stdin=json.dumps(binding))
    plane.api.patch("Pod", ns, f"{name}/status", {"status": {"phase": "Failed" if result.returncode else "Succeeded"}})


@pytest.fixture
def upgrade(plane, ns, logs, tmp_path):
    """Returns whether Helm succeeded, and what it printed."""
    need("helm")

    def run_helm(values):
        (tmp_path / "values.json").write_text(json.dumps(values))
        command = [find_program("helm"), f"--kubeconfig={plane.kubeconfig()}", "upgrade", "--install", ns, CHART]
        command += ["-n", ns, "-f", tmp_path / "values.json", "--timeout=60s"]
        logs.clear()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as helm:

            def has_ended():
                for pod in plane.api.items("Pod", ns):
                    if pod["status"]["phase"] == "Pending":
                        run_pod(plane, ns, pod, logs)
                return helm.poll() is not None

            wait_for(has_ended, "Helm to end", 120, 0.1)
            return helm.returncode == 0, helm.stdout.read().replace('\\"', '"')  # Helm 4 quotes a hook's log.

    return run_helm


def live_files(plane, ns):
    return {each["metadata"]["name"]: each["data"] for each in plane.api.items("ConfigMap", ns)}


def test_a_typo_in_any_corefile_fails_with_its_line_and_changes_nothing(plane, ns, upgrade, logs):
    assert upgrade(EVERYTHING)[0]
    assert sorted(logs) == [f"{ns}-controller-validate", f"{ns}-node-validate", f"{ns}-validate"]
    assert all(log.endswith("every line is supported\n") for log in logs.values())
    before = live_files(plane, ns)
    assert len(before) == 3 and not plane.api.items("Pod", ns)

    typo = {"corefile": ". {\n    errors\n    froward . 127.0.0.1\n}"}
    for file, values in [
        ("Corefile", typo),
        ("Corefile.base", {"node": {"enabled": True} | typo}),
        ("Corefile", {"controller": {"placement": "separate", "mode": "assist"} | typo}),
    ]:
        succeeded, output = upgrade(values)
        assert not succeeded and re.search(f"/etc/coredns/{file}:3: .*froward", output), output
        assert live_files(plane, ns) == before and not plane.api.items("Pod", ns)
    assert upgrade(EVERYTHING)[0] and not plane.api.items("Pod", ns)


def test_options_variables_and_files_are_checked_as_the_pods_will_have_them(plane, ns, upgrade):
    def fails_with(cause, values):
        succeeded, output = upgrade(values)
        assert not succeeded and cause in output, output
        assert not plane.api.items("Deployment", ns)

    plane.kubectl("label", "namespace", ns, "pod-security.kubernetes.io/enforce=restricted")
    zone = {"filename": "office", "contents": "@ 60 SOA a b 1 1 1 1 1\n"}
    corefile = ". {\nfile /etc/coredns/office example\nimport /etc/more/*\nforward . {$UPSTREAM}\n}"
    good = {"corefile": corefile, "zoneFiles": [zone], "env": [{"name": "UPSTREAM", "value": "127.0.0.9"}]}
    fails_with("ROLLCALL_MEMBER_TTL", {"options": {"member_ttl": "soon"}})
    fails_with('Corefile:2: "/etc/coredns/office" does not exist', good | {"zoneFiles": []})
    fails_with("/etc/coredns/office:2", good | {"zoneFiles": [zone | {"contents": zone["contents"] + "a A b\n"}]})

    good["extraVolumes"] = [{"name": name, "configMap": {"name": name}} for name in ("more", "later")]
    good["extraVolumeMounts"] = [{"name": name, "mountPath": f"/etc/{name}"} for name in ("more", "later")]
    plane.api.create(make("ConfigMap", ns, "more", data={"lines": "erors"}))
    fails_with("/etc/more/lines:1", good)
    plane.api.patch("ConfigMap", ns, "more", {"data": {"lines": "file /etc/later/zone later.example"}})
    assert upgrade(good)[0]


def test_a_cluster_that_cannot_run_a_pod_yet_is_not_waited_for(plane, upgrade, logs):
    set_taints(plane, "node.kubernetes.io/not-ready")
    succeeded, output = upgrade(EVERYTHING)
    assert succeeded and "were not validated" in output and not logs
    succeeded, output = upgrade({"tolerations": [{"operator": "Exists"}]})
    assert succeeded and "were not validated" not in output and logs


def test_hooks_are_rendered_only_for_what_will_run_them():
    def has_hooks(rendered):
        return any(item and item["kind"] == "Pod" for item in yaml.safe_load_all(rendered))

    def as_argo_cd(*options):
        command = [find_program("helm"), "template", "dns", CHART, "--api-versions=apps/v1/Deployment", *options]
        return subprocess.check_output(command, text=True)

    assert not has_hooks(render_chart()) and has_hooks(render_chart("validate=always"))
    assert has_hooks(as_argo_cd()) and not has_hooks(as_argo_cd("--set=validate=never"))
