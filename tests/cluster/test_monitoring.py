"""The chart's dashboard, alerts and monitors, against a real Prometheus."""

import json
import re
import secrets
import signal
import socket
import subprocess
import urllib.parse

import pytest
import yaml

from rig.objects import stateful_set
from rig.processes import ROOT, NotYet, Process, find_program, free_port, wait_for
from support.monitoring import get
from support.needs import need
from support.nodes import CHART_CACHE, ask, data, start_node
from support.pods import render_chart
from support.upstreams import ScriptedUpstream, address_for

ALERTS = ROOT / "deploy/chart/files/alerts.yaml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
MONITORING = ["monitoring.podMonitor=true", "monitoring.prometheusRule=true", "monitoring.dashboard=true"]


def rendered(kind):
    items = yaml.safe_load_all(
        render_chart("controller.placement=separate", "controller.mode=statefulset", *MONITORING)
    )
    return [item for item in items if item and item["kind"] == kind]


def test_every_deployment_has_a_monitor_and_the_rules_are_shipped():
    for monitor, deployment in zip(rendered("PodMonitor"), rendered("Deployment"), strict=True):
        template = deployment["spec"]["template"]
        assert monitor["spec"]["selector"]["matchLabels"].items() <= template["metadata"]["labels"].items()
        ports = [port["name"] for port in template["spec"]["containers"][0]["ports"]]
        assert monitor["spec"]["podMetricsEndpoints"][0]["port"] in ports
    assert rendered("PrometheusRule")[0]["spec"]["groups"][0]["rules"] == RULES


def test_every_query_finds_its_series(plane, run_corefile, launch, cleanup, tmp_path):
    need("prometheus")
    metrics, web = free_port(), free_port()
    misspelt = stateful_set("default", "db", 1)
    misspelt["metadata"]["annotations"] = {"rollcall.dev/rolout": "true"}
    plane.api.create(misspelt)
    upstream = cleanup.enter_context(ScriptedUpstream(address_for))
    options = f"kubeconfig {plane.kubeconfig()}\ncontrollers statefulset observe\nisolate tenant"
    cluster = f"kubernetes cluster.local {{\n{options}\n}}"
    silent = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    silent.bind(("127.0.0.1", 0))
    faults = f"forward silent 127.0.0.1:{silent.getsockname()[1]} {{\nread_timeout 50ms\n}}\nacl barred {{\nblock\n}}"
    body = f"bind 127.0.0.1\nprometheus 127.0.0.1:{metrics}\n{cluster}\n{faults}\nforward . {upstream.address}\ncache"
    server = run_corefile(f". {{\n{body}\n}}")
    scraped = f"prometheus 127.0.0.1:{free_port()}\n{CHART_CACHE}"
    node = start_node(launch, tmp_path, server.port, key=None, cache=scraped, state="needs-key")
    targets = [f"127.0.0.1:{port}" for port in (metrics, node.http)]
    job = {"job_name": "dns", "scrape_interval": "200ms", "static_configs": [{"targets": targets}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job], "rule_files": [str(ALERTS)]}))
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{web}"]
    prometheus = cleanup.enter_context(Process([find_program("prometheus"), *options], tmp_path / "prometheus.log"))
    prometheus.wait_for_log("Server is ready", timeout=120)

    def results(query):
        server.lookup("www.example")
        status, body = get(web, "/api/v1/query?" + urllib.parse.urlencode({"query": query}))
        assert status == 200, body
        return json.loads(body)["data"]["result"]

    def are_all_scraped():
        found = json.loads(get(web, "/api/v1/targets")[1])["data"]["activeTargets"]
        if [target["health"] for target in found] != ["up"] * len(targets):
            raise NotYet(found)
        return True

    wait_for(are_all_scraped, "Prometheus to scrape both servers", 60, 0.1)
    [dashboard] = [item["data"]["rollcall.json"] for item in rendered("ConfigMap") if "rollcall.json" in item["data"]]
    queries = [target["expr"] for panel in json.loads(dashboard)["panels"] for target in panel["targets"]]
    assert [data(ask(node, name)) for name in ("a.silent", "a.barred")] == ["SERVFAIL", "REFUSED"]
    queries += [each for rule in RULES for each in re.findall(r"(?:rollcall|coredns)_\w+(?:\{.*?\})?", rule["expr"])]
    for query in queries:
        filled = query.replace("$job", "dns").replace("$__rate_interval", "1m")
        wait_for(lambda filled=filled: results(filled), filled, 40, 0.1)

    def meeting(alert):
        """Who meets an alert's condition, over seconds in place of minutes."""
        [rule] = [rule for rule in RULES if rule["alert"] == alert]
        for name in ("a.silent", "a.barred"):
            ask(node, f"{secrets.token_hex(4)}.{name}")
        return {each["metric"]["instance"] for each in results(re.sub(r"\[\d+m\]", "[5s]", rule["expr"])) or []}

    assert meeting("RollcallReloadFailed") == set()
    for process, corefile in ((server, server.corefile), (node, node.corefile)):
        corefile.write_text(". {\nfroward\n}")
        process.child.send_signal(signal.SIGUSR1)
    for alert in ("RollcallReloadFailed", "RollcallQueriesFail", "RollcallQueriesAreRefused"):
        wait_for(lambda alert=alert: meeting(alert) == set(targets), alert, 40, 0.1)
    wait_for(lambda: meeting("RollcallUpstreamTimesOut") == {targets[0]}, "timeouts", 40, 0.1)


