"""DNS over TLS, as a server."""

import contextlib
import shutil
import socket
import ssl
import subprocess

import dns.message
import dns.query
import pytest

from rig.processes import Process, find_program, free_port, wait_for
from support.certificates import client_context, identity, pair
from support.monitoring import metric
from support.needs import need
from support.server import dig, lookup, run
from support.upstreams import start_coredns

HOSTS = "bind 127.0.0.1\nmultisocket 1\nhosts /dev/null {\n192.0.2.1 www.example\nfallthrough\n}"
QUERY = dns.message.make_query("www.example", "A")


@pytest.fixture
def ours(tmp_path):
    return identity(tmp_path, "ours")


@pytest.fixture
def serve_tls(run_corefile, ours):
    """The server's `port` is plain, and its `tls_port` is not."""

    def start(tls=None, more=""):
        port = free_port()
        server = run_corefile(f". tls://.:{port} {{\n{HOSTS}\n{tls or f'tls {pair(ours)}'}\n{more}\n}}")
        server.tls_port = port
        return server

    return start


@pytest.fixture
def connect(cleanup):
    def start(port, context=None, source="127.0.0.1", **options):
        client = cleanup.enter_context(socket.create_connection(("127.0.0.1", port), 20, (source, 0)))
        return cleanup.enter_context(context.wrap_socket(client, **options)) if context else client

    return start


def ask(client):
    dns.query.send_tcp(client, QUERY)
    return dns.query.receive_tcp(client)[0].answer[0][0].address


def is_served(port, context):
    try:
        with socket.create_connection(("127.0.0.1", port), 20) as raw, context.wrap_socket(raw) as client:
            return ask(client) == "192.0.2.1"
    except (ssl.SSLError, ConnectionError, EOFError):
        return False


def await_close(client):
    with contextlib.suppress(ConnectionError):
        while client.recv(65536):
            pass


def test_kdig_and_dig(serve_tls, ours, tmp_path):
    need("kdig")
    http = free_port()
    (tmp_path / "zone").write_text(f"@ 60 SOA a b 1 1 1 1 1\n$GENERATE 1-2000 h$ TXT {'x' * 250}\n")
    server = serve_tls(more=f"log\nprometheus 127.0.0.1:{http}\nfile {tmp_path}/zone big\ntransfer {{\nto *\n}}")
    checks = [f"+tls-ca={ours}/tls.crt", "+tls-hostname=ours.example"]
    with Process(["kdig", "@127.0.0.1", "-p", server.tls_port, *checks, "www.example"], tmp_path / "kdig") as kdig:
        assert kdig.child.wait(20) == 0
        assert "TLS1.3" in kdig.log and "192.0.2.1" in kdig.log
    server.wait_for_log('"A IN www.example. tcp')
    assert metric(http, "coredns_dns_requests_total", server=f"tls://127.0.0.1:{server.tls_port}") == 1
    assert "XFR size: 2002 records" in dig(server.tls_port, "+tls", "big", "AXFR").text
    with socket.socket(type=socket.SOCK_DGRAM) as unused:
        unused.bind(("127.0.0.1", server.tls_port))


