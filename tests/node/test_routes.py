"""Both routes of docs/migration.md, run as they stand there, from kubeadm's CoreDNS and all the way back."""

import itertools
import os
import re
import subprocess
import time

import pytest

from rig.node import IMAGE
from rig.objects import namespace, service
from rig.processes import ROOT, find_program
from support.real_node import Client, eventually, install_coredns
from support.server import ROLLCALL

MANUAL = (ROOT / "docs/migration.md").read_text()
# The guest's one emulated core starts each process slowly.
PATIENT_ROLLCALL = f"""#!/bin/sh
case "$*" in *--all*) set -- "$@" --timeout=90s ;; esac
exec {ROLLCALL} "$@"
"""


def steps_under(heading):
    """Each `sh` block of a section, with the `text` block that follows it, if one does."""
    section = MANUAL.split(f"\n## {heading}\n")[1].split("\n##")[0]
    return re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", section, re.DOTALL)


def shows(output, expected):
    """`...` stands for any text. If it is used, the output may also have lines that are not shown."""
    lines = [" ".join(line.split()) for line in output.splitlines()]
    patterns = [".*".join(map(re.escape, " ".join(line.split()).split("..."))) for line in expected.splitlines()]
    if "..." not in expected:
        return lines == expected.splitlines()
    return all(any(re.fullmatch(pattern, line) for line in lines) for pattern in patterns)


class Terminal:
    """An operator's shell in a checkout. Variables last from one command to the next."""

    def __init__(self, plane, folder):
        self.folder = folder
        (folder / "deploy").symlink_to(ROOT / "deploy")
        (folder / "variables").touch()
        (programs := folder / "bin").mkdir()
        for name in ("kubectl", "helm"):
            (programs / name).symlink_to(find_program(name))
        (programs / "rollcall").write_text(PATIENT_ROLLCALL)
        (programs / "rollcall").chmod(0o755)
        self.variables = {"PATH": f"{programs}:{os.environ['PATH']}", "KUBECONFIG": str(plane.kubeconfig())}

    def run(self, commands, stops_at_failure):
        script = f"set -a{'e' * stops_at_failure}; source variables\n{commands}export -p > variables"
        started = time.monotonic()
        result = subprocess.run(
            ["bash", "-c", script],
            cwd=self.folder,
            env=os.environ | self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        print(f"$ {commands}{result.stdout}({time.monotonic() - started:.0f} s)", flush=True)
        assert result.returncode == 0
        return result.stdout

    def follow(self, commands, expected):
        """A check is repeated until it passes, as pods come and go. Any other command must succeed at once."""
        if expected:
            eventually(lambda: shows(self.run(commands, stops_at_failure=False), expected), expected)
        else:
            self.run(commands, stops_at_failure=True)


@pytest.fixture(scope="module", autouse=True)
def cluster(plane, tmp_path_factory):
    repository, tag = (re.search(f"^{name}=(.*)", MANUAL, re.MULTILINE)[1] for name in ("REPOSITORY", "TAG"))
    assert IMAGE.endswith(f":{tag}")
    [imported] = [each for each in plane.run_in_guest("ctr -n k8s.io images ls -q").split() if each.endswith(IMAGE)]
    plane.run_in_guest(f"ctr -n k8s.io images tag {imported} {repository}:{tag}")
    install_coredns(plane, tmp_path_factory.mktemp("dns"))
    for ns, name, address in [("shop", "web", "10.96.1.1"), ("billing", "api", "10.96.1.2")]:
        plane.api.create(namespace(ns))
        plane.api.create(service(ns, name, address))


@pytest.fixture
def client(plane):
    snoop = {"name": "snoop", "image": "tools:test", "command": ["glibc", "api.billing"]}
    yield Client(plane, "shop", "web-0", ["web"], [snoop])
    plane.kubectl("-n", "shop", "delete", "pod", "web-0")
    plane.kubectl("label", "namespace", "shop", "billing", "example.com/tenant-")


@pytest.mark.parametrize("route", ["Route 1: the chart", "Route 2: the image swap"])
def test_the_route_isolates_tenants_goes_back_and_loses_no_lookup(plane, client, tmp_path, route):
    def resolves_the_other_tenant(log):
        return [line.startswith("ok ") for line in log]

    terminal = Terminal(plane, tmp_path)
    for commands, expected in steps_under("Prepare") + steps_under(route):
        terminal.follow(commands, expected)
        if "--live" in commands:
            # While the manual's check says that the name is hidden, it must really be.
            start = len(client.log("snoop"))
            seen = eventually(lambda start=start: len(log := client.log("snoop")) >= start + 20 and log[start:])
            assert not any(resolves_the_other_tenant(seen))
        client.check_lookups()

    print(client.check_lookups(), "lookups from each libc")
    phases = [resolves for resolves, _ in itertools.groupby(resolves_the_other_tenant(client.log("snoop")))]
    assert phases[0] and phases[-1] and len(phases) >= 3
    assert "rollcall" not in plane.run_in_guest("nft list tables") + plane.kubectl("get", "clusterroles", "-o=name")
    assert "nodelocaldns" not in plane.run_in_guest("ip link")
