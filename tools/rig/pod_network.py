"""A network namespace behind a veth pair, as a pod has. Use this only in a private network namespace."""

import os
import subprocess
from pathlib import Path

from rig.processes import Process, wait_for

ADDRESS, ADDRESS_V6 = "10.244.0.5", "fd00:244::5"


def configure(*commands: str, prefix: tuple[str, ...] = ()) -> None:
    subprocess.run([*prefix, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class PodNetwork(Process):
    """`enter` goes in front of a command that is to run there, with a resolv.conf of its own."""

    def __init__(self, folder: Path, nameserver: str, namespace: str) -> None:
        assert os.environ.get("ISOLATED")
        self.resolv_conf = folder / "pod-resolv.conf"
        self.search = f"search {namespace}.svc.cluster.local svc.cluster.local cluster.local"
        self.use_nameserver(nameserver)
        script = f"mount --bind {self.resolv_conf.name} /etc/resolv.conf && echo made && exec sleep 2h"
        log = folder / "pod-network.log"
        log.unlink(missing_ok=True)  # An earlier pod's line would end the wait below too soon.
        super().__init__(["unshare", "--net", "--mount", "sh", "-c", script], log)
        self.wait_for_log("made")
        self.enter = ("nsenter", f"--target={self.child.pid}", "--net", "--mount")
        configure(
            f"link add name pod0 up type veth peer name eth1 netns {self.child.pid}",
            "address add 10.244.0.1/24 dev pod0",
            "address add fd00:244::1/64 dev pod0 nodad",
        )
        configure(
            "link set eth1 up",
            f"address add {ADDRESS}/24 dev eth1",
            f"address add {ADDRESS_V6}/64 dev eth1 nodad",
            "route add default via 10.244.0.1",
            "route add ::/0 via fd00:244::1",
            prefix=self.enter,
        )
        wait_for(lambda: b"state UP" in subprocess.check_output(["ip", "link", "show", "pod0"]))

    def __exit__(self, *_: object) -> None:
        configure("link delete pod0")
        self.kill()

    def use_nameserver(self, address: str) -> None:
        self.resolv_conf.write_text(f"nameserver {address}\n{self.search}\noptions ndots:5\n")
