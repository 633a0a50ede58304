"""The directives that answer or reshape."""

import dns.exception
import dns.message
import dns.query
import pytest

from rig.objects import endpoint, endpoint_slice, make, service
from rig.processes import free_port
from support.monitoring import get
from support.server import CONFORMANCE, run, write_objects
from support.upstreams import SOA, ScriptedUpstream, address_for, reply_to

API = "api.shop.svc.cluster.local"
ZONE = """\
$TTL 300
@        SOA ns admin 1 60 60 60 20
         NS ns
ns       A 192.0.2.53
www      CNAME a.b
a.b      A 192.0.2.1
*.wild   TXT "any"
shop     CNAME api.shop.svc.cluster.local.
sub      NS ns.sub
ns.sub   A 192.0.2.54
"""


@pytest.fixture
def start(run_corefile):
    def start_with(*lines, cluster=""):
        block = f"kubernetes cluster.local {{\nmanifests {CONFORMANCE}/cluster.yaml {cluster}\n}}"
        return run_corefile("\n".join([". {", "bind 127.0.0.1", "errors", block, *lines, "}"]))

    return start_with


def test_the_longest_zone_picks_the_block(run_corefile):
    block = '{} {{\nimport local\ntemplate ANY ANY {{\nanswer "{{{{ .Name }}}} 5 TXT {}"\n}}\n}}\n'
    keys = {".": "root", "a.test": "a", "b.a.test, c.test": "b", "10.8.0.0/15": "cidr"}
    server = run_corefile("(local) {\nbind 127.0.0.1\n}\n" + "".join(block.format(*each) for each in keys.items()))
    names = ["x.test", "x.a.test", "x.b.a.test", "c.test", "1.1.9.10.in-addr.arpa", "1.1.10.10.in-addr.arpa"]
    assert [server.lookup(name, "TXT")[0].strip('"') for name in names] == ["root", "a", "b", "b", "cidr", "root"]


def test_rewrite(start):
    server = start(
        f"rewrite name exact.test {API}",
        "rewrite name suffix .shop.test .shop.svc.cluster.local answer auto",
        "rewrite name substring .raw.test .shop.svc.cluster.local",
        "rewrite continue ttl prefix db. 99-",
        "rewrite stop {\nname regex ^db\\.(.*)\\.test {1}.database.svc.cluster.local",
        "answer name (.*)\\.database.* db.{1}.test\n}",
        "rewrite type ANY A",
    )
    assert server.dig("Exact.test").section("ANSWER") == [["Exact.test.", "5", "IN", "A", "10.96.10.1"]]
    srv = server.dig("_https._tcp.api.shop.test", "SRV")
    assert (srv.data, srv.section("ADDITIONAL")[0][0]) == (["0 100 443 api.shop.test."], "api.shop.test.")
    assert server.dig("api.raw.test").section("ANSWER")[0][0] == API + "."
    assert server.dig("db.etcd.test").section("ANSWER") == [["db.etcd.test.", "99", "IN", "A", "10.244.1.20"]]
    assert server.dig(API, "ANY").data == ["10.96.10.1"]


def test_template(start):
    server = start(
        'template IN A ip.test {\nmatch "^ip-(?P<a>[0-9]+)-([0-9]+)[.]"',
        'answer "{{ .Name }} 60 {{.Class}} {{ .Type }} 10.0.{{ .Group.a }}.{{ index .Match 2 }}"',
        'authority "{{ .Zone }} 60 NS ns.{{ .Zone }}"\n}',
        f'template IN A alias.test {{\nanswer "{{{{ .Name }}}} 60 CNAME {API}"\n}}',
        'template ANY AAAA {\nrcode NOERROR\nederror 17 "no IPv6 here"\n}',
    )
    reply = server.dig("ip-1-2.ip.test")
    assert (reply.data, reply.section("AUTHORITY")[0][4]) == (["10.0.1.2"], "ns.ip.test.")
    assert server.lookup("other.ip.test") == server.lookup("ip-1-999.ip.test") == "SERVFAIL"
    assert server.dig("alias.test").data == [API + ".", "10.96.10.1"]
    assert server.lookup(API, "AAAA") == [] and "no IPv6 here" in server.dig(API, "AAAA").text


