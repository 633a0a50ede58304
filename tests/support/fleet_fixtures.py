"""Fixtures that put real servers behind pods of a real API server, for the commands that use exec."""

import json
import tempfile

import pytest

from rig.objects import service
from rig.processes import free_port, wait_for
from support.exec_endpoint import ExecEndpoint, container_of
from support.nodes import KEY, key_variable, start_node
from support.server import ROLLCALL, run, write_objects


@pytest.fixture
def kubelet(plane, ns, tmp_path):
    with ExecEndpoint(plane.api, tmp_path, ns) as endpoint:
        yield endpoint
    plane.api.request("DELETE", f"/api/v1/namespaces/{ns}/pods", {"gracePeriodSeconds": 0})


@pytest.fixture
def survey(plane):
    def ask_all(command, *options, code=0):
        result = run(command, "--all", "--kubeconfig", plane.kubeconfig(), *options)
        assert result.returncode == code, result.stdout + result.stderr
        return json.loads(result.stdout) if "--json" in options else result

    return ask_all


@pytest.fixture
def apart(monkeypatch, cleanup):
    """Starts a server with a control socket that no other shares, as in a pod."""

    def start(starter):
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        with monkeypatch.context() as patch:
            patch.setenv("XDG_RUNTIME_DIR", folder)
            server = starter()
        server.container = container_of(folder)
        return server

    return start


@pytest.fixture
def central(apart, launch, tmp_path):
    path = write_objects(tmp_path / "objects.json", service("shop", "web", "10.96.0.1"))
    corefile = tmp_path / "Corefile"
    corefile.write_text(f". {{\nbind 127.0.0.1\nkubernetes cluster.local {{\nmanifests {path}\n}}\n}}")
    key = key_variable(tmp_path / "key", KEY)

    def start(**variables):
        port = free_port()
        server = apart(lambda: launch([ROLLCALL, "-conf", corefile, "-dns.port", port], port, key | variables))
        server.corefile = corefile
        return server

    return start


@pytest.fixture
def node(apart, launch, tmp_path):
    def start(port, **options):
        cache = start_node(launch, tmp_path, port, **options)
        if options.get("state") != "unreachable":
            wait_for(lambda: run("status", "--check", "ready").returncode == 0)
        return cache

    return lambda port, **options: apart(lambda: start(port, **options))
