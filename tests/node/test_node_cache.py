"""The node cache under a real kubelet and kube-proxy. The tests share one cluster, and run in order."""

import json
import re
import secrets

import pytest

from rig.node import DNS_ADDRESS, GUEST, IMAGE
from rig.objects import make
from rig.processes import ROOT
from support.monitoring import metric
from support.pods import helm
from support.real_node import (
    KUBERNETES,
    Client,
    check_fleet,
    eventually,
    install_coredns,
    is_ready,
    pods,
    survey,
    wait_for_pods,
)

CENTRAL_PODS, NODE_PODS = "app.kubernetes.io/instance=local", "rollcall.dev/instance=local-node"


@pytest.fixture(scope="module")
def client(plane, tmp_path_factory):
    install_coredns(plane, tmp_path_factory.mktemp("dns"), IMAGE, replicas=1)
    return Client(plane)


def metric_on_node(series, **labels):
    return metric(9253, series, host=GUEST, **labels)


def check_a_kill(plane, client, pod):
    # A stopped kubelet cannot restart it. A query that the process holds as it dies is lost, so the client waits.
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    plane.run_in_guest("busybox killall -STOP kubelet glibc musl; busybox sleep 2")
    plane.run_in_guest(f"ctr -n k8s.io tasks kill --signal SIGKILL {container}")
    eventually(lambda: "rollcall" not in plane.run_in_guest("nft list tables"))
    asked = plane.run_in_guest(
        f"busybox nsenter -n -t $(busybox pidof musl) busybox nslookup {KUBERNETES} {DNS_ADDRESS}"
    )
    plane.run_in_guest("busybox killall -CONT kubelet glibc musl")
    assert "10.96.0.1\n" in asked
    client.check_lookups()
    eventually(lambda: "rollcall" in plane.run_in_guest("nft list tables"))


