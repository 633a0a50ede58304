"""rollcall check on what surrounds a StatefulSet: a leader's Service, claims, budgets, and its use of `peers`."""

import re

import pytest
import yaml

from rig.objects import assisted, make, member, service, workload
from rig.processes import ROOT
from support.checks import PEERS, budget, database, findings, verdicts
from support.server import run

ENDPOINTS = make("Endpoints", "data", "db-peers", subsets=[])
CLIENTS = service("data", "clients", "", selector={"app": "db"})
BY_ROLE = {"app": "db", "role": "primary"}


@pytest.mark.parametrize(
    ("objects", "peers", "expected"),
    [
        ([service("data", "db-peers", ""), ENDPOINTS], "", []),
        ([service("data", "db-peers", "")], "db-peers:5432", []),
        ([service("data", "db-peers"), ENDPOINTS], "", []),
        ([service("data", "db-peers", "", selector=BY_ROLE)], "", []),
        ([service("data", "db-peers", selector=BY_ROLE)], "", []),
        ([service("data", "db-peers", ""), ENDPOINTS], "db-1.db-peers", ["warning selector-misses"]),
        ([service("data", "db-peers")], "", ["warning selector-misses"]),
        ([service("data", "db-peers")], "db-1.db-peers", ["error selector-misses"]),
        ([PEERS | {"spec": PEERS["spec"] | {"selector": {"app": "db", "shard": "a"}}}], "", ["error selector-misses"]),
    ],
)
def test_a_leaders_service_may_govern_the_set(objects, peers, expected):
    objects = [*objects, database(peers=peers)]
    assert verdicts(*objects) == expected and all("leave" in each["fix"] for each in findings(*objects))


def test_a_running_replica_need_not_be_selected_by_its_leaders_service():
    replica = member("data", "db", 1)
    replica["metadata"] |= {"uid": "1", "labels": replica["metadata"]["labels"] | {"role": "replica"}}
    assert verdicts(service("data", "db", "", selector=BY_ROLE), replica) == []


def claim(name, mode="ReadWriteOnce", size="1Gi", **spec):
    spec |= {"accessModes": [mode], "resources": {"requests": {"storage": size}}}
    return make("PersistentVolumeClaim", "data", name, spec=spec)


def with_claims(name, *claims, **spec):
    return database(name, volumeClaimTemplates=list(claims), **spec)


def sharing(mode, **spec):
    volumes = [{"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}]
    return [database(pod={"volumes": volumes}, **spec), claim("shared", mode)]


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([with_claims("b", claim("wal-a")), with_claims("a-b", claim("wal"))], ["error claims-collide"]),
        ([with_claims("b", claim("wal-a")), with_claims("a-b", claim("wal"), replicas=0)], ["warning claims-collide"]),
        ([with_claims("b", claim("wal")), with_claims("a-b", claim("wal"))], []),
        ([with_claims("db", claim("wal"), claim("wal"))], ["warning claims-collide"]),
        ([with_claims("db", claim("wal", volumeName="disk"))], ["error claims-collide"]),
        ([with_claims("db", claim("wal", volumeName="disk"), replicas=1)], []),
        (sharing("ReadWriteOncePod"), ["error claims-collide"]),
        (sharing("ReadWriteOnce"), ["warning claims-collide"]),
        (sharing("ReadWriteOnce", replicas=1), []),
        (sharing("ReadWriteMany"), []),
        ([with_claims("db", claim("wal", size=20))], ["warning missing-unit"]),
        ([with_claims("db", claim("wal", size="500m"))], ["warning missing-unit"]),
        (
            [database(), make("Pod", "data", "db-2", spec={"containers": [{"name": "a", "image": "a"}]})],
            ["error name-taken"],
        ),
        ([database(), make("Pod", "data", "db-3", spec={"containers": [{"name": "a", "image": "a"}]})], []),
    ],
)
def test_claims_and_names(objects, expected):
    assert verdicts(PEERS, *objects) == expected


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("claim-sizes", "data=20", "give a unit"),
        ("claim-sizes", "data=500m", "give a unit"),
        ("claim-sizes", "data=20Mi", "less than that template"),
        ("claim-sizes", "data=1Gi", ""),
        ("replace-stuck-pods", "yes", "yes"),
    ],
)
def test_annotations_that_would_do_nothing(key, value, cause):
    item = database()
    item["metadata"]["annotations"] = {f"rollcall.dev/{key}": value}
    assert [cause in each["cause"] for each in findings(PEERS, item)] == [True] * bool(cause)


