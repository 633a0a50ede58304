"""The image under a real kubelet. The tests share one cluster and run in order: the first leaves it with its DNS."""

import contextlib
import json
import re
import secrets
import socket
import subprocess

import yaml

from rig.node import DNS_ADDRESS, GUEST, HOST, IMAGE, call
from rig.objects import make, namespace
from rig.processes import ROOT, find_program, wait_for
from support.kubeadm import run_kubeadm
from support.monitoring import get, metric
from support.pods import helm
from support.server import dig, run
from support.upstreams import make_certificate

KUBERNETES = "kubernetes.default.svc.cluster.local"
CENTRAL_PODS, NODE_PODS = "app.kubernetes.io/instance=local", "rollcall.dev/instance=local-node"
RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 65532,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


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


def restricted_namespace(plane, name):
    plane.api.create(namespace(name, {"pod-security.kubernetes.io/enforce": "restricted"}))
    return name


def start_client(plane):
    eventually(lambda: not pods(plane, "default", "app=client"), "the previous client to be gone")
    clients = [
        {"name": libc, "image": "tools:test", "command": [libc, "kubernetes.default", "www.example."]}
        for libc in ("glibc", "musl")
    ]
    # With one attempt, a lost packet is a failed lookup.
    once = {"options": [{"name": "attempts", "value": "1"}, {"name": "timeout", "value": "15"}]}
    plane.api.create(
        make("Pod", "default", "client", {"app": "client"}, spec={"containers": clients, "dnsConfig": once})
    )
    wait_for_pods(plane, "default", "app=client", ["tools:test"])


def check_lookups(plane):
    def look():
        logs = [plane.kubectl("logs", "client", "-c", libc).splitlines() for libc in ("glibc", "musl")]
        assert [line for log in logs for line in log if not line.startswith("ok ")] == []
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


def test_the_trial_the_switch_and_the_way_back_lose_no_lookup(plane, tmp_path):
    def kubectl(*arguments):
        return plane.kubectl("-n", "kube-system", *arguments)

    def serving(*images):
        return wait_for_pods(plane, "kube-system", "k8s-app=kube-dns", list(images))

    stock = run_kubeadm(plane, tmp_path, "init", "phase", "addon", "coredns", "--print-manifest")
    items = {item["kind"]: item for item in yaml.safe_load_all(stock) if item}
    items["Deployment"]["spec"]["template"]["spec"]["containers"][0]["image"] = "coredns:test"
    # The CoreDNS that we can install predates `disable`.
    corefile = "\n".join(line for line in items["ConfigMap"]["data"]["Corefile"].split("\n") if "disable" not in line)
    items["ConfigMap"]["data"]["Corefile"] = corefile
    plane.kubectl("create", "-f", "-", stdin=yaml.safe_dump_all(items.values()))
    serving("coredns:test", "coredns:test")
    eventually(lambda: socket.create_connection((DNS_ADDRESS, 53), 1).close() is None)

    start_client(plane)
    check_lookups(plane)

    (tmp_path / "Corefile").write_text(corefile)
    trial = ["rollcall", ROOT / "deploy/chart", "-n", "kube-system"]
    helm(plane, "install", *trial, "--set=replicas=1", f"--set-file=corefile={tmp_path}/Corefile")
    wait_for_pods(plane, "kube-system", "app.kubernetes.io/name=rollcall", [IMAGE])
    report = kubectl("exec", "deployment/rollcall", "--", "rollcall", "compare", DNS_ADDRESS, "127.0.0.1", "--json")
    assert json.loads(report)["same"] > 0
    check_fleet(plane, [("deployment/rollcall", "central")], ["coredns:test"] * 2)

    helm(plane, "upgrade", *trial, "--reuse-values", "--set=podLabels.k8s-app=kube-dns")
    serving("coredns:test", "coredns:test", IMAGE)
    [pod] = wait_for_pods(plane, "kube-system", "app.kubernetes.io/name=rollcall", [IMAGE])
    eventually(lambda: 'plugin="cache"' in get(9153, "/metrics", pod["status"]["podIP"])[1], "a share of the traffic")
    helm(plane, "uninstall", "rollcall", "-n", "kube-system")
    serving("coredns:test", "coredns:test")
    check_lookups(plane)

    kubectl("set", "env", "deployment/coredns", "ROLLCALL_MEMBER_TTL=5")
    for image in (IMAGE, "coredns:test"):
        kubectl("set", "image", "deployment/coredns", f"coredns={image}")
        serving(image, image)
        print(check_lookups(plane), "lookups from each libc so far")
        if image == IMAGE:
            check_fleet(plane, [("deployment/coredns", "central")] * 2)
    plane.api.delete("Pod", "default", "client", gracePeriodSeconds=1)
    kubectl("scale", "deployment/coredns", "--replicas=1")
    kubectl("set", "image", "deployment/coredns", f"coredns={IMAGE}")
    serving(IMAGE)


