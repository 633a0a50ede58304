"""`rollcall compare`: where its questions come from, and when it cannot tell."""

import json
import subprocess

import pytest

from rig.objects import service
from support.large_replies import WAYS_TO_CUT, cut_addresses
from support.server import ROLLCALL, SANITIZED, run, write_objects
from support.upstreams import SOA, address_for, reply_to


def log_of(*names):
    return "".join(f'[INFO] 10.0.0.1:5 - 1 "A IN {name}. udp 30 false 512" NOERROR qr,rd 30 0.1s\n' for name in names)


@pytest.fixture
def manifests(tmp_path):
    return write_objects(tmp_path / "cluster.json", service("shop", "api", "10.96.0.7"))


@pytest.fixture
def start(run_corefile, manifests):
    def start(lines=""):
        cluster = f"kubernetes cluster.local in-addr.arpa {{\nmanifests {manifests}\nttl 0\n}}"
        cluster += "\ntemplate ANY ANY test office example {\nrcode NXDOMAIN\n}" * (not lines)
        server = run_corefile(f". {{\nbind 127.0.0.1\n{cluster}\n{lines}\n}}")
        server.address = f"127.0.0.1:{server.port}"
        return server

    return start


@pytest.fixture
def compare(manifests):
    return lambda old, new, *more, **options: run(
        "compare", old.address, new.address, "--manifests", manifests, "--rate=0", *more, **options
    )


@pytest.fixture
def scripted(upstream):
    """A server that has no names but the Service's, and those under `example`, for which it runs the script."""

    def start(script):
        def answer(query):
            if str(query.question[0].name) == "api.shop.svc.cluster.local.":
                return address_for(query)
            is_scripted = str(query.question[0].name).endswith("example.")
            return script(query) if is_scripted else reply_to(query, rcode="NXDOMAIN")

        return upstream(answer)

    return start


@pytest.mark.parametrize(("rcode", "code"), [("SERVFAIL", 1), ("NOTIMP", 1), ("REFUSED", 0)])
def test_two_failures_are_inconclusive_and_two_refusals_are_the_same(compare, scripted, rcode, code):
    servers = [scripted(lambda query: reply_to(query, rcode=rcode)) for _ in range(2)]
    result = compare(*servers, "--log=-", stdin=log_of("a.example"))
    assert result.returncode == code and result.stdout.endswith("inconclusive: 1\n" * code + "unexplained: 0\n")
    assert (f"a.example. A (inconclusive)\n  old: {rcode}\n" in result.stdout) == bool(code)


@pytest.mark.parametrize(
    ("names", "code", "complaint"),
    [
        (["web"], 1, "neither server knows any of the Services, such as web.shop.svc.cluster.local"),
        (["web", "api"], 0, "warning: neither server knows 1 of the 2 Services, such as web.shop"),
    ],
)
def test_agreeing_on_unknown_services_proves_nothing(start, tmp_path, names, code, complaint):
    addresses = {"api": "10.96.0.7", "web": "10.96.0.8"}
    path = write_objects(tmp_path / "other.json", *(service("shop", name, addresses[name]) for name in names))
    result = run("compare", start().address, start().address, "--manifests", path, "--json")
    assert (result.returncode, json.loads(result.stdout)["known_services"]) == (code, len(names) - 1)
    assert complaint in result.stderr


