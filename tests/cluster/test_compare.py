"""`rollcall compare`, with a real CoreDNS as the old server."""

import itertools
import json
import time

import pytest

from rig.objects import endpoint, endpoint_slice, service
from rig.processes import free_port, wait_for
from support.server import CONFORMANCE, lookup, run
from support.upstreams import ScriptedUpstream, address_for, start_coredns

API = "api.shop.svc.cluster.local"


@pytest.fixture(scope="module")
def cluster(plane):
    plane.kubectl("create", "-f", CONFORMANCE / "cluster.yaml")
    # CoreDNS gives this member's address a dashed name too.
    for name, address, hostname in [("members", "None", "member-0"), ("clients", "10.96.10.99", "")]:
        plane.api.create(service("shop", name, address))
        plane.api.create(endpoint_slice("shop", name, [endpoint("10.244.99.1", hostname)]))
    options = f"kubeconfig {plane.kubeconfig()} test\npods insecure\nttl 1"
    return f"kubernetes cluster.local in-addr.arpa ip6.arpa {{\n{options}\n}}"


@pytest.fixture
def compare(plane, cluster, run_corefile, cleanup, tmp_path):
    """Starts both servers, each with lines of its own, and returns a way to compare them."""

    def start(old="", new=""):
        coredns = cleanup.enter_context(start_coredns(tmp_path, cluster, old))
        rollcall = run_corefile(f". {{\nbind 127.0.0.1\n{cluster}\n{new}\n}}")
        wait_for(lambda: lookup(coredns.port, API) == rollcall.lookup(API) == ["10.96.10.1"])
        servers = [f"127.0.0.1:{each.port}" for each in (coredns, rollcall)]
        return coredns, lambda *more, **options: run("compare", *servers, *source(plane), *more, **options)

    return start


def source(plane):
    return ["--kubeconfig", plane.kubeconfig()]


@pytest.mark.parametrize("transport", [[], ["--tcp"]])
def test_every_difference_from_coredns_has_its_rule(compare, transport):
    result = compare()[1]("--json", *transport)
    report = json.loads(result.stdout)
    assert (report["unexplained"], result.returncode) == ([], 0) and report["same"] > 100
    assert {"1", "2", "3"} <= {each["rule"].split()[0] for each in report["on_purpose"]}


def test_it_keeps_to_the_rate(compare):
    ask = compare()[1]
    started = time.monotonic()
    result = ask("--rate", 60)
    assert time.monotonic() - started >= (int(result.stderr.split()[1]) - 1) / 60
    assert "asked " in result.stderr and result.stdout.endswith("unexplained: 0\n")


def test_a_missing_rewrite_or_import_is_named_from_the_query_log(compare, tmp_path):
    (tmp_path / "office.override").write_text("hosts {\n192.0.2.7 printer.office\nttl 1\nfallthrough\n}")
    coredns, ask = compare(old=f"log\nrewrite name shop.example {API}\nimport {tmp_path}/*.override")
    assert [lookup(coredns.port, name) for name in ("shop.example", "printer.office")] == [
        ["10.96.10.1"],
        ["192.0.2.7"],
    ]
    coredns.wait_for_log("printer.office.")

    result = ask("--log", "-", stdin=coredns.log)
    assert result.returncode == 1
    assert "printer.office. A\n  old: NOERROR\n       printer.office. A 192.0.2.7\n  new: SERVFAIL" in result.stdout
    assert "shop.example. A\n" in result.stdout


def test_a_rewritten_cluster_name_is_found_without_a_log(compare):
    result = compare(old=f"rewrite name x{API} {API}")[1]("--json")
    assert [each["name"] for each in json.loads(result.stdout)["unexplained"]] == [f"x{API}."]


def test_an_outside_name_may_rotate_but_not_differ_steadily(compare, cleanup):
    def provider(steady, hosts):
        def answer(query):
            is_pool = str(query.question[0].name) == "pool.example."
            reply = address_for(query, f"192.0.2.{next(hosts)}" if is_pool else steady)
            reply.answer[0].ttl = 0
            return reply

        return f"forward example {cleanup.enter_context(ScriptedUpstream(answer)).address}"

    ask = compare(provider("192.0.2.1", itertools.count(10)), provider("192.0.2.2", itertools.count(100)))[1]
    log = "".join(f'[INFO] 10.0.0.1:5 - 1 "A IN {name}.example. udp 30 false 512"\n' for name in ("pool", "steady"))
    report = json.loads(ask("--json", "--log", "-", stdin=log).stdout)
    assert (report["rotating"], [each["name"] for each in report["unexplained"]]) == (1, ["steady.example."])


def test_an_unreachable_server_fails_and_a_log_without_queries_is_refused(plane, compare):
    coredns, ask = compare()
    absent = f"127.0.0.1:{free_port()}"
    result = run("compare", f"127.0.0.1:{coredns.port}", absent, "--manifests", CONFORMANCE / "cluster.yaml")
    assert result.returncode == 1 and f"{absent} does not answer" in result.stderr
    result = ask("--log", "-", stdin=coredns.log)
    assert result.returncode == 2 and "is `log` on?" in result.stderr