@pytest.mark.parametrize("peer", ["unbound", "dnsdist", "coredns"])
def test_resolvers_forward_to_it(serve_tls, ours, tmp_path, cleanup, peer):
    server, port, config = serve_tls(), free_port(), tmp_path / "peer.conf"
    if peer == "coredns":
        forward = f"forward . tls://127.0.0.1:{server.tls_port} {{"
        lines = [forward, f"tls {ours}/tls.crt", "tls_servername ours.example", "}"]
        port = cleanup.enter_context(start_coredns(tmp_path, *lines)).port
    elif peer == "unbound":
        need(peer)
        lines = ["server:", f"interface: 127.0.0.1@{port}", 'username: ""', 'chroot: ""', 'pidfile: ""']
        lines += ["use-syslog: no", "module-config: iterator", "do-not-query-localhost: no"]
        lines += [f"tls-cert-bundle: {ours}/tls.crt", "forward-zone:", "name: .", "forward-tls-upstream: yes"]
        config.write_text("\n".join([*lines, f"forward-addr: 127.0.0.1@{server.tls_port}#ours.example\n"]))
        cleanup.enter_context(Process([find_program(peer), "-d", "-c", config], tmp_path / "peer.log"))
    else:
        need(peer)
        target = f'address="127.0.0.1:{server.tls_port}", tls="openssl", subjectName="ours.example"'
        # Without the first line, dnsdist would ask its makers about updates.
        lines = ['setSecurityPollSuffix("")', f'setLocal("127.0.0.1:{port}")']
        config.write_text("\n".join([*lines, f'newServer({{{target}, caStore="{ours}/tls.crt"}}):setUp()']))
        cleanup.enter_context(Process([peer, "--supervised", "--disable-syslog", "-C", config], tmp_path / "peer.log"))
    wait_for(lambda: lookup(port, "www.example", timeout=0.5) == ["192.0.2.1"])


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_pipelining_resumption_and_the_key_log(serve_tls, ours, connect, tmp_path, version):
    server = serve_tls(f"root {ours}\ntls tls.crt tls.key {{\nkeylog keys\n}}")
    context = client_context(ours)
    context.maximum_version, context.keylog_filename = version, tmp_path / "client-keys"
    client = connect(server.tls_port, context)
    client.sendall((len(QUERY.to_wire()).to_bytes(2) + QUERY.to_wire()) * 600)
    assert all(dns.query.receive_tcp(client)[0].answer for _ in range(600))
    secrets = {line for line in (tmp_path / "client-keys").read_text().splitlines() if line.startswith("CLIENT_")}
    assert secrets and secrets <= set((ours / "keys").read_text().splitlines())
    assert (ours / "keys").stat().st_mode & 0o777 == 0o600 and "can decrypt" in server.log

    again = connect(server.tls_port, context, session=client.session)
    assert (ask(again), again.session_reused) == ("192.0.2.1", True)
    again.unwrap()


@pytest.mark.parametrize(
    ("mode", "served"),
    [
        ("nocert", [True, True, True]),
        ("request", [True, True, True]),
        ("require", [False, True, True]),
        ("verify_if_given", [True, False, True]),
        ("require_and_verify", [False, False, True]),
    ],
)
def test_client_auth(serve_tls, ours, tmp_path, mode, served):
    stranger, friend = identity(tmp_path, "stranger"), identity(tmp_path, "friend")
    server = serve_tls(f"tls {pair(ours)} {friend}/tls.crt {{\nclient_auth {mode}\n}}")
    assert [is_served(server.tls_port, client_context(ours, own)) for own in (None, stranger, friend)] == served


def test_certificates_follow_a_secret(serve_tls, ours, tmp_path, connect):
    renewed, broken, secret = identity(tmp_path, "renewed"), identity(tmp_path, "broken"), tmp_path / "secret"
    shutil.copy(ours / "tls.key", broken)
    secret.mkdir()

    def project(folder):
        (secret / "..data_tmp").symlink_to(folder)
        (secret / "..data_tmp").rename(secret / "..data")

    project(ours)
    for name in ("tls.crt", "tls.key"):
        (secret / name).symlink_to(f"..data/{name}")
    metrics = free_port()
    server = serve_tls(f"tls {pair(secret)}", f"prometheus 127.0.0.1:{metrics}")
    assert metric(metrics, "coredns_reload_failed_total") == 0
    project(broken)
    server.wait_for_log("unusable key")
    wait_for(lambda: metric(metrics, "coredns_reload_failed_total") > 0)
    assert "unusable key" in run("status").stdout
    earlier = connect(server.tls_port, client_context(ours))
    project(renewed)
    wait_for(lambda: is_served(server.tls_port, client_context(renewed)), pause=0.1)
    assert ask(earlier) == "192.0.2.1" and "unusable key" not in run("status").stdout


def test_a_reload_keeps_only_the_connections_that_it_would_let_in(run_corefile, ours, connect):
    port = free_port()
    server = run_corefile(f"dns://.:{port} {{\n{HOSTS}\ntls {pair(ours)} {{\nclient_auth nocert\n}}\n}}")
    assert "tls: has no effect" in server.log
    plain = connect(port)
    assert ask(plain) == "192.0.2.1"
    server.reload("dns://", "tls://")
    with pytest.raises((EOFError, ConnectionError)):
        ask(plain)
    anonymous = connect(port, client_context(ours))
    server.reload("192.0.2.1", "192.0.2.2")
    assert ask(anonymous) == "192.0.2.2"
    server.reload("nocert", "require")
    with pytest.raises((EOFError, ConnectionError)):
        ask(anonymous)
    server.reload("tls://", "dns://")
    assert lookup(port, "www.example") == ["192.0.2.2"]


