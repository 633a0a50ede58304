"""rollcall peers."""

import collections
import json
import re

import dns.rdatatype
import pytest

from rig.objects import endpoint, endpoint_slice, service
from rig.processes import Process, free_port, wait_for
from support.large_replies import WAYS_TO_CUT, cut_addresses
from support.server import CONFORMANCE, ROLLCALL, run, write_objects
from support.upstreams import address_for, reply_to, start_coredns

DB = "db.data.svc.cluster.local"


@pytest.fixture
def publish(tmp_path):
    def write(*ordinals):
        members = [endpoint(f"10.1.{i // 250}.{i % 250}", f"db-{i}") for i in ordinals]
        return write_objects(tmp_path / "db.json", service("data", "db"), endpoint_slice("data", "db", members))

    return write


@pytest.fixture
def server(serve, publish):
    return serve("--manifests", publish(10, 2, 0), CONFORMANCE / "cluster.yaml")


@pytest.fixture
def peers(server):
    return lambda *arguments, name=DB: run(
        "peers", name, f"--server=127.0.0.1:{server.port}", *arguments, env={"HOSTNAME": "db-2"}
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", "db-0.S\ndb-2.S\ndb-10.S"),
        ("--exclude-self --format=addresses", "10.1.0.0\n10.1.0.10"),
        (
            "--format={ordinal}={host}@{address}:{port} --port=db --wait-self",
            "0=db-0@10.1.0.0:3306\n2=db-2@10.1.0.2:3306\n10=db-10@10.1.0.10:3306",
        ),
        ("--format=galera", "gcomm://db-0.S,db-2.S,db-10.S"),
        ("--format=galera --port=4567 --replicas=1", "gcomm://db-0.S:4567"),
        ("--format=mpi --replicas=2", "db-0.S\ndb-1.S"),
        (
            "--format=torchrun --replicas=3 --port=29500",
            "--nnodes=3 --node-rank=2 --master-addr=db-0.S --master-port=29500",
        ),
        ("--format=cassandra --replicas=2", "db-0.S,db-1.S"),
        ("--format={ordinal+100}@{host}/{ordinal*2-1} --join=;", "100@db-0/-1;102@db-2/3;110@db-10/19"),
        ('--format={"h":"{host}","v":"${VAR}"} --replicas=1', '{"h":"db-0","v":"${VAR}"}'),
        ("--format=zookeeper --self-id", "3"),
        ("--format={ordinal} --join=, --replicas=010 --start=08", "8,9,10,11,12,13,14,15,16,17"),
        ("--format=kafka-voters --self-id", "2"),
        ("--format=nats --replicas=2 --port=6222", "nats://db-0.S:6222,nats://db-1.S:6222"),
        ("--format=valkey-cluster --replicas=1", "10.1.0.0:3306"),
        ("--format=rabbitmq --replicas=1", "cluster_formation.classic_config.nodes.1 = rabbit@db-0.S"),
        ("--format=kafka-bootstrap --replicas=2", "db-0.S:3306,db-1.S:3306"),
        ("--format=kafka-voters --replicas=2 --start=3 --port=9093", "3@db-3.S:9093,4@db-4.S:9093"),
        ("--format=etcd --replicas=2 --port=2380 --scheme=https", "db-0=https://db-0.S:2380,db-1=https://db-1.S:2380"),
        (
            "--format=zookeeper --replicas=2 --port=2181",
            "server.1=db-0.S:2888:3888;2181\nserver.2=db-1.S:2888:3888;2181",
        ),
        (
            "--format=mongodb --replicas=2",
            '{"_id":"db","members":[{"_id":0,"host":"db-0.S:3306"},{"_id":1,"host":"db-1.S:3306"}]}',
        ),
    ],
)
def test_formats(peers, arguments, expected):
    assert peers(*arguments.split()).stdout == expected.replace(".S", f".{DB}") + "\n"


def test_json_portless_services_and_large_sets(peers, publish, server):
    first = {"name": f"db-0.{DB}", "host": "db-0", "ordinal": 0, "addresses": ["10.1.0.0"], "ports": [3306]}
    assert json.loads(peers("--format=json").stdout)[0] == first
    assert peers(name="workers.shop.svc.cluster.local").stdout.split() == [
        f"10-244-5-{i}.workers.shop.svc.cluster.local" for i in (1, 2)
    ]
    publish(*range(300))
    assert peers("--min=300").stdout.split() == [f"db-{i}.{DB}" for i in range(300)]


