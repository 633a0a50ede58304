"""The image under a real kubelet, as a sidecar, a restricted server and a controller. The tests run in order."""

import contextlib
import json
import re
import subprocess

import pytest
import yaml

from rig.node import HOST, IMAGE, call
from rig.objects import make, namespace
from rig.processes import ROOT, find_program
from support.pods import helm
from support.real_node import KUBERNETES, eventually, install_coredns, pods, wait_for_pods
from support.server import dig
from support.upstreams import make_certificate

RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 65532,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


@pytest.fixture(scope="module", autouse=True)
def cluster_dns(plane, tmp_path_factory):
    install_coredns(plane, tmp_path_factory.mktemp("dns"), IMAGE, replicas=1)


def restricted_namespace(plane, name):
    plane.api.create(namespace(name, {"pod-security.kubernetes.io/enforce": "restricted"}))
    return name


def test_the_sidecar_and_init_containers_in_a_restricted_namespace(plane):
    restricted_namespace(plane, "database")
    items = list(yaml.safe_load_all((ROOT / "deploy/sidecar/sidecar.yaml").read_text()))
    template = items.pop()["spec"]["template"]
    plane.kubectl("create", "-f", "-", stdin=yaml.safe_dump_all(items))
    common = {"securityContext": RESTRICTED, "volumeMounts": [{"name": "tools", "mountPath": "/tools"}]}
    spec = template["spec"] | {"hostname": "db-0", "subdomain": "db-peers"}
    spec["volumes"] = [{"name": "tools", "emptyDir": {}}]
    spec["initContainers"] += [
        common | {"name": arguments[0], "image": IMAGE, "args": arguments}
        for arguments in (["install", "/tools"], ["peers", "db-peers", "--wait-self"])
    ]
    spec["containers"] = [common | {"name": "db", "image": "tools:test"}]
    plane.api.create(make("Pod", "database", "db-0", {"app": "db"}, spec=spec))
    wait_for_pods(plane, "database", "app=db", ["tools:test"])
    command = ["/tools/rollcall", "peers", "db-peers.database.svc.cluster.local", "--server=127.0.0.1"]
    assert plane.kubectl("-n", "database", "exec", "db-0", "--", *command).startswith("db-0.db-peers.database.")
    plane.api.delete("Pod", "database", "db-0", gracePeriodSeconds=1)


def test_the_chart_when_restricted_trusts_the_images_roots_and_starts_warm(plane, tmp_path):
    ns = restricted_namespace(plane, "dns")
    plane.api.create(make("ConfigMap", ns, "roots", data={"bundle": plane.upstream_certificate.read_text()}))
    values = yaml.safe_load((ROOT / "deploy/chart/values.yaml").read_text())
    over_tls = f"tls://{HOST} {{\ntls_servername dns.example"
    values = {
        "replicas": 1,
        "corefile": values["corefile"].replace("/etc/resolv.conf {", over_tls),
        "state": {"enabled": True},
        "controller": {
            "placement": "embedded",
            "mode": "statefulset",
            "ttls": {"member_ttl": 5, "member_negative_ttl": 1},
        },
        # No public authority would sign for our upstream, so its certificate takes the place of the image's bundle.
        "extraVolumes": [{"name": "roots", "configMap": {"name": "roots"}}],
        "extraVolumeMounts": [
            {"name": "roots", "mountPath": "/etc/ssl/certs/ca-certificates.crt", "subPath": "bundle"}
        ],
    }
    (tmp_path / "values.json").write_text(json.dumps(values))
    helm(plane, "install", "own", ROOT / "deploy/chart", "-n", ns, "-f", tmp_path / "values.json")
    [pod] = wait_for_pods(plane, ns, "app.kubernetes.io/name=rollcall", [IMAGE])
    address = pod["status"]["podIP"]
    assert dig(53, "www.example", host=address).data == ["192.0.2.1"]

    def denial_ttls():
        with contextlib.suppress(AssertionError):
            return dig(53, "nothing.cluster.local", host=address).ttls

    assert denial_ttls() == [30]
    inside = ["-n", ns, "exec", pod["metadata"]["name"], "--", "rollcall"]
    assert f"{HOST}:853" in plane.kubectl(*inside, "status") and "www.example" in plane.kubectl(*inside, "top")
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    plane.api_server.kill()
    try:
        plane.run_in_guest(f"ctr -n k8s.io tasks kill --signal SIGKILL {container}")
        eventually(lambda: denial_ttls() == [1], "a denial from saved state")
        assert dig(53, KUBERNETES, host=address).data == ["10.96.0.1"]
    finally:
        plane.start_api_server()
    name = pod["metadata"]["name"]
    eventually(lambda: plane.api.get("Pod", ns, name)["status"]["containerStatuses"][0]["restartCount"] == 1)


