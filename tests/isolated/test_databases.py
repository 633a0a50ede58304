"""Real databases that find each other through Rollcall. The Galera test runs on demand: set GALERA=1."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pymongo
import pytest
import yaml

from rig.processes import ROOT, Process, find_program, wait_for
from support.monitoring import get
from support.needs import need, skip
from support.server import ROLLCALL, has_records, run


@pytest.fixture
def cluster_dns(launch):
    def start(example):
        Path("/etc/resolv.conf").write_text(
            "nameserver 127.0.0.1\nsearch default.svc.cluster.local svc.cluster.local\noptions ndots:5\n"
        )
        server = launch([ROLLCALL, "serve", "--manifests", ROOT / "examples" / example, "--listen=127.0.0.1:53"], 53)
        assert run("peers", f"{example}-peers", "--min=3").returncode == 0
        return lambda pod: wait_for(
            lambda: has_records(found := server.lookup(f"{pod}.{example}-peers.default.svc.cluster.local")) and found
        )[0]

    return start


def passing(example, probe, address_of):
    """How many members pass one of the recipe's probes."""
    recipe = list(yaml.safe_load_all((ROOT / f"examples/{example}/{example}.yaml").read_text()))[-1]
    annotation = recipe["metadata"]["annotations"][f"rollcall.dev/{probe}"]
    port, path, pattern = re.fullmatch(r"http://:(\d+)(\S+) ?(.*)", annotation).groups()
    replies = [get(int(port), path, address_of(f"{example}-{i}")) for i in range(3)]
    return sum(status == 200 and bool(re.search(pattern, body, re.MULTILINE)) for status, body in replies)


def forget(example, *pods):
    """Takes the pods out of DNS for good. Their programs go on running."""
    run("delete", f"statefulset/{example}", "--cascade=orphan")
    for pod in pods:
        run("pod", "delete", pod)
    wait_for(lambda: not any(pod in run("peers", f"{example}-peers").stdout for pod in pods))


@pytest.mark.parametrize("example", ["etcd", "galera", "mongodb", "zookeeper"])
def test_a_recipe_without_passwords_admits_only_its_namespace_and_assists_probes(example):
    items = {
        each["kind"]: each for each in yaml.safe_load_all((ROOT / f"examples/{example}/{example}.yaml").read_text())
    }
    policy, members = items["NetworkPolicy"]["spec"], items["StatefulSet"]
    assert policy["podSelector"] == members["spec"]["selector"]
    own, *others = policy["ingress"]
    assert own == {"from": [{"podSelector": {}}]}
    probed = set(re.findall(r"http://:(\d+)", str(members["metadata"].get("annotations"))))
    assert {str(port["port"]) for rule in others for port in rule["ports"]} == probed