@pytest.mark.parametrize(
    ("arguments", "name", "code", "complaint"),
    [
        ("--min=4 --timeout=300ms", DB, 1, "3 of 4 peers; found db-0, db-2, db-10"),
        ("--wait-self --self=db-1 --timeout=0", DB, 1, "publishNotReadyAddresses"),
        ("--format=galera", "cold.shop.svc.cluster.local", 1, "no ready peers"),
        ("--format=galera --exclude-self --replicas=1 --start=2", DB, 1, "an empty galera list is never printed"),
        ("--replicas=3", "elsewhere.example", 1, "the server said REFUSED"),
        ("--format=zookeeper --replicas=2 --wait-self", DB, 1, "db-2, would not be in its own list"),
        ("--format=redis-cluster --replicas=2", DB, 1, "has no address yet"),
        ("--format={name}{ordinal/2}", DB, 2, "no placeholder {ordinal/2}"),
        ("--format={name}{Host}", DB, 2, "no placeholder {Host}"),
        ("--format=galera --join=,", DB, 2, "--join is only for a template"),
        ("--port=nope", DB, 1, 'has no port named "nope"'),
        ("--min=010 --timeout=0", DB, 1, "3 of 10 peers"),
        ("--replicas=0x3", DB, 2, "is not a whole number"),
        ("--set=bd --replicas=3", DB, 1, "no pod of that set, only of db"),
        ("--set=bd --replicas=3 --self=laptop", DB, 1, "no pod of that set, only of db"),
        ("--set=bd --watch --timeout=0", DB, 1, "no pod of that set, only of db"),
        ("--set=bd --replicas=3", "cold.shop.svc.cluster.local", 1, "this pod, db-2, is of the set db"),
        ("--set=db.data --replicas=3", DB, 2, "cannot be a StatefulSet's name"),
        ("--replicas=3", f"_nope._tcp.{DB}", 1, 'has no port named "nope"'),
        ("--port=other", f"_db._tcp.{DB}", 2, "is not the port in"),
        ("--replicas=3", f"_tcp.{DB}", 2, "is not a Service's name"),
        ("--replicas=3", f"db-0.{DB}", 2, f"is one pod's name; ask for {DB}"),
        ("--replicas=3", "db-0.cold.shop.svc.cluster.local", 1, "does not resolve"),
        ("--format=etcd", DB, 2, "needs --replicas"),
        ("--format=mpi", DB, 2, "needs --replicas"),
        ("--format=torchrun --replicas=2", DB, 1, "would not be in its own list"),
        ("--format=yaml", DB, 2, '"yaml" is not names'),
        ("", "api.shop.svc.cluster.local", 2, "is not a headless Service"),
    ],
)
def test_no_list_is_better_than_a_wrong_one(peers, arguments, name, code, complaint):
    result = peers(*arguments.split(), name=name)
    assert (result.returncode, result.stdout) == (code, "") and complaint in result.stderr


def test_an_unreachable_server_is_not_an_empty_set():
    result = run("peers", DB, f"--server=127.0.0.1:{free_port()}", "--format=json")
    assert (result.returncode, result.stdout) == (1, "") and "cannot look up" in result.stderr


def test_watching_writes_files_and_runs_commands_without_a_shell(server, publish, tmp_path, cleanup):
    arguments = [DB, f"--server=127.0.0.1:{server.port}", "--interval=20ms", "--format={host}", "--output=list"]
    arguments += ["--on-start=tee 'a $(start)'", "--on-change=tee -a changes"]
    watcher = cleanup.enter_context(Process([ROLLCALL, "peers", *arguments], tmp_path / "peers.log"))
    watcher.wait_for_log("db-10")
    publish(1)
    wait_for(lambda: (tmp_path / "changes").exists() and (tmp_path / "changes").read_text() == "db-1\n")
    server.kill()
    watcher.wait_for_log("keeping the last list")
    assert [(tmp_path / name).read_text() for name in ("a $(start)", "list")] == ["db-0\ndb-2\ndb-10\n", "db-1\n"]


def test_pods_that_are_no_members_are_neither_counted_nor_listed(serve, tmp_path):
    pods = [
        endpoint("10.1.0.1", "db-0"),
        endpoint("10.1.0.2", "db-1"),
        endpoint("10.1.0.3"),
        endpoint("10.1.0.4", "x-0"),
    ]
    path = write_objects(tmp_path / "db.json", service("data", "db"), endpoint_slice("data", "db", pods))
    common = ["peers", DB, f"--server=127.0.0.1:{serve('--manifests', path).port}", "--timeout=0"]
    assert "2 of 3 peers" in run(*common, "--set=db", "--replicas=3", "--min=3").stderr
    assert run(*common, "--set=db", "--format={host}").stdout == "db-0\ndb-1\n"
    assert "10-1-0-3" not in run(*common, "--format=galera").stdout


