"""rollcall check, as a pipeline's gate."""

import copy
import json

import pytest

from rig.objects import make, service, stateful_set
from support.server import run

PEERS = service("data", "db-peers", selector={"app": "db"}, publishNotReadyAddresses=True)


def database(name="db", peers="", pod=None, **spec):
    item = stateful_set("data", name, 3, serviceName="db-peers", podManagementPolicy="Parallel")
    item["spec"] |= {"selector": {"matchLabels": {"app": "db"}}} | spec
    item["spec"]["template"]["metadata"]["labels"] = {"app": "db"}
    item["spec"]["template"]["spec"] |= pod or {}
    [container] = item["spec"]["template"]["spec"]["containers"]
    container |= {"env": [{"name": "PEERS", "value": peers}], "readinessProbe": {"tcpSocket": {"port": 1}}}
    return item


def check(*objects, options=()):
    return run("check", "-", "--json", *options, stdin="\n".join(json.dumps(item, indent=1) for item in objects))


def codes(*objects):
    return [each["code"] for each in json.loads(check(*objects).stdout)["findings"]]


def egress(*rules):
    spec = {"podSelector": {}, "policyTypes": ["Egress"], "egress": list(rules)}
    return make("NetworkPolicy", "data", "out", spec=spec) | {"apiVersion": "networking.k8s.io/v1"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("db-0.db-peers.data.svc.cluster.local:1,db-2.db-peers:1", ""),
        ("kafka.other.svc.cluster.local db-peers.staging.svc www.example.com my-1.cnf", ""),
        ("db-$i.db-peer.data.svc db-{{ n }}.db-peers db-7.db-peers.$(NS).svc %s-7.db-peers", ""),
        ("db-0.db-peers.data.svc.clusterset.local", ""),
        ("db-0.db-peers.default.svc.cluster.local", "is in namespace data"),
        ("mysql://db-peers.dta.svc:3306/x", "is in namespace data"),
        ("a=db-3.db-peers", "ordinals are 0 to 2"),
        ("db-2.db-headless.data.svc.cluster.local.", 'named under "db-peers"'),
        ("db-peer.data.svc", "there is db-peers"),
        ("bd-1.db-peers.data.svc dc-1.db-peers", "there is db"),
    ],
)
@pytest.mark.parametrize("holder", ["env", "ConfigMap", "Job", "Kruise"])
def test_mentioned_names(text, cause, holder):
    pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a", "args": [text]}]}
    objects = {
        "env": [database(peers=text)],
        "ConfigMap": [database(), make("ConfigMap", "data", "settings", data={"file": f"a\n{text}\n"})],
        "Job": [database(), make("Job", "data", "a", spec={"template": {"spec": pod}}) | {"apiVersion": "batch/v1"}],
        "Kruise": [database(peers=text, updateStrategy={"type": "New"}) | {"apiVersion": "apps.kruise.io/v1beta1"}],
    }
    result = check(PEERS, *objects[holder])
    findings = json.loads(result.stdout)["findings"]
    assert [cause in each["cause"] for each in findings] == [True] * bool(cause) and result.returncode == 0


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([database(peers="db-1.db-peers", podManagementPolicy="OrderedReady")], ["ordered-quorum"]),
        ([database(peers="db-0.db-peers", podManagementPolicy="OrderedReady")], []),
        ([database(pod={"hostNetwork": True})], ["dns-policy"]),
        ([database(pod={"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"})], []),
        ([database(pod={"dnsPolicy": "Default"})], ["dns-policy"]),
        ([database(pod={"dnsPolicy": "None", "dnsConfig": {"nameservers": ["192.0.2.1"]}})], ["dns-policy"]),
        ([database("d" * 30, pod={"setHostnameAsFQDN": True})], []),
        ([database("d" * 31, pod={"setHostnameAsFQDN": True})], ["hostname-too-long"]),
        ([database(), egress({"ports": [{"port": 53}]})], ["dns-blocked"]),
        ([database(), egress({"to": [{"podSelector": {}}]})], ["dns-blocked"]),
        ([database(), egress({"ports": [{"port": 53, "protocol": "UDP"}]})], []),
        ([database("shard0"), database("shard1")], []),
        ([database(), service("data", "leader", "", selector={"app": "db", "role": "leader"})], []),
        ([database(), service("data", "leader", "", selector={"app": "dc", "role": "leader"})], ["selector-misses"]),
        ([database(somethingNew=1)], ["unknown-field"]),
        ([database(), PEERS | {"kind": "Servce"}], ["invalid"]),
    ],
)
def test_findings(objects, expected):
    assert codes(PEERS, *objects) == expected


def test_strictness_and_waivers():
    faulty = database(pod={"hostNetwork": True})
    options = ([], ["--strict"], ["--strict", "--ignore", "dns-policy"], ["--ignore", "dns-polcy"])
    assert [check(PEERS, faulty, options=each).returncode for each in options] == [0, 1, 0, 2]
    for waiver, expected in [("not-ready, dns-policy", []), ("dns", ["bad-annotation", "dns-policy"])]:
        waived = copy.deepcopy(faulty)
        waived["metadata"]["annotations"] = {"rollcall.dev/ignore": waiver}
        assert sorted(codes(PEERS, waived)) == expected


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [
        ("# Source: nothing\n---\n", 2, "there are no objects"),
        ("a: [", 2, "not valid YAML"),
        ("kind: Service\nmetadata:\n\u00a0 name: db\n", 2, "no-break spaces"),
        (
            "apiVersion: v1\nkind: Service\nmetadata: {name: a}\nspec: {clusterIP: None}\nspec: {}",
            1,
            "spec appears twice",
        ),
        ("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {b: c, b: d}", 0, "data.b appears twice"),
    ],
)
def test_bad_input_is_json_too(text, code, cause):
    result = run("check", "-", "--json", stdin=text)
    [finding] = json.loads(result.stdout)["findings"]
    assert result.returncode == code and cause in finding["cause"]