def test_the_sidecar_and_init_containers_in_a_restricted_namespace(plane):
    restricted_namespace(plane, "database")
    items = list(yaml.safe_load_all((ROOT / "deploy/sidecar/sidecar.yaml").read_text()))
    template = items.pop()["spec"]["template"]
    plane.kubectl("create", "-f", "-", stdin=yaml.safe_dump_all(items))
    common = {"securityContext": RESTRICTED, "volumeMounts": [{"name": "tools", "mountPath": "/tools"}]}
    spec = template["spec"] | {"hostname": "db-0", "subdomain": "db-peers"}
    spec["volumes"] = [{"name": "tools", "emptyDir": {}}]
    spec["initContainers"] += [
        common | {"name": arguments[0], "image": IMAGE, "args": arguments}
        for arguments in (["install", "/tools"], ["peers", "db-peers", "--wait-self"])
    ]
    spec["containers"] = [common | {"name": "db", "image": "tools:test"}]
    plane.api.create(make("Pod", "database", "db-0", {"app": "db"}, spec=spec))
    wait_for_pods(plane, "database", "app=db", ["tools:test"])
    command = ["/tools/rollcall", "peers", "db-peers.database.svc.cluster.local", "--server=127.0.0.1"]
    assert plane.kubectl("-n", "database", "exec", "db-0", "--", *command).startswith("db-0.db-peers.database.")
    plane.api.delete("Pod", "database", "db-0", gracePeriodSeconds=1)


def test_the_chart_when_restricted_trusts_the_images_roots_and_starts_warm(plane, tmp_path):
    ns = restricted_namespace(plane, "dns")
    plane.api.create(make("ConfigMap", ns, "roots", data={"bundle": plane.upstream_certificate.read_text()}))
    values = yaml.safe_load((ROOT / "deploy/chart/values.yaml").read_text())
    over_tls = f"tls://{HOST} {{\ntls_servername dns.example"
    values = {
        "replicas": 1,
        "corefile": values["corefile"].replace("/etc/resolv.conf {", over_tls),
        "state": {"enabled": True},
        "controller": {"placement": "embedded", "ttls": {"member_ttl": 5, "member_negative_ttl": 1}},
        # No public authority would sign for our upstream, so its certificate takes the place of the image's bundle.
        "extraVolumes": [{"name": "roots", "configMap": {"name": "roots"}}],
        "extraVolumeMounts": [
            {"name": "roots", "mountPath": "/etc/ssl/certs/ca-certificates.crt", "subPath": "bundle"}
        ],
    }
    (tmp_path / "values.json").write_text(json.dumps(values))
    helm(plane, "install", "own", ROOT / "deploy/chart", "-n", ns, "-f", tmp_path / "values.json")
    [pod] = wait_for_pods(plane, ns, "app.kubernetes.io/name=rollcall", [IMAGE])
    address = pod["status"]["podIP"]
    assert dig(53, "www.example", host=address).data == ["192.0.2.1"]

    def denial_ttls():
        with contextlib.suppress(AssertionError):
            return dig(53, "nothing.cluster.local", host=address).ttls

    assert denial_ttls() == [30]
    inside = ["-n", ns, "exec", pod["metadata"]["name"], "--", "rollcall"]
    assert f"{HOST}:853" in plane.kubectl(*inside, "status") and "www.example" in plane.kubectl(*inside, "top")
    container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    plane.api_server.kill()
    try:
        plane.run_in_guest(f"ctr -n k8s.io tasks kill --signal SIGKILL {container}")
        eventually(lambda: denial_ttls() == [1], "a denial from saved state")
        assert dig(53, KUBERNETES, host=address).data == ["10.96.0.1"]
    finally:
        plane.start_api_server()
    name = pod["metadata"]["name"]
    eventually(lambda: plane.api.get("Pod", ns, name)["status"]["containerStatuses"][0]["restartCount"] == 1)