def test_hosts(start, tmp_path):
    path = tmp_path / "hosts"
    path.write_bytes(b"\xef\xbb\xbf192.0.2.1\tOne.test uno.test # first\r\nnonsense\r\n")
    server = start(f"hosts {path} test {{\n2001:db8::2 two.test\nttl 60\nreload 50ms\n}}")
    assert (server.dig("one.test").data, server.dig("two.test", "AAAA").ttls) == (["192.0.2.1"], [60])
    assert server.dig("-x", "192.0.2.1").data == ["one.test.", "uno.test."]
    assert (server.lookup("two.test"), server.lookup("three.test")) == ([], "SERVFAIL")
    assert f'{path}:2: "nonsense" is not an address' in server.log
    path.write_text("192.0.2.3 three.test\n")
    server.expect("three.test", ["192.0.2.3"])


def test_file(start, tmp_path):
    path = tmp_path / "db.test"
    path.write_text(ZONE)
    server = start(f"file {path} test {{\nreload 50ms\n}}")
    assert server.dig("www.test").data == ["a.b.test.", "192.0.2.1"]
    assert server.dig("shop.test").data == [API + ".", "10.96.10.1"]
    assert (server.lookup("b.test"), server.lookup("x.y.wild.test", "TXT")) == ([], ['"any"'])
    assert (server.dig("c.test").status, server.dig("c.test").ttls) == ("NXDOMAIN", [20])
    referral = server.dig("x.sub.test")
    assert ("aa" in referral.flags, referral.section("ADDITIONAL")[0][4]) == (False, "192.0.2.54")

    path.write_text(ZONE + "new.elsewhere. A 192.0.2.9\n")
    server.wait_for_log("new.elsewhere. is outside the zone test.")
    assert server.lookup("ns.test") == ["192.0.2.53"]
    path.write_text(ZONE + "new A 192.0.2.9\n")
    server.expect("new.test", ["192.0.2.9"])
    path.write_text(ZONE + "bad A nonsense\n")
    assert f"{path}:11: " in run("-conf", server.corefile).stderr


def test_zone_files_as_people_write_them(start, tmp_path):
    lines = ["$ttl 0", "zero A 192.0.2.2", "swapped IN 60 A 192.0.2.3", f'long TXT "{"x" * 400}"', "; café"]
    lines += ["glue.elsewhere. A 192.0.2.4", "$ORIGIN inner", "host A 192.0.2.5"]
    (tmp_path / "db").write_bytes((ZONE + "\n".join(lines)).replace("\n", "\r\n").encode("latin-1"))
    server = start(f"file {tmp_path}/db test")
    assert [
        server.dig(name).section("ANSWER")[0][1::3] for name in ("zero.test", "swapped.test", "host.inner.test")
    ] == [
        ["0", "192.0.2.2"],
        ["60", "192.0.2.3"],
        ["0", "192.0.2.5"],
    ]
    assert server.lookup("long.test", "TXT") == [f'"{"x" * 255}" "{"x" * 145}"']
    assert server.dig("zero.test").section("AUTHORITY") == [["test.", "300", "IN", "NS", "ns.test."]]


@pytest.mark.parametrize("record", ["SRV 0 0 80800 ns", "MX 65536 ns", "MX -1 ns", 'CAA 256 issue "a"'])
def test_numbers_that_do_not_fit_are_refused(tmp_path, record):
    (tmp_path / "db").write_text(f"{ZONE}bad {record}\n")
    (tmp_path / "Corefile").write_text(f"test:{free_port()} {{\nbind 127.0.0.1\nfile {tmp_path}/db\n}}")
    result = run("-conf", tmp_path / "Corefile", timeout=10)
    assert result.returncode != 0 and f"{tmp_path}/db:11: " in result.stderr


