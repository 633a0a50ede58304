"""The MPI example, with MPICH. Its workers are simulated pods, whose addresses are on the loopback interface."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from rig.processes import ROOT
from support.needs import need
from support.server import ROLLCALL, run

EXAMPLE = ROOT / "examples/mpi"
# This stands in for ssh. It notes the address of the host that it is given, and runs the command on this machine.
REMOTE_SHELL = """#!/bin/sh -e
while [ "${1#-}" != "$1" ]; do shift; done
getent hosts "$1" >>logins
shift
exec sh -c "$*"
"""


@pytest.mark.usefixtures("node_resolver")
def test_the_launcher_runs_the_program_on_every_worker(launch, tmp_path):
    need("mpicc.mpich", "mpiexec.mpich")
    assert run("check", EXAMPLE, "--strict").returncode == 0
    subprocess.run(["mpicc.mpich", EXAMPLE / "sum.c", "-o", tmp_path / "sum"], check=True)
    (tmp_path / "ssh").write_text(REMOTE_SHELL)
    (tmp_path / "ssh").chmod(0o755)
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\nsearch default.svc.cluster.local\n")
    launch([ROLLCALL, "serve", "--manifests", EXAMPLE, "--listen=127.0.0.1:53", "--upstream=127.0.0.54"], 53)

    *_, launcher = yaml.safe_load_all((EXAMPLE / "mpi.yaml").read_text())
    [container] = launcher["spec"]["template"]["spec"]["containers"]
    variables = {
        "PATH": f"{tmp_path}:{ROLLCALL.parent}:{os.environ['PATH']}",
        "HYDRA_LAUNCHER": "ssh",
        "HYDRA_LAUNCHER_EXEC": str(tmp_path / "ssh"),
        "HYDRA_IFACE": "lo",
    }
    result = subprocess.run(
        container["command"], cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, timeout=90
    )
    assert sorted(result.stdout.splitlines()) == [f"rank {i} of 3: the sum is 3" for i in range(3)], result.stderr
    logins = dict(line.split() for line in (tmp_path / "logins").read_text().splitlines())
    assert sorted(logins.values()) == [f"worker-{i}.mpi.default.svc.cluster.local" for i in range(3)]
