"""StatefulSets in the embedded cluster."""

import os
import re
import socket
import stat
from collections import Counter
from pathlib import Path

import pytest

from rig.objects import service, stateful_set
from rig.processes import ROOT, Process, wait_for
from support.server import ROLLCALL, has_records, run, write_objects
from support.workloads import local_items, local_names

DB = "db.data.svc.cluster.local"


@pytest.fixture
def save(tmp_path):
    def write(replicas, **spec):
        return write_objects(
            tmp_path / "db.json",
            service("data", "db", selector={"app": "db"}),
            stateful_set("data", "db", replicas, **spec),
        )

    return write


def wait_for_members(server, count):
    return wait_for(lambda: has_records(found := server.lookup(DB)) and len(found) == count and found)


def test_the_quick_start_comes_up_in_order_and_status_shows_it(serve, tmp_path, cleanup):
    server = serve("--manifests", ROOT / "examples/quickstart")
    watching = cleanup.enter_context(Process([ROLLCALL, "status", "--watch"], tmp_path / "watch.log"))
    watching.wait_for_log("mariadb-2.mariadb-headless.database.svc.cluster.local")
    assert re.findall(r"pod database/(\S+) is ready", server.log) == ["mariadb-0", "mariadb-1", "mariadb-2"]
    assert server.dig("mariadb-0.mariadb-headless.database.svc.cluster.local").data == ["127.1.0.1"]
    shown = wait_for(lambda: re.search(r"database/mariadb +3 +3 +3 +3.*", run("status").stdout, re.DOTALL))[0]
    assert "database/data-mariadb-2" in shown and "no containers run" in shown and "\x1b" not in shown
    [path] = Path(os.environ["XDG_RUNTIME_DIR"], "rollcall").iterdir()
    assert (stat.S_IMODE(path.stat().st_mode), stat.S_IMODE(path.parent.stat().st_mode)) == (0o600, 0o700)
    server.terminate()
    assert (run("status").returncode, path.exists()) == (1, False)


def test_edits_scale_roll_and_may_be_refused(serve, save):
    policy = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete", "whenDeleted": "Delete"}}
    path = save(3, **policy)
    server = serve("--manifests", path, "--pod-startup", "10ms")
    before = wait_for_members(server, 3)
    save(2, image="two", **policy)
    wait_for(lambda: not set(wait_for_members(server, 2)) & set(before))
    assert re.findall(r"pod data/(\S+) is terminating", server.log) == ["db-2", "db-1", "db-0"]
    assert local_names("PersistentVolumeClaim") == ["data-db-0", "data-db-1"]

    for change, cause in [
        ({"serviceName": "other"}, "StatefulSet data/db: spec.serviceName: is immutable"),
        ({"selector": {"matchLabels": {"app": "x"}}}, 'the selector "app=x" does not match the template\'s labels'),
    ]:
        save(5, **change)
        server.wait_for_log(cause)
    assert local_items("StatefulSet")[0]["spec"]["replicas"] == 2
    write_objects(path)
    wait_for(
        lambda: local_names("Pod") + local_names("PersistentVolumeClaim") + local_names("ControllerRevision") == []
    )


def test_max_unavailable_has_its_default_as_in_current_kubernetes(serve, save):
    wait_for_members(serve("--manifests", save(1)), 1)
    strategy = local_items("StatefulSet")[0]["spec"]["updateStrategy"]
    assert strategy == {"type": "RollingUpdate", "rollingUpdate": {"partition": 0, "maxUnavailable": 1}}


def test_a_large_set_fills_slices_of_a_hundred_and_no_endpoint_moves(serve, save):
    def wait_for_slices(count):
        def places():
            slices = local_items("EndpointSlice")
            found = {each["hostname"]: item["metadata"]["name"] for item in slices for each in item["endpoints"]}
            return len(found) == sum(len(item["endpoints"]) for item in slices) == count and found

        return wait_for(places, timeout=60, pause=0.2)

    server = serve("--manifests", save(210, podManagementPolicy="Parallel"))
    before = wait_for_slices(210)
    assert sorted(Counter(before.values()).values()) == [10, 100, 100]
    save(150, podManagementPolicy="Parallel", ordinals={"start": 30})
    assert wait_for_slices(150) == {f"db-{i}": before[f"db-{i}"] for i in range(30, 180)}
    server.expect(f"db-29.{DB}", "NXDOMAIN")


def test_trouble(serve, save):
    server = serve("--manifests", save(2), "--pod-startup", "10ms")
    first, second = wait_for_members(server, 2)
    assert run("pod", "unready", "db-0").stdout == "Pod data/db-0 is not ready\n"
    server.expect(DB, [second])
    run("pod", "ready", "db-0", "-n", "data")
    server.expect(DB, [first, second])
    run("pod", "delete", "db-0")
    server.expect(f"db-0.{DB}", ["127.1.0.3"])

    run("pod", "lose", "db-1")
    server.wait_for_log("Pod db-1 is past its grace period")
    assert server.lookup(f"db-1.{DB}") == "NXDOMAIN" and re.search(r"data/db-1 +Terminating", run("status").stdout)
    run("pod", "delete", "db-1", "--force")
    server.expect(f"db-1.{DB}", ["127.1.0.4"])
    assert run("pod", "delete", "db-9").returncode == run("pod", "ready", "db-0", "--force").returncode == 2


def test_probes_decide_readiness_at_a_fixed_address(serve, tmp_path):
    item = stateful_set("data", "db", 1)
    with socket.socket() as placeholder:
        placeholder.bind(("", 0))
        port = placeholder.getsockname()[1]
    probe = {"tcpSocket": {"port": port, "host": "127.0.0.1"}, "periodSeconds": 1, "failureThreshold": 1}
    item["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] = probe
    server = serve(
        "--manifests",
        write_objects(tmp_path / "db.json", service("data", "db", selector={"app": "db"}), item),
        "--probes",
    )
    address = wait_for(lambda: re.search(r"waits for its probe at (127\.[\d.]+)", server.log))[1]
    with socket.create_server(("127.0.0.1", port)):
        with socket.create_server((address, port)):
            server.expect(DB, [address])
            run("pod", "delete", "db-0")
            server.wait_for_log(f"is ready at {address}", 2)
        server.expect(DB, "NXDOMAIN")


def test_a_dump_is_served_as_given(serve, tmp_path):
    dumped = stateful_set("data", "old", 3)
    dumped["metadata"] |= {
        "uid": "1",
        "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "2"}],
    }
    path = write_objects(
        tmp_path / "all.json", dumped, service("data", "db", selector={"app": "db"}), stateful_set("data", "db", 1)
    )
    wait_for_members(serve("--manifests", path), 1)
    assert (local_names("StatefulSet"), local_names("Pod")) == (["db", "old"], ["db-0"])
    assert "served as given" in run("delete", "sts/old").stderr
