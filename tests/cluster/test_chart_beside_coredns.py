"""The chart in a cluster that has kubeadm's CoreDNS."""

import re
import shlex
import subprocess

import pytest
import yaml

from rig.objects import make, service
from rig.processes import ROOT
from support.kubeadm import run_kubeadm
from support.pods import helm

HOLDING = "--set=node.enabled=true,node.addresses={169.254.20.10,10.96.0.10}"
REDIRECTED = "--set=node.enabled=true,node.mode=redirect"


@pytest.fixture(scope="module", autouse=True)
def kube_dns(plane):
    selector = {"k8s-app": "kube-dns"}
    plane.api.create(service("kube-system", "kube-dns", "10.96.0.10", ports=[{"port": 53}], selector=selector))


@pytest.fixture
def add_pod(plane, cleanup):
    def add(name, labels):
        plane.api.create(make("Pod", "kube-system", name, labels, spec={"containers": [{"name": "a", "image": "a"}]}))
        cleanup.callback(plane.api.delete, "Pod", "kube-system", name)

    return add


@pytest.fixture
def refusal(plane, capfd):
    """Renders the chart against the cluster, and returns why it failed, or None."""

    def render(*options, ns="kube-system"):
        try:
            helm(plane, "template", "rollcall", ROOT / "deploy/chart", "-n", ns, "--dry-run=server", *options)
        except subprocess.CalledProcessError:
            return capfd.readouterr().err
        return None

    return render


def choices(message):
    return [shlex.split(each) for each in re.findall("--set-json '.*'", message)]


def test_a_node_cache_that_would_bypass_the_clusters_dns_is_refused_with_choices_that_work(add_pod, refusal):
    add_pod("coredns-1", {"k8s-app": "kube-dns"})
    message = refusal(HOLDING)
    assert "kube-system/kube-dns, which is served by: coredns-1. But it would ask: this release" in message
    theirs, own = choices(message)
    assert theirs[1] == 'node.upstreamSelector={"k8s-app":"kube-dns"}'
    assert refusal(HOLDING, *theirs) is None and refusal(HOLDING, *own) is None

    # Joining the Service is not enough while CoreDNS still serves it too.
    assert "coredns-1, this release" in refusal(HOLDING, "--set=podLabels.k8s-app=kube-dns")
    assert "served by: coredns-1" in refusal(REDIRECTED)
    assert "install this chart in the namespace kube-system" in refusal(HOLDING, ns="default")
    add_pod("other", {"app": "other"})
    assert "it would ask: other" in refusal(HOLDING, "--set=node.upstreamSelector.app=other")
    assert refusal("--set=node.enabled=true") is None


def test_a_release_that_alone_serves_the_address_needs_no_selector(add_pod, refusal):
    assert "served by: no pod" in refusal(HOLDING)
    add_pod("rollcall-1", {"k8s-app": "kube-dns", "app.kubernetes.io/instance": "rollcall"})
    assert refusal(HOLDING, "--set=podLabels.k8s-app=kube-dns") is None
    assert refusal(HOLDING, "--set=service.name=kube-dns,service.clusterIP=10.96.0.10", "--take-ownership") is None


def test_a_selector_or_a_service_that_matches_nothing_is_refused(add_pod, refusal):
    add_pod("coredns-1", {"k8s-app": "kube-dns"})
    assert "matches no pod" in refusal("--set=node.enabled=true,node.upstreamSelector.k8s-app=kube-dsn")
    assert "no such Service" in refusal(REDIRECTED, "--set=node.redirectService=kube-dsn")


@pytest.fixture
def upgrade(plane, tmp_path):
    """`kubeadm upgrade` itself needs a control-plane host. This runs the step that it shares with `init`."""

    def run_step(**settings):
        run_kubeadm(plane, tmp_path, "init", "phase", "addon", "coredns", **settings)
        return plane.api.get("Deployment", "kube-system", "coredns")["spec"]

    return run_step


def test_the_manuals_patch_keeps_the_image_swap_through_a_kubeadm_upgrade(upgrade, tmp_path):
    def pod_after_upgrade(**settings):
        pod = upgrade(**settings)["template"]["spec"]
        return pod["containers"][0], {volume["name"] for volume in pod["volumes"]}

    upgrade()
    patch = (ROOT / "docs/migration.md").read_text().split("```yaml\n")[1].split("```")[0]
    (tmp_path / "patches").mkdir()
    (tmp_path / "patches/corednsdeployment.yaml").write_text(patch)
    [ours] = yaml.safe_load(patch)["spec"]["template"]["spec"]["containers"]
    for _ in range(2):
        container, volumes = pod_after_upgrade(patches={"directory": f"{tmp_path}/patches"})
        assert (container["image"], container["env"]) == (ours["image"], ours["env"])
        assert volumes == {mount["name"] for mount in container["volumeMounts"]} == {"key", "config-volume"}
    container, _ = pod_after_upgrade()
    assert container["image"] != ours["image"] and "env" not in container
    assert container["image"].split(":")[-1] == ours["image"].split(":")[-1]


def test_a_kubeadm_upgrade_leaves_a_stopped_coredns_stopped(plane, upgrade):
    upgrade()
    helm(plane, "install", "rollcall", ROOT / "deploy/chart", "-n", "kube-system", "--set=podLabels.k8s-app=kube-dns")
    plane.kubectl("-n", "kube-system", "scale", "deployment/coredns", "--replicas=0")
    assert upgrade()["replicas"] == 0
