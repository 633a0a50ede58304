"""What the commands that read a real cluster cost, at two sizes."""

import json
import uuid
from argparse import Namespace
from collections.abc import Iterator

from bench import bulk, workload
from bench.commands import cost_of
from bench.measure import Figures
from rig import objects
from rig.api import Object
from rig.control_plane import ControlPlane
from rig.kubelet import pod_status

REPLICAS = 3
# One application in this many has an unready pod, so that there is something to find.
UNREADY_EVERY = 50
# Each copy replaces these placeholders in the models.
NAME, NS = "model-app", "model-team"


def pod_template() -> Object:
    template = objects.pod_template(NAME, "registry.example/app:1.2.3")
    template["spec"]["containers"][0] |= {
        "args": ["--listen=:3306", f"--database={NAME}.{NS}.svc.cluster.local:3306"],
        "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "ports": [{"name": "db", "containerPort": 3306}],
        "readinessProbe": {"tcpSocket": {"port": "db"}},
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    }
    return template


def owned_by(owner: Object, item: Object) -> Object:
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    item["metadata"]["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
    return item


def make_models(plane: ControlPlane) -> tuple[list[Object], list[Object]]:
    """A StatefulSet's and a Deployment's objects, with the defaults and managed fields that the API server adds."""
    api = plane.api
    api.create(objects.namespace(NS))
    endpoints = [objects.endpoint(f"10.1.0.{i + 1}", f"{NAME}-{i}", nodeName="node") for i in range(REPLICAS)]
    service = api.create(objects.service(NS, NAME, selector={"app": NAME}, publishNotReadyAddresses=True))
    shared = [service, api.create(owned_by(service, objects.endpoint_slice(NS, NAME, endpoints)))]
    stateful_set = api.create(objects.stateful_set(NS, NAME, REPLICAS, template=pod_template()))
    deployment, replica_set = (
        objects.workload(kind, NS, NAME, REPLICAS, template=pod_template()) for kind in ("Deployment", "ReplicaSet")
    )
    deployment = api.create(deployment)
    replica_set = api.create(owned_by(deployment, replica_set))

    def run_pod(owner: Object, pod: Object) -> Object:
        pod["spec"] |= pod_template()["spec"]
        name = api.create(owned_by(owner, pod))["metadata"]["name"]
        return dict(api.patch("Pod", NS, f"{name}/status", pod_status("10.1.0.1", True)))

    members = [run_pod(stateful_set, objects.member(NS, NAME, i)) for i in range(REPLICAS)]
    plain = [objects.make("Pod", NS, f"{NAME}-bcdf{i}", {"app": NAME}, spec={}) for i in range(REPLICAS)]
    replicas = [run_pod(replica_set, pod) for pod in plain]
    return [*shared, stateful_set, *members], [*shared, deployment, replica_set, *replicas]


def copies(models: tuple[list[Object], list[Object]], numbers: range) -> Iterator[Object]:
    texts = [json.dumps(model) for model in models]
    for number in numbers:
        application = workload.Service(number)
        text = texts[number % 2].replace(NAME, application.name).replace(NS, application.ns)
        for item in models[number % 2]:
            text = text.replace(item["metadata"]["uid"], str(uuid.uuid4()))
        items = json.loads(text)
        if number % UNREADY_EVERY == 0:
            items[-1]["status"] |= pod_status("10.1.0.1", False)["status"]
        yield from items


def add_guards(plane: ControlPlane, count: int) -> None:
    labels = {"rollcall.dev/drain-guard": "true"}
    guards = (objects.make("PodDisruptionBudget", NS, f"guard-{i}", labels, spec={}) for i in range(count))
    workload.create_all(plane.api, guards)


def run(options: Namespace) -> Iterator[Figures]:
    figures: dict[str, Figures] = {}

    def measure(title: str, size: int, *arguments: str) -> str:
        cost = cost_of([*arguments, f"--kubeconfig={plane.kubeconfig()}"])
        for unit, value in (("CPU seconds", cost.seconds), ("peak MiB", cost.mib)):
            found = figures.setdefault(title + unit, Figures(title, unit))
            found.rounds = {f"{size:,}": [value]} | found.rounds
        return cost.output

    with ControlPlane() as plane:
        models, stored = make_models(plane), 0
        for size in (options.services // 10, options.services):
            bulk.store(plane, copies(models, range(stored, size)))
            stored = size
            report = json.loads(measure(f"`check`, by Services with {REPLICAS} pods each", size, "check", "--json"))
            unready = [finding for finding in report["findings"] if finding["code"] == "not-ready"]
            assert len(unready) == len(range(0, size, UNREADY_EVERY)), report["findings"][:3]
            measure("`explain` of a name in that cluster", size, "explain", "app-2-1.app-2.team-1.svc.cluster.local")
            measure("`explain` of an address", size, "explain", "10.1.0.1")
            add_guards(plane, size // 10)
            measure("`cleanup`, by drain guards", size // 10, "cleanup")
    yield from figures.values()