def etcd_recipe(folder):
    """With a P-256 certificate. Under emulation, handshakes with etcd's own P-521 ones take longer than it waits."""
    make_certificate(folder, "*.etcd-peers.default.svc.cluster.local")
    files = {name: (folder / name).read_text() for name in ("tls.crt", "tls.key")}
    [path] = (ROOT / "examples/etcd").glob("*.yaml")
    *services, members = yaml.safe_load_all(path.read_text())
    pod = members["spec"]["template"]["spec"]
    pod["volumes"] = [{"name": "tls", "secret": {"secretName": "etcd"}}]
    [etcd] = pod["containers"]
    etcd["volumeMounts"].append({"name": "tls", "mountPath": "/tls"})
    etcd["command"].remove("--peer-auto-tls")
    etcd["command"] += ["--peer-cert-file=/tls/tls.crt", "--peer-key-file=/tls/tls.key"]
    etcd["command"] += ["--peer-trusted-ca-file=/tls/tls.crt"]
    return yaml.safe_dump_all([make("Secret", "default", "etcd", stringData=files), *services, members])


def test_etcd_forms_and_survives_a_rolling_restart(plane, tmp_path):
    def etcdctl(pod, *arguments):
        return call("etcdctl", f"--endpoints={pod['status']['podIP']}:2379", "--command-timeout=60s", *arguments)

    for i in range(3):
        spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": f"/volume-{i}"}}
        plane.api.create(make("PersistentVolume", "", f"volume-{i}", spec=spec))
    plane.kubectl("apply", "-f", "-", stdin=etcd_recipe(tmp_path))
    before = wait_for_pods(plane, "default", "app=etcd", ["etcd:3.5"] * 3)
    assert etcdctl(before[0], "put", "key", "value") == "OK\n"

    plane.kubectl("rollout", "restart", "statefulset/etcd")
    old = {pod["metadata"]["uid"] for pod in before}
    eventually(lambda: not old & {pod["metadata"]["uid"] for pod in pods(plane, "default", "app=etcd")}, "new pods")
    after = wait_for_pods(plane, "default", "app=etcd", ["etcd:3.5"] * 3)
    assert [etcdctl(pod, "get", "key", "--print-value-only") for pod in after] == ["value\n"] * 3
    assert etcdctl(after[0], "member", "list").count(" started,") == 3
    writers = plane.api.get("StatefulSet", "default", "etcd")["metadata"]["managedFields"]
    assert [each["manager"][:8] for each in writers if each.get("subresource") == "status"] == ["rollcall"]


def metric_on_node(series, **labels):
    return metric(9253, series, host=GUEST, **labels)


def check_a_kill(plane, pod):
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
    check_lookups(plane)
    eventually(lambda: "rollcall" in plane.run_in_guest("nft list tables"))


def test_the_stock_node_local_dns_and_a_kill(plane):
    if plane.api.get("StatefulSet", "default", "etcd"):
        plane.kubectl("delete", "--wait=false", "-f", ROOT / "examples/etcd")
    start_client(plane)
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
    check_lookups(plane)

    check_a_kill(plane, pod)
    plane.kubectl("-n", "kube-system", "delete", "daemonset/node-local-dns", "--cascade=foreground")
    assert "nodelocaldns" not in plane.run_in_guest("ip link")
    check_lookups(plane)


def test_the_charts_node_loses_no_lookup_in_an_upgrade_a_central_restart_or_a_kill(plane):
    def kubectl(*arguments):
        return plane.kubectl("-n", "kube-system", *arguments)

    def new_pod(label):
        eventually(lambda: {pod["metadata"]["uid"] for pod in pods(plane, "kube-system", label)} - uids)
        [pod] = wait_for_pods(plane, "kube-system", label, [IMAGE])
        uids.add(pod["metadata"]["uid"])
        return pod

    def check_subscribed():
        eventually(lambda: metric_on_node("rollcall_subscription_state", state="subscribed"), "a subscription")
        print(check_lookups(plane), "lookups from each libc so far")

    release = ["local", ROOT / "deploy/chart", "-n", "kube-system", "--set=replicas=1,node.enabled=true"]
    release += [f"--set=node.addresses={{169.254.20.10,{DNS_ADDRESS}}}"]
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
    [client] = pods(plane, "default", "app=client")
    assert client["status"]["podIP"] in kubectl("exec", "deployment/local", "--", "rollcall", "top", "--json")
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

    check_a_kill(plane, node)
    check_subscribed()


def holds_the_address(plane):
    return "elements" in plane.run_in_guest("nft list sets | busybox grep -A5 'set leased'")


