"""Two tenants on a real API server, and replicas that isolate them. A tenant's pod asks from 127.0.0.RED or BLUE."""

from rig.kubelet import pod_status
from rig.objects import make, namespace, pod_template, service
from rig.processes import free_port
from support.nodes import KEY, key_variable
from support.server import ROLLCALL

RED, BLUE = 2, 3


def create_tenants(plane):
    for tenant, client in (("red", RED), ("blue", BLUE)):
        plane.api.create(namespace(tenant))
        plane.api.create(service(tenant, "web", f"10.96.1.{client}"))
        plane.api.create(make("Pod", tenant, "app", spec=pod_template("app")["spec"]))
        plane.api.patch("Pod", tenant, "app/status", pod_status(f"127.0.0.{client}", True))


def start_replica(plane, run_corefile, folder, api_port=None, program=ROLLCALL, **variables):
    options = f"kubeconfig {plane.kubeconfig(port=api_port)}\nstartup_timeout 1s\nisolate example.com/tenant"
    health = f"health 127.0.0.1:{free_port()} {{\nlameduck 3s\n}}"
    corefile = f". {{\nbind 127.0.0.1\n{health}\nkubernetes cluster.local {{\n{options}\n}}\n}}"
    return run_corefile(corefile, program, env=key_variable(folder / "central.key", KEY) | variables)


def synced(server):
    server.wait_for_log("synced: ")
    return server
