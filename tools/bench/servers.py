"""The contestants, each on one core."""

import contextlib
import functools
import os
import re
import socket
import struct
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from rig.control_plane import ControlPlane
from rig.processes import BUILD, Process, find_program, free_port, wait_for

SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
PROGRAMS = {"Rollcall": str(BUILD / "rollcall"), "CoreDNS": os.environ.get("COREDNS", "coredns")}
# The suites that guard against a loss of speed also run the program that PREVIOUS_RELEASE names.
PREVIOUS = {"previous release": os.environ["PREVIOUS_RELEASE"]} if os.environ.get("PREVIOUS_RELEASE") else {}
ALL_PROGRAMS = PROGRAMS | PREVIOUS
DNSDIST = os.environ.get("DNSDIST") or str(find_program("dnsdist"))
ZONES = ("cluster.local", "in-addr.arpa")
TLS_NAME = "dns.example"
# Rollcall keeps at most this many source ports open for an upstream.
DNSDIST_PORTS = 32


class Contestant(Process):
    def __init__(self, name: str, port: int, arguments: list[object], folder: Path, cores: str = "") -> None:
        self.name = name
        self.port = port
        self.started = time.monotonic()
        self.asked = 0
        super().__init__(["taskset", "-c", cores or SERVER_CORE, *arguments], folder / f"{name}-{port}.log")

    def wait_until_answering(self, name: str) -> float:
        """Returns the seconds from its start."""
        wait_for(lambda: not self.running() or has_address(self.port, name), f"{self.name} to answer", 180, 0.005)
        assert self.running(), self.log
        return time.monotonic() - self.started


@contextlib.contextmanager
def off_the_server_core(plane: ControlPlane) -> Iterator[None]:
    """Keeps the control plane, and this program, from disturbing what is measured."""

    def confine(cores: set[int]) -> None:
        for pid in (os.getpid(), plane.etcd.child.pid, plane.api_server.child.pid):
            for thread in os.listdir(f"/proc/{pid}/task"):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread), cores)

    usual = os.sched_getaffinity(0)
    confine({LOAD_CORE})
    try:
        yield
    finally:
        confine(usual)


def rounds_of_restarts(rounds: int) -> int:
    """Fewer, since each takes seconds."""
    return max(1, rounds // 5)


def has_address(port: int, name: str) -> bool:
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.rstrip(".").split("."))
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(0.2)
        client.connect(("127.0.0.1", port))
        client.send(struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + labels + b"\0\0\1\0\1")
        return client.recv(4096)[6:8] != b"\0\0"


def key_file(folder: Path) -> Path:
    path = folder / "cache-key"
    if not path.exists():
        path.write_text("the-key-of-the-benchmark")
    return path


def with_key(folder: Path) -> list[str]:
    """The start of a command, for a server that shares the key of the nodes' caches."""
    return ["env", f"ROLLCALL_CACHE_KEY_FILE={key_file(folder)}"]


def start_with_corefile(name: str, folder: Path, body: str, cores: str = "") -> Contestant:
    """METRICS in `body` stands for an address on the port after the server's own."""
    port = free_port()
    corefile = folder / f"Corefile-{port}"
    corefile.write_text(f".:{port} {{\nbind 127.0.0.1\n{body.replace('METRICS', f'127.0.0.1:{port + 1}')}\n}}\n")
    return Contestant(name, port, [*with_key(folder), ALL_PROGRAMS[name], "-conf", corefile], folder, cores)


def start_for_cluster(
    name: str,
    plane: ControlPlane,
    more: str = "",
    cores: str = "",
    option: str = "",
    *,
    upstream_port: int = 0,
    pods: str = "insecure",
    caches_cluster_names: bool = False,
) -> Contestant:
    """With kubeadm's Corefile, on free ports. Unless `upstream_port` is given, nothing answers what it forwards."""
    options = f"kubeconfig {plane.kubeconfig()} test\npods {pods}\nfallthrough in-addr.arpa ip6.arpa\nttl 30\n{option}"
    # CoreDNS has had `disable` since 1.10.
    caches_cluster_names |= name == "CoreDNS" and release_of(PROGRAMS[name], "-version") < (1, 10)
    uncached = "" if caches_cluster_names else " {\ndisable success cluster.local\ndisable denial cluster.local\n}"
    lines = [
        "errors",
        f"health 127.0.0.1:{free_port()}",
        f"ready 127.0.0.1:{free_port()}",
        f"kubernetes cluster.local in-addr.arpa ip6.arpa {{\n{options}\n}}",
        "prometheus METRICS",
        f"forward . 127.0.0.1:{upstream_port or free_port()} {{\nmax_concurrent 1000\n}}",
        f"cache 30{uncached}",
        "loop",
        "reload",
        "loadbalance",
        more,
    ]
    return start_with_corefile(name, plane.folder, "\n".join(lines), cores)


