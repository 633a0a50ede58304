"""rollcall check, as a pipeline's gate."""

import copy
import json

import pytest

from rig.objects import make, service
from support.checks import PEERS, check, codes, database, findings
from support.server import run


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
        ("bd-1.db-peers", "there is db"),
        ("kv-1.db-peers.data.svc", "has the hostname kv-1"),
        ("db-1:5432", "as db-1.db-peers"),
        ("http://db-1/health", "as db-1.db-peers"),
        ("discovery.seed_hosts=db-1", "as db-1.db-peers"),
        ("db-1.data:5432", "as db-1.db-peers"),
        ("db-1.data.svc.cluster.local", "as db-1.db-peers"),
        ("cluster.initial_master_nodes=db-0,db-1 --name db-0 founder: db-0 other-1:5432", ""),
        ("db-0=http://db-0.db-peers:2380,db-1=http://db-1.db-peers:2380", ""),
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
    found = json.loads(result.stdout)["findings"]
    assert [cause in each["cause"] for each in found] == [True] * bool(cause) and result.returncode == 0


@pytest.mark.parametrize(
    ("more", "pod", "expected"),
    [
        ([], {}, ["unresolvable-name"]),
        ([service("data", "db-1", "", selector={"statefulset.kubernetes.io/pod-name": "db-1"})], {}, []),
        ([], {"dnsConfig": {"searches": ["db-peers.data.svc.cluster.local"]}}, []),
        ([], {"hostAliases": [{"ip": "192.0.2.1", "hostnames": ["db-1"]}]}, []),
    ],
)
def test_a_bare_name_is_sound_where_it_resolves(more, pod, expected):
    assert codes(PEERS, database(peers="db-1", pod=pod), *more) == expected
    volumes = {"volumes": [{"name": "settings", "configMap": {"name": "settings"}}]}
    settings = make("ConfigMap", "data", "settings", data={"file": "primary db-1:5432"})
    assert codes(PEERS, database(pod=pod | volumes), settings, *more) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("$(POD).db-peers.$(NS).svc $(POD):5432 $$(POD).db-peer.data.svc $(LATER).db-peer.$(X).svc", ""),
        ("--srv=db-peer.$(NS).svc.cluster.local", "there is db-peers"),
        ("https://$(POD).db-peer.$(NS).svc:2380", 'named under "db-peers"'),
    ],
)
def test_variables_are_filled_in_as_the_kubelet_would(text, cause):
    item = database(peers=text)
    sources = {"POD": "metadata.name", "NS": "metadata.namespace"}
    known = [{"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in sources.items()]
    item["spec"]["template"]["spec"]["containers"][0]["env"][:0] = known
    assert [cause in each["cause"] for each in findings(PEERS, item)] == [True] * bool(cause)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("db-0.db-peers.svc.cluster.local", "lacks the namespace"),
        ("db-0.db-peers..svc", "lacks the namespace"),
        ("db-0.db-peers.data.cluster.local", "lacks the label svc"),
        ("db-0.db-peers.data.srv.cluster.local", '"srv" where svc belongs'),
        ("db-0.db-peers.svc.data.cluster.local", "belongs before svc"),
        ("db-0.db-peers.data.svc.cluster.locl", "unless the cluster's domain really is cluster.locl"),
        ("db-peers.db-0.data.svc", "belongs before the Service's"),
        ("db0.db-peers.data.svc", "no pod is named db0"),
        ("db-00.db-peers", "no pod is named db-00"),
        ("db-0.db_peers.data", "_ instead of -"),
    ],
)
def test_a_typo_in_a_members_name(text, cause):
    [finding] = findings(PEERS, database(peers=text))
    assert cause in finding["cause"] and "probably meant to be db-0.db-peers.data.svc.cluster.local" in finding["cause"]


@pytest.mark.parametrize(
    "text",
    [
        "DB_PEERS=1 db_peers.data db0.db_peers db-peers.svc db-peers.data.sql http://db_peers db-peers.db-0",
        "db-0.db-peers.data.svc.cluster2.local db-0.db-peers.data.example.com db-0.db-peers.data.sql",
        "_db._tcp.db-peers.data.svc.cluster.local 10-1-0-1.db-peers.data.svc data.svc.cluster.local db0:5432",
    ],
)
def test_what_only_looks_like_a_typo(text):
    assert findings(PEERS, service("data", "data", ""), database(peers=text)) == []


def test_a_list_of_bare_members_fails_the_gate():
    assert check(PEERS, database(peers="db-0:5432,db-1:5432")).returncode == 1
    assert check(PEERS, database(peers="db-0,db-1")).returncode == 0


def test_the_nearest_name_is_found_among_many():
    names = [f"{word}-{number}" for word in ("db", "queue", "db-replica") for number in range(100, 140)]
    wrong = {"qeue-117": "queue-117", "db-replika-139x": "db-replica-139", "xdb-100": "db-100", "cache-117": "Service"}
    text = " ".join(f"{name}.data.svc" for name in wrong)
    found = findings(PEERS, database(peers=text), *(service("data", name) for name in names))
    assert [each["cause"].split()[-1] for each in found] == list(wrong.values())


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
