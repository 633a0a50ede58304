"""Following a real API server."""

import base64
import json
import os

import pytest

from rig.kubelet import pod_status
from rig.objects import endpoint, endpoint_slice, make, member, namespace, service
from support.monitoring import assert_all_right, start_load
from support.server import CONFORMANCE, check_conformance, run

KUBERNETES = "kubernetes.default.svc.cluster.local"


@pytest.fixture
def run_with(run_corefile, plane):
    def start(*options):
        lines = "\n".join([f"kubeconfig {plane.kubeconfig()}", *options])
        return run_corefile(f". {{\nbind 127.0.0.1\nkubernetes cluster.local in-addr.arpa {{\n{lines}\n}}\n}}")

    return start


def test_conformance_from_watch_events_from_a_list_and_from_a_dump(plane, serve, tmp_path):
    watching = serve("--kubeconfig", plane.kubeconfig())
    plane.kubectl("create", "-f", CONFORMANCE / "cluster.yaml")
    watching.expect(
        "primary.shop.svc.cluster.local", ["mariadb-0.mariadb-headless.database.svc.cluster.local."], "CNAME"
    )
    watching.expect("api-0.api.shop.svc.cluster.local", ["10.244.7.1"])
    check_conformance(watching)
    check_conformance(serve("--kubeconfig", plane.kubeconfig()))

    (tmp_path / "dump.yaml").write_text(plane.kubectl("get", "ns,svc,endpointslices,clusterroles", "-A", "-o", "yaml"))
    check_conformance(serve("--manifests", tmp_path / "dump.yaml"))


def test_names_follow_slices(plane, ns, serve):
    server = serve("--kubeconfig", plane.kubeconfig())
    api, zone = plane.api, f"{ns}.svc.cluster.local"
    api.create(endpoint_slice(ns, "db", [endpoint("10.1.0.1", "db-0"), endpoint("10.1.0.2", "db-1", False)]))
    api.create(service(ns, "db"))
    api.create(service(ns, "other"))
    server.expect(f"db.{zone}", ["10.1.0.1"])
    api.patch("EndpointSlice", ns, "db", {"endpoints": [endpoint("10.1.0.2", "db-1")]})
    server.expect(f"db-1.db.{zone}", ["10.1.0.2"])
    assert server.lookup(f"db-0.db.{zone}") == "NXDOMAIN"
    api.patch("EndpointSlice", ns, "db", {"metadata": {"labels": {"kubernetes.io/service-name": "other"}}})
    server.expect(f"other.{zone}", ["10.1.0.2"])
    assert server.lookup(f"db.{zone}") == "NXDOMAIN"
    api.delete("Service", ns, "other")
    server.expect("2.0.1.10.in-addr.arpa", "NXDOMAIN", "PTR")


def test_lists_of_several_pages(plane, ns, serve):
    plane.api.create(service(ns, "many"))
    addresses = [f"10.2.{i // 250}.{i % 250}" for i in range(1100)]
    for i, address in enumerate(addresses):
        plane.api.create(endpoint_slice(ns, "many", [endpoint(address)], f"many-{i}"))
    server = serve("--kubeconfig", plane.kubeconfig())
    server.wait_for_log("synced")
    assert server.lookup(f"many.{ns}.svc.cluster.local") == sorted(addresses)
    plane.api.delete("EndpointSlice", ns, "")


def test_addresses_with_leading_zeros_are_decimal(plane, ns, serve):
    server = serve("--kubeconfig", plane.kubeconfig())
    plane.api.create(service(ns, "db"))
    plane.api.create(endpoint_slice(ns, "db", [endpoint("010.1.0.02"), endpoint("10.1.0.3")]))
    server.expect(f"db.{ns}.svc.cluster.local", ["10.1.0.2", "10.1.0.3"])
    plane.api.delete("EndpointSlice", ns, "db")


def test_pods_of_one_name_in_different_namespaces_are_different_pods(plane, ns, serve):
    server = serve("--kubeconfig", plane.kubeconfig())
    plane.api.create(service(ns, "db", selector={"app": "db"}))
    endpoints = [
        endpoint(f"10.2.0.{i}", where, targetRef={"kind": "Pod", "namespace": where, "name": "db-0", "uid": where})
        for i, where in enumerate(["east", "west"])
    ]
    plane.api.create(endpoint_slice(ns, "db", endpoints))
    server.expect(f"db.{ns}.svc.cluster.local", ["10.2.0.0", "10.2.0.1"])
    plane.api.create(member(ns, "db", 0))
    plane.api.patch("Pod", ns, "db-0/status", pod_status("10.2.0.2", True))
    server.expect(f"db.{ns}.svc.cluster.local", ["10.2.0.0", "10.2.0.1", "10.2.0.2"])