def start_tls_upstream(folder: Path) -> Contestant:
    """Unbound on the load's core, with one address for all of `example`. Its certificate is `tls.crt`."""
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={TLS_NAME}"
    command += f" -addext subjectAltName=DNS:{TLS_NAME} -keyout tls.key -out tls.crt"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    port = free_port()
    (folder / "upstream.conf").write_text(
        f'server:\n interface: 127.0.0.1@{port}\n tls-port: {port}\n username: ""\n chroot: ""\n pidfile: ""\n'
        f" use-syslog: no\n tls-service-key: {folder}/tls.key\n tls-service-pem: {folder}/tls.crt\n"
        ' incoming-num-tcp: 900\n module-config: "iterator"\n local-zone: "." refuse\n'
        ' local-zone: "example." redirect\n local-data: "example. 3600 A 192.0.2.1"\n'
    )
    arguments: list[object] = [find_program("unbound"), "-d", "-c", folder / "upstream.conf"]
    server = Contestant("upstream", port, arguments, folder, str(LOAD_CORE))
    server.wait_for_log("start of service")
    return server


def dnsdist_can_randomise() -> bool:
    """dnsdist has had random IDs and a random choice among its source ports since 1.8."""
    return release_of(DNSDIST, "-V") >= (1, 8)


def start_dnsdist(folder: Path, upstream_port: int, tcp: bool, tls: bool = False, random: bool = False) -> Contestant:
    """By default it numbers its queries in order, and sends them all from one port."""
    port = free_port()
    upstream = f"address='127.0.0.1:{upstream_port}', checkName='a.example.', tcpOnly={str(tcp).lower()}"
    if tls:
        upstream += f", tls='openssl', subjectName='{TLS_NAME}', caStore='{folder}/tls.crt', maxInFlight=256"
    lines = ["setSecurityPollSuffix('')", f"setLocal('127.0.0.1:{port}')"]
    if random:
        lines += ["setRandomizedIdsOverUDP(true)", "setRandomizedOutgoingSockets(true)"]
        upstream += f", sockets={DNSDIST_PORTS}"
    lines += [f"newServer({{{upstream}}})", "getPool(''):setCache(newPacketCache(10000))"]
    config = folder / f"dnsdist-{port}.conf"
    config.write_text("\n".join(lines) + "\n")
    command: list[object] = [DNSDIST, "--supervised", "--disable-syslog", "-C", config]
    return Contestant("dnsdist, random" if random else "dnsdist", port, command, folder)


def start_unbound(
    folder: Path, upstream_port: int, address: str = "127.0.0.1", port: int = 0, tcp: bool = False, tls: bool = False
) -> Contestant:
    port = port or free_port()
    (folder / "unbound.conf").write_text(
        f'server:\n interface: {address}@{port}\n username: ""\n chroot: ""\n pidfile: ""\n use-syslog: no\n'
        ' module-config: "iterator"\n do-not-query-localhost: no\n'
        f" tcp-upstream: {'yes' if tcp else 'no'}\n"
        + (f" tls-upstream: yes\n tls-cert-bundle: {folder}/tls.crt\n" if tls else "")
        + f"forward-zone:\n name: .\n forward-addr: 127.0.0.1@{upstream_port}{'#' + TLS_NAME if tls else ''}\n"
    )
    return Contestant("Unbound", port, [find_program("unbound"), "-d", "-c", folder / "unbound.conf"], folder)


def start_knot(folder: Path, zones: Sequence[str] = ZONES, cores: str = "") -> Contestant:
    port = free_port()
    home = folder / f"knot-{port}"
    home.mkdir()
    (home / "conf").write_text(
        f"server:\n  rundir: {home}\n  listen: 127.0.0.1@{port}\n  udp-workers: 1\n  tcp-workers: 1\n"
        f"  background-workers: 1\ndatabase:\n  storage: {home}\nzone:\n"
        + "".join(f"  - domain: {zone}\n    file: {folder}/{zone}.zone\n" for zone in zones)
    )
    return Contestant("Knot", port, [find_program("knotd"), "-c", home / "conf"], folder, cores)


def start_nsd(folder: Path) -> Contestant:
    port = free_port()
    (folder / "nsd.conf").write_text(
        f'server:\n ip-address: 127.0.0.1@{port}\n server-count: 1\n username: ""\n zonesdir: {folder}\n'
        f' database: ""\n pidfile: ""\n zonelistfile: zone.list\n xfrdfile: ""\n xfrdir: {folder}\n'
        " rrl-ratelimit: 0\n tcp-count: 500\n minimal-responses: yes\nremote-control:\n control-enable: no\n"
        + "".join(f"zone:\n name: {zone}\n zonefile: {zone}.zone\n" for zone in ZONES)
    )
    return Contestant("NSD", port, [find_program("nsd"), "-d", "-c", folder / "nsd.conf"], folder)


def start_echo(folder: Path) -> Contestant:
    port = free_port()
    return Contestant("echo", port, [BUILD / "rollcall-load", f"listen=127.0.0.1:{port}", "duration=1h"], folder)


def version_of(program: object, flag: str) -> str:
    output = subprocess.run([str(program), flag], capture_output=True, text=True)
    return (output.stdout + output.stderr).splitlines()[0].replace("Version", "Unbound")


@functools.cache
def release_of(program: str, flag: str) -> tuple[int, int]:
    major, minor = re.findall(r"\d+", version_of(program, flag))[:2]
    return int(major), int(minor)


def versions() -> list[str]:
    commands = [(program, "-version") for program in ALL_PROGRAMS.values()]
    commands += [(str(find_program(name)), flag) for name, flag in (("knotd", "-V"), ("nsd", "-v"), ("unbound", "-V"))]
    return [version_of(*command) for command in (*commands, (DNSDIST, "-V"))]
