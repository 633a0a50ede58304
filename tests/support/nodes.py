"""Node caches on loopback, and a stand-in for the Service between them and the central replicas."""

import contextlib
import json
import socket
import threading

import dns.exception
import dns.message
import dns.query
import dns.rcode

from rig.processes import free_port, wait_for
from support.monitoring import metric, samples
from support.server import ROLLCALL, run

KEY = "a-key-of-some-length"
CHART_CACHE = "cache {\nsuccess 9984 86400 0\ndenial 9984 86400 0\nserve_stale 24h verify\n}\nloadbalance"


class Service:
    """Sends each new TCP connection to the next of `ports`."""

    def __init__(self, *ports):
        self.ports = list(ports)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.sockets = []
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sockets.append(self.listener)
        self.cut()

    def cut(self):
        sockets, self.sockets = self.sockets, []
        for each in sockets:
            with contextlib.suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                self.ports = self.ports[1:] + self.ports[:1]
                try:
                    far = socket.create_connection(("127.0.0.1", self.ports[-1]))
                except (OSError, IndexError):
                    near.close()
                    continue
                for each in (near, far):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self.pump, args=ends, daemon=True).start()

    @staticmethod
    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def key_variable(path, text):
    """Writes the file as a kubelet does, by a rename."""
    if not text:
        return {}
    path.with_suffix(".draft").write_text(text)
    path.with_suffix(".draft").rename(path)
    return {"ROLLCALL_CACHE_KEY_FILE": str(path)}


def start_node(
    launch,
    folder,
    upstream_port,
    key=KEY,
    cache=CHART_CACHE,
    state="subscribed",
    addresses="127.0.0.1",
    program=ROLLCALL,
    port=None,
):
    port, http = port or free_port(), free_port()
    base = folder / f"node-{port}"
    forward = f"forward . __PILLAR__CLUSTER__DNS__:{upstream_port} {{\nforce_tcp\n}}"
    base.write_text(f".:{port} {{\nbind __PILLAR__LOCAL__DNS__\nerrors\nmultisocket 3\n{cache}\n{forward}\n}}")
    flags = ["-localip", addresses, "-setupinterface=false", "-setupiptables=false", "-basecorefile", base]
    flags += [
        "-conf",
        base.with_suffix(".filled"),
        "-kubednscm",
        folder,
        "-metrics-listen-address",
        f"127.0.0.1:{http}",
    ]
    environment = {"KUBE_DNS_SERVICE_HOST": "127.0.0.1"} | key_variable(base.with_suffix(".key"), key)
    node = launch([program, *flags], port, environment)
    node.key_file, node.corefile, node.http = base.with_suffix(".key"), base, http
    node.metric = lambda name, **labels: metric(http, name, **labels)
    node.hits = lambda: sum(samples(http, "coredns_cache_hits_total"))
    node.await_state = lambda wanted: wait_for(lambda: node.metric("rollcall_subscription_state", state=wanted), wanted)
    node.await_state(state)
    return node


def subscription_states():
    """Of the server that was started last."""
    return [each["state"] for each in json.loads(run("status", "--json").stdout)["server"]["subscriptions"]]


def ask(server, name, kind="A", client=2, tcp=False, timeout=8, **options):
    """Asks from 127.0.0.`client`."""
    query = dns.message.make_query(name, kind, **options)
    send = dns.query.tcp if tcp else dns.query.udp
    try:
        return send(query, "127.0.0.1", timeout, server.port, source=f"127.0.0.{client}", one_rr_per_rrset=True)
    except dns.exception.Timeout as error:
        raise TimeoutError(name) from error


def data(reply):
    """The answers' data, sorted, or the rcode's name if it is not NOERROR."""
    return dns.rcode.to_text(reply.rcode()) if reply.rcode() else sorted(each[0].to_text() for each in reply.answer)