def ask_from_the_client(plane, name=KUBERNETES):
    return plane.run_in_guest(
        f"busybox nsenter -n -t $(busybox pidof musl) busybox nslookup -type=a {name} {DNS_ADDRESS}"
    )


def test_a_hung_node_cache_leaves_the_address_to_kube_proxy(plane):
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
    check_lookups(plane)


def test_a_surge_pod_waits_out_a_central_outage(plane):
    def kubectl(*arguments):
        return plane.kubectl("-n", "kube-system", *arguments)

    [old] = wait_for_pods(plane, "kube-system", NODE_PODS, [IMAGE])
    assert "10.96.0.1\n" in ask_from_the_client(plane)
    kubectl("scale", "deployment/coredns", "deployment/local", "--replicas=0")
    eventually(lambda: not pods(plane, "kube-system", "k8s-app=kube-dns") + pods(plane, "kube-system", CENTRAL_PODS))
    kubectl("rollout", "restart", "daemonset/local-node")

    def waiting_pod():
        new = [pod for pod in pods(plane, "kube-system", NODE_PODS) if pod["metadata"]["uid"] != old["metadata"]["uid"]]
        is_running = new and new[0]["status"]["phase"] == "Running"
        return is_running and "cannot subscribe" in kubectl("logs", new[0]["metadata"]["name"]) and new[0]

    new = eventually(waiting_pod, "a surge pod that has found no replica")
    eventually(lambda: "not ready" in kubectl("describe", "pod", new["metadata"]["name"]), "a failed readiness probe")
    check_lookups(plane)
    assert all("10.96.0.1\n" in ask_from_the_client(plane) for _ in range(8))
    assert [is_ready(pod) for pod in sorted(pods(plane, "kube-system", NODE_PODS), key=is_ready)] == [False, True]

    kubectl("scale", "deployment/coredns", "deployment/local", "--replicas=1")
    assert wait_for_pods(plane, "kube-system", NODE_PODS, [IMAGE])[0]["metadata"]["uid"] == new["metadata"]["uid"]
    wait_for_pods(plane, "kube-system", "k8s-app=kube-dns", [IMAGE])
    check_lookups(plane)


def test_a_selector_that_matches_no_pod_costs_no_lookup(plane):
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
    check_lookups(plane)

    # A new pod, as in an installation, takes nothing and does not become ready.
    kubectl("delete", "pod", "-l", NODE_PODS)
    eventually(lambda: [pod["status"]["phase"] for pod in pods(plane, "kube-system", NODE_PODS)] == ["Running"])
    eventually(lambda: "check that its selector" in kubectl("logs", "daemonset/local-node"), "the warning")
    check_lookups(plane)
    assert not holds_the_address(plane) and not any(map(is_ready, pods(plane, "kube-system", NODE_PODS)))

    set_selector(right)
    wait_for_pods(plane, "kube-system", NODE_PODS, [IMAGE])
    eventually(lambda: holds_the_address(plane))
    check_lookups(plane)


def test_a_typo_fails_helm_with_its_line_and_reaches_no_config_map(plane, tmp_path):
    def upgrade(values):
        # With no replicas and no node that matches, only the hooks run.
        node = {"enabled": True, "nodeSelector": {"pool": "none"}} | values.get("node", {})
        (tmp_path / "values.json").write_text(json.dumps(values | {"replicas": 0, "node": node}))
        command = [find_program("helm"), f"--kubeconfig={plane.kubeconfig()}", "upgrade", "--install", "typo"]
        command += [ROOT / "deploy/chart", "-n", "typo", "-f", tmp_path / "values.json", "--timeout=240s"]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def live_files():
        return [plane.api.get("ConfigMap", "typo", name)["data"] for name in ("typo", "typo-node")]

    plane.api.create(namespace("typo"))
    eventually(lambda: "default" in plane.kubectl("-n", "typo", "get", "serviceaccounts"), "the default account")
    installed = upgrade({})
    assert installed.returncode == 0 and "were not validated" not in installed.stdout, installed.stdout
    before = live_files()

    typo = {"corefile": ". {\n    errors\n    froward . 127.0.0.1\n}"}
    for file, values in [("Corefile", typo), ("Corefile.base", {"node": typo})]:
        failed = upgrade(values)
        assert failed.returncode != 0 and re.search(f"/etc/coredns/{file}:3: .*froward", failed.stdout), failed.stdout
        assert live_files() == before
    helm(plane, "uninstall", "typo", "-n", "typo")