def test_pods_verified_on_dual_stack(plane, ns, run_with):
    server = run_with("pods verified")
    plane.api.create(make("Pod", ns, "p", spec={"containers": [{"name": "c", "image": "i"}]}))
    plane.api.patch("Pod", ns, "p/status", {"status": {"podIPs": [{"ip": "10.3.0.2"}, {"ip": "fd00::2"}]}})
    server.expect(f"10-3-0-2.{ns}.pod.cluster.local", ["10.3.0.2"])
    server.expect(f"fd00--2.{ns}.pod.cluster.local", ["fd00::2"], "AAAA")
    plane.api.delete("Pod", ns, "p")
    server.expect(f"fd00--2.{ns}.pod.cluster.local", "NXDOMAIN", "AAAA")


def test_pods_verified(plane, ns, run_with):
    server = run_with("pods verified")
    name = f"10-3-0-1.{ns}.pod.cluster.local"
    plane.api.create(make("Pod", ns, "p", spec={"containers": [{"name": "c", "image": "i"}]}))
    assert server.lookup(name) == "NXDOMAIN"
    plane.api.patch("Pod", ns, "p/status", {"status": {"phase": "Running", "podIPs": [{"ip": "10.3.0.1"}]}})
    server.expect(name, ["10.3.0.1"])
    assert server.lookup("10-3-0-1.default.pod.cluster.local") == "NXDOMAIN"
    plane.api.patch("Pod", ns, "p/status", {"status": {"phase": "Succeeded"}})
    server.expect(name, "NXDOMAIN")


def test_selectors(plane, ns, run_with):
    plane.api.create(namespace(f"{ns}-on", {"dns": "on"}))
    for where, name, tier in [(ns, "a", "db"), (f"{ns}-on", "a", "db"), (f"{ns}-on", "b", "web")]:
        plane.api.create(
            service(where, name, "") | {"metadata": {"namespace": where, "name": name, "labels": {"t": tier}}}
        )
    server = run_with("namespace_labels dns = on", "labels t in (db, cache),!canary")
    assert server.dig(f"a.{ns}-on.svc.cluster.local").status == "NOERROR"
    assert server.lookup(f"b.{ns}-on.svc.cluster.local") == server.lookup(f"a.{ns}.svc.cluster.local") == "NXDOMAIN"
    plane.api.patch("Namespace", "", f"{ns}-on", {"metadata": {"labels": {"dns": None}}})
    server.expect(f"a.{ns}-on.svc.cluster.local", "NXDOMAIN")


def test_noendpoints(plane, ns, run_with):
    plane.api.create(service(ns, "db"))
    plane.api.create(endpoint_slice(ns, "db", [endpoint("10.4.0.1")]))
    server = run_with("noendpoints")
    assert (server.lookup(KUBERNETES), server.lookup(f"db.{ns}.svc.cluster.local")) == (["10.96.0.1"], "NXDOMAIN")


def test_client_certificates(plane, serve, run_corefile):
    certificate, key = plane.issue_certificate("dns", "/CN=dns/O=system:masters")
    relative = {"client-certificate": certificate.name, "client-key": key.name}
    inline = {
        f"{field}-data": base64.b64encode((plane.folder / name).read_bytes()).decode()
        for field, name in relative.items()
    }
    for user in (relative, inline):
        serve("--kubeconfig", plane.kubeconfig(user)).expect(KUBERNETES, ["10.96.0.1"])
    options = f"endpoint https://127.0.0.1:{plane.port}\ntls {certificate} {key} {plane.authority}"
    run_corefile(f". {{\nbind 127.0.0.1\nkubernetes cluster.local {{\n{options}\n}}\n}}").expect(
        KUBERNETES, ["10.96.0.1"]
    )