def test_the_stock_node_local_dns_and_a_kill(plane, client):
    ports = [{"name": name.lower(), "port": 53, "protocol": name} for name in ("UDP", "TCP")]
    plane.api.create(
        make("Service", "kube-system", "kube-dns-upstream", spec={"selector": {"k8s-app": "kube-dns"}, "ports": ports})
    )
    corefile = (ROOT / "tests/isolated/corefiles/node-local-dns").read_text()
    corefile = re.sub("bind .*", f"bind 169.254.20.10 {DNS_ADDRESS}", corefile)
    corefile = re.sub(r"forward \. [\d.]+", "forward . __PILLAR__CLUSTER__DNS__", corefile)
    plane.api.create(make("ConfigMap", "kube-system", "node-local-dns", data={"Corefile.base": corefile}))
    # All that matters of the stock DaemonSet: it names no user, and adds only NET_ADMIN.
    arguments = f"-localip 169.254.20.10,{DNS_ADDRESS} -conf /etc/Corefile -upstreamsvc kube-dns-upstream"
    container = {
        "name": "node-cache",
        "image": IMAGE,
        "args": [*arguments.split(), "-pidfile", "/tmp/node-cache.pid"],
        "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}},
        "ports": [{"containerPort": 53, "protocol": "UDP"}, {"containerPort": 53}, {"containerPort": 9253}],
        "readinessProbe": {"httpGet": {"host": "169.254.20.10", "path": "/health", "port": 8080}, "timeoutSeconds": 5},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/coredns"}],
    }
    volumes = [{"name": "config", "configMap": {"name": "node-local-dns"}}]
    pod = {"hostNetwork": True, "dnsPolicy": "Default", "containers": [container], "volumes": volumes}
    labels = {"k8s-app": "node-local-dns"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    daemon_set = make("DaemonSet", "kube-system", "node-local-dns", spec=spec) | {"apiVersion": "apps/v1"}
    plane.kubectl("create", "-f", "-", stdin=json.dumps(daemon_set))
    [pod] = wait_for_pods(plane, "kube-system", "k8s-app=node-local-dns", [IMAGE])
    eventually(lambda: metric_on_node("coredns_cache_hits_total") > 0, "the client's queries")
    assert metric_on_node("coredns_nodecache_setup_errors_total") == 0
    eventually(lambda: metric_on_node("rollcall_subscription_state", state="anonymous"), "a subscription")
    assert "dummy" in plane.run_in_guest("ip -details link show nodelocaldns")
    check_fleet(plane, [("deployment/coredns", "central"), ("daemonset/node-local-dns", "node")])
    client.check_lookups()

    check_a_kill(plane, client, pod)
    plane.kubectl("-n", "kube-system", "delete", "daemonset/node-local-dns", "--cascade=foreground")
    assert "nodelocaldns" not in plane.run_in_guest("ip link")
    client.check_lookups()


def test_the_charts_node_loses_no_lookup_in_an_upgrade_a_central_restart_or_a_kill(plane, client):
    def kubectl(*arguments):
        return plane.kubectl("-n", "kube-system", *arguments)

    def new_pod(label):
        eventually(lambda: {pod["metadata"]["uid"] for pod in pods(plane, "kube-system", label)} - uids)
        [pod] = wait_for_pods(plane, "kube-system", label, [IMAGE])
        uids.add(pod["metadata"]["uid"])
        return pod

    def check_subscribed():
        eventually(lambda: metric_on_node("rollcall_subscription_state", state="subscribed"), "a subscription")
        print(client.check_lookups(), "lookups from each libc so far")

    release = ["local", ROOT / "deploy/chart", "-n", "kube-system", "--set=replicas=1,node.enabled=true"]
    release += [f"--set=node.addresses={{169.254.20.10,{DNS_ADDRESS}}}"]
    # The upstream is not what serves the kube-dns address, so that each can fail apart from the other.
    release += ["--set-json", 'node.upstreamSelector={"app.kubernetes.io/instance":"local"}']
    uids = set()
    helm(plane, "install", *release)
    new_pod(CENTRAL_PODS)
    new_pod(NODE_PODS)
    check_subscribed()

    helm(plane, "upgrade", *release, "--set=node.resources.requests.cpu=26m")
    node = new_pod(NODE_PODS)
    check_subscribed()

    kubectl("rollout", "restart", "deployment/local")
    new_pod(CENTRAL_PODS)
    check_subscribed()
    assert client.pod["status"]["podIP"] in kubectl("exec", "deployment/local", "--", "rollcall", "top", "--json")
    central = [("deployment/coredns", "central"), ("deployment/local", "central")]
    check_fleet(plane, [*central, ("daemonset/local-node", "node")])

    def top_names_the_client():
        # A name that no cache has, so that the node must relay it. Whether it exists does not matter.
        lookup = f"busybox nslookup {secrets.token_hex(4)}.default.svc.cluster.local {DNS_ADDRESS}; true"
        plane.kubectl("exec", "client", "-c", "musl", "--", "busybox", "sh", "-c", lookup)
        report = survey(plane, "top")
        print(report["relayed"], "relayed;", report["clients"])
        # The client is no endpoint, so only the API server knows its name.
        is_named = "default/client" in [each["pod"] for each in report["clients"]]
        return is_named and report["relayed"] > 0 and report["answered"] >= 3

    eventually(top_names_the_client, "top --all to name the client")

    check_a_kill(plane, client, node)
    check_subscribed()


def holds_the_address(plane):
    return "elements" in plane.run_in_guest("nft list sets | busybox grep -A5 'set leased'")


def ask_from_the_client(plane, name=KUBERNETES):
    return plane.run_in_guest(
        f"busybox nsenter -n -t $(busybox pidof musl) busybox nslookup -type=a {name} {DNS_ADDRESS}"
    )


def test_a_hung_node_cache_leaves_the_address_to_kube_proxy(plane, client):
    [pod] = wait_for_pods(plane, "kube-system", NODE_PODS, [IMAGE])
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    eventually(lambda: holds_the_address(plane))
    # A query that the process gets as it stops is lost, so the client waits. A stopped kubelet cannot restart it.
    plane.run_in_guest("busybox killall -STOP kubelet glibc musl; busybox sleep 2")
    plane.run_in_guest(f"ctr -n k8s.io tasks kill --signal SIGSTOP {container}")
    eventually(lambda: not holds_the_address(plane))
    plane.run_in_guest("busybox killall -CONT glibc musl")
    assert all("10.96.0.1\n" in ask_from_the_client(plane) for _ in range(3))
    plane.run_in_guest(f"ctr -n k8s.io tasks kill --signal SIGCONT {container}; busybox killall -CONT kubelet")
    eventually(lambda: holds_the_address(plane))
    client.check_lookups()


def test_a_surge_pod_waits_out_a_central_outage(plane, client):
    def kubectl(*arguments):
        return plane.kubectl("-n", "kube-system", *arguments)

    [old] = wait_for_pods(plane, "kube-system", NODE_PODS, [IMAGE])
    assert "10.96.0.1\n" in ask_from_the_client(plane)
    # The kube-dns Service stops first. While it still answered, the node cache would give the address back to it.
    for name, label in [("coredns", "k8s-app=kube-dns"), ("local", CENTRAL_PODS)]:
        kubectl("scale", f"deployment/{name}", "--replicas=0")
        eventually(lambda label=label: not pods(plane, "kube-system", label))
    kubectl("rollout", "restart", "daemonset/local-node")

    def waiting_pod():
        new = [pod for pod in pods(plane, "kube-system", NODE_PODS) if pod["metadata"]["uid"] != old["metadata"]["uid"]]
        is_running = new and new[0]["status"]["phase"] == "Running"
        return is_running and "cannot subscribe" in kubectl("logs", new[0]["metadata"]["name"]) and new[0]

    new = eventually(waiting_pod, "a surge pod that has found no replica")
    eventually(lambda: "not ready" in kubectl("describe", "pod", new["metadata"]["name"]), "a failed readiness probe")
    client.check_lookups()
    assert all("10.96.0.1\n" in ask_from_the_client(plane) for _ in range(8))
    assert [is_ready(pod) for pod in sorted(pods(plane, "kube-system", NODE_PODS), key=is_ready)] == [False, True]

    kubectl("scale", "deployment/coredns", "deployment/local", "--replicas=1")
    assert wait_for_pods(plane, "kube-system", NODE_PODS, [IMAGE])[0]["metadata"]["uid"] == new["metadata"]["uid"]
    wait_for_pods(plane, "kube-system", "k8s-app=kube-dns", [IMAGE])
    client.check_lookups()


def test_a_selector_that_matches_no_pod_costs_no_lookup(plane, client):
    def kubectl(*arguments):
        return plane.kubectl("-n", "kube-system", *arguments)

    def set_selector(selector):
        kubectl(
            "patch",
            "service/local-upstream",
            "--type=json",
            "-p",
            json.dumps([{"op": "replace", "path": "/spec/selector", "value": selector}]),
        )

    # In an upgrade, the running node cache finds out when it next needs a connection.
    right = plane.api.get("Service", "kube-system", "local-upstream")["spec"]["selector"]
    set_selector({"k8s-app": "kube-dsn"})
    kubectl("rollout", "restart", "deployment/local")
    eventually(lambda: "check that its selector" in kubectl("logs", "daemonset/local-node"), "the address to go back")
    eventually(lambda: not holds_the_address(plane))
    assert "NXDOMAIN" in ask_from_the_client(plane, "never-asked.default.svc.cluster.local")
    client.check_lookups()

    # A new pod, as in an installation, takes nothing and does not become ready.
    kubectl("delete", "pod", "-l", NODE_PODS)
    eventually(lambda: [pod["status"]["phase"] for pod in pods(plane, "kube-system", NODE_PODS)] == ["Running"])
    eventually(lambda: "check that its selector" in kubectl("logs", "daemonset/local-node"), "the warning")
    client.check_lookups()
    assert not holds_the_address(plane) and not any(map(is_ready, pods(plane, "kube-system", NODE_PODS)))

    set_selector(right)
    wait_for_pods(plane, "kube-system", NODE_PODS, [IMAGE])
    eventually(lambda: holds_the_address(plane))
    client.check_lookups()
