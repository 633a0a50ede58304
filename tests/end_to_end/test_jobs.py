"""Indexed Jobs in the embedded cluster, and what check and explain say of them."""

import json

import pytest

from rig.objects import indexed_job, make, service, workload
from rig.processes import wait_for
from support.checks import PEERS, budget, check, database, findings, verdicts
from support.server import has_records, run, write_objects
from support.workloads import local_names

RANKS = service("data", "ranks", selector={"job-name": "train"}, publishNotReadyAddresses=True)


def train(mention="train-0.ranks", subdomain="ranks", **spec):
    job = indexed_job("data", "train", 4, subdomain, **spec)
    job["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "MASTER_ADDR", "value": mention}]
    return job


def explain(name, *objects, options=()):
    text = "\n".join(map(json.dumps, objects))
    result = run("explain", name, "--manifests=-", "-n", "data", "--json", *options, stdin=text)
    return result.returncode, json.loads(result.stdout)


def test_the_embedded_cluster_runs_and_replaces_ranks(serve, tmp_path):
    path = write_objects(tmp_path / "job.json", RANKS, train())
    server, name = serve("--manifests", path), "train-3.ranks.data.svc.cluster.local"
    before = wait_for(lambda: has_records(answer := server.lookup(name)) and answer)
    [pod] = [each for each in local_names("Pod") if each.startswith("train-3-")]
    assert run("delete", f"pod/{pod}").returncode == 0
    wait_for(lambda: has_records(answer := server.lookup(name)) and before[0] not in answer)
    write_objects(path, RANKS)
    wait_for(lambda: local_names("Pod") == [])


def test_a_sound_job_has_no_finding_and_resolves():
    assert findings(RANKS, train(), database(), PEERS) == []
    code, report = explain("train-0.ranks", RANKS, train())
    assert (code, report["resolves"]) == (0, True)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([service("data", "ranks", selector={"job-name": "training"}), train()], "error selector-misses"),
        ([train()], "error missing-service"),
        ([service("data", "ranks", "", selector={"job-name": "train"}), train()], "error not-headless"),
        ([RANKS, train(subdomain="")], "warning unresolvable-name"),
        ([train(subdomain="")], "warning unresolvable-name"),
        ([RANKS, train("train-4.ranks")], "warning unresolvable-name"),
        ([RANKS, train(completions=None)], "error invalid"),
    ],
)
def test_a_job_gets_the_findings_of_a_stateful_set(objects, expected):
    assert verdicts(*objects) == [expected]


@pytest.mark.parametrize(
    ("changes", "fixes"),
    [
        ({}, []),
        ({"subdomain": ""}, ["set subdomain: ranks"]),
        ({"completionMode": "NonIndexed"}, ["set completionMode"]),
    ],
)
def test_ranks_that_list_each_other_need_names(changes, fixes):
    job = indexed_job("data", "train", 4, **changes)
    job["spec"]["template"]["spec"]["containers"][0]["command"] = ["rollcall", "peers", "ranks", "--min", "4"]
    assert [each["fix"][: len(fix)] for each, fix in zip(findings(RANKS, job), fixes, strict=True)] == fixes


def test_explain_names_a_job_that_is_not_indexed():
    code, report = explain("train-0.ranks", RANKS, train(completionMode="NonIndexed"))
    assert code != 0 and "it is not Indexed" in json.dumps(report)


@pytest.mark.parametrize("mode", ["Indexed", "NonIndexed"])
@pytest.mark.parametrize(
    ("bound", "blocks"), [({"maxUnavailable": 1}, True), ({"minAvailable": "50%"}, True), ({"minAvailable": 2}, False)]
)
def test_a_budget_cannot_count_the_pods_of_a_job(mode, bound, blocks):
    job = indexed_job("data", "migrate", 1, "", completionMode=mode)
    job["spec"]["template"]["metadata"] = {"labels": {"app": "db"}}
    assert verdicts(PEERS, database(), job, budget(**bound)) == ["warning budget-blocks"] * blocks


@pytest.mark.parametrize("peers", ["http://db-{0...2}.db-peers.data.svc.cluster.local/disk", "db-{0..2}.db-peers"])
def test_a_range_names_later_pods(peers):
    assert verdicts(PEERS, database(peers=peers, podManagementPolicy="OrderedReady")) == ["warning ordered-quorum"]
    assert verdicts(PEERS, database(peers=peers.replace("2", "3"))) == ["warning unresolvable-name"]


@pytest.mark.parametrize("metadata", [None, {}, {"name": ""}])
def test_a_claim_template_needs_a_name(metadata):
    item = database()
    item["spec"]["volumeClaimTemplates"][0]["metadata"] = metadata
    assert verdicts(PEERS, item) == ["error invalid"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"pod": {"tolerations": [{"key": "tier", "operator": "Gt", "value": "-5"}]}}, []),
        ({"pod": {"volumes": [{"name": "a", "emptyDir": {"mode": 448}}]}}, []),
        ({"pod": {"schedulingGroup": {"podGroupName": "a"}}}, []),
        ({"updateStrategy": {"type": "Recreate"}}, []),
        ({"pod": {"tolerations": [{"key": "tier", "operator": "Matches"}]}}, ["warning unknown-field"]),
        ({"pod": {"volumes": [{"name": "a", "emptyDir": {"fsType": "xfs"}}]}}, ["warning unknown-field"]),
        ({"pod": {"tolerations": [{"key": "tier", "operator": "Exist"}]}}, ["error invalid"]),
        ({"pod": {"volumes": [{"name": "a", "emptyDir": {"mdoe": 448}}]}}, ["error invalid"]),
        ({"pod": {"readinessProbe": {}}}, ["error invalid"]),
    ],
)
def test_what_later_releases_add_is_no_error(changes, expected):
    assert verdicts(PEERS, database(**changes)) == expected