def test_an_exec_plugin_is_run_again_after_a_401(plane, serve):
    plugin = plane.folder / "plugin"
    plugin.write_text(
        '#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" > "$0.info"\n'
        '[ -e "$0.ran" ] || TOKEN=stale\ntouch "$0.ran"\necho "{\\"status\\": {\\"$1\\": \\"$TOKEN\\"}}"\n'
    )
    plugin.chmod(0o755)
    run_it = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "args": ["token"]}
    server = serve(
        "--kubeconfig", plane.kubeconfig({"exec": run_it | {"env": [{"name": "TOKEN", "value": plane.token}]}})
    )
    server.expect(KUBERNETES, ["10.96.0.1"])
    assert json.loads((plane.folder / "plugin.info").read_text())["kind"] == "ExecCredential"
    assert "401" in server.log and plane.token not in server.log


def test_a_hung_credential_plugin_holds_up_nothing(plane, serve, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [str(gate)]}
    server = serve("--kubeconfig", plane.kubeconfig({"exec": plugin}), wait=False)
    # Opening waits for the plugin. To shut down, the server needs the thread that publishes.
    with gate.open("w"):
        assert server.terminate(timeout=10) == 0


def test_kubeconfig_lists_are_merged(plane, serve, tmp_path):
    (tmp_path / "first").write_text(
        "current-context: mine\ncontexts:\n- {name: mine, context: {cluster: test, user: me}}\n"
        f"users:\n- {{name: me, user: {{token: '{plane.token}'}}}}\n"
    )
    files = [tmp_path / "absent", tmp_path / "first", plane.kubeconfig({"token": "wrong"})]
    serve(env={"KUBECONFIG": ":".join(map(str, files))}).expect(KUBERNETES, ["10.96.0.1"])
    result = run("serve", "--kubeconfig", files[2], "--context", "nope")
    assert (result.returncode, 'there is no context named "nope"' in result.stderr) == (2, True)


@pytest.mark.parametrize(("change", "cause"), [("authority", "self-signed certificate"), ("name", "hostname mismatch")])
def test_the_server_certificate_is_verified(plane, serve, change, cause):
    path = plane.kubeconfig()
    config = json.loads(path.read_text())
    wrong = {"certificate-authority": "client-ca.crt"} if change == "authority" else {"tls-server-name": "other.test"}
    config["clusters"][0]["cluster"] |= wrong
    path.write_text(json.dumps(config))
    server = serve("--kubeconfig", path, wait=False)
    server.wait_for_log(cause)
    assert "synced" not in server.log


def test_a_missing_right_is_named_and_nothing_is_served_meanwhile(plane, ns, run_corefile):
    plane.kubectl("create", "serviceaccount", "dns", "-n", ns)
    plane.kubectl("create", "clusterrole", ns, "--verb=list,watch", "--resource=services,namespaces,pods")
    plane.kubectl("create", "clusterrolebinding", ns, f"--clusterrole={ns}", f"--serviceaccount={ns}:dns")
    options = f"kubeconfig {plane.kubeconfig({'token': plane.token_for(ns, 'dns')})}\nstartup_timeout 0s"
    server = run_corefile(f". {{\nbind 127.0.0.1\nkubernetes cluster.local {{\n{options}\n}}\n}}")
    server.wait_for_log('grant "list" and "watch" on "endpointslices" in API group "discovery.k8s.io" cluster-wide')
    assert server.lookup(KUBERNETES) == server.lookup("nothing.default.svc.cluster.local") == "SERVFAIL"
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]}
    plane.api.patch("ClusterRole", "", ns, {"rules": [rule]})
    server.expect(KUBERNETES, ["10.96.0.1"])


def test_a_reload_keeps_the_watches_or_waits_for_new_ones(plane, ns, run_with, tmp_path):
    kept, dropped = (f"{name}.{ns}.svc.cluster.local" for name in ("kept", "dropped"))
    dropped_address = plane.api.create(service(ns, "dropped", ""))["spec"]["clusterIP"]
    labelled = service(ns, "kept", "")
    labelled["metadata"]["labels"] = {"dns": "on"}
    address = plane.api.create(labelled)["spec"]["clusterIP"]
    server = run_with("ttl 11")
    load = start_load(server.port, tmp_path, [f"{kept} A NOERROR {address}"], "duration=2m", "rate=500", "patient")

    server.reload("ttl 11", "ttl 12")
    assert (server.dig(dropped).ttls, server.log.count("synced:")) == ([12], 1)
    server.reload("ttl 12", "labels dns=on")
    assert (server.lookup(dropped), server.log.count("synced:")) == ("NXDOMAIN", 2)
    plane.api.patch("Service", ns, "dropped", {"metadata": {"labels": {"dns": "on"}}})
    server.expect(dropped, [dropped_address])
    assert_all_right(load)