@pytest.mark.parametrize(
    ("name", "number", "database", "shown"),
    [("metrics", 8081, "mongodb", 27017), ("x", 9216, "mongodb", 27017), ("tls", 9093, "kafka-bootstrap", 9093)],
)
def test_a_services_only_port_is_used_unless_it_is_for_metrics(serve, tmp_path, name, number, database, shown):
    members = endpoint_slice("data", "db", [endpoint("10.1.0.1", "db-0")]) | {"ports": [{"name": name, "port": number}]}
    server = serve("--manifests", write_objects(tmp_path / "db.json", service("data", "db"), members))
    result = run("peers", DB, f"--server=127.0.0.1:{server.port}", f"--format={database}", "--replicas=2")
    assert result.stdout.count(f":{shown}") == 2


def test_mongodb_gets_seven_voters(peers):
    members = json.loads(peers("--format=mongodb", "--replicas=9").stdout)["members"]
    assert [(each.get("votes", 1), each.get("priority", 1)) for each in members] == [(1, 1)] * 7 + [(0, 0)] * 2


@pytest.mark.parametrize(
    "arguments",
    ["--replicas=3 --format=etcd", "--on-change=cat", "--watch --format=json", "--self-id --format=rabbitmq"],
)
def test_a_service_that_does_not_exist_gives_no_list(server, arguments):
    common = ["peers", "typo.data.svc.cluster.local", f"--server=127.0.0.1:{server.port}", "--self=db-2", "--timeout=0"]
    result = run(*common, *arguments.split(), timeout=10)
    assert (result.returncode, result.stdout) == (1, "") and "no such Service" in result.stderr


def test_a_service_with_nobody_ready_still_has_its_ordinals(peers):
    cold = "cold.shop.svc.cluster.local"
    assert peers("--format=etcd", "--replicas=1", name=cold).stdout == f"db-0=http://db-0.{cold}:2380\n"


@pytest.mark.parametrize(
    ("name", "host", "chosen"),
    [
        (DB, "shard-0", "shard"),
        ("cold.shop.svc.cluster.local", "db-0", "db"),
        ("cold.shop.svc.cluster.local", "laptop", "db"),
        ("cold.shop.svc.cluster.local", "web-6d8f-24567", "db"),
        ("cold.shop.svc.cluster.local", "client-0", "cold"),
    ],
)
def test_a_set_that_is_not_up_yet_has_its_ordinals(peers, name, host, chosen):
    assert peers(f"--self={host}", f"--set={chosen}", "--replicas=1", name=name).stdout == f"{chosen}-0.{name}\n"


def test_an_srv_name_stands_for_its_service_and_port(peers):
    result = peers("--format=etcd", "--replicas=2", name=f"_db._tcp.{DB}")
    assert result.stdout == f"db-0=http://db-0.{DB}:3306,db-1=http://db-1.{DB}:3306\n"


def test_a_hook_gets_an_empty_list_only_from_a_service_that_exists(server, publish, tmp_path, cleanup):
    def remove():
        write_objects(tmp_path / "db.json", service("data", "other"))
        server.expect(DB, "NXDOMAIN")

    remove()
    arguments = [DB, f"--server=127.0.0.1:{server.port}", "--interval=20ms", "--format=json", "--output=list"]
    watcher = Process([ROLLCALL, "peers", *arguments, "--on-change=cat"], tmp_path / "peers.log")
    cleanup.enter_context(watcher).wait_for_log("waiting")
    publish(1)
    watcher.wait_for_log("db-1")
    remove()
    watcher.wait_for_log("keeping the last list")
    assert "[]" not in watcher.log
    publish()
    watcher.wait_for_log("[]")


@pytest.mark.parametrize("way", WAYS_TO_CUT)
def test_a_cut_reply_gives_no_list(upstream, way):
    result = run("peers", DB, f"--server={upstream(lambda query: cut_addresses(query, way)).address}")
    assert (result.returncode, result.stdout) == (1, "") and "too large even for TCP" in result.stderr


def test_a_reply_that_coredns_cuts_gives_no_list(tmp_path, cleanup):
    records = "".join(f"@ SRV 0 1 3306 db-{i}\n" for i in range(2000))
    (tmp_path / "zone").write_text("$TTL 5\n@ SOA ns admin 1 1 1 1 1\n" + records)
    coredns = cleanup.enter_context(start_coredns(tmp_path, f"file {tmp_path}/zone {DB}"))
    result = run("peers", DB, f"--server=127.0.0.1:{coredns.port}")
    assert (result.returncode, result.stdout) == (1, "") and "too large even for TCP" in result.stderr