AUTOSCALER = make(
    "HorizontalPodAutoscaler", "data", "db", spec={"scaleTargetRef": {"kind": "StatefulSet", "name": "db"}}
)
AUTOSCALER["apiVersion"] = "autoscaling/v2"


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([budget(maxUnavailable=1)], []),
        ([budget(maxUnavailable="1%")], []),
        ([budget(minAvailable="66%")], []),
        ([budget(minAvailable=3), database("more")], []),
        ([budget(minAvailable=3), AUTOSCALER], []),
        ([budget(minAvailable=1, selector={"matchLabels": BY_ROLE}), budget("all", maxUnavailable=1)], []),
        ([budget(maxUnavailable=0, ns="other"), budget(maxUnavailable=0, selector=None)], []),
        ([budget(maxUnavailable=0)], ["warning budget-blocks"]),
        ([budget(maxUnavailable="0%")], ["warning budget-blocks"]),
        ([budget(minAvailable=3)], ["warning budget-blocks"]),
        ([budget(minAvailable="67%")], ["warning budget-blocks"]),
        ([budget(minAvailable="100%"), AUTOSCALER], ["warning budget-blocks"]),
        ([budget()], ["warning budget-blocks"]),
        ([budget(maxUnavailable=0), assisted(database("more"))], ["error budget-blocks"]),
        ([budget(maxUnavailable=1), budget("all", maxUnavailable=1, selector={})], ["error overlapping-budgets"]),
        ([budget(maxUnavailable=1, minAvailable=1)], ["error invalid"]),
    ],
)
def test_budgets(objects, expected):
    assert verdicts(PEERS, database(), *objects) == expected


def waiting(arguments, **spec):
    first = {"name": "wait", "image": "rollcall", "args": ["peers", *arguments.split()]}
    return database(pod={"initContainers": [first]}, **spec)


@pytest.mark.parametrize(
    ("arguments", "spec", "expected"),
    [
        ("db-peers --wait-self --min 3 --replicas=3 --set db --port db", {}, []),
        ("--format galera db-peers.data.svc.cluster.local. --min=$(COUNT)", {}, []),
        ("db-peer --server 192.0.2.1", {}, []),
        ("kafka.other --min 9", {}, []),
        ("db-peers --min 3", {"replicas": 0}, []),
        ("db-peers --min 1 --wait-self", {"podManagementPolicy": "OrderedReady"}, []),
        ("db-peer", {}, ["error missing-service"]),
        ("--min 3 db-peer.data.svc", {}, ["error missing-service", "warning unresolvable-name"]),
        ("kafka", {}, ["warning missing-service"]),
        ("clients", {}, ["error not-headless"]),
        ("db-peers --min 4", {}, ["error bad-peers"]),
        ("db-peers --min three", {}, ["error bad-peers"]),
        ("db-peers --min 3 --replicas 2", {"replicas": 0}, ["error bad-peers"]),
        ("db-peers --wait-slf", {}, ["error bad-peers"]),
        ("db-peers --format ectd", {}, ["error bad-peers"]),
        ("db-peers --format {nmae}", {}, ["error bad-peers"]),
        ("db-peers --format etcd", {}, ["error bad-peers"]),
        ("$(NAME) --format etcd", {}, ["error bad-peers"]),
        ("db-peers --format etcd --replicas 3 --exclude-self", {}, ["error bad-peers"]),
        ("db-peers --timeout 30", {}, ["error bad-peers"]),
        ("db-peers --scheme htps", {}, ["error bad-peers"]),
        ("db-peers --namespace data", {}, ["error bad-peers"]),
        ("db-peers 3", {}, ["error bad-peers"]),
        ("--wait-self", {}, ["error bad-peers"]),
        ("db-0.db-peers", {}, ["error bad-peers"]),
        ("db-0.db-peers.data.svc.cluster.local", {}, ["error bad-peers"]),
        ("_sql._tcp.db-peers", {}, ["error bad-peers", "warning unresolvable-name"]),
        ("_db._tcp.db-peers --replicas 03", {}, []),
        ("db-peers --format etcd --replicas $(N) --timeout=$(T) --scheme $(S)", {}, []),
        ("db-peers --format $(F) --join , --exclude-self", {}, []),
        ("db-peers --format etcd $(MORE)", {}, []),
        ("db-peers --port sql", {}, ["error bad-peers"]),
        ("db-peers --replicas 2 --wait-self", {}, ["error bad-peers"]),
        ("db-peers --replicas 5", {}, ["warning bad-peers"]),
        ("db-peers --set dc", {}, ["warning bad-peers"]),
        ("db-peers --min 2", {"podManagementPolicy": "OrderedReady"}, ["error ordered-quorum"]),
    ],
)
def test_the_arguments_of_peers(arguments, spec, expected):
    assert verdicts(PEERS, CLIENTS, waiting(arguments, **spec)) == expected


def test_a_misspelt_command():
    first = {"name": "wait", "image": "db", "command": ["/tools/rollcall", "peer", "db-peers"]}
    [finding] = findings(PEERS, database(pod={"initContainers": [first]}))
    assert (finding["severity"], finding["fix"]) == ("error", "did you mean rollcall peers?")


