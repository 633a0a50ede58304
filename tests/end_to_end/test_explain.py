"""rollcall explain: search lists, Corefiles and standard input."""

import json

import pytest

from rig.objects import endpoint, endpoint_slice, make, namespace, service, stateful_set
from rig.processes import free_port, wait_for
from support.server import ROLLCALL, has_records, run, write_objects

DATABASE = [service("", "db", selector={"app": "db"}), stateful_set("", "db", 2)]


def explain(name, *options, objects=DATABASE):
    text = "\n".join(map(json.dumps, objects))
    result = run("explain", name, "--manifests", "-", "-n", "data", "--json", *options, stdin=text)
    return result.returncode, json.loads(result.stdout)


def test_an_outside_name_walks_the_search_list():
    code, report = explain("www.example.com")
    suffixes = [".data.svc.cluster.local", ".svc.cluster.local", ".cluster.local", ""]
    assert [step["name"] for step in report["search"]] == [f"www.example.com{suffix}" for suffix in suffixes]
    assert [step["outcome"] for step in report["search"]] == ["NXDOMAIN"] * 3 + ["forwarded"]
    assert (code, report["fault"], report["resolves"], report["queries"]) == (0, None, None, 8)
    assert explain("www.example.com.")[1]["queries"] == 2


@pytest.mark.parametrize("name", ["kafka-0.kafka-headless", "kafka-0.kafka", "api.my-team"])
def test_a_name_that_no_public_domain_could_have_is_not_called_external(name):
    code, report = explain(name)
    assert code == 1 and report["fault"]["code"] in ("missing-service", "wrong-namespace")
    assert explain("web-1.fr")[0] == explain("web-1.com")[0] == explain("a.xn--p1ai")[0] == 0


@pytest.mark.parametrize(
    ("spec", "name", "steps", "fault"),
    [
        ({}, "db-0.db.data", 2, None),
        ({"dnsConfig": {"options": [{"name": "ndots", "value": "1"}]}}, "db-0.db", 2, None),
        ({"hostNetwork": True}, "db-0.db", 0, "dns-policy"),
        ({"dnsPolicy": "None", "dnsConfig": {"nameservers": ["10.96.0.10"]}}, "db-0.db", 1, "not-searched"),
    ],
)
def test_it_asks_as_a_given_pod_would(spec, name, steps, fault):
    pod = make("Pod", "", "client", spec=spec | {"containers": [{"name": "a", "image": "a"}]})
    report = explain(name, "--from=client", objects=[*DATABASE, pod])[1]
    assert (len(report["search"]), report["fault"] and report["fault"]["code"]) == (steps, fault)


def test_a_corefile_says_who_answers_and_its_rewrite_is_not_stale(run_corefile, tmp_path):
    path = write_objects(tmp_path / "db.json", service("data", "db", "10.96.0.7"))
    rewrite = "rewrite name old.data.svc.cluster.local db.data.svc.cluster.local"
    cluster = f"kubernetes cluster.local {{\nmanifests {path}\n}}"
    office = "office {\nbind 127.0.0.1\nhosts {\n192.0.2.7 a.office\n}\n}"
    server = run_corefile(f". {{\nbind 127.0.0.1\n{rewrite}\n{cluster}\n}}\n{office}")

    def ask(name, *options):
        return run("explain", name, "-n", "data", "--manifests", path, f"--server=127.0.0.1:{server.port}", *options)

    assert "pass --corefile" in ask("old").stdout
    result = ask("old", "--corefile", server.corefile)
    assert (
        result.returncode == 0 and "rewritten to db.data.svc.cluster.local\n  answered by kubernetes" in result.stdout
    )
    shown = ask("a.office", "--corefile", server.corefile).stdout
    assert f"answered by hosts in the block at {server.corefile}:8 (office)" in shown and "agrees: A 192.0.2.7" in shown


def labelled(item):
    item["metadata"].setdefault("labels", {})["dns"] = "on"
    return item


SCOPED = [
    labelled(namespace("data")),
    namespace("other"),
    labelled(service("data", "shown", "10.96.0.7")),
    service("data", "plain", "10.96.0.8"),
    labelled(service("other", "far", "10.96.0.9")),
    labelled(service("data", "manual")),
    endpoint_slice("data", "manual", [endpoint("10.1.0.1", "a")]),
    service("data", "db", selector={"app": "db"}),
    stateful_set("data", "db", 1),
]


