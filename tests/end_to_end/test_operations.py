"""Probes, metrics, logs, reloads and shutdown."""

import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.processes import find_program, free_port, wait_for
from support.monitoring import assert_all_right, get, metric, start_load
from support.needs import need
from support.server import CONFORMANCE, ROLLCALL, dig, run
from support.upstreams import ScriptedUpstream, address_for

API = "api.shop.svc.cluster.local"


@pytest.fixture
def http():
    return free_port()


@pytest.fixture
def start(run_corefile, http):
    def start_with(*lines, **options):
        probes = f"health 127.0.0.1:{http} {{\nlameduck 1s\n}}\nready 127.0.0.1:{http}\nprometheus localhost:{http}"
        cluster = f"kubernetes cluster.local {{\nmanifests {CONFORMANCE}/cluster.yaml\nttl 30\n}}"
        return run_corefile("\n".join([". {", "bind 127.0.0.1", probes, cluster, *lines, "}"]), **options)

    return start_with


def test_metrics_have_the_names_that_dashboards_read(start, http, cleanup):
    need("promtool")
    upstream = cleanup.enter_context(ScriptedUpstream())
    server = start("cache", f"forward . {upstream.address}", 'template IN A "odd\\"zone" {\n}')
    server.dig(API, "+dnssec"), server.dig(API, "TYPE999", "+tcp"), server.dig("a.example"), server.dig("a.example")
    subprocess.run(
        [find_program("promtool"), "check", "metrics"], input=get(http, "/metrics")[1], text=True, check=True
    )

    here = {"server": f"dns://127.0.0.1:{server.port}"}
    for name, labels, value in [
        ("dns_requests_total", here | {"zone": ".", "view": "", "proto": "udp", "family": "1", "type": "A"}, 3),
        ("dns_requests_total", {"proto": "tcp", "type": "other"}, 1),
        ("dns_do_requests_total", here, 1),
        ("dns_responses_total", {"plugin": "kubernetes", "rcode": "NOERROR"}, 2),
        ("dns_responses_total", {"plugin": "cache"}, 1),
        ("dns_request_duration_seconds_bucket", {"le": "8.192"}, 4),
        ("dns_request_size_bytes_bucket", {"le": "100", "proto": "udp"}, 3),
        ("dns_response_size_bytes_count", {}, 4),
        ("cache_entries", here | {"type": "success", "zones": "."}, 1),
        ("cache_misses_total", here, 1),
        ("cache_requests_total", here, 2),
        ("forward_requests_total", {"to": upstream.address}, 1),
        ("forward_responses_total", {"rcode": "NOERROR"}, 1),
        ("forward_request_duration_seconds_count", {}, 1),
        ("proxy_request_duration_seconds_count", {"proxy_name": "forward", "to": upstream.address}, 1),
        ("plugin_enabled", here | {"name": "forward"}, 1),
        ("build_info", {}, 1),
    ]:
        assert metric(http, f"coredns_{name}", **labels) == value, name
    assert (metric(http, "rollcall_names"), metric(http, "rollcall_watch_age_seconds")) == (14, 0)
    assert metric(http, "process_resident_memory_bytes") > 1e6
    assert get(http, "/other")[0] == 404


def test_a_hundred_reloads_lose_no_query_and_keep_the_watch(start, tmp_path, http, cleanup):
    upstream = cleanup.enter_context(ScriptedUpstream())
    server = start(f"forward . {upstream.address}")
    rows = [f"{API} A NOERROR 10.96.10.1"] * 9 + ["a.example A NOERROR 192.0.2.1"]
    loads = [start_load(server.port, tmp_path, rows, "duration=2m", "sockets=2", *tcp) for tcp in ([], ["tcp"])]
    wait_for(
        lambda: (
            metric(http, "coredns_dns_requests_total", proto="tcp")
            and metric(http, "coredns_dns_requests_total", proto="udp")
        )
    )
    for number in range(1, 101):
        server.edit(f"ttl {29 + number}", f"ttl {30 + number}")
        server.child.send_signal(signal.SIGUSR1)
        server.wait_for_log("reloaded", number)
    for load in loads:
        assert_all_right(load)
    assert (server.dig(API).ttls, server.log.count("synced")) == ([130], 1)


def test_the_timer_reloads_imports_and_a_bad_corefile_changes_nothing(start, tmp_path, http):
    server = start("reload 2s 1s", "import *.extra")
    (tmp_path / "a.extra").write_text("\nerratic")
    server.wait_for_log(f'{tmp_path}/a.extra:2: unsupported directive "erratic"')
    assert server.lookup(API) == ["10.96.10.1"] and metric(http, "coredns_reload_failed_total") >= 1
    (tmp_path / "a.extra").write_text(f"rewrite name shop.test {API}")
    server.expect("shop.test", ["10.96.10.1"])