@pytest.mark.parametrize("way", WAYS_TO_CUT)
def test_two_cut_replies_are_inconclusive(compare, scripted, way):
    servers = [scripted(lambda query: cut_addresses(query, way)) for _ in range(2)]
    result = compare(*servers, "--log=-", "--json", stdin=log_of("a.example"))
    assert result.returncode == 1
    assert [each["old"] for each in json.loads(result.stdout)["inconclusive"]] == [
        ["NOERROR, but too large even for TCP"]
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_log_may_have_long_lines_repeats_and_no_last_newline(compare, scripted, tmp_path, encoding):
    text = "x" * 200_000 + "\n" + log_of("a.example") * 3000 + log_of("b.example").strip()
    (tmp_path / "log").write_text(text, encoding, newline="\r\n")
    servers = [scripted(reply_to) for _ in range(2)]
    assert compare(*servers, "--log", tmp_path / "log").returncode == 0
    assert [servers[0].count(name) for name in ("a.example.", "b.example.")] == [1, 1]


def test_a_log_may_be_json(compare, scripted, run_corefile):
    logging = run_corefile(". {\nbind 127.0.0.1\nlog . {>id}\n}", env={"ROLLCALL_LOG_FORMAT": "json"})
    names = ['a\\001\\"b.example.', "c.example."]
    for name in names:
        logging.lookup(name)
    logging.wait_for_log('"qname"', 2)
    text = "".join(f"[pod/dns/dns] {line}\n" for line in logging.log.splitlines()) + log_of("d.example")
    servers = [scripted(reply_to) for _ in range(2)]
    assert compare(*servers, "--log=-", stdin=text).returncode == 0
    assert [servers[0].count(name) for name in [*names, "d.example."]] == [1, 1, 1]


def test_a_long_log_with_many_differences_takes_little_memory(start, manifests, tmp_path, cleanup):
    servers = [start(f"template IN A test {{\nrcode {rcode}\n}}") for rcode in ("NOERROR", "NXDOMAIN")]
    report = cleanup.enter_context((tmp_path / "report").open("w+"))
    command = [ROLLCALL, "compare", *(each.address for each in servers), "--manifests", manifests, "--rate=0", "--json"]
    child = cleanup.enter_context(subprocess.Popen([*command, "--log=-"], stdin=subprocess.PIPE, stdout=report))
    cleanup.callback(child.kill)
    child.stdin.write(log_of(*(f"n{i}.test" for i in range(25_000))).encode())
    filler = (log_of("n0.test").strip().ljust(1023) + "\n").encode() * 1024
    for _ in range(300):
        child.stdin.write(filler)
    with open(f"/proc/{child.pid}/status") as status:
        assert SANITIZED or int(status.read().split("VmHWM:")[1].split()[0]) < 80 << 10
    child.stdin.close()
    assert child.wait(120) == 1
    result = json.loads((tmp_path / "report").read_text())
    assert result["unexplained_count"] == 25_000 and 1000 < len(result["unexplained"]) < 25_000


@pytest.mark.parametrize(
    ("lines", "name", "kind"),
    [
        ("hosts {\n192.0.2.7 printer.office\nttl 1\nfallthrough\n}", "printer.office.", "A"),
        ("root ROOT\nhosts more {\nttl 1\nfallthrough\n}", "7.2.0.192.in-addr.arpa.", "PTR"),
        ("file ROOT/zone example", "mail.example.", "MX"),
        ("file ROOT/zone example", "no-such-host.lab.example.", "TXT"),
        ("rewrite name shop.test api.shop.svc.cluster.local", "shop.test.", "A"),
        ("rewrite name suffix .old.test .svc.cluster.local answer auto", "api.shop.old.test.", "A"),
        ("rewrite name substring .store. .shop.", "api.store.svc.cluster.local.", "A"),
        (
            "rewrite stop {\nname regex ^(?:www|web)[0-9]{2}\\.(\\w+)-(.*)\\.test\\.$ {2}.{1}.svc.cluster.local\n}",
            "www11.shop-api.test.",
            "A",
        ),
        ("rewrite name regex (.*)\\.apps\\.test api.shop.svc.cluster.local", "a.apps.test.", "A"),
        ("forward example STUB", "example.", "SOA"),
        ("}\nexample {\nbind 127.0.0.1\nforward . STUB", "example.", "SOA"),
    ],
)
def test_a_corefile_gives_the_names_that_it_makes(compare, start, scripted, tmp_path, lines, name, kind):
    (tmp_path / "more").write_text("192.0.2.7 printer.office # upstairs\n")
    (tmp_path / "zone").write_text("$TTL 0\n@ SOA ns admin 1 1 1 1 0\nmail MX 1 mx\n$INCLUDE lab\n")
    (tmp_path / "lab").write_text("*.lab TXT here\n")
    stub = scripted(lambda query: reply_to(query, *[SOA.replace(" 60 ", " 0 ", 1)] * (query.question[0].rdtype == 6)))
    old = start(lines.replace("ROOT", str(tmp_path)).replace("STUB", stub.address))
    report = json.loads(compare(old, start(), "--corefile", old.corefile, "--json").stdout)
    assert (name, kind) in [(each["name"], each["type"]) for each in report["unexplained"]]


def test_a_configured_name_does_not_pass_for_rotating(compare, start):
    servers = [start(f"hosts {{\n192.0.2.1 db.test\n192.0.2.{n} db.test\nttl 1\nfallthrough\n}}") for n in (2, 66)]
    report = json.loads(compare(*servers, "--corefile", servers[0].corefile, "--json").stdout)
    assert "db.test." in [each["name"] for each in report["unexplained"]] and report["rotating_names"] == []
    assert json.loads(compare(*servers, "--log=-", "--json", stdin=log_of("db.test")).stdout)["rotating_names"] == [
        "db.test."
    ]


def test_a_corefile_gives_external_names_and_warns_of_templates(compare, start):
    answer = 'template IN A api.shop.outside.test {\nanswer "{{ .Name }} 0 IN A 192.0.2.1"\n}'
    old, new = start(f"k8s_external outside.test\n{answer}"), start("k8s_external outside.test {\nttl 0\n}")
    result = compare(old, new, "--corefile", old.corefile, "--json")
    assert [each["name"] for each in json.loads(result.stdout)["unexplained"]] == ["api.shop.outside.test."]
    assert "a template's names are not asked" in result.stderr


def test_a_corefile_may_be_one_that_only_coredns_runs_but_its_files_must_be_there(compare, start, tmp_path):
    servers = [start("rewrite name suffix .old.test .svc.cluster.local") for _ in range(2)]
    corefile = tmp_path / "Corefile"
    corefile.write_text(". {\nroute53 x\nrewrite name suffix .old.test .svc.cluster.local\nrewrite name regex a^b c\n}")
    result = compare(*servers, "--corefile", corefile)
    assert result.returncode == 0 and "Corefile:4: cannot make up a name" in result.stderr
    corefile.write_text(f". {{\nhosts {tmp_path}/absent\n}}")
    result = compare(*servers, "--corefile", corefile)
    assert result.returncode == 2 and "absent: cannot read" in result.stderr


def test_the_corefile_can_come_from_standard_input(start, compare):
    old, new = start("hosts {\n192.0.2.1 printer.office\nttl 1\nfallthrough\n}"), start()
    result = compare(old, new, "--corefile", "-", stdin=old.corefile.read_text())
    assert result.returncode == 1 and "printer.office. A" in result.stdout
    for options, message in [
        (["-"], "does kubectl exec have -i?"),
        (["absent"], "--corefile -"),
        (["-", "--log=-"], "only one of"),
    ]:
        result = compare(old, new, "--corefile", *options)
        assert result.returncode == 2 and message in result.stderr
