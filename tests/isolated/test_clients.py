"""Real stub resolvers, set up as a kubelet sets up a pod."""

import re
import subprocess
from pathlib import Path

import pytest

from rig.objects import endpoint, endpoint_slice, make, namespace, service
from support.clients import build_resolver
from support.needs import need
from support.server import CONFORMANCE, ROLLCALL, write_objects

HERE = Path(__file__).parent
POD_RESOLV_CONF = (
    "nameserver 127.0.0.10\nsearch shop.svc.cluster.local svc.cluster.local cluster.local\noptions ndots:5\n"
)


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    need("getent", "nslookup")
    folder = tmp_path_factory.mktemp("clients")
    return {
        "glibc": ["getent", "--no-addrconfig", "ahosts"],
        "musl": build_resolver("musl", folder),
        "c-ares": build_resolver("c-ares", folder),
        "nslookup": ["nslookup"],
        "dig": ["dig", "+search", "+short"],
    }


@pytest.mark.parametrize("client", ["glibc", "musl", "c-ares", "nslookup", "dig"])
def test_lookups_from_a_pod(client, clients, node_resolver, launch, tmp_path):
    extra = write_objects(
        tmp_path / "extra.json",
        namespace("example"),  # Must not capture www.example on its way down the search list.
        make("Service", "shop", "outside", spec={"type": "ExternalName", "externalName": "www.example"}),
        service("shop", "big"),
        endpoint_slice("shop", "big", [endpoint(f"10.1.0.{i}") for i in range(40)]),
    )
    manifests = f"{CONFORMANCE}/cluster.yaml {extra}"
    launch([ROLLCALL, "-conf", HERE / "corefiles/kubeadm"], 53, {"ROLLCALL_MANIFESTS": manifests})
    Path("/etc/resolv.conf").write_text(POD_RESOLV_CONF)

    def resolve(name):
        output = subprocess.run([*clients[client], name], capture_output=True, text=True, timeout=30).stdout
        return set(re.findall(r"\b(?:10|192)\.\d+\.\d+\.\d+\b", output))

    assert resolve("api") == {"10.96.10.1"}
    assert resolve("mariadb-0.mariadb-headless.database") == {"10.244.1.10"}
    assert resolve("mariadb-headless.database.svc.cluster.local") == {"10.244.1.10", "10.244.2.11"}
    assert resolve("mariadb-2.mariadb-headless.database") == set()
    assert resolve("www.example") == resolve("outside") == {"192.0.2.1"}
    # musl before 1.2.4 has no TCP, and uses what fits in a truncated reply.
    assert len(resolve("big")) in ((29, 40) if client == "musl" else (40,))
