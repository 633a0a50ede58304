"""Real databases that find each other through Rollcall. The Galera test runs on demand: set GALERA=1."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pymongo
import pytest
import yaml

from rig.processes import ROOT, Process, find_program, wait_for
from support.needs import need, skip
from support.server import ROLLCALL, run


@pytest.fixture
def cluster_dns(launch):
    def start(example):
        Path("/etc/resolv.conf").write_text(
            "nameserver 127.0.0.1\nsearch default.svc.cluster.local svc.cluster.local\noptions ndots:5\n"
        )
        server = launch([ROLLCALL, "serve", "--manifests", ROOT / "examples" / example, "--listen=127.0.0.1:53"], 53)
        assert run("peers", f"{example}-peers", "--min=3").returncode == 0
        return lambda pod: wait_for(
            lambda: (found := server.lookup(f"{pod}.{example}-peers.default.svc.cluster.local")) != "NXDOMAIN" and found
        )[0]

    return start


@pytest.mark.parametrize("discovery", ["srv", "peers"])
def test_etcd_forms_and_a_member_rejoins_from_a_new_address(cluster_dns, tmp_path, cleanup, discovery):
    need("etcd", "etcdctl")
    address_of = cluster_dns("etcd")
    recipe = list(yaml.safe_load_all((ROOT / "examples/etcd/etcd.yaml").read_text()))[-1]

    def start(pod):
        values = {"POD": pod, "POD_IP": address_of(pod), "NAMESPACE": "default"}
        flags = [
            re.sub(r"\$\((\w+)\)", lambda found: values[found[1]], flag)
            for flag in recipe["spec"]["template"]["spec"]["containers"][0]["command"][1:]
        ]
        if discovery == "peers":
            members = run("peers", "etcd-peers", "--replicas=3", "--format=etcd", "--scheme=https").stdout.strip()
            flags = [flag for flag in flags if "discovery" not in flag] + [f"--initial-cluster={members}"]
        return cleanup.enter_context(
            Process([find_program("etcd"), *flags, f"--data-dir={tmp_path / pod}"], tmp_path / f"{pod}.log")
        )

    def control(pod, *arguments):
        command = [find_program("etcdctl"), f"--endpoints={address_of(pod)}:2379", *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout

    members = [start(f"etcd-{i}") for i in range(3)]
    wait_for(lambda: control("etcd-0", "put", "k", "one") == "OK\n", timeout=30)
    wait_for(lambda: control("etcd-2", "member", "list").count("started") == 3)

    old = address_of("etcd-1")
    members[1].kill()
    run("pod", "delete", "etcd-1")
    wait_for(lambda: address_of("etcd-1") != old)
    wait_for(lambda: control("etcd-0", "put", "k", "two") == "OK\n", timeout=30)
    start("etcd-1")
    wait_for(lambda: control("etcd-1", "get", "k", "--print-value-only") == "two\n", timeout=30)


def test_etcd_waits_for_all_peers_only_at_its_first_start(cluster_dns, tmp_path):
    cluster_dns("etcd")
    recipe = list(yaml.safe_load_all((ROOT / "examples/etcd/etcd.yaml").read_text()))[-1]
    given = recipe["spec"]["template"]["spec"]["initContainers"][0]["args"]
    arguments = [word.replace("/data", str(tmp_path)) for word in given] + ["--self=etcd-0", "--timeout=0"]
    run("delete", "statefulset/etcd", "--cascade=orphan")
    run("pod", "delete", "etcd-2")
    wait_for(lambda: "2 of 3 peers" in run(*arguments).stderr)
    (tmp_path / "member").mkdir()
    assert run(*arguments).returncode == 0


def test_zookeeper_forms_an_ensemble(cluster_dns, tmp_path, cleanup):
    programs = Path("/usr/share/zookeeper/bin")
    need(str(programs / "zkServer.sh"))
    address_of = cluster_dns("zookeeper")
    pods = [f"zookeeper-{i}" for i in range(3)]
    for pod in pods:
        (tmp_path / pod).mkdir()
        env = {"HOSTNAME": pod, "POD_IP": address_of(pod), "DATA": str(tmp_path / pod), "ROLLCALL": str(ROLLCALL)}
        env |= {"PATH": f"{programs}:{os.environ['PATH']}", "JMXDISABLE": "true"}
        cleanup.enter_context(Process(["bash", ROOT / "examples/zookeeper/start.sh"], tmp_path / f"{pod}.log", env))

    def mode(pod):
        with socket.create_connection((address_of(pod), 2181), 5) as connection:
            connection.sendall(b"srvr")
            return "".join(re.findall(r"Mode: (\w+)", connection.makefile().read()))

    wait_for(lambda: sorted(map(mode, pods)) == ["follower", "follower", "leader"], "an ensemble", 120, 0.5)
    assert [(tmp_path / pod / "myid").read_text() for pod in pods] == ["1\n", "2\n", "3\n"]


def test_mongodb_forms_a_replica_set(cluster_dns, tmp_path, cleanup):
    mongod = os.environ.get("MONGOD") or skip("needs MONGOD; see docs/development.md")
    address_of = cluster_dns("mongodb")
    _, members, job = (
        item["spec"] for item in yaml.safe_load_all((ROOT / "examples/mongodb/mongodb.yaml").read_text())
    )
    for pod in (f"mongodb-{i}" for i in range(3)):
        (tmp_path / pod).mkdir()
        flags = members["template"]["spec"]["containers"][0]["command"][1:]
        flags = [flag.replace("/data", pod).replace("$(POD_IP)", address_of(pod)) for flag in flags]
        member = cleanup.enter_context(Process([mongod, *flags], tmp_path / f"{pod}.log"))
        member.wait_for_log("Waiting for connections", timeout=90)

    run(*(word.replace("/shared", str(tmp_path)) for word in job["template"]["spec"]["initContainers"][0]["args"]))
    # The driver stands in for mongosh, which neither Debian nor conda-forge has.
    first = cleanup.enter_context(
        contextlib.closing(pymongo.MongoClient(address_of("mongodb-0"), directConnection=True))
    )
    first.admin.command("replSetInitiate", json.loads((tmp_path / "members.json").read_text()))

    def states():
        return sorted(each["stateStr"] for each in first.admin.command("replSetGetStatus")["members"])

    wait_for(lambda: states() == ["PRIMARY", "SECONDARY", "SECONDARY"], "a primary", 90, 0.5)


if os.environ.get("GALERA"):

    def test_galera_forms_and_survives_a_restart_of_all_three(cluster_dns, cleanup):
        need("mariadbd", "mariadb", "rsync", "setpriv")
        address_of = cluster_dns("galera")
        home = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        shutil.copy(ROOT / "examples/galera/start.sh", home)
        (home / "bootstrap").write_text("galera-0")
        run("install", home)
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
        (home / "bootstrap").write_text("")
        sql("galera-1", "create database d; create table d.t (n int primary key); insert into d.t values (42)")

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