def test_unfinished_handshakes_displace_only_their_own(serve_tls, ours, connect):
    server, context = serve_tls(more="timeouts {\nread 1h\nidle 1h\n}"), client_context(ours)
    slow = connect(server.tls_port, context, do_handshake_on_connect=False)
    slow.setblocking(False)
    with contextlib.suppress(ssl.SSLWantReadError):
        slow.do_handshake()
    established = connect(server.tls_port, context, "127.0.0.2")
    assert ask(established) == "192.0.2.1"
    flood = [connect(server.tls_port, source="127.0.0.2") for _ in range(300)]
    for client in flood:
        client.sendall(b"\x16\x03\x01")
    await_close(flood[0])
    slow.settimeout(20)
    slow.do_handshake()
    assert [ask(slow), ask(established), *server.lookup("www.example")] == ["192.0.2.1"] * 3


def test_plain_text_and_silence_get_no_answer(serve_tls, connect):
    server = serve_tls(more="timeouts {\nread 1s\nidle 1h\n}")
    silent, plain = connect(server.tls_port), connect(server.tls_port)
    dns.query.send_tcp(plain, QUERY)
    with contextlib.suppress(ConnectionError):
        assert b"example" not in plain.recv(4096)
    assert silent.recv(1) == b""


def test_what_is_refused(ours, tmp_path):
    def problems(text):
        (tmp_path / "Corefile").write_text(text)
        result = run("-conf", tmp_path / "Corefile", "-validate")
        return result.stdout + result.stderr if result.returncode else ""

    other, copy = identity(tmp_path, "other"), shutil.copytree(ours, tmp_path / "copy")
    first = f"tls://a {{\ntls {pair(ours)}\n}}\n"
    assert problems(f"{first}tls://b {{\ntls {pair(copy)}\n}}\na {{\n}}") == ""
    for second, cause in [
        (f"tls://b {{\ntls {pair(other)}\n}}", "port 853, shared with the block at"),
        (f"tls://b {{\ntls {pair(ours)} {other}/tls.crt\n}}", "authorities differ"),
        (f"tls://b {{\ntls {pair(ours)} {{\nclient_auth require\n}}\n}}", "client_auth differs"),
        ("tls://b {\n}", "needs `tls CERT KEY`"),
        ("b:853 {\n}", "cannot serve both"),
        ("tls://b:1 {\ntls {\nacme b\n}\n}", "does not implement `acme`"),
        (f"tls://b:1 {{\ntls {ours}/tls.crt {other}/tls.key\n}}", "unusable key"),
        (f"tls://b:1 {{\ntls {pair(ours)} /dev/null\n}}", "unusable certificate authority"),
    ]:
        assert cause in problems(first + second)


def test_an_encrypted_key_is_refused_without_asking_for_its_pass_phrase(ours, tmp_path):
    certificate, key = pair(ours).split()
    locked = tmp_path / "locked.key"
    subprocess.run(["openssl", "pkey", "-in", key, "-aes128", "-passout", "pass:secret", "-out", locked], check=True)

    def validate(path):
        (tmp_path / "Corefile").write_text(f"tls://. {{\ntls {certificate} {path}\n}}")
        # Without a terminal, OpenSSL's own prompt would read the pass phrase from here.
        return run("-conf", tmp_path / "Corefile", "-validate", stdin="secret\n")

    assert validate(key).returncode == 0
    refused = validate(locked)
    output = refused.stdout + refused.stderr
    assert refused.returncode != 0 and "key" in output.replace(str(tmp_path), "") and "Enter PEM" not in output


@pytest.mark.parametrize(
    ("option", "warning"),
    [
        ("", "the CA has no effect"),
        ("client_auth require", "accepts any certificate"),
        ("client_auth require_and_verify", None),
    ],
)
def test_validate_warns_of_a_client_ca_that_protects_nothing(tmp_path, option, warning):
    (tmp_path / "Corefile").write_text(f"tls://. {{\ntls a.crt a.key ca.crt {{\n{option}\n}}\n}}")
    result = run("-conf", tmp_path / "Corefile", "-validate")
    lines = [line for line in (result.stdout + result.stderr).splitlines() if "client_auth" in line]
    assert result.returncode == 0 and [warning in line for line in lines] == ([True] if warning else [])
