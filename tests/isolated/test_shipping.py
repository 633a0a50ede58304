"""What is in deploy/, and the ways to install the program."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from rig.kubelet import Kubelet
from rig.objects import stateful_set
from rig.processes import BUILD, ROOT, find_program
from support.monitoring import get, metric
from support.needs import need, skip
from support.pods import become_pod, render_chart
from support.server import CONFORMANCE, ROLLCALL, run
from support.workloads import LiveSet

KUBERNETES = "kubernetes.default.svc.cluster.local"


@pytest.fixture
def self_contained():
    if "ROLLCALL_STATIC:BOOL=ON" not in (BUILD / "CMakeCache.txt").read_text():
        skip("needs a static build, and so the libraries' archives")


def test_the_plain_manifests_are_the_chart_with_its_defaults():
    assert list(yaml.safe_load_all((ROOT / "deploy/rollcall.yaml").read_text())) == list(
        yaml.safe_load_all(render_chart())
    )


def test_the_deployment_runs_with_its_own_rights(plane, launch, node_resolver):
    plane.kubectl("label", "namespace", "kube-system", "pod-security.kubernetes.io/warn=restricted")
    plane.kubectl("apply", "--warnings-as-errors", "-f", ROOT / "deploy/rollcall.yaml")
    server = launch(*become_pod(plane, "rollcall"))
    server.expect(KUBERNETES, ["10.96.0.1"])
    assert (server.lookup("www.example"), get(8181, "/ready")) == (["192.0.2.1"], (200, "OK"))
    assert "WARNING" not in server.log
    assert {verb for rule in plane.api.get("ClusterRole", "", "rollcall-read")["rules"] for verb in rule["verbs"]} == {
        "list",
        "watch",
    }


def test_it_runs_with_the_rights_of_coredns_and_follows_a_rotated_token(plane, launch, node_resolver):
    plane.kubectl("apply", "-f", ROOT / "deploy/rollcall.yaml")
    plane.kubectl("-n", "kube-system", "create", "serviceaccount", "coredns")
    resources = "endpoints,services,pods,namespaces,endpointslices.discovery.k8s.io"
    plane.kubectl("create", "clusterrole", "system:coredns", "--verb=list,watch", f"--resource={resources}")
    plane.kubectl(
        "create",
        "clusterrolebinding",
        "coredns",
        "--clusterrole=system:coredns",
        "--serviceaccount=kube-system:coredns",
    )
    pod = become_pod(plane, "rollcall", account="coredns")
    token = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")
    good = token.read_text()
    token.write_text("expired")
    server = launch(*pod, wait=False)
    server.wait_for_log("401")
    assert get(8181, "/ready") == (503, "kubernetes")
    token.write_text(good)
    server.expect(KUBERNETES, ["10.96.0.1"])
    assert "RBAC" not in server.log and good not in server.log


@pytest.mark.usefixtures("self_contained")
def test_an_installed_copy_runs_in_an_empty_root_as_nobody(launch, tmp_path):
    root = tmp_path / "root"
    assert run("install", root / "tools").stdout == f"{root}/tools/rollcall\n"
    (root / "cluster.yaml").write_bytes((CONFORMANCE / "cluster.yaml").read_bytes())
    if os.environ["ISOLATED"] == "0":
        enter = [find_program("chroot"), "--userspec=65532:65532", root]
    else:
        enter = ["unshare", "--map-user=65532", "--map-group=65532", f"--root={root}"]
    server = launch(
        [*enter, "/tools/rollcall", "serve", "--manifests", "/cluster.yaml", "--upstream", "127.0.0.1:5301"], 1053
    )
    launch([ROLLCALL, "serve", "--manifests", root, "--zone", "other", "--listen", "127.0.0.1:5301"], 5301)
    assert server.lookup("api.shop.svc.cluster.local") == server.lookup("api.shop.svc.other") == ["10.96.10.1"]


def test_status_reaches_a_server_whose_root_is_read_only_but_only_for_its_own_user(plane, launch, tmp_path):
    read_only = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro /tmp /tmp && exec "$@"', "-"]
    no_folder = {"XDG_RUNTIME_DIR": ""}
    serve = [ROLLCALL, "serve", "--kubeconfig", plane.kubeconfig(), "--controllers=assist,observe"]
    server = launch([*read_only, *serve], 1053, no_folder)
    shown = run("status", env=no_folder).stdout
    assert re.search(r"services +live +0 ", shown) and re.search("assist +observing", shown)
    [path] = Path("/dev/shm").glob(f"rollcall-{os.geteuid()}/*-{server.child.pid}.dns")
    assert path.stat().st_mode & 0o077 == path.parent.stat().st_mode & 0o077 == 0


@pytest.mark.usefixtures("self_contained")
def test_the_package_and_cmake_install_give_a_working_program(tmp_path):
    need("dpkg-deb", "man")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "installed/usr"], check=True)
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake"], cwd=tmp_path, check=True)
    subprocess.run(["dpkg-deb", "-x", next(tmp_path.glob("*.deb")), tmp_path / "unpacked"], check=True)
    for usr in (tmp_path / "installed/usr", tmp_path / "unpacked/usr"):
        assert subprocess.check_output([usr / "bin/rollcall", "-version"]).startswith(b"Rollcall-")
        page = subprocess.run(
            ["man", "--warnings", "-l", usr / "share/man/man1/rollcall.1"], capture_output=True, text=True
        )
        assert "rollcall serve" in page.stdout and "warning" not in page.stderr


@pytest.mark.parametrize(("placement", "deployment"), [("separate", "rollcall-controller"), ("embedded", "rollcall")])
def test_the_controller_runs_with_the_charts_rights(plane, ns, launch, node_resolver, cleanup, placement, deployment):
    plane.kubectl(
        "apply", "-f", "-", stdin=render_chart(f"controller.placement={placement}", "controller.mode=statefulset")
    )
    cleanup.enter_context(Kubelet(plane.api))
    server = launch(*become_pod(plane, deployment))
    plane.api.create(stateful_set(ns, "db", 2, persistentVolumeClaimRetentionPolicy={"whenScaled": "Delete"}))
    db = LiveSet(plane, ns)
    db.settle(ready=2)
    db.change("two", replicas=1, revisionHistoryLimit=0)
    assert len(db.settle(total=1, updated=1)["revisions"]) == 1
    assert "WARNING" not in server.log and metric(9153, "rollcall_controller_state", state="active") == 1
    assert plane.api.get("Lease", "kube-system", "rollcall-controller") and "SuccessfulCreate" in db.reasons()
    bound = plane.api.get("ClusterRoleBinding", "", "rollcall-controller")["subjects"]
    assert [subject["name"] for subject in bound] == [deployment]