def test_file_reports_a_targets_failure_and_falls_through_empty_names(start, upstream, tmp_path):
    def script(query):
        code = {b"gone": "NXDOMAIN", b"broken": "SERVFAIL"}.get(query.question[0].name.labels[0])
        return reply_to(query, rcode=code, authority=[SOA]) if code else address_for(query, "192.0.2.8")

    (tmp_path / "db").write_text(ZONE + "gone CNAME gone.example.\nbroken CNAME broken.example.\n")
    server = start(f"file {tmp_path}/db test {{\nfallthrough\n}}", f"forward . {upstream(script).address}")
    assert [server.lookup(f"{name}.test") for name in ("gone", "broken", "b")] == [
        "NXDOMAIN",
        "SERVFAIL",
        ["192.0.2.8"],
    ]


def test_hosts_has_wildcards_and_outlives_its_file(start, tmp_path):
    path = tmp_path / "hosts"
    path.write_bytes(b"192.0.2.1 *.apps.test # caf\xe9\n192.0.2.2 own.apps.test\n")
    server = start(f"hosts {path} test {{\nreload 50ms\n}}")
    path.unlink()
    server.wait_for_log("No such file")
    names = ["a.apps.test", "own.apps.test", "apps.test"]
    assert [server.lookup(name) for name in names] == [["192.0.2.1"], ["192.0.2.2"], "SERVFAIL"]


def test_template_keeps_its_other_sections_after_an_alias(start):
    lines = [f'answer "{{{{ .Name }}}} IN 60 CNAME {API}"', 'authority "test. 60 NS ns.test."', "upstream"]
    server = start("template IN A test {", *lines, 'additional "ns.test. 60 A 192.0.2.53"', "}")
    reply = server.dig("a.test")
    assert reply.data == [API + ".", "10.96.10.1"] and "upstream has no effect" in server.log
    assert [reply.section(name)[0][4] for name in ("AUTHORITY", "ADDITIONAL")] == ["ns.test.", "192.0.2.53"]


def test_ds_goes_to_the_parents_block(run_corefile):
    block = "{} {{\nbind 127.0.0.1\ntemplate ANY ANY {{\nrcode {}\n}}\n}}\n"
    server = run_corefile(block.format("test", "NXDOMAIN") + block.format("child.test", "REFUSED"))
    assert [server.lookup("child.test", kind) for kind in ("DS", "A")] == ["NXDOMAIN", "REFUSED"]


def test_health_and_reload_may_be_repeated(start):
    ports = [free_port(), free_port()]
    server = start(*(f"health 127.0.0.1:{port}" for port in ports), "reload 30s 0s", "reload 30s 0s")
    assert get(ports[1], "/health") == (200, "OK") and "a later line's address replaces this one" in server.log


def test_acl_sees_the_rewritten_name(start):
    server = start(f"rewrite name exact side.door {API}", "acl shop.svc.cluster.local {\nblock\n}")
    assert server.lookup("side.door") == "REFUSED"


def test_the_zones_ns_is_the_dns_service_even_in_a_hidden_namespace(start, tmp_path):
    own = endpoint_slice("system", "dns", [endpoint("127.0.0.1")])
    path = write_objects(tmp_path / "dns.json", service("system", "dns", "10.96.0.53"), own)
    server = start(cluster=f"{path}\nnamespaces shop")
    assert server.lookup("cluster.local", "NS") == ["dns.system.svc.cluster.local."]


def test_acl(start):
    server = start("acl {\nallow net 127.0.0.2\nblock type A\nfilter type AAAA net 127.0.0.0/8\ndrop type MX\n}")
    assert (server.lookup(API), server.lookup(API, "AAAA")) == ("REFUSED", [])
    assert server.dig(API, "-b", "127.0.0.2").data == ["10.96.10.1"]
    with pytest.raises(dns.exception.Timeout):
        dns.query.udp(dns.message.make_query(API, "MX"), "127.0.0.1", 0.3, server.port)