FORMS = ["{}:80", "dns:///{}:80", "dns+{}:80", "jdbc:postgresql://me:pw@{}:80/a?b=c", "1@{}:80", "a=http://{}:80"]
TAILS = ["", ".data", ".data.svc", ".data.svc.cluster.local", ".data.svc.cluster.local.", ".data."]
SOUND = ["db-peers", "db-2.db-peers", "train-3.ranks", "_db._tcp.db-peers", "_db._tcp.ranks"]
WRONG = ["db-peer", "db-3.db-peers", "train-4.ranks", "db-0.ranks", "train-0.db-peers", "primary.db-peers"]
WRONG += ["tarin-0.ranks", "train-0.rank", "_sql._tcp.db-peers", "_db._udp.ranks", "_db._tcp.rank"]


@pytest.mark.parametrize("start", SOUND + WRONG)
def test_check_finds_a_mentioned_name_exactly_when_explain_does(start):
    objects = [PEERS, database(), RANKS, train()]
    turn = (SOUND + WRONG).index(start)
    for i, tail in enumerate(TAILS if start in SOUND else TAILS[:-1]):
        text = FORMS[(i + turn) % len(FORMS)].format(start + tail)
        resolves = explain(text, *objects)[1]["resolves"] is True
        assert resolves == (start in SOUND and tail != ".data."), text
        settings = make("ConfigMap", "data", "settings", data={"target": text})
        assert verdicts(*objects, settings) == ([] if resolves else ["warning unresolvable-name"]), text


def test_a_mongodb_srv_url_stands_for_its_srv_name():
    text = "mongodb+srv://me:pw@db-peers.data.svc.cluster.local/shop"
    assert explain(text, PEERS, database())[1]["fault"]["code"] == "no-such-port"
    [finding] = findings(PEERS, database(peers=text))
    assert 'no tcp port named "mongodb"' in finding["cause"]


def test_check_takes_the_zone():
    def causes(name):
        report = json.loads(check(PEERS, database(peers=name), options=["--zone=k8s.example"]).stdout)
        return " ".join(each["cause"] for each in report["findings"])

    assert causes("db-0.db-peers.data.svc.k8s.example") == ""
    assert "ordinals are 0 to 2" in causes("db-3.db-peers.data.svc.k8s.example")
    assert "meant to be db-0.db-peers.data.svc.k8s.example" in causes("db-0.db-peers.data.svc.cluster.local")


NAMED_TARGET = service(
    "data", "ranks", selector={"job-name": "train"}, ports=[{"name": "a", "port": 1, "targetPort": "b"}]
)


@pytest.mark.parametrize(
    ("name", "objects", "culprit", "code"),
    [
        ("train-0.ranks", [RANKS, train(subdomain="")], "Job data/train", "wrong-subdomain"),
        ("train-4.ranks", [RANKS, train()], "Job data/train", "outside-range"),
        ("train-3.ranks", [RANKS, train(parallelism=2)], "Job data/train", "waiting-in-order"),
        ("ranks", [RANKS, train(suspend=True)], "Job data/train", "not-created"),
        ("_a._tcp.ranks", [NAMED_TARGET, train()], "Job data/train", "no-such-port"),
        ("db-peers", [PEERS, database(replicas=0)], "StatefulSet data/db", "no-endpoints"),
        ("db-peers", [PEERS, workload("Deployment", "data", "db", 0)], "Deployment data/db", "no-endpoints"),
        (
            "train-0.ranks",
            [service("data", "ranks", selector={"a": "b"}), train()],
            "Service data/ranks",
            "selector-misses",
        ),
    ],
)
def test_explain_blames_the_object_at_fault(name, objects, culprit, code):
    fault = explain(name, *objects)[1]["fault"]
    assert (fault["object"], fault["code"]) == (culprit, code)


def test_explain_says_when_it_cannot_know():
    daemons = workload("Deployment", "data", "db", 1) | {"kind": "DaemonSet"}
    job_set = make("JobSet", "data", "llm", spec={"replicatedJobs": []}) | {"apiVersion": "jobset.x-k8s.io/v1alpha2"}
    for name, objects in [("db-peers", [PEERS, daemons]), ("llm-workers-0-0.llm", [job_set])]:
        code, report = explain(name, *objects)
        assert (code, report["resolves"], report["answer"], report["fault"]["code"]) == (1, None, [], "not-simulated")
    result = run("explain", "db-0.db", "--manifests=-", stdin="# Nothing.\n")
    assert result.returncode == 2 and "there are no objects" in result.stderr