def etcd_recipe(folder):
    """With a P-256 certificate. Under emulation, handshakes with etcd's own P-521 ones take longer than it waits."""
    make_certificate(folder, "*.etcd-peers.default.svc.cluster.local")
    files = {name: (folder / name).read_text() for name in ("tls.crt", "tls.key")}
    [path] = (ROOT / "examples/etcd").glob("*.yaml")
    *services, members = yaml.safe_load_all(path.read_text())
    pod = members["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "tls", "secret": {"secretName": "etcd"}}]
    [etcd] = pod["containers"]
    etcd["volumeMounts"].append({"name": "tls", "mountPath": "/tls"})
    etcd["command"].remove("--peer-auto-tls")
    etcd["command"] += ["--peer-cert-file=/tls/tls.crt", "--peer-key-file=/tls/tls.key"]
    etcd["command"] += ["--peer-trusted-ca-file=/tls/tls.crt"]
    return yaml.safe_dump_all([make("Secret", "default", "etcd", stringData=files), *services, members])


def test_etcd_forms_and_survives_a_rolling_restart(plane, tmp_path):
    def etcdctl(pod, *arguments):
        return call("etcdctl", f"--endpoints={pod['status']['podIP']}:2379", "--command-timeout=60s", *arguments)

    for i in range(3):
        spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": f"/volume-{i}"}}
        plane.api.create(make("PersistentVolume", "", f"volume-{i}", spec=spec))
    plane.kubectl("apply", "-f", "-", stdin=etcd_recipe(tmp_path))
    before = wait_for_pods(plane, "default", "app=etcd", ["etcd:3.5"] * 3)
    assert etcdctl(before[0], "put", "key", "value") == "OK\n"

    plane.kubectl("rollout", "restart", "statefulset/etcd")
    old = {pod["metadata"]["uid"] for pod in before}
    eventually(lambda: not old & {pod["metadata"]["uid"] for pod in pods(plane, "default", "app=etcd")}, "new pods")
    after = wait_for_pods(plane, "default", "app=etcd", ["etcd:3.5"] * 3)
    assert [etcdctl(pod, "get", "key", "--print-value-only") for pod in after] == ["value\n"] * 3
    assert etcdctl(after[0], "member", "list").count(" started,") == 3
    writers = plane.api.get("StatefulSet", "default", "etcd")["metadata"]["managedFields"]
    assert [each["manager"][:8] for each in writers if each.get("subresource") == "status"] == ["rollcall"]


def test_a_failed_hook_names_its_cause_changes_nothing_and_leaves_nothing(plane, tmp_path):
    def upgrade(values, timeout="240s"):
        # With no node that matches the node cache's selector, only the hooks and one DNS pod run.
        node = {"enabled": True, "nodeSelector": {"pool": "none"}} | values.get("node", {})
        (tmp_path / "values.json").write_text(json.dumps(values | {"replicas": 1, "node": node}))
        command = [find_program("helm"), f"--kubeconfig={plane.kubeconfig()}", "upgrade", "--install", "typo"]
        command += [ROOT / "deploy/chart", "-n", "typo", "-f", tmp_path / "values.json", f"--timeout={timeout}"]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def live_files():
        return [plane.api.get("ConfigMap", "typo", name)["data"] for name in ("typo", "typo-node")]

    def leftovers():
        return [
            name for name in plane.kubectl("-n", "typo", "get", "pods,configmaps", "-o=name").split() if "typo" in name
        ]

    plane.api.create(namespace("typo"))
    eventually(lambda: "default" in plane.kubectl("-n", "typo", "get", "serviceaccounts"), "the default account")
    assert upgrade({"image": {"tag": "mistyped", "pullPolicy": "Never"}}, timeout="30s").returncode != 0
    assert leftovers() == []
    installed = upgrade({})
    assert installed.returncode == 0 and "were not validated" not in installed.stdout, installed.stdout
    before = live_files()

    typo = {"corefile": ". {\n    errors\n    froward . 127.0.0.1\n}"}
    for file, values in [("Corefile", typo), ("Corefile.base", {"node": typo})]:
        failed = upgrade(values)
        assert failed.returncode != 0 and re.search(f"/etc/coredns/{file}:3: .*froward", failed.stdout), failed.stdout
        assert live_files() == before
    helm(plane, "uninstall", "typo", "-n", "typo")
    eventually(lambda: not leftovers(), "nothing of the release to be left")
