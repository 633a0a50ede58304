"""One node for each file of these tests, with the real image and the programs that they need beside it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from rig.node import HOST, IMAGE, NodeCluster, call, pack_image
from rig.processes import ROOT, find_program
from support.needs import need, skip
from support.upstreams import start_unbound


def build_images(folder, guest_root):
    def lay_out(name, *programs):
        (folder / name / "bin").mkdir(parents=True)
        for program in programs:
            shutil.copy(program, folder / name / "bin")
        return folder / name

    busybox = guest_root / "bin/busybox"
    tools = lay_out("tools", busybox)
    for compiler, name in [("cc", "glibc"), ("musl-gcc", "musl")]:
        command = [compiler, "-static", Path(__file__).with_name("lookups.c"), "-o", tools / "bin" / name]
        subprocess.run(command, check=True, capture_output=True)
    coredns = lay_out("coredns", os.environ["COREDNS"])
    call("setcap", "cap_net_bind_service=+ep", coredns / "bin/coredns")
    return [
        Path(call(ROOT / "tools/image", "--tag", IMAGE, "--output", folder / "rollcall.tar").strip()),
        pack_image(lay_out("pause", busybox), "pause:test", "/bin/busybox", "sleep", "inf"),
        pack_image(tools, "tools:test", "/bin/busybox", "sleep", "inf"),
        pack_image(coredns, "coredns:test", "/bin/coredns"),
        pack_image(lay_out("etcd", find_program("etcd")), "etcd:3.5", "/bin/etcd"),
    ]


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    if os.environ.get("ISOLATED") != "0" or not {"GUEST_ROOT", "COREDNS"} <= set(os.environ):
        skip("needs root and a guest; run `tools/test -L node`")
    need("qemu-system-x86_64", "buildah", "kubelet", "kube-proxy", "kube-scheduler", "kubeadm", "helm")
    folder, guest_root = tmp_path_factory.mktemp("node"), Path(os.environ["GUEST_ROOT"])
    images = build_images(folder, guest_root)
    with NodeCluster() as cluster, start_unbound(folder, 53, HOST, tls_port=853):
        cluster.upstream_certificate = folder / "tls.crt"
        cluster.boot(guest_root, images, folder)
        yield cluster


@pytest.fixture(autouse=True)
def show_the_cluster(plane):
    yield
    print(plane.kubectl("get", "pods,events", "--all-namespaces"))
