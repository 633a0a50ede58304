"""Serving files, and following their edits."""

import json

import pytest

from rig.objects import endpoint, endpoint_slice, make, service, stateful_set
from rig.processes import wait_for
from support.server import run, write_objects

WEB = "web.shop.svc.cluster.local"
YAML = """\
# Café
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  clusterIP: 10.96.0.7
  ports:
    - port: 80
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "manifests").mkdir()
    return tmp_path / "manifests"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_encodings(serve, folder, encoding, line_end):
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    (folder / "web.YML").write_bytes((mark + YAML.replace("\n", line_end)).encode(encoding))
    assert serve("--manifests", folder).dig(WEB).data == ["10.96.0.7"]


def test_readiness_follows_edits_in_place_and_by_rename(serve, folder):
    def objects(ready):
        members = [endpoint("10.1.0.1", "db-0"), endpoint("10.1.0.2", "db-1", ready)]
        return service("data", "db"), endpoint_slice("data", "db", members)

    path = write_objects(folder / "db.json", *objects(False))
    server = serve("--manifests", folder)
    assert server.dig("db-1.db.data.svc.cluster.local").status == "NXDOMAIN"
    write_objects(path, *objects(True))
    server.expect("db.data.svc.cluster.local", ["10.1.0.1", "10.1.0.2"])
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects(False)}))
    server.expect("db-1.db.data.svc.cluster.local", "NXDOMAIN")
    path.unlink()
    server.expect("data.svc.cluster.local", "NXDOMAIN")


def test_config_map_link_swap(serve, folder):
    def publish(version, address):
        (folder / version).mkdir()
        (folder / version / "web.yaml").write_text(YAML.replace("10.96.0.7", address))
        (folder / "..draft").symlink_to(version)
        (folder / "..draft").rename(folder / "..data")

    publish("..1", "10.96.0.1")
    (folder / "web.yaml").symlink_to("..data/web.yaml")
    (folder / "loop").symlink_to(folder)
    server = serve("--manifests", folder)
    assert server.lookup(WEB) == ["10.96.0.1"]
    publish("..2", "10.96.0.2")
    server.expect(WEB, ["10.96.0.2"])


def test_a_bad_file_is_fatal_at_start(folder):
    (folder / "web.yaml").write_text(YAML.replace("80", "http"))
    result = run("serve", "--manifests", folder)
    assert result.returncode == 2
    assert f'{folder}/web.yaml:8: spec.ports[0].port: expected a port from 1 to 65535, found "http"' in result.stderr


def test_a_bad_edit_keeps_the_last_good_state(serve, folder):
    (folder / "web.yaml").write_text(YAML)
    other = write_objects(folder / "other.json", service("shop", "other", "10.96.0.8"))
    server = serve("--manifests", folder)
    (folder / "web.yaml").write_text(YAML + "\t- port: 81\n")
    server.wait_for_log("web.yaml:9: YAML is indented with spaces, not tabs")

    # Other files' edits apply, but nothing is deleted: it may have been moved into the bad file.
    write_objects(other, service("shop", "new", "10.96.0.9"))
    server.expect("new.shop.svc.cluster.local", ["10.96.0.9"])
    assert (server.lookup(WEB), server.lookup("other.shop.svc.cluster.local")) == (["10.96.0.7"], ["10.96.0.8"])
    (folder / "web.yaml").write_text(YAML)
    server.expect("other.shop.svc.cluster.local", "NXDOMAIN")


def test_an_edit_that_misspells_a_field_is_refused(serve, folder):
    path = write_objects(folder / "db.json", service("n", "db", selector={"app": "db"}), stateful_set("n", "db", 2))
    server = serve("--manifests", folder)
    before = wait_for(lambda: len(found := server.lookup("db.n.svc.cluster.local")) == 2 and found)
    path.write_text(path.read_text().replace('"replicas"', '"replcas"'))
    server.wait_for_log('did you mean "replicas"? (keeping the last good state)')
    assert server.lookup("db.n.svc.cluster.local") == before


def test_allocated_addresses_survive_edits_and_restarts(serve, folder):
    path = write_objects(folder / "a.json", service("shop", "web", "", ipFamilyPolicy="PreferDualStack"))
    server = serve("--manifests", folder)
    [v4], [v6] = server.lookup(WEB), server.lookup(WEB, "AAAA")
    assert v6.startswith("fd00:96::")
    assert server.dig("-x", v4).data == [WEB + "."]
    write_objects(path, service("shop", "aaa", ""), service("shop", "web", ""))
    server.expect(WEB, [], "AAAA")
    assert server.lookup(WEB) == serve("--manifests", folder).lookup(WEB) == [v4]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["serve", "--manifests", "/no/such"], "/no/such: cannot read: No such file"),
        (["serve"], "no cluster to watch"),
        (["serve", "--manifests", ".", "--listen", "here"], '--listen: "here" is not an address'),
        (["serve", "--manifests", ".", "--zone", "a..b"], '--zone: "a..b" is not a domain name'),
        (["serve", "--workers", "0"], "--workers"),
        (["-conf"], '"-conf" needs a value'),
        (["-bogus"], 'unknown flag "-bogus"'),
        (["bogus"], "bogus"),
    ],
)
def test_bad_usage(arguments, complaint):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_endpoints_count_for_a_service_without_a_selector(serve, folder):
    subset = {
        "addresses": [{"ip": "192.0.2.1", "hostname": "one"}, {"ip": "2001:db8::1"}],
        "notReadyAddresses": [{"ip": "192.0.2.2"}],
        "ports": [{"name": "db", "port": 5432}],
    }
    items = [make("Endpoints", "shop", name, subsets=[subset]) for name in ("legacy", "selecting")]
    items += [service("shop", "legacy"), service("shop", "selecting", selector={"app": "a"})]
    server = serve("--manifests", write_objects(folder / "all.json", *items))
    name = "legacy.shop.svc.cluster.local"
    assert server.lookup(name) == server.lookup(f"one.{name}") == ["192.0.2.1"]
    assert server.lookup(name, "AAAA") == ["2001:db8::1"]
    assert f"0 50 5432 one.{name}." in server.lookup(f"_db._tcp.{name}", "SRV")
    assert server.lookup("selecting.shop.svc.cluster.local") == "NXDOMAIN"
    assert "has a selector, so these Endpoints are not used" in server.log

    subset["addresses"][0]["ip"] = "192.0.2"
    result = run("check", write_objects(folder / "all.json", *items))
    assert result.returncode == 1 and "subsets[0].addresses[0].ip" in result.stdout


def test_a_misspelt_kind_is_named(serve, folder):
    (folder / "web.yaml").write_text(YAML.replace("Service", "Servce"))
    (folder / "node.yaml").write_text(YAML.replace("Service", "Node"))
    server = serve("--manifests", folder)
    assert 'web.yaml:3: the kind "Servce" is passed over; did you mean Service?' in server.log
    assert "node.yaml" not in server.log