def test_bufsize_lowers_the_limit(start):
    records = "\n".join(f"10.0.0.{i} big.test" for i in range(60))
    server = start("bufsize 600", f"hosts /dev/null {{\n{records}\n}}")
    assert len(server.dig("big.test", "+ignore").data) == (600 - 26 - 11) // 16


def test_autopath_and_external_names(start, tmp_path, cleanup):
    def script(query):
        known = str(query.question[0].name) == "www.example."
        return address_for(query) if known else reply_to(query, rcode="NXDOMAIN", authority=[SOA])

    pod = make("Pod", "shop", "client", spec={"containers": []}, status={"phase": "Running", "podIP": "127.0.0.7"})
    pod["metadata"]["uid"] = "1"
    alias = make("Service", "shop", "outside", spec={"type": "ExternalName", "externalName": "www.example"})
    path = write_objects(tmp_path / "more.json", pod, alias)
    upstream = cleanup.enter_context(ScriptedUpstream(script))
    server = start("autopath @kubernetes", f"forward . {upstream.address}", cluster=f"{path}\npods verified")

    def from_pod(name):
        return server.dig(f"{name}.shop.svc.cluster.local", "-b", "127.0.0.7")

    assert from_pod("www.example").data == from_pod("outside").data == ["www.example.", "192.0.2.1"]
    assert from_pod("etcd.database").data == ["etcd.database.svc.cluster.local.", "10.244.1.20"]
    assert from_pod("nothing").section("AUTHORITY")[0][0] == "cluster.local."
    assert server.lookup("www.example.shop.svc.cluster.local") == "NXDOMAIN"


@pytest.mark.parametrize("line", ["file {} test", "forward . {}"])
def test_validate_warns_of_a_missing_file(tmp_path, line):
    (tmp_path / "Corefile").write_text(f". {{\n{line.format(tmp_path / 'absent')}\n}}")
    result = run("-conf", tmp_path / "Corefile", "-validate")
    assert result.returncode == 0 and "Corefile:2" in result.stdout + result.stderr
    assert "absent" in result.stdout + result.stderr


def test_a_reload_prints_the_line_that_tools_wait_for(start):
    server = start("reload")
    server.reload("errors", "log")
    server.wait_for_log("[INFO] Reloading complete")


def test_hosts_without_reverse_records(start, tmp_path):
    path = tmp_path / "hosts"
    path.write_text("192.0.2.1 a.test\n")
    usual = start(f"hosts {path} {{\nfallthrough\n}}")
    assert usual.lookup("1.2.0.192.in-addr.arpa", "PTR") == ["a.test."]
    server = start(f"hosts {path} {{\nno_reverse\nfallthrough\n}}")
    assert server.lookup("a.test") == ["192.0.2.1"]
    assert server.lookup("1.2.0.192.in-addr.arpa", "PTR") == "SERVFAIL"


def test_endpoint_pod_names(run_corefile, tmp_path):
    member = {"addresses": ["10.1.0.1"], "targetRef": {"kind": "Pod", "namespace": "shop", "name": "web-abc"}}
    objects = write_objects(
        tmp_path / "objects.json", service("shop", "web", "None"), endpoint_slice("shop", "web", [member])
    )
    for option, label, other in (("", "10-1-0-1", "web-abc"), ("endpoint_pod_names", "web-abc", "10-1-0-1")):
        server = run_corefile(
            f". {{\nbind 127.0.0.1\nkubernetes cluster.local {{\nmanifests {objects}\n{option}\n}}\n}}"
        )
        assert server.lookup(f"{label}.web.shop.svc.cluster.local") == ["10.1.0.1"]
        assert server.lookup(f"{other}.web.shop.svc.cluster.local") == "NXDOMAIN"
