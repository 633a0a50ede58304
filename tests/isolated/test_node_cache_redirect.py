"""The chart's node cache with `node.mode: redirect`. Cilium cannot run here, so nftables imitates its policy.

The node cache runs in a pod's network namespace. This namespace is the node, and also the client.
"""

import http.client
from types import SimpleNamespace

import pytest
import yaml

from rig.pod_network import ADDRESS, configure
from rig.processes import wait_for
from support.monitoring import get
from support.node_network import API, CENTRE, KUBE_DNS, UPSTREAM, add_firewall, nft, output_of, who_answers
from support.nodes import KEY, key_variable
from support.pods import render_chart
from support.server import ROLLCALL, Dug

HERE = SimpleNamespace(enter=())


@pytest.fixture(scope="module")
def chart():
    return {item["kind"]: item for item in yaml.safe_load_all(render_chart("node.enabled=true,node.mode=redirect"))}


def set_rule(table, hook, rule):
    chain = f"type nat hook {hook} priority -110; {rule}"
    nft(f"table ip {table}\ndelete table ip {table}\ntable ip {table} {{\nchain rules {{\n{chain}\n}}\n}}")


@pytest.fixture
def start_redirected(chart, pod, launch, tmp_path):
    [container] = chart["DaemonSet"]["spec"]["template"]["spec"]["containers"]
    corefile = chart["ConfigMap"]["data"]["Corefile.base"]
    (tmp_path / "base").write_text(
        corefile.replace("errors", "errors\nnsid node").replace("lameduck 10s", "lameduck 3s")
    )
    configure(f"route replace {KUBE_DNS}/32 dev pod0")
    set_rule("upstream", "prerouting", f"ip daddr {UPSTREAM} dnat to {CENTRE};")

    def start(key=None):
        flags = [each.replace("$(KUBE_DNS_SERVICE_HOST)", KUBE_DNS).replace("/tmp/", "") for each in container["args"]]
        command = [*pod.enter[:-1], "setpriv", "--bounding-set=-all,+net_bind_service", ROLLCALL, *flags]
        variables = {"ROLLCALL_UPSTREAM_SERVICE_HOST": UPSTREAM} | key_variable(tmp_path / "node.key", key)
        return launch([*command, "-basecorefile", "base"], 53, variables)

    return start


@pytest.fixture
def await_answer_from(chart):
    """As Cilium does, this redirects the Service's traffic only while the pod passes its readiness probe."""
    [container] = chart["DaemonSet"]["spec"]["template"]["spec"]["containers"]
    probe = container["readinessProbe"]["httpGet"]

    def is_ready():
        try:
            return get(probe["port"], probe["path"], ADDRESS)[0] == 200
        except (OSError, http.client.HTTPException):
            return False

    def answerer():
        set_rule("cilium", "output", f"ip daddr {KUBE_DNS} dnat to {ADDRESS};" if is_ready() else "")
        return who_answers(HERE, KUBE_DNS, "+time=1")

    return lambda server: wait_for(lambda: answerer() == server, f"the {server} to answer {API}", timeout=40)


def test_the_pod_is_ordinary_and_the_policy_names_its_ports(chart):
    template, policy = chart["DaemonSet"]["spec"]["template"], chart["CiliumLocalRedirectPolicy"]["spec"]
    [container] = template["spec"]["containers"]
    assert not template["spec"]["hostNetwork"]
    assert container["securityContext"]["capabilities"]["add"] == ["NET_BIND_SERVICE"]
    assert policy["redirectFrontend"] == {"serviceMatcher": {"serviceName": "kube-dns", "namespace": "kube-system"}}
    assert policy["redirectBackend"]["localEndpointSelector"]["matchLabels"] == template["metadata"]["labels"]
    declared = [(each["name"], str(each["containerPort"]), each.get("protocol")) for each in container["ports"]]
    assert [
        (each["name"], each["port"], each["protocol"]) for each in policy["redirectBackend"]["toPorts"]
    ] == declared[:2]


def test_it_is_ready_only_while_it_serves_pods_as_well_as_the_service_would(
    centre, start_redirected, await_answer_from
):
    node = start_redirected()
    await_answer_from("node")
    assert who_answers(HERE, KUBE_DNS, "+tcp") == "node" and "subscribed to" in node.log

    add_firewall("prerouting", f"ct original ip daddr {UPSTREAM} drop")
    await_answer_from("centre")
    assert "not ready for redirected queries" in node.log
    nft("delete table inet guard")
    await_answer_from("node")

    node.child.terminate()
    node.wait_for_log("no longer ready")
    await_answer_from("centre")
    assert node.child.wait(60) == 0


def test_in_an_outage_it_stays_ready_and_serves_what_it_has(centre, start_redirected, await_answer_from):
    def lookup():
        return Dug(output_of("dig", f"@{KUBE_DNS}", "+tries=1", API)).data

    node = start_redirected()
    await_answer_from("node")
    assert lookup() == ["10.96.10.1"]
    centre.kill()
    node.wait_for_log("cannot subscribe")
    assert lookup() == ["10.96.10.1"] and get(8181, "/ready", ADDRESS)[0] == 200


def test_under_isolate_it_is_not_ready_without_the_shared_secret(start_centre, start_redirected, tmp_path):
    start_centre("isolate example.com/tenant", env=key_variable(tmp_path / "central.key", KEY))
    start_redirected(key="some-other-key-entirely").wait_for_log("would hide pods' own names")
    assert get(8181, "/ready", ADDRESS)[0] == 503