def check_rules(folder, series, expectations):
    need("promtool")
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": expectations}
    (folder / "case.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [case]}))
    subprocess.run([find_program("promtool"), "test", "rules", folder / "case.yml"], check=True)


def test_every_alert_fires_on_a_bad_day_and_not_on_a_good_one(tmp_path):
    good_then_bad = {
        'coredns_build_info{version="rollcall-1"}': "1x61",
        'coredns_dns_responses_total{rcode="SERVFAIL"}': "0x30 60+60x30",
        'coredns_dns_responses_total{rcode="REFUSED"}': "0x30 60+60x30",
        "rollcall_forward_timeouts_total": "0x30 60+60x30",
        "coredns_reload_failed_total": "0x30 1+1x30",
        "rollcall_watch_age_seconds": "0x30 60+60x30",
        "rollcall_oversized_replies_total": "0x30 1+1x30",
        'rollcall_controller_state{state="active"}': "1x30 0x30",
        'rollcall_assist_state{state="active"}': "1x30 0x30",
        'rollcall_subscription_state{state="subscribed"}': "1x30 0x30",
        'rollcall_isolation_state{instance="a",state="on"}': "1x61",
        'rollcall_isolation_info{instance="a",rules="1"}': "1x30 stale",
        'rollcall_isolation_state{instance="b",state="off"}': "1x61",
        'rollcall_takes_pod_queries{instance="b"}': "0x30 1x30",
        'rollcall_rollout_state{set="a/db",state="stalled"}': "_x31 1x30",
    }
    firing = 'count(count by (alertname) (ALERTS{alertstate="firing"}))'
    good = {"expr": firing, "eval_time": "30m", "exp_samples": []}
    bad = {"expr": firing, "eval_time": "60m", "exp_samples": [{"labels": "{}", "value": len(RULES)}]}
    check_rules(tmp_path, good_then_bad, [good, bad])


def test_each_installation_of_assist_is_missed_on_its_own(tmp_path):
    series = {
        'rollcall_assist_state{namespace="well",state="active"}': "1x180",
        'rollcall_assist_state{namespace="well",state="standby"}': "1x180",
        'rollcall_assist_state{namespace="gone",state="active"}': "1x10 stale",
        'rollcall_assist_state{namespace="leaderless",state="standby"}': "1x180",
        'rollcall_assist_state{namespace="trial",state="active"}': "0x180",
        'rollcall_assist_state{namespace="trial",state="observing"}': "1x180",
    }
    firing = 'count by (namespace) (ALERTS{alertstate="firing"})'
    missed = [{"labels": f'{{namespace="{name}"}}', "value": 1} for name in ("gone", "leaderless")]
    check_rules(tmp_path, series, [{"expr": firing, "eval_time": "3h", "exp_samples": missed}])


@pytest.mark.parametrize(
    ("first", "second", "is_used", "alerts"),
    [
        (("on", "a"), ("on", "a"), 1, []),
        (("partial", "a"), ("on", None), 1, []),
        (("on", "a"), ("off", None), 0, []),
        (("on", "a"), ("off", None), 1, ["RollcallIsolationDiffers"]),
        (("on", "a"), ("observing", "a"), 1, ["RollcallIsolationDiffers"]),
        (("on", "a"), ("on", "b"), 1, ["RollcallIsolationDiffers"]),
        (("off", None), ("off", None), 1, ["RollcallIsolationEnded"]),
        (("off", "off"), ("off", "off"), 1, []),
        (("observing", "a"), ("observing", "a"), 1, []),
    ],
)
def test_isolation_alerts_after_an_isolating_server_is_replaced(tmp_path, first, second, is_used, alerts):
    series = {'rollcall_isolation_state{instance="old",state="on"}': "1x5 stale"}
    for instance, (state, rules), takes in [("first", first, 1), ("second", second, is_used)]:
        series[f'rollcall_isolation_state{{instance="{instance}",state="{state}"}}'] = "_x5 1x30"
        series[f'rollcall_takes_pod_queries{{instance="{instance}"}}'] = f"_x5 {takes}x30"
        if rules:
            series[f'rollcall_isolation_info{{instance="{instance}",rules="{rules}"}}'] = "_x5 1x30"
    expected = [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts]
    query = 'group by (alertname) (ALERTS{alertstate="firing"})'
    check_rules(tmp_path, series, [{"expr": query, "eval_time": "30m", "exp_samples": expected}])


@pytest.mark.parametrize(("version", "is_leak"), [("1.13.1", True), ("rollcall-1", False)])
def test_coredns_beside_a_server_that_isolates_alerts(tmp_path, version, is_leak):
    series = {
        'rollcall_isolation_state{instance="first",state="on"}': "1x30",
        'coredns_plugin_enabled{instance="second",name="kubernetes"}': "1x30",
        f'coredns_build_info{{instance="second",version="{version}"}}': "1x30",
    }
    query = 'count(ALERTS{alertname="RollcallIsolationDiffers",alertstate="firing"})'
    expected = [{"labels": "{}", "value": 1}] * is_leak
    check_rules(tmp_path, series, [{"expr": query, "eval_time": "30m", "exp_samples": expected}])


def check_instances(folder, series, alert, firing, at="30m"):
    """Every instance is a Rollcall, but for the one named coredns."""
    for instance in set(re.findall(r'instance="(\w+)"', "".join(series))):
        version = "1.13.1" if instance == "coredns" else "rollcall-1"
        series[f'coredns_build_info{{instance="{instance}",version="{version}"}}'] = "1x60"
    samples = [{"labels": f'{{alertname="{alert}",instance="{each}"}}', "value": 1} for each in firing]
    query = 'count by (alertname, instance) (ALERTS{alertstate="firing"})'
    check_rules(folder, series, [{"expr": query, "eval_time": at, "exp_samples": samples}])


@pytest.mark.parametrize(
    ("alert", "rcode"), [("RollcallQueriesFail", "SERVFAIL"), ("RollcallQueriesAreRefused", "REFUSED")]
)
def test_a_share_of_errors_alerts_if_it_is_large_and_lasts(tmp_path, alert, rcode):
    bad_and_good = {
        "flooded": ("0+8100x30", "0+1900x30"),
        "node": ("0+60x30", "0+940x30"),
        "well": ("0+400x30", "0+9600x30"),
        "idle": ("0+2x30", "0+2x30"),
        "blip": ("0x27 5000x3", "0+1000x30"),
        "recovered": ("0+8100x20 162000x10", "0+1900x30"),
        "coredns": ("0+8100x30", "0+1900x30"),
    }
    series = {}
    for instance, (bad, good) in bad_and_good.items():
        name = f'coredns_dns_responses_total{{instance="{instance}",server="dns://:53",zone=".",'
        series[name + f'plugin="forward",rcode="{rcode}"}}'] = bad
        series[name + 'plugin="cache",rcode="NXDOMAIN"}'] = good
    check_instances(tmp_path, series, alert, ["flooded", "node"])


def test_timeouts_alert_for_each_upstream_even_if_it_never_answered(tmp_path):
    series = {
        'rollcall_forward_timeouts_total{instance="dead",to="a"}': "0+10x30",
        'coredns_forward_requests_total{instance="dead",to="b"}': "0+10000x30",
        'rollcall_forward_timeouts_total{instance="lossy",to="a"}': "0+60x30",
        'coredns_forward_requests_total{instance="lossy",to="a"}': "0+940x30",
        'rollcall_forward_timeouts_total{instance="well",to="a"}': "0+40x30",
        'coredns_forward_requests_total{instance="well",to="a"}': "0+960x30",
        'rollcall_forward_timeouts_total{instance="idle",to="a"}': "0+1x30",
    }
    check_instances(tmp_path, series, "RollcallUpstreamTimesOut", ["dead", "lossy"])


def test_a_failed_reload_alerts_until_it_is_mended(tmp_path):
    counts = {"broken": "0+2x30", "signalled": "0x28 1x2", "mended": "0+2x10 20x20", "restarted": "9x25 0x5"}
    counts["coredns"] = counts["broken"]
    series = {f'coredns_reload_failed_total{{instance="{name}"}}': values for name, values in counts.items()}
    check_instances(tmp_path, series, "RollcallReloadFailed", ["broken", "signalled"])
