"""state_dir."""

import json
import resource
import signal
import stat
import time

import pytest

from rig.kubelet import pod_status
from rig.objects import member, service
from rig.processes import free_port, wait_for
from rig.proxy import FaultProxy
from support.monitoring import get, metric
from support.server import CONFORMANCE, check_conformance, run

API = "api.shop.svc.cluster.local"


@pytest.fixture(scope="module", autouse=True)
def objects(plane):
    plane.kubectl("create", "-f", CONFORMANCE / "cluster.yaml")
    plane.api.create(service("shop", "db", selector={"app": "db"}))
    plane.api.create(member("shop", "db", 0))
    plane.api.patch("Pod", "shop", "db-0/status", pod_status("10.9.0.1", True))


@pytest.fixture
def proxy(plane, cleanup):
    return cleanup.enter_context(FaultProxy(plane.port))


@pytest.fixture
def state(tmp_path):
    return tmp_path / "new/folder/objects.state"


@pytest.fixture
def start(plane, proxy, run_corefile, state):
    def start_with(*options, folder=state.parent):
        http = free_port()
        lines = [
            f"kubeconfig {plane.kubeconfig(port=proxy.port)}",
            f"state_dir {folder}",
            "pods insecure",
            "ttl 30",
            "startup_timeout 2s",
            *options,
        ]
        kubernetes = "kubernetes cluster.local in-addr.arpa ip6.arpa {\n" + "\n".join(lines) + "\n}"
        server = run_corefile(
            f". {{\nbind 127.0.0.1\nready 127.0.0.1:{http}\nprometheus 127.0.0.1:{http}\n{kubernetes}\n}}"
        )
        server.http = http
        return server

    return start_with


def test_after_a_kill_in_an_outage_it_answers_as_it_did_and_then_catches_up(plane, start, proxy, state):
    first = start()
    plane.api.create(service("shop", "late", "10.96.0.77"))
    wait_for(lambda: state.exists() and b"late" in state.read_bytes(), timeout=10)
    assert stat.S_IMODE(state.stat().st_mode) == 0o600 and plane.token.encode() not in state.read_bytes()
    first.kill()
    proxy.disconnect()
    plane.api.delete("Service", "shop", "late")

    server = start("controllers statefulset")
    assert get(server.http, "/ready")[0] == 503
    check_conformance(server)
    assert server.lookup("late.shop.svc.cluster.local") + server.lookup("db-0.db.shop.svc.cluster.local") == [
        "10.96.0.77",
        "10.9.0.1",
    ]
    assert server.dig(API).ttls + server.dig("nothing.cluster.local").ttls + server.dig(API, "MX").ttls == [30, 1, 1]
    wait_for(lambda: get(server.http, "/ready")[0] == 200)
    assert metric(server.http, "rollcall_watch_age_seconds") >= 2 and "controller:" not in server.log

    proxy.reconnect()
    server.expect("late.shop.svc.cluster.local", "NXDOMAIN", timeout=10)
    wait_for(
        lambda: (
            server.dig("nothing.cluster.local").ttls == [30] and metric(server.http, "rollcall_watch_age_seconds") == 0
        )
    )


@pytest.mark.parametrize(
    ("damage", "option", "cause"),
    [
        (lambda data: data[:-1], "", "it is damaged"),
        (lambda data: b"", "", "it is damaged"),
        (lambda data: data[:7] + b"\3" + data[8:], "", "it is in a newer format"),
        (bytes, "labels app=db", "it is from another source"),
        (bytes, "state_max_age 1ms", "more than state_max_age"),
    ],
)
def test_unfit_state_is_set_aside(start, proxy, state, damage, option, cause):
    start().terminate()
    state.write_bytes(damage(state.read_bytes()))
    proxy.disconnect()
    server = start(option, "startup_timeout 0")
    assert (server.lookup(API), server.log.count(cause), state.exists()) == ("SERVFAIL", 1, False)


def test_a_quiet_server_saves_often_enough_for_a_short_max_age(start, state):
    start("watch_namespaces shop", "state_max_age 20s")
    first = wait_for(lambda: state.exists() and state.read_bytes())
    wait_for(lambda: state.read_bytes() != first, "a second save with no change to save", timeout=60, pause=0.2)


def test_a_reload_that_changes_the_filter_saves_for_the_new_one(start, proxy, state):
    first = start()
    before = wait_for(lambda: state.exists() and state.read_bytes())
    first.reload("pods insecure", "pods insecure\nlabels absent!=true")
    wait_for(lambda: state.exists() and state.read_bytes() != before)
    first.terminate()
    proxy.disconnect()
    assert start("labels absent!=true").lookup(API) == ["10.96.10.1"]


def test_an_early_reload_in_an_outage_keeps_the_saved_answers(start, proxy, state):
    start().terminate()
    proxy.disconnect()
    server, pod = start("startup_timeout 1m"), "10-9-0-1.shop.pod.cluster.local"
    assert server.lookup(pod) == ["10.9.0.1"]
    server.edit("pods insecure", "pods verified")
    server.child.send_signal(signal.SIGUSR1)
    server.wait_for_log("reloading once")
    assert (server.lookup(API), server.lookup(pod), state.exists()) == (["10.96.10.1"], ["10.9.0.1"], True)
    proxy.reconnect()
    server.expect("10-9-0-2.shop.pod.cluster.local", "NXDOMAIN")
    assert "setting aside" not in server.log


