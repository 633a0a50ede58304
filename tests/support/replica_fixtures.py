"""Two tenants on a real API server, and replicas that isolate them."""

import pytest

from rig.kubelet import pod_status
from rig.objects import make, namespace, pod_template, service
from rig.processes import free_port
from support.isolating_replicas import BLUE, RED
from support.nodes import KEY, key_variable
from support.server import ROLLCALL


@pytest.fixture(scope="module")
def tenants(plane):
    for tenant, client in (("red", RED), ("blue", BLUE)):
        plane.api.create(namespace(tenant))
        plane.api.create(service(tenant, "web", f"10.96.1.{client}"))
        plane.api.create(make("Pod", tenant, "app", spec=pod_template("app")["spec"]))
        plane.api.patch("Pod", tenant, "app/status", pod_status(f"127.0.0.{client}", True))


@pytest.fixture
def replica(plane, tenants, run_corefile, tmp_path):
    def start(api_port=None, program=ROLLCALL, **variables):
        options = f"kubeconfig {plane.kubeconfig(port=api_port)}\nstartup_timeout 1s\nisolate example.com/tenant"
        health = f"health 127.0.0.1:{free_port()} {{\nlameduck 3s\n}}"
        corefile = f". {{\nbind 127.0.0.1\n{health}\nkubernetes cluster.local {{\n{options}\n}}\n}}"
        return run_corefile(corefile, program, env=key_variable(tmp_path / "central.key", KEY) | variables)

    return start
