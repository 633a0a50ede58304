"""`prometheus { tls FILE }`, with curl."""

import signal
import subprocess

import pytest

from rig.processes import free_port, wait_for
from support.certificates import identity
from support.needs import need
from support.server import run

# Of "secret" and of "other".
HASHES = [
    "$2b$04$azBQWvtqZg3oXKwpAJOl4eNwujQnDPhTgrUq6ZQqbxrkJ.cKKrkua",
    "$2y$04$elmb1Qie3PXuCjqXNTlmdu2p/MrB5Peo6mSENNev/ZQAQOJXvSxL6",
]
TLS = "tls_server_config:\n  cert_file: ours/tls.crt\n  key_file: ours/tls.key\n"


@pytest.fixture
def protect(run_corefile, tmp_path):
    need("curl")
    identity(tmp_path, "ours")

    def start(web, scheme="https"):
        port = free_port()
        (tmp_path / "web.yml").write_text(web)
        options = f"runtime_metrics\ntls {tmp_path}/web.yml"
        server = run_corefile(f". {{\nbind 127.0.0.1\nprometheus 127.0.0.1:{port} {{\n{options}\n}}\n}}")

        def curl(*arguments):
            command = ["curl", "-qsi", "--noproxy", "*", "-m", "20", "--cacert", "ours/tls.crt", *arguments]
            command += ["--resolve", f"ours.example:{port}:127.0.0.1", f"{scheme}://ours.example:{port}/metrics"]
            result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
            return "" if result.returncode else result.stdout

        server.curl = curl
        server.status = lambda *arguments: curl(*arguments)[9:12]
        return server

    return start


def test_passwords_and_headers_follow_the_file(protect, tmp_path):
    web = f"{TLS}http_server_config:\n  headers:\n    X-Frame-Options: deny\nbasic_auth_users:\n  ann: "
    server = protect(web + HASHES[0])
    page = server.curl("-u", "ann:secret")
    assert "coredns_build_info" in page and "X-Frame-Options: deny" in page
    assert "WWW-Authenticate: Basic" in server.curl() and "coredns_" not in server.curl()
    given = ["ann:secret", "ann:other", "bob:secret", "ann:"]
    assert [server.status("-u", each) for each in given] == ["200", "401", "401", "401"]

    (tmp_path / "web.yml").write_text("")
    server.wait_for_log("to turn TLS or passwords off")
    server.child.send_signal(signal.SIGUSR1)
    server.wait_for_log("to turn TLS or passwords off", 2)
    assert server.status() == "401"
    (tmp_path / "web.yml").write_text(web + HASHES[1])
    wait_for(lambda: server.status("-u", "ann:other") == "200", pause=0.1)
    assert server.status("-u", "ann:secret") == "401"


def test_client_certificates(protect, tmp_path):
    names = ["friend", "neighbour"]
    (tmp_path / "ca").write_text("".join((identity(tmp_path, name) / "tls.crt").read_text() for name in names))
    rules = "  client_auth_type: VerifyClientCertIfGiven\n  client_ca_file: ca\n  client_allowed_sans: [friend.example]"
    server = protect(TLS + rules)
    assert [server.status("--cert", f"{name}/tls.crt", "--key", f"{name}/tls.key") for name in names] == ["200", ""]
    assert server.status() == ""


@pytest.mark.parametrize("kept", [0, 1, 2])
def test_a_file_that_is_cut_short_does_not_drop_a_check_of_clients(protect, tmp_path, kept):
    (tmp_path / "ca").write_text((identity(tmp_path, "neighbour") / "tls.crt").read_text())
    rules = ["client_auth_type: RequireAndVerifyClientCert", "client_ca_file: ca", "client_allowed_sans: [a.example]"]
    server = protect(TLS + "".join(f"  {rule}\n" for rule in rules))
    (tmp_path / "web.yml").write_text(TLS + "".join(f"  {rule}\n" for rule in rules[:kept]))
    server.wait_for_log("to relax the checks on client certificates")
    assert server.status() == server.status("--cert", "neighbour/tls.crt", "--key", "neighbour/tls.key") == ""


def test_versions_suites_and_curves(protect):
    rules = "  cipher_suites: [TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384]\n  curve_preferences: [CurveP384, CurveP256]"
    server = protect(f"{TLS}  max_version: TLS12\n{rules}")
    assert server.status() == "200"
    assert server.status("--tlsv1.3") == server.status("--ciphers", "ECDHE-ECDSA-AES128-GCM-SHA256") == ""
    assert protect(f"{TLS}  min_version: TLS13").status("--tls-max", "1.2") == ""
    server = protect(f"{TLS}  curve_preferences: [CurveP384]")
    assert [server.status("--curves", curve) for curve in ("P-384", "X25519")] == ["200", ""]


def test_the_rate_limit(protect):
    server = protect("rate_limit: {burst: 2, interval: 1h}", "http")
    assert [server.status() for _ in range(3)] == ["200", "200", "429"]


@pytest.mark.parametrize(
    ("web", "more", "cause"),
    [
        ("\ntls_server_config:\n  certfile: x", "", "web.yml:3: tls_server_config.certfile: is not one of"),
        ("tls_server_config: {min_version: TLS10}", "", '"TLS10" is not one of TLS12, TLS13'),
        ("tls_server_config: {min_version: TLS13}", "", "needs cert_file"),
        ("tls_server_config: {client_ca: x}", "", "need a client_auth_type"),
        ("tls_server_config: {cipher_suites: [TLS_RSA_WITH_NULL_SHA]}", "", "not a supported cipher suite"),
        ("http_server_config: {http2: true}", "", "only HTTP/1.1"),
        ('http_server_config: {headers: {X-XSS-Protection: "a\\r\\nb"}}', "", "must be one line"),
        ("basic_auth_users: {ann: secret}", "", "ann: is not a bcrypt hash"),
        ("rate_limit: {interval: 1s}", "", "burst: must be"),
        ("", "health :9153", "cannot share"),
    ],
)
def test_what_is_refused(tmp_path, web, more, cause):
    (tmp_path / "web.yml").write_text(web)
    (tmp_path / "Corefile").write_text(f". {{\nprometheus :9153 {{\ntls {tmp_path}/web.yml\n}}\n{more}\n}}")
    result = run("-conf", tmp_path / "Corefile", "-validate")
    assert result.returncode != 0 and cause in result.stdout + result.stderr