def test_state_without_every_pod_serves_all_but_verified_pods(start, proxy):
    start().terminate()
    proxy.disconnect()
    server, pod = start("pods verified"), "10-9-0-1.shop.pod.cluster.local"
    assert (server.lookup(API), server.lookup(pod)) == (["10.96.10.1"], "SERVFAIL")
    proxy.reconnect()
    server.expect(pod, ["10.9.0.1"])
    server.terminate()
    proxy.disconnect()
    assert start().lookup(API) == ["10.96.10.1"]


def test_an_abandoned_reload_leaves_the_state_alone(start, proxy, state):
    server = start()
    wait_for(state.exists)
    proxy.disconnect()
    server.edit("pods insecure", "labels app=db\nnamespaces vacant")
    server.child.send_signal(signal.SIGUSR1)
    server.wait_for_log("cannot list")
    server.kill()
    assert [path.name for path in state.parent.iterdir()] == [state.name]
    assert start().lookup(API) == ["10.96.10.1"]


def test_a_limit_on_file_size_does_not_stop_dns(plane, start, state):
    server = start()
    size = wait_for(lambda: state.exists() and state.stat().st_size)
    # The log is a file too, and is well below this.
    resource.prlimit(server.child.pid, resource.RLIMIT_FSIZE, (size, size))
    plane.api.create(service("vacant", "one-too-many", ""))
    server.wait_for_log("File too large")
    assert (server.lookup(API), state.stat().st_size) == (["10.96.10.1"], size)


def test_an_unwritable_folder_does_not_stop_dns(start):
    server = start(folder="/proc/nowhere")
    server.wait_for_log("the state is not being saved")
    assert (server.lookup(API), server.terminate()) == (["10.96.10.1"], 0)


def test_it_saves_at_most_every_five_seconds_and_at_shutdown(plane, start, state):
    server, versions, began = start(), set(), time.monotonic()
    for i in range(50):
        created = plane.api.create(service("vacant", f"burst-{i}", ""))
        server.expect(f"burst-{i}.vacant.svc.cluster.local", [created["spec"]["clusterIP"]])
        versions.add(wait_for(state.exists) and state.stat().st_ctime_ns)
    assert len(versions) <= 2 + (time.monotonic() - began) // 5
    server.terminate()
    assert b"burst-49" in state.read_bytes()


def views(plane, proxy, *bodies):
    """A block for each body, seen by the client at 127.0.0.1, 127.0.0.2 and so on."""
    kubeconfig = plane.kubeconfig(port=proxy.port)
    return "".join(
        f". {{\nbind 127.0.0.1\nview v{i} {{\nexpr client_ip() == '127.0.0.{i}'\n}}\n"
        f"kubernetes cluster.local {{\nkubeconfig {kubeconfig}\nstartup_timeout 2s\n{body}\n}}\n}}\n"
        for i, body in enumerate(bodies, 1)
    )


def statuses(server, name, clients):
    return [server.dig(name, "-b", f"127.0.0.{i}").status for i in range(1, clients + 1)]


def test_views_share_one_set_of_watches_and_its_state(plane, proxy, run_corefile, tmp_path):
    own = ["namespaces shop", "namespaces database\npods verified", "namespaces a", "namespaces b", "namespaces c shop"]
    corefile = views(plane, proxy, *(f"state_dir {tmp_path}/state\n{body}" for body in own))
    expected = ["NOERROR", "NXDOMAIN", "NXDOMAIN", "NXDOMAIN", "NOERROR"]
    server = run_corefile(corefile)
    server.wait_for_log("synced")
    assert statuses(server, API, 5) == expected
    assert len(json.loads(run("status", "--json").stdout)["server"]["watches"]) == 4
    server.reload("namespaces c shop", "namespaces shop")
    assert statuses(server, API, 5) == expected and server.log.count("watching the API server") == 1

    wait_for((tmp_path / "state/objects.state").exists)
    server.kill()
    proxy.disconnect()
    assert statuses(run_corefile(corefile), API, 5) == expected


def test_each_set_of_watches_keeps_its_own_state(plane, proxy, run_corefile, tmp_path):
    folder = tmp_path / "state"
    plain, labelled = f"state_dir {folder}", f"state_dir {folder}\nlabels no=such"
    server = run_corefile(views(plane, proxy, plain, labelled))
    wait_for(lambda: len(list(folder.glob("objects-*.state"))) == 2)
    server.kill()
    proxy.disconnect()
    assert statuses(run_corefile(views(plane, proxy, labelled, plain)), API, 2) == ["NXDOMAIN", "NOERROR"]
    assert statuses(run_corefile(views(plane, proxy, plain)), API, 1) == ["NOERROR"]


def test_a_reload_in_an_outage_does_not_go_back_to_older_saved_state(plane, proxy, run_corefile, tmp_path):
    name, plain = "newer.shop.svc.cluster.local", f"state_dir {tmp_path}/state"
    first = run_corefile(views(plane, proxy, f"{plain}\nlabels !no"))
    wait_for((tmp_path / "state/objects.state").exists)
    first.reload("labels !no", "labels !other")
    first.wait_for_log("synced", 2)
    plane.api.create(service("shop", "newer", "10.96.0.78"))
    first.expect(name, ["10.96.0.78"])

    proxy.disconnect()
    lines = first.log.count("reload")
    first.edit("labels !other", "labels !no")
    first.child.send_signal(signal.SIGUSR1)
    first.wait_for_log("reload", lines + 1)
    assert first.lookup(name) == ["10.96.0.78"]
    plane.api.delete("Service", "shop", "newer")
