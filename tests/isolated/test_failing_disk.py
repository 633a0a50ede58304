"""state_dir on a file system that fills up, or turns read-only."""

import subprocess

import pytest

from rig.objects import service
from rig.processes import wait_for


@pytest.mark.parametrize(("fault", "cause"), [("ro", "Read-only file system"), ("size=4k", "No space left on device")])
def test_dns_goes_on_and_the_last_state_stays_whole(plane, ns, serve, tmp_path, cleanup, fault, cause):
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", disk], check=True)
    cleanup.callback(subprocess.run, ["umount", disk], check=True)
    server = serve("--kubeconfig", plane.kubeconfig(), "--state-dir", disk)
    state = disk / "objects.state"
    wait_for(state.exists)
    saved = state.read_bytes()

    subprocess.run(["mount", "-o", f"remount,{fault}", disk], check=True)
    plane.api.create(service(ns, "late", ""))
    server.wait_for_log(cause)
    assert len(server.lookup(f"late.{ns}.svc.cluster.local")) == 1
    assert list(disk.iterdir()) == [state] and state.read_bytes() == saved

    subprocess.run(["mount", "-o", "remount,rw,size=1m", disk], check=True)
    plane.api.create(service(ns, "later", ""))
    wait_for(lambda: state.read_bytes() != saved)
    server.wait_for_log("saving the state again")