@pytest.mark.parametrize(
    ("probe", "handler", "port", "expected"),
    [
        ("readinessProbe", "tcpSocket", "client", []),
        ("readinessProbe", "tcpSocket", "clint", ["error no-such-port"]),
        ("startupProbe", "httpGet", "db", ["error no-such-port"]),
        ("livenessProbe", "httpGet", "clint", ["warning no-such-port"]),
    ],
)
def test_a_probes_port_is_one_of_its_own_containers(probe, handler, port, expected):
    item = database()
    second = {"name": "second", "image": "a", "ports": [{"name": "client", "containerPort": 2379}]}
    item["spec"]["template"]["spec"]["containers"].append(second | {probe: {handler: {"port": port}}})
    assert verdicts(PEERS, item) == expected


def test_waiting_for_oneself():
    assert verdicts(service("data", "db-peers", selector={"app": "db"}), waiting("db-peers --wait-self")) == [
        "error peers-unready"
    ]
    client = workload("Deployment", "data", "web", 1)
    client["spec"]["template"]["spec"] = waiting("db-peers --wait-self")["spec"]["template"]["spec"]
    assert verdicts(PEERS, database(), client) == ["error bad-peers"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('list=$("${ROLLCALL:-/tools/rollcall}" peers db-peers \\\n  --min 4)', ["error bad-peers"]),
        ("set -e; /tools/rollcall peers 'db-peer' > list", ["error missing-service"]),
        ("rollcall peers db-peers --min 2 | tee list", ["warning ordered-quorum"]),
        ('rollcall peers "$SERVICE" --min $N # not rollcall peers db-peer\necho rollcall peers failed', []),
        ("gluster peers db-peer", []),
        ("exec /tools/rollcall peer db-peers", ["error bad-peers"]),
        ("rollcall peers db-peers --format etcd 2>/dev/null >list", ["error bad-peers"]),
        ('list="$(rollcall peers db-peers --timeout 30)"', ["error bad-peers"]),
        ("rollcall peers db-peers 2>&1; chown rollcall users; rollcall serve", []),
        ('rollcall peers db-peers --format etcd "$@"; rollcall peers $ARGS --format etcd', []),
        ("rollcall peers db-peers --format etcd --min $(cat n) --replicas 3", []),
        ("peers=(rollcall peers db-peers\n  --format etcd)\n${peers[@]} --replicas 3", []),
        ('rollcall peers db-peers --on-change "tee --append $(pwd)/list"', []),
        (r'rollcall peers db-peers --on-change "sh -c \"tee --append list\""', []),
    ],
)
def test_peers_in_a_script(script, expected):
    volumes = [{"name": "recipe", "configMap": {"name": "recipe"}}]
    item = database(pod={"volumes": volumes}, podManagementPolicy="OrderedReady")
    assert verdicts(PEERS, item, make("ConfigMap", "data", "recipe", data={"start.sh": script})) == expected


def test_every_option_of_peers_is_known():
    """Whether an option takes a value decides which word is the Service's name."""
    options = set(re.findall(r"^ +(--[a-z-]+)", run("peers", "--help").stdout, re.MULTILINE))
    assert len(options) > 15
    for option in options - {"--server"}:
        takes_value = option in run("peers", option).stderr  # For a flag, it complains of the missing NAME instead.
        item = waiting(f"{option} {'1' if takes_value else ''} db-peer")
        assert "error missing-service" in verdicts(PEERS, item), option


@pytest.mark.parametrize("name", ["etcd", "galera", "mongodb", "zookeeper"])
def test_a_recipe_is_sound_until_it_is_cut_to_one_replica(name):
    folder = ROOT / "examples" / name
    objects = list(yaml.safe_load_all((folder / f"{name}.yaml").read_text()))
    if scripts := {path.name: path.read_text() for path in folder.glob("*.sh")}:
        objects.append(make("ConfigMap", "", name, data=scripts))
    assert findings(*objects) == []
    next(item for item in objects if item["kind"] == "StatefulSet")["spec"]["replicas"] = 1
    assert "bad-peers" in [each["code"] for each in findings(*objects)]


@pytest.mark.parametrize("name", ["redis", "patroni"])
def test_a_recipe_with_a_primary_is_sound(name):
    assert run("check", "--strict", ROOT / "examples" / name).returncode == 0


def test_a_before_evict_hook_needs_a_pre_stop_hook_beside_it():
    item = assisted(database(), before_evict="http://:8080/leave")
    [container] = item["spec"]["template"]["spec"]["containers"]
    container["ports"] = [{"containerPort": 8080}]
    assert verdicts(PEERS, item) == ["warning no-pre-stop"]
    container["lifecycle"] = {"preStop": {"exec": {"command": ["hand-over"]}}}
    assert verdicts(PEERS, item) == []
