"""The addresses and rules of a node, in the test's own network namespace.

This machine's kernel may have no dummy devices, so a bridge has the name. tests/node has the real one, and kube-proxy.
"""

import subprocess

from support.server import Dug

LINK_LOCAL, LINK_LOCAL_V6, KUBE_DNS, UPSTREAM = "169.254.20.10", "fd00:53::10", "10.96.0.10", "10.96.0.53"
CENTRE = "10.244.9.9"
API = "api.shop.svc.cluster.local"
BASE = """\
cluster.local:53 {
    bind __PILLAR__LOCAL__DNS__ __PILLAR__DNS__SERVER__
    nsid node
    health __PILLAR__LOCAL__DNS__:8080
    prometheus :9253
    cache
    forward . __PILLAR__CLUSTER__DNS__ {
        force_tcp
    }
}
.:53 {
    bind __PILLAR__LOCAL__DNS__ __PILLAR__DNS__SERVER__
    forward . __PILLAR__UPSTREAM__SERVERS__
}
"""
KUBE_PROXY = f"""
table ip proxy {{
    chain from_pods {{
        type nat hook prerouting priority -100; ip daddr {KUBE_DNS} dnat to {CENTRE};
    }}
    chain from_host {{
        type nat hook output priority -100; ip daddr {{ {KUBE_DNS}, {UPSTREAM} }} dnat to {CENTRE};
    }}
}}
"""


def nft(script):
    subprocess.run(["nft", "-f", "-"], input=script, text=True, check=True)


def add_firewall(hook, rules):
    nft(f"table inet guard {{\nchain wall {{\ntype filter hook {hook} priority 0; {rules};\n}}\n}}")


def output_of(*command):
    return subprocess.check_output(command, text=True)


def own_tables():
    return [line for line in output_of("nft", "list", "tables").splitlines() if "rollcall-notrack" in line]


def who_answers(pod, address, *options):
    """Gives None if nobody does."""
    command = [*pod.enter, "dig", f"@{address}", "+tries=1", "+nsid", API, *options]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0 or "SERVFAIL" in result.stdout:
        return None
    reply = Dug(result.stdout)
    assert reply.data == ["10.96.10.1"]
    return reply.text.split('("')[1].split('"')[0]
