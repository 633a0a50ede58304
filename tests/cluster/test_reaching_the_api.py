"""Proxies and request limits on the way to a real API server."""

import json
import socket

import pytest

from rig.objects import service
from rig.processes import Process, free_port, wait_for
from support.needs import need
from support.server import run


@pytest.fixture(params=["http", "socks5"])
def proxy_url(request, tmp_path, cleanup):
    need("tinyproxy", "microsocks")
    port = free_port()
    (tmp_path / "proxy.conf").write_text(f"Port {port}\nListen 127.0.0.1\nBasicAuth me secret\n")
    command = {
        "http": ["tinyproxy", "-d", "-c", "proxy.conf"],
        "socks5": ["microsocks", "-i", "127.0.0.1", "-p", port],
    }
    cleanup.enter_context(Process(command[request.param], tmp_path / "proxy.log"))
    wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() or True)
    return f"{'http://me:secret@' if request.param == 'http' else 'socks5://'}127.0.0.1:{port}"


def test_a_kubeconfigs_proxy(plane, ns, proxy_url):
    plane.api.create(service(ns, "web", ""))

    def explain(url):
        path = plane.kubeconfig()
        config = json.loads(path.read_text())
        config["clusters"][0]["cluster"]["proxy-url"] = url
        path.write_text(json.dumps(config))
        return run("explain", "web", "-n", ns, "--kubeconfig", path)

    assert explain(proxy_url).returncode == 0
    refused = explain(
        proxy_url.replace("secret", "mistaken") if "secret" in proxy_url else f"{proxy_url[:-5]}{free_port()}"
    )
    assert refused.returncode != 0 and "proxy" in refused.stderr and "mistaken" not in refused.stderr


def test_request_limits_still_let_the_server_sync(plane, run_corefile):
    options = f"kubeconfig {plane.kubeconfig()}\napiserver_qps 4\napiserver_burst 1\napiserver_max_inflight 1"
    server = run_corefile(f". {{\nbind 127.0.0.1\nkubernetes z {{\n{options}\n}}\n}}")
    server.expect("kubernetes.default.svc.z", ["10.96.0.1"])