def test_one_port_lists_a_set_whose_ports_together_do_not_fit(serve, tmp_path):
    members = endpoint_slice("data", "db", [endpoint(f"10.1.{i // 250}.{i % 250}", f"db-{i}") for i in range(500)])
    members["ports"] = [{"name": f"p{i}", "port": i} for i in (1, 2, 3)]
    server = serve("--manifests", write_objects(tmp_path / "db.json", service("data", "db"), members))
    common = ["peers", DB, f"--server=127.0.0.1:{server.port}"]
    result = run(*common)
    assert (result.returncode, result.stdout) == (1, "") and "too large even for TCP" in result.stderr
    assert len(run(*common, "--port=p2").stdout.split()) == 500


@pytest.mark.parametrize(("rcode", "expected"), [("SERVFAIL", "SERVFAIL"), ("REFUSED", "192.0.2.1\n")])
def test_a_failed_reverse_lookup_does_not_cost_a_member_its_name(upstream, rcode, expected):
    def answer(query):
        kind = dns.rdatatype.to_text(query.question[0].rdtype)
        return address_for(query) if kind == "A" else reply_to(query, rcode=rcode if kind == "PTR" else "NOERROR")

    result = run("peers", DB, f"--server={upstream(answer).address}")
    assert expected in (result.stdout or result.stderr)


def test_the_file_follows_a_change_back_after_the_command_has_failed(server, publish, tmp_path, cleanup):
    arguments = [DB, f"--server=127.0.0.1:{server.port}", "--interval=20ms", "--format={host}", "--output=list"]
    watcher = Process([ROLLCALL, "peers", *arguments, "--on-change=grep db-10"], tmp_path / "peers.log")
    cleanup.enter_context(watcher).wait_for_log("db-10")
    publish(1)
    watcher.wait_for_log("exited with 1")
    publish(10, 2, 0)
    wait_for(lambda: (tmp_path / "list").read_text() == "db-0\ndb-2\ndb-10\n")


def test_a_rank_knows_itself_by_its_index(server):
    arguments = [DB, f"--server=127.0.0.1:{server.port}", "--replicas=11", "--format=torchrun", "--wait-self"]
    result = run("peers", *arguments, "--timeout=0", env={"HOSTNAME": "node-3", "JOB_COMPLETION_INDEX": "10"})
    assert result.stdout.startswith("--nnodes=11 --node-rank=10 ")


@pytest.mark.parametrize("has_ports", [True, False])
def test_replicas_are_not_limited_by_one_reply(serve, tmp_path, has_ports):
    members = [endpoint(f"10.1.{i // 250}.{i % 250}", f"db-{i}") for i in range(4200)]
    slices = [endpoint_slice("data", "db", members[i : i + 700], f"db-{i}") for i in range(0, 4200, 700)]
    slices = [each if has_ports else each | {"ports": []} for each in slices]
    server = serve("--manifests", write_objects(tmp_path / "db.json", service("data", "db"), *slices))
    common = ["peers", DB, f"--server=127.0.0.1:{server.port}", "--timeout=0"]
    assert run(*common, "--replicas=4200", "--min=4200").stdout.split() == [f"db-{i}.{DB}" for i in range(4200)]
    assert "no pod of that set" in run(*common, "--replicas=4200", "--set=bd").stderr
    assert "4200 of 4201 peers" in run(*common, "--replicas=4201", "--min=4201").stderr
    listed = json.loads(run(*common, "--replicas=2", "--start=4199", "--format=json").stdout)
    assert [each["addresses"] for each in listed] == [["10.1.16.199"], []]


def test_a_waiter_asks_coredns_only_for_the_missing_ranks(tmp_path, cleanup):
    def publish(serial, count):
        records = "".join(f"@ SRV 0 1 22 db-{i}\ndb-{i} A 10.1.{i // 250}.{i % 250}\n" for i in range(count))
        (tmp_path / "draft").write_text(f"$TTL 5\n@ SOA ns admin {serial} 1 1 1 1\n" + records)
        (tmp_path / "draft").rename(tmp_path / "zone")

    publish(1, 1999)
    coredns = cleanup.enter_context(start_coredns(tmp_path, "log", f"file {tmp_path}/zone {DB} {{\nreload 100ms\n}}"))
    arguments = [DB, f"--server=127.0.0.1:{coredns.port}", "--replicas=2000", "--min=2000", "--output=list"]
    waiter = cleanup.enter_context(Process([ROLLCALL, "peers", *arguments], tmp_path / "peers.log"))
    coredns.wait_for_log('"A IN db-1999.', 3)
    publish(2, 2000)
    assert waiter.child.wait(30) == 0 and len((tmp_path / "list").read_text().split()) == 2000
    asked = collections.Counter(re.findall(r'"(\w+ IN \S+) udp', coredns.log))
    assert [question for question, count in asked.items() if count > 1] == [f"A IN db-1999.{DB}."]