@pytest.mark.parametrize(
    ("option", "served", "denied", "cause"),
    [
        ("labels dns=on", "shown.data.svc", "plain.data.svc", "`labels dns=on` leaves out Service data/plain"),
        ("labels dns=on", "far.other.svc", "a.manual.data.svc", "leaves out EndpointSlice data/manual"),
        ("namespace_labels dns=on", "plain.data.svc", "far.other.svc", "`namespace_labels dns=on` leaves out"),
        ("namespaces data", "plain.data.svc", "far.other.svc", "`namespaces` leaves out other"),
        ("noendpoints", "plain.data.svc", "db-0.db.data.svc", "`noendpoints`"),
        ("ignore empty_service", "a.manual.data.svc", "plain.data.svc", "`ignore empty_service`"),
        ("pods verified", "127-1-0-1.data.pod", "10-9-9-9.data.pod", "`pods` option"),
    ],
)
def test_a_corefiles_selectors_and_options_apply(run_corefile, tmp_path, option, served, denied, cause):
    path = write_objects(tmp_path / "all.json", *SCOPED)
    other = f"other.test {{\nbind 127.0.0.1\nkubernetes other.test {{\nmanifests {path}\n}}\n}}"
    cluster = f"kubernetes cluster.local {{\nmanifests {path}\npod_startup 0s\n{option}\n}}"
    server = run_corefile(f". {{\nbind 127.0.0.1\n{cluster}\n}}\n{other}")
    server.expect("db-0.db.data.svc.other.test", ["127.1.0.1"])
    options = ("--corefile", server.corefile, f"--server=127.0.0.1:{server.port}")
    wait_for(lambda: has_records(server.lookup(f"{served}.cluster.local")), served)
    assert explain(f"{served}.cluster.local.", *options, objects=SCOPED)[0] == 0
    code, report = explain(f"{denied}.cluster.local.", *options, objects=SCOPED)
    assert (code, report["answer"], report["servers"][0]["verdict"]) == (1, ["NXDOMAIN"], "agrees")
    assert cause in report["fault"]["cause"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("db-0.db.svc.cluster.local", "db-0.db.data"),
        ("db.svc.cluster.local", "db.data"),
        ("db-0.db.svc", "db-0.db.data"),
        ("_db._tcp.db.svc.cluster.local.", "_db._tcp.db.data"),
        ("far", "far.other"),
        ("a.far", "a.far.other"),
    ],
)
def test_a_name_without_its_namespace(name, meant):
    code, report = explain(name, objects=[*DATABASE, service("other", "far")])
    assert (code, report["answer"]) == (1, ["NXDOMAIN"])
    assert report["fault"]["fix"].startswith(f"ask for {meant}.svc.cluster.local")


@pytest.mark.parametrize("name", ["db-0.db:3306", "db-0.db.data.svc.cluster.local:3306", "mysql://a:b@db-0.db:1/c"])
def test_a_port_is_no_part_of_the_name(name):
    code, report = explain(name)
    assert (code, report["name"], report["answer"]) == (0, "db-0.db.data.svc.cluster.local", ["A 127.1.0.1"])


def test_an_alias_stands_although_no_upstream_is_asked():
    alias = make("Service", "", "mail", spec={"type": "ExternalName", "externalName": "mail.example.com"})
    code, report = explain("mail", objects=[alias])
    assert (code, report["answer"]) == (0, ["CNAME mail.example.com."])


def test_a_leaders_service_is_never_to_be_widened():
    objects = [service("", "db", "10.96.0.7"), DATABASE[1]]
    code, report = explain("db", objects=objects)
    assert code == 0 and "error" not in [each["severity"] for each in report["findings"]]
    assert explain("db-0.db", objects=objects)[1]["fault"]["fix"].startswith("leave this Service as it is")


def test_a_selector_is_advised_only_lasting_labels_and_a_kruise_set_has_names():
    report = explain("db-0.db", objects=[service("", "db", selector={"app": "other"}), DATABASE[1]])[1]
    assert report["fault"]["fix"].endswith(": app=db")
    assert explain("db-1.db", objects=[DATABASE[0], DATABASE[1] | {"apiVersion": "apps.kruise.io/v1beta1"}])[0] == 0


def test_serve_reads_standard_input_into_a_namespace(launch, tmp_path):
    path, port = write_objects(tmp_path / "db.json", *DATABASE), free_port()
    command = f'exec "$0" serve --manifests - -n data --listen 127.0.0.1:{port} < <(cat "$1")'
    launch(["bash", "-c", command, ROLLCALL, path], port).expect("db-0.db.data.svc.cluster.local", ["127.1.0.1"])


@pytest.mark.parametrize(
    ("option", "name", "resolves", "fault"),
    [
        ("watch_namespaces data", "plain.data.svc.cluster.local.", True, None),
        ("watch_namespaces data", "far.other.svc.cluster.local.", None, None),
        ("multicluster clusterset.local", "plain.data.svc.clusterset.local.", False, "unknown"),
    ],
)
def test_it_gives_no_answer_for_what_it_cannot_know(tmp_path, option, name, resolves, fault):
    corefile = tmp_path / "Corefile"
    corefile.write_text(f". {{\nkubernetes cluster.local clusterset.local {{\n{option}\n}}\nforward . 127.0.0.1:1\n}}")
    report = explain(name, "--corefile", corefile, objects=SCOPED)[1]
    assert (report["resolves"], report["fault"] and report["fault"]["code"]) == (resolves, fault)
    assert bool(report["answer"]) == bool(resolves)


def test_the_simulation_waits_for_pods_that_start_long_after_each_other():
    slow = [DATABASE[0], stateful_set("", "db", 3, minReadySeconds=120)]
    assert explain("db-2.db", objects=slow)[1]["resolves"] is True
