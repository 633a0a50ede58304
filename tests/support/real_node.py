"""What the tests under the emulated kubelet share: waiting for pods, CoreDNS, and a pod that counts failed lookups."""

import json
import socket

import yaml

from rig.node import DNS_ADDRESS
from rig.objects import make
from rig.processes import wait_for
from support.kubeadm import run_kubeadm
from support.server import run

KUBERNETES = "kubernetes.default.svc.cluster.local"
LIBCS = ("glibc", "musl")


def eventually(condition, what=""):
    return wait_for(condition, what, timeout=240, pause=0.5)


def pods(plane, ns, label):
    key, value = label.split("=")
    return [pod for pod in plane.api.items("Pod", ns) if pod["metadata"].get("labels", {}).get(key) == value]


def is_ready(pod):
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


def wait_for_pods(plane, ns, label, images):
    """Until the pods with this label are all ready, and have these images."""

    def look():
        found = pods(plane, ns, label)
        running = sorted(pod["spec"]["containers"][0]["image"] for pod in found)
        return running == images and all(map(is_ready, found)) and found

    return eventually(look, f"{label} to run {images}")


def install_coredns(plane, folder, image="coredns:test", replicas=2):
    """Installs kubeadm's DNS add-on, with this image."""
    stock = run_kubeadm(plane, folder, "init", "phase", "addon", "coredns", "--print-manifest")
    items = {item["kind"]: item for item in yaml.safe_load_all(stock) if item}
    items["Deployment"]["spec"]["replicas"] = replicas
    items["Deployment"]["spec"]["template"]["spec"]["containers"][0]["image"] = image
    # The CoreDNS that we can install predates `disable`.
    corefile = "\n".join(line for line in items["ConfigMap"]["data"]["Corefile"].split("\n") if "disable" not in line)
    # Under emulation, kube-proxy can take longer than kubeadm's 5 s to stop sending queries to a terminating pod.
    items["ConfigMap"]["data"]["Corefile"] = corefile.replace("lameduck 5s", "lameduck 20s")
    # kube-proxy keeps a terminating pod's conntrack entries until it hears that the pod has stopped, which is also slow
    # here. A query that reused such an entry's source port would be lost, so the entries must expire before then.
    for name in ("udp_timeout", "udp_timeout_stream"):
        path = f"/proc/sys/net/netfilter/nf_conntrack_{name}"
        assert plane.run_in_guest(f"echo 10 >{path}; cat {path}").strip() == "10"
    plane.kubectl("create", "-f", "-", stdin=yaml.safe_dump_all(items.values()))
    wait_for_pods(plane, "kube-system", "k8s-app=kube-dns", [image] * replicas)
    eventually(lambda: socket.create_connection((DNS_ADDRESS, 53), 1).close() is None)


class Client:
    """A pod that resolves a cluster name, an external name and `names` five times a second, with each libc."""

    def __init__(self, plane, ns="default", name="client", names=(), more_containers=()):
        self.plane, self.ns, self.name = plane, ns, name
        containers = [
            {"name": libc, "image": "tools:test", "command": [libc, "kubernetes.default", "www.example.", *names]}
            for libc in LIBCS
        ]
        # With one attempt, a lost packet is a failed lookup.
        once = {"options": [{"name": "attempts", "value": "1"}, {"name": "timeout", "value": "15"}]}
        spec = {"containers": [*containers, *more_containers], "dnsConfig": once, "terminationGracePeriodSeconds": 1}
        eventually(lambda: "default" in plane.kubectl("-n", ns, "get", "serviceaccounts"), "the default account")
        plane.api.create(make("Pod", ns, name, {"app": "client"}, spec=spec))
        [self.pod] = wait_for_pods(plane, ns, "app=client", ["tools:test"])

    def log(self, container):
        return self.plane.kubectl("-n", self.ns, "logs", self.name, "-c", container).splitlines()

    def check_lookups(self):
        """Waits for some more lookups, and returns how many each libc has made. None may ever have failed."""

        def look():
            logs = [self.log(libc) for libc in LIBCS]
            failures = [(i, line) for log in logs for i, line in enumerate(log) if not line.startswith("ok ")]
            assert not failures, f"of {list(map(len, logs))} lookups, these failed: {failures}"
            return min(map(len, logs))

        before = look()
        return eventually(lambda: (count := look()) >= before + 10 and count)


def survey(plane, command):
    """Of the whole fleet, from outside the guest. Its one emulated core starts each process slowly."""
    options = ["--all", "--json", "--parallel=2", "--timeout=90s", "--kubeconfig", plane.kubeconfig()]
    result = run(command, *options, timeout=400)
    assert result.returncode in (0, 1) and result.stdout, result.stderr
    report = json.loads(result.stdout)
    print(command, "--all had no answer from", report["unanswered"])
    return report


def check_fleet(plane, well, other_programs=()):
    """Of the workloads in kube-system. `well` has a KIND/NAME and a role for each pod that runs Rollcall."""

    def ours(items):
        return [each for each in items if each["workload"].startswith("kube-system/")]

    def look():
        report = survey(plane, "status")
        servers = [
            (each["workload"].removeprefix("kube-system/"), each["server"]["role"], each["odd"])
            for each in ours(report["servers"])
        ]
        others = [each["image"] for each in ours(report["otherPrograms"])]
        print(servers, others)
        is_right = sorted(each[:2] for each in servers) == sorted(well) and others == list(other_programs)
        return is_right and not any(each[2] for each in servers) and not ours(report["unanswered"])

    # The kubelet reports containers late, and a watch may be between tries.
    eventually(look, f"status --all to show {well}")
