"""These tests take port 53 and rewrite /etc, so they run only under tests/support/isolate."""

import os
import socket
from pathlib import Path

import pytest

from rig.pod_network import PodNetwork, configure
from support.needs import need, skip
from support.node_network import BASE, CENTRE, KUBE_DNS, KUBE_PROXY, LINK_LOCAL, LINK_LOCAL_V6, UPSTREAM, nft
from support.server import CONFORMANCE, ROLLCALL
from support.upstreams import start_unbound


@pytest.fixture(scope="session", autouse=True)
def isolated():
    if not os.environ.get("ISOLATED"):
        skip("needs private network and mount namespaces; run it through tests/support/isolate")
    assert "eth0" not in [name for _, name in socket.if_nameindex()]


@pytest.fixture
def node_resolver(tmp_path, cleanup):
    """An upstream where /etc/resolv.conf says that it is."""
    Path("/etc/resolv.conf").write_text("# From DHCP\nnameserver 127.0.0.54\noptions edns0\n")
    return cleanup.enter_context(start_unbound(tmp_path, 53, "127.0.0.54"))


@pytest.fixture
def pod(node_resolver, tmp_path, cleanup):
    need("nft")
    configure(f"address replace {CENTRE}/32 dev lo", "link add name nodelocaldns up type bridge")
    cleanup.callback(configure, "link delete nodelocaldns")
    configure(f"route replace {UPSTREAM}/32 dev lo src {CENTRE}")
    nft("flush ruleset" + KUBE_PROXY)
    return cleanup.enter_context(PodNetwork(tmp_path, KUBE_DNS, "shop"))


@pytest.fixture
def start_centre(pod, launch, tmp_path):
    def start_one(*options, manifests=CONFORMANCE / "cluster.yaml", env=None):
        cluster = "\n".join(["kubernetes cluster.local in-addr.arpa {", f"manifests {manifests}", *options, "}"])
        (tmp_path / "central").write_text(
            f". {{\nbind {CENTRE}\nnsid centre\n{cluster}\nhosts /dev/null corp {{\n192.0.2.7 a.corp\n}}\n}}"
        )
        # With a control socket elsewhere, `rollcall status` finds the node cache.
        return launch([ROLLCALL, "-conf", tmp_path / "central"], 53, {"XDG_RUNTIME_DIR": "/run"} | (env or {}))

    return start_one


@pytest.fixture
def centre(start_centre):
    return start_centre()


@pytest.fixture
def start_cache(pod, launch, tmp_path):
    (tmp_path / "base").write_text(BASE)

    def start_one(*more, env=None, **options):
        flags = ["-localip", f"{LINK_LOCAL},{KUBE_DNS},{LINK_LOCAL_V6}", "-upstreamsvc", "kube-dns-upstream"]
        flags += ["-conf", "Corefile", "-basecorefile", "base", "-kubednscm", tmp_path, *more]
        return launch([ROLLCALL, *flags], 53, {"KUBE_DNS_UPSTREAM_SERVICE_HOST": UPSTREAM} | (env or {}), **options)

    return start_one


@pytest.fixture
def start_holder(centre, start_cache):
    """Starts a node cache, and waits until it holds the kube-dns address."""

    def start_one(*more, wait=True):
        node = start_cache(*more, wait=wait)
        if wait and "-setupiptables=false" not in more:
            node.wait_for_log("taking any Service address")
        return node

    return start_one