def test_a_reload_can_add_and_remove_ports(start):
    server, port = start(), free_port()
    block = f"\ntest:{port} {{\nbind 127.0.0.1\nchaos v2\n}}\n"
    server.corefile.write_text(server.corefile.read_text() + block.replace("test", "bind"))
    server.child.send_signal(signal.SIGUSR1)
    server.wait_for_log("reloaded")
    assert dig(port, "version.bind", "CH", "TXT").data == ['"v2"']
    server.edit(block.replace("test", "bind"), "")
    server.child.send_signal(signal.SIGUSR1)
    server.wait_for_log("reloaded", 2)
    assert (
        subprocess.run(["dig", "@127.0.0.1", "-p", str(port), "+tcp", "+tries=1", "x"], capture_output=True).returncode
        == 9
    )


def test_sigterm_fails_readiness_serves_on_and_finishes_what_is_in_flight(start, http, cleanup):
    def dns_has_closed():
        command = ["dig", "@127.0.0.1", "-p", str(server.port), "+tcp", "+tries=1", API]
        return subprocess.run(command, capture_output=True).returncode != 0

    release = threading.Event()
    upstream = cleanup.enter_context(ScriptedUpstream(lambda query: release.wait(10) and address_for(query)))
    server = start(f"forward . {upstream.address}")
    assert get(http, "/ready") == (200, "OK")
    server.child.terminate()
    server.wait_for_log("no longer ready")
    assert (get(http, "/ready")[0], get(http, "/health")[0], server.lookup(API)) == (503, 200, ["10.96.10.1"])
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(server.lookup, "slow.example")
        wait_for(dns_has_closed)
        release.set()
        assert answer.result() == ["192.0.2.1"]
    assert server.child.wait(10) == 0


def test_a_forwarding_loop_stops_the_server(launch, tmp_path):
    port = free_port()
    (tmp_path / "Corefile").write_text(f".:{port} {{\nbind 127.0.0.1\nloop\ncache\nforward . 127.0.0.1:{port}\n}}")
    server = launch([ROLLCALL], port, wait=False)
    server.expect_exit(1)
    assert "plugin/loop: Loop (127.0.0.1:" in server.log


def test_logs_escape_names_and_consolidate_errors(start):
    server = start(
        "log",
        "debug",
        'errors {\nconsolidate 1s "Connection refused" warning\n}',
        f"forward example 127.0.0.1:{free_port()}",
    )
    server.dig("a\\010[ERROR]\\032\\034.cluster.local", "+noedns", "+qid=77")
    server.wait_for_log('- 77 "A IN a\\010[error]\\032\\".cluster.local. udp 43 false 512" NXDOMAIN qr,aa,rd,ra ')
    assert server.lookup("a.example") == server.lookup("b.example") == "SERVFAIL"
    server.wait_for_log(" errors like 'Connection refused' occurred in last 1s")
    assert "[ERROR] plugin/errors" not in server.log and "[DEBUG] forward: a.example." in server.log


def test_flags(tmp_path, launch):
    corefile = tmp_path / "Corefile"
    corefile.write_text(". {\n  k8s_external x\n  forward . quic://192.0.2.1 {\n    nope\n  }\n}\n")
    result = run("-conf", corefile, "-validate")
    assert (result.returncode, [line.split(":")[1] for line in result.stdout.splitlines()]) == (2, ["2", "4", "3"])
    assert run(f"--conf={corefile}").returncode == 2
    assert run("-plugins").stdout.split()[-5:] == ["file", "loop", "forward", "whoami", "view"]

    corefile.write_text(". {\nbind 127.0.0.1\nchaos\n}\n")
    assert run("-conf", corefile, "-validate").returncode == 0
    port = free_port()
    server = launch([ROLLCALL, "-p", port, "-quiet", "-pidfile", "pid"], port, wait=False)
    server.expect("x", "SERVFAIL")
    assert ((tmp_path / "pid").read_text(), server.log) == (f"{server.child.pid}\n", "")
    assert (server.terminate(), (tmp_path / "pid").exists()) == (0, False)


def test_an_unknown_variable_is_named_unless_kubernetes_set_it_for_a_service(tmp_path):
    (tmp_path / "Corefile").write_text(". {\nkubernetes cluster.local\n}")
    suffixes = ["SERVICE_HOST", "SERVICE_PORT_DNS", "PORT", "PORT_53_UDP_ADDR"]
    injected = {f"{service}_{suffix}": "1" for service in ("ROLLCALL", "ROLLCALL_TRIAL") for suffix in suffixes}
    result = run("-conf", tmp_path / "Corefile", "-validate", env=injected | {"ROLLCALL_MEMBER_TLL": "5"})
    [warning] = [line for line in (result.stdout + result.stderr).splitlines() if "ROLLCALL" in line]
    assert "ROLLCALL_MEMBER_TLL" in warning and "did you mean ROLLCALL_MEMBER_TTL?" in warning
    assert result.returncode == 0
