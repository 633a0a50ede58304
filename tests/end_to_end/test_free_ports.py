"""The ports that tests are given, since a shared port makes some other test fail at random."""

import subprocess
import sys

from rig.processes import ROOT, free_port


def test_no_port_is_given_twice_within_a_process_or_between_processes():
    ours = [free_port() for _ in range(500)]
    script = "from rig.processes import free_port; print(*(free_port() for _ in range(500)))"
    printed = subprocess.check_output([sys.executable, "-B", "-c", script], cwd=ROOT / "tools")
    assert len({*ours, *map(int, printed.split())}) == 1000