@pytest.fixture
def etcd(cluster_dns, tmp_path, cleanup):
    need("etcd", "etcdctl")
    address_of = cluster_dns("etcd")
    recipe = list(yaml.safe_load_all((ROOT / "examples/etcd/etcd.yaml").read_text()))[-1]

    def start(pod, discovery="recipe"):
        values = {"POD": pod, "POD_IP": address_of(pod), "NAMESPACE": "default"}
        flags = [
            re.sub(r"\$\((\w+)\)", lambda found: values[found[1]], flag)
            for flag in recipe["spec"]["template"]["spec"]["containers"][0]["command"][1:]
        ]
        if discovery != "recipe":
            members = run("peers", "etcd-peers", "--replicas=3", "--format=etcd", "--scheme=https").stdout.strip()
            flags.remove(f"--initial-cluster={members}")
            flags.append("--discovery-srv=etcd-peers.default.svc.cluster.local")
        return cleanup.enter_context(
            Process([find_program("etcd"), *flags, f"--data-dir={tmp_path / pod}"], tmp_path / f"{pod}.log")
        )

    def control(pod, *arguments):
        command = [find_program("etcdctl"), f"--endpoints={address_of(pod)}:2379", *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    return address_of, start, control


@pytest.mark.parametrize("discovery", ["recipe", "srv"])
def test_etcd_forms_and_a_member_rejoins_from_a_new_address(etcd, discovery):
    address_of, start, control = etcd
    members = [start(f"etcd-{i}", discovery) for i in range(3)]
    wait_for(lambda: control("etcd-0", "put", "k", "one") == "OK\n", timeout=30)
    wait_for(lambda: control("etcd-2", "member", "list").count("started") == 3)

    assert passing("etcd", "settled-probe", address_of) == 3 and passing("etcd", "leader-probe", address_of) == 1

    old = address_of("etcd-1")
    members[1].kill()
    run("pod", "delete", "etcd-1")
    wait_for(lambda: address_of("etcd-1") != old)
    wait_for(lambda: control("etcd-0", "put", "k", "two") == "OK\n", timeout=30)
    start("etcd-1", discovery)
    wait_for(lambda: control("etcd-1", "get", "k", "--print-value-only") == "two\n", timeout=30)


def test_an_etcd_leader_hands_over_on_sigterm_and_so_needs_no_pre_stop_hook(etcd):
    _, start, control = etcd
    members = [start(f"etcd-{i}") for i in range(3)]
    wait_for(lambda: all(control(f"etcd-{i}", "put", "k", "one") == "OK\n" for i in range(3)), timeout=60)
    [leader] = [member for i, member in enumerate(members) if ", true, " in control(f"etcd-{i}", "endpoint", "status")]
    leader.terminate()
    assert "leadership transfer" in leader.log


def test_etcd_founds_nothing_after_losing_its_volume(etcd, tmp_path):
    _, start, control = etcd
    members = [start(f"etcd-{i}") for i in range(3)]
    wait_for(lambda: control("etcd-0", "put", "k", "one") == "OK\n", timeout=60)
    # A peer that has yet to hear of the first member would let it join again.
    wait_for(lambda: all(control(peer, "member", "list").count(" started") == 3 for peer in ("etcd-1", "etcd-2")))
    members[0].kill()
    shutil.rmtree(tmp_path / "etcd-0")
    start("etcd-0").wait_for_log("has already been bootstrapped", timeout=60)

    forget("etcd", "etcd-1", "etcd-2")
    members[0].log_path.unlink()
    alone = start("etcd-0")
    wait_for(lambda: re.search(r"became leader|voters=\(\d+ \d+ \d+\)", alone.log), timeout=60)
    assert "became leader" not in alone.log


def test_etcd_waits_for_all_peers_only_at_its_first_start(cluster_dns, tmp_path):
    cluster_dns("etcd")
    recipe = list(yaml.safe_load_all((ROOT / "examples/etcd/etcd.yaml").read_text()))[-1]
    given = recipe["spec"]["template"]["spec"]["initContainers"][0]["args"]
    arguments = [word.replace("/data", str(tmp_path)) for word in given] + ["--self=etcd-0", "--timeout=0"]
    forget("etcd", "etcd-2")
    (tmp_path / "member/snap").mkdir(parents=True)  # Even a start that fails makes this.
    assert "2 of 3 peers" in run(*arguments).stderr
    (tmp_path / "member/wal").mkdir()
    assert run(*arguments).returncode == 0


def test_zookeeper_forms_an_ensemble_and_rejoins_it_without_its_volume(cluster_dns, tmp_path, cleanup):
    programs = Path("/usr/share/zookeeper/bin")
    need(str(programs / "zkServer.sh"))
    address_of = cluster_dns("zookeeper")
    pods = [f"zookeeper-{i}" for i in range(3)]

    def start(pod):
        (tmp_path / pod).mkdir()
        env = {"HOSTNAME": pod, "POD_IP": address_of(pod), "DATA": str(tmp_path / pod), "ROLLCALL": str(ROLLCALL)}
        env |= {"PATH": f"{programs}:{os.environ['PATH']}", "JMXDISABLE": "true"}
        # Debian's class path lacks what the admin server needs.
        env |= {"JVMFLAGS": "-Xbootclasspath/a:/usr/share/java/servlet-api.jar"}
        command = ["bash", ROOT / "examples/zookeeper/start.sh"]
        return cleanup.enter_context(Process(command, tmp_path / f"{pod}.log", env))

    def mode(pod):
        with socket.create_connection((address_of(pod), 2181), 5) as connection:
            connection.sendall(b"srvr")
            return "".join(re.findall(r"Mode: (\w+)", connection.makefile().read()))

    servers = [start(pod) for pod in pods]
    wait_for(lambda: sorted(map(mode, pods)) == ["follower", "follower", "leader"], "an ensemble", 120, 0.5)
    assert [(tmp_path / pod / "myid").read_text() for pod in pods] == ["1\n", "2\n", "3\n"]

    wait_for(lambda: passing("zookeeper", "settled-probe", address_of) == 3, "the admin servers", 60, 0.5)
    assert passing("zookeeper", "leader-probe", address_of) == 1

    servers[0].kill()
    shutil.rmtree(tmp_path / pods[0])
    wait_for(lambda: sorted(map(mode, pods[1:])) == ["follower", "leader"], "a leader", 120, 0.5)
    start(pods[0])
    assert wait_for(lambda: mode(pods[0]), "the first server", 120, 0.5) == "follower"


@pytest.mark.parametrize("example", ["galera", "zookeeper"])
def test_a_recipe_that_waits_ends_on_sigterm_as_pid_1(cluster_dns, tmp_path, cleanup, example):
    cluster_dns(example)
    forget(example, f"{example}-0")
    (tmp_path / "mysql/mysql").mkdir(parents=True)
    env = {"HOSTNAME": f"{example}-0", "DATA": str(tmp_path), "ROLLCALL": str(ROLLCALL)}
    command = ["unshare", "--pid", "--fork", "bash", ROOT / "examples" / example / "start.sh"]
    container = cleanup.enter_context(Process(command, tmp_path / "log", env))
    container.wait_for_log(f"found {example}-1")
    os.kill(container.pids()[1], signal.SIGTERM)
    assert container.child.wait(20) == 143


def test_mongodb_forms_a_replica_set_only_once(cluster_dns, tmp_path, cleanup):
    mongod = os.environ.get("MONGOD") or skip("needs MONGOD; see docs/development.md")
    address_of = cluster_dns("mongodb")
    *_, members, job = (
        item["spec"] for item in yaml.safe_load_all((ROOT / "examples/mongodb/mongodb.yaml").read_text())
    )

    def start(pod):
        (tmp_path / pod).mkdir()
        flags = members["template"]["spec"]["containers"][0]["command"][1:]
        flags = [flag.replace("/data", pod).replace("$(POD_IP)", address_of(pod)) for flag in flags]
        member = cleanup.enter_context(Process([mongod, *flags], tmp_path / f"{pod}.log"))
        member.wait_for_log("Waiting for connections", timeout=90)
        return member

    running = [start(f"mongodb-{i}") for i in range(3)]
    run(*(word.replace("/shared", str(tmp_path)) for word in job["template"]["spec"]["initContainers"][0]["args"]))
    # The driver stands in for mongosh, which neither Debian nor conda-forge has.
    first = cleanup.enter_context(
        contextlib.closing(pymongo.MongoClient(address_of("mongodb-0"), directConnection=True))
    )
    config = json.loads((tmp_path / "members.json").read_text())
    first.admin.command("replSetInitiate", config)

    def states():
        return sorted(each["stateStr"] for each in first.admin.command("replSetGetStatus")["members"])

    wait_for(lambda: states() == ["PRIMARY", "SECONDARY", "SECONDARY"], "a primary", 90, 0.5)

    # The Job runs again when the first member has lost its volume, and before the others can tell it of their set.
    first.close()
    running[0].kill()
    shutil.rmtree(tmp_path / "mongodb-0")
    running[0].log_path.unlink()
    for member in running[1:]:
        member.pause()
    start("mongodb-0")
    first = cleanup.enter_context(
        contextlib.closing(pymongo.MongoClient(address_of("mongodb-0"), directConnection=True))
    )
    with pytest.raises(pymongo.errors.OperationFailure, match="quorum check failed"):
        first.admin.command("replSetInitiate", config)
    for member in running[1:]:
        member.resume()
    with pytest.raises(pymongo.errors.OperationFailure):
        first.admin.command("replSetInitiate", config)


NO_CLUSTER = "uuid:    00000000-0000-0000-0000-000000000000\nsafe_to_bootstrap: 1\n"
CRASHED = NO_CLUSTER + "# during a schema change\n"
LAST_TO_LEAVE = "uuid:    5ee99582-bb8d-11e2-b8e3-23de375c1d30\nsafe_to_bootstrap: 1\n"


@pytest.mark.parametrize(
    ("pod", "state", "peer", "outcome"),
    [
        ("galera-0", "", 4569, "founds"),
        ("galera-0", "", "idle", "a peer may have data"),
        ("galera-0", "", 3306, "joins"),
        ("galera-0", "", 4567, "a peer may have data"),
        ("galera-0", "", "unreachable", "may be serving"),
        ("galera-0", "", "pending", "a peer has no address"),
        ("galera-0", CRASHED, 4569, "joins"),
        ("galera-1", CRASHED, "idle", "joins"),
        ("galera-1", "", "idle", "no peer is serving"),
        ("galera-1", NO_CLUSTER, "idle", "no peer is serving"),
        ("galera-1", LAST_TO_LEAVE, 3306, "joins"),
        ("galera-1", LAST_TO_LEAVE, 4567, "founds"),
        ("galera-1", LAST_TO_LEAVE, "pending", "founds"),
        ("galera-1", LAST_TO_LEAVE, "unreachable", "may be serving"),
        ("galera-1", LAST_TO_LEAVE.replace(": 1", ": 0"), "unreachable", "joins"),
    ],
)
def test_who_may_found_a_galera_cluster(cluster_dns, tmp_path, cleanup, pod, state, peer, outcome):
    address_of = cluster_dns("galera")
    address = address_of("galera-2")
    if pod == "galera-0":
        cleanup.enter_context(socket.create_server((address_of("galera-1"), 4569)))
    if peer == "pending":
        forget("galera", "galera-2")
    elif peer == "unreachable":
        route = ["table", "local", "unreachable", address]
        subprocess.run([find_program("ip"), "route", "add", *route], check=True)
        cleanup.callback(subprocess.run, [find_program("ip"), "route", "del", *route], check=True)
    elif peer != "idle":
        cleanup.enter_context(socket.create_server((address, peer)))
    shutil.copy(ROOT / "examples/galera/start.sh", tmp_path)
    (tmp_path / "mysql/mysql").mkdir(parents=True)
    if state == CRASHED:
        (tmp_path / "mysql/shop").mkdir()
    if state:
        (tmp_path / "mysql/grastate.dat").write_text(state)
    (tmp_path / "mariadbd").write_text('#!/bin/sh\ncase "$*" in *new-cluster*) echo founds;; *) echo joins;; esac\n')
    (tmp_path / "mariadbd").chmod(0o755)
    env = {"HOSTNAME": pod, "POD_IP": "127.0.0.1", "DATA": str(tmp_path), "ROLLCALL": str(ROLLCALL)}
    env["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    cleanup.enter_context(Process(["bash", tmp_path / "start.sh"], tmp_path / "log", env)).wait_for_log(outcome)

    def says_it_is_empty():
        with socket.socket() as probe:
            return probe.connect_ex((env["POD_IP"], 4569)) == 0

    is_waiting_empty = outcome not in ("founds", "joins") and state in ("", NO_CLUSTER)
    wait_for(lambda: says_it_is_empty() == is_waiting_empty)


if os.environ.get("GALERA"):

    def test_galera_forms_and_survives_a_lost_volume_and_a_restart_of_all_three(cluster_dns, cleanup):
        need("mariadbd", "mariadb", "rsync", "setpriv")
        address_of = cluster_dns("galera")
        home = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        shutil.copy(ROOT / "examples/galera/start.sh", home)
        shutil.copy(ROLLCALL, home)
        shutil.chown(home, "mysql")
        pods = [f"galera-{i}" for i in range(3)]

        def start(pod):
            env = {
                "HOSTNAME": pod,
                "POD_IP": address_of(pod),
                "DATA": str(home / pod),
                "ROLLCALL": str(home / "rollcall"),
            }
            command = ["setpriv", "--reuid=mysql", "--regid=mysql", "--clear-groups", "bash", home / "start.sh"]
            cleanup.callback(lambda: print(node.log[-3000:]))
            node = cleanup.enter_context(
                Process(command, home / f"{pod}.log", env | {"PATH": os.environ["PATH"] + ":/usr/sbin"})
            )
            return node

        def sql(pod, statement):
            command = ["mariadb", "--no-defaults", "-NB", f"--socket={home / pod}/mysql.sock", "-e", statement]
            return subprocess.run(command, capture_output=True, text=True).stdout.split()

        def wait_until_whole():
            wanted = ["wsrep_cluster_size", "3", "wsrep_local_state_comment", "Synced"]
            status = f"show status where variable_name in ('{wanted[0]}', '{wanted[2]}')"
            wait_for(
                lambda: all(sorted(sql(pod, status)) == sorted(wanted) for pod in pods), "three synced nodes", 180, 1
            )

        nodes = [start(pod) for pod in pods]
        wait_until_whole()
        sql("galera-1", "create database d; create table d.t (n int primary key); insert into d.t values (42)")

        # The pod that founded the cluster loses its volume.
        nodes[0].terminate(60)
        shutil.rmtree(home / "galera-0")
        nodes[0] = start("galera-0")
        assert wait_for(lambda: sql("galera-0", "show status like 'wsrep_cluster_size'"), "a node", 180, 1)[1] == "3"
        wait_until_whole()

        before = [address_of(pod) for pod in pods]
        for pod, node in zip(pods, nodes, strict=True):
            node.terminate(60)
            run("pod", "delete", pod)
        wait_for(lambda: not {address_of(pod) for pod in pods} & set(before))
        nodes = [start(pod) for pod in pods]
        wait_until_whole()
        assert [sql(pod, "select n from d.t") for pod in pods] == [["42"]] * 3

        # One pod is gone for good, and another restarts.
        run("delete", "statefulset/galera", "--cascade=orphan")
        for node in nodes[1:]:
            node.terminate(60)
        run("pod", "delete", "galera-2")
        wait_for(lambda: "galera-2" not in run("peers", "galera-peers").stdout)
        start("galera-1")
        wait_for(lambda: sql("galera-1", "select n from d.t") == ["42"], "the second node", 120, 1)
