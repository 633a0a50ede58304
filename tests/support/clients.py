"""Real DNS clients. Each takes a server's address and questions, and returns the set of results for each question.

A question is a host name, an address to look up in reverse, or an SRV name, which starts with an underscore.
They rewrite /etc/resolv.conf, and the proxies try to reach what they find, so they are only for tests/isolated.
"""

import contextlib
import http.client
import ipaddress
import os
import re
import socket
import subprocess
from pathlib import Path

from rig.processes import ROOT, Process, find_program, free_port, wait_for
from support.needs import need

SOURCES = ROOT / "tests/isolated/clients"
# The last domain is the node's own, which a kubelet appends.
POD_SEARCH = "search shop.svc.cluster.local svc.cluster.local cluster.local example\noptions ndots:5\n"


def is_address(text):
    with contextlib.suppress(ValueError):
        return bool(ipaddress.ip_address(text))
    return False


def normalised(result):
    return str(ipaddress.ip_address(result)) if is_address(result) else result.removesuffix(".")


def bracketed(address):
    return f"[{address}]" if ":" in address else address


def build_resolver(name, folder):
    """Returns the command line of a program that looks up its arguments."""
    program = folder / name
    build = {
        "glibc": ["cc", SOURCES / "libc.c", "-o", program],
        "musl": ["musl-gcc", "-static", SOURCES / "libc.c", "-o", program],
        "c-ares": ["cc", "-w", SOURCES / "cares.c", "-lcares", "-o", program],
        "go": ["go", "build", "-tags", "netgo", "-o", program, SOURCES / "lookup.go"],
        "java": ["javac", "-d", folder, SOURCES / "Lookup.java"],
    }[name]
    need(build[0])
    subprocess.run(build, check=True, env=os.environ | {"GOCACHE": str(folder / "cache"), "GOPROXY": "off"})
    return ["java", "-XX:TieredStopAtLevel=1", "-cp", folder, "Lookup"] if name == "java" else [program]


def resolve(command, server, questions, namespace="shop"):
    Path("/etc/resolv.conf").write_text(f"nameserver {server}\n{POD_SEARCH.replace('shop', namespace)}")
    output = subprocess.run([*command, *questions], stdout=subprocess.PIPE, text=True, timeout=200, check=True).stdout
    found = {question: set() for question in questions}
    for question, result in map(str.split, output.splitlines()):
        found[question].add(normalised(result))
    return found


def resolve_with_nginx(folder, server, names):
    """No address can be reached, so nginx tries each that it has found, and then lists them."""
    need("nginx")
    port = free_port()
    paths = "".join(f"{kind}_temp_path .; " for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {{}}
        http {{ access_log off; {paths} server {{
            listen 127.0.0.1:{port};
            resolver {bracketed(server)};
            location / {{ proxy_pass http://$arg_name:9; error_page 502 = @tried; }}
            location @tried {{ return 200 $upstream_addr; }}
        }} }}"""
    )

    def tried(name):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=40)) as connection:
            connection.request("GET", f"/?name={name}")
            listed = connection.getresponse().read().decode()
        return {normalised(address) for address in re.findall(r"([\da-f.:]+)\]?:9\b", listed)}

    with Process([find_program("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"], folder / "nginx.log"):
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() or True, "nginx to listen")
        return {name: tried(name) for name in names}


class HaProxy(Process):
    """It has a backend for each of `slots`, which says how many servers a name may fill."""

    def __init__(self, folder, server, slots, payload):
        need("haproxy")
        self.names, self.port = list(slots), free_port()
        lines = ["global", "maxconn 10", "nbthread 1", f"stats socket 127.0.0.1:{self.port}"]
        lines += ["defaults", "timeout connect 1s", "timeout client 1s", "timeout server 1s"]
        lines += ["resolvers cluster", f"nameserver only {bracketed(server)}:53", f"accepted_payload_size {payload}"]
        for number, (name, count) in enumerate(slots.items()):
            target = name if name.startswith("_") else f"{name}:9"
            lines += [f"backend {number}", f"server-template s {count} {target} resolvers cluster init-addr none"]
        config = folder / f"haproxy-{self.port}.cfg"
        config.write_text("\n".join(lines) + "\n")
        super().__init__([find_program("haproxy"), "-db", "-f", config], config.with_suffix(".log"))

    def found(self):
        """The addresses of the servers that would get traffic."""
        with socket.create_connection(("127.0.0.1", self.port), 20) as connection, connection.makefile() as reply:
            connection.sendall(b"show servers state\n")
            rows = [line.split() for line in reply if len(line.split()) > 8 and not line.startswith("#")]
        found = {name: set() for name in self.names}
        for _, backend, _, _, address, state, _, weight, *_ in rows:
            if is_address(address) and state != "0" and weight != "0":
                found[self.names[int(backend)]].add(normalised(address))
        return found
