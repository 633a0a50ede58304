"""rollcall explain: search lists, Corefiles and standard input."""

import json

import pytest

from rig.objects import make, service, stateful_set
from rig.processes import free_port
from support.server import ROLLCALL, run, write_objects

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

    assert "give --corefile" in ask("old").stdout
    result = ask("old", "--corefile", server.corefile)
    assert (
        result.returncode == 0 and "rewritten to db.data.svc.cluster.local\n  answered by kubernetes" in result.stdout
    )
    shown = ask("a.office", "--corefile", server.corefile).stdout
    assert f"answered by hosts in the block at {server.corefile}:8 (office)" in shown and "agrees: A 192.0.2.7" in shown


def test_a_selector_is_advised_only_lasting_labels_and_a_kruise_set_has_names():
    report = explain("db-0.db", objects=[service("", "db", selector={"app": "other"}), DATABASE[1]])[1]
    assert report["fault"]["fix"].endswith(": app=db")
    assert explain("db-1.db", objects=[DATABASE[0], DATABASE[1] | {"apiVersion": "apps.kruise.io/v1beta1"}])[0] == 0


def test_serve_reads_standard_input_into_a_namespace(launch, tmp_path):
    path, port = write_objects(tmp_path / "db.json", *DATABASE), free_port()
    command = f'exec "$0" serve --manifests - -n data --listen 127.0.0.1:{port} < <(cat "$1")'
    launch(["bash", "-c", command, ROLLCALL, path], port).expect("db-0.db.data.svc.cluster.local", ["127.1.0.1"])
