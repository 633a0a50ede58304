"""A cluster with one real node: a kubelet, containerd and kube-proxy in an emulated guest.

The guest keeps the kubelet away from this machine's cgroups and settings. Use this only in a private network namespace.
"""

import json
import shutil
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

from rig.control_plane import ControlPlane
from rig.processes import ROOT, find_program, wait_for

HOST, GUEST, DNS_ADDRESS = "192.168.77.1", "192.168.77.2", "10.96.0.10"

# This is the name under which the chart looks for the image.
IMAGE = "rollcall:" + (ROOT / "deploy/chart/Chart.yaml").read_text().split("appVersion:")[1].split()[0].strip('"')
CONTAINERD = """version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:test"
cni.bin_dir = "/usr/lib/cni"
"""
BRIDGE = {"type": "bridge", "isDefaultGateway": True, "hairpinMode": True}
NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [BRIDGE | {"ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}],
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "clusterDNS": [DNS_ADDRESS],
    "clusterDomain": "cluster.local",
    "makeIPTablesUtilChains": False,
}


def call(program: str | Path, *arguments: object) -> str:
    return subprocess.check_output([find_program(str(program)) or program, *map(str, arguments)], text=True)


def pack_image(root: Path, tag: str, *entry_point: str) -> Path:
    """An archive of an image that has the files under `root`."""
    work = root.with_suffix(".work")
    work.mkdir()
    (work / "Dockerfile").write_text(f"FROM scratch\nCOPY . /\nENV PATH=/bin\nENTRYPOINT {json.dumps(entry_point)}\n")
    store = [f"--root={work}/store", f"--runroot={work}/run", "--storage-driver=vfs"]
    call("buildah", *store, "build", "--quiet", "--format=docker", f"--file={work}/Dockerfile", "--tag=built", root)
    call("buildah", *store, "push", "--quiet", "built", f"docker-archive:{root}.tar:{tag}")
    shutil.rmtree(work)
    return Path(f"{root}.tar")


class NodeCluster(ControlPlane):
    """Everything but the stock StatefulSet controller runs."""

    def surroundings_flags(self) -> list[str]:
        if not self.authority.exists():
            call("ip", "tuntap", "add", "tap0", "mode", "tap")
            call("ip", "address", "add", f"{HOST}/24", "dev", "tap0")
            call("ip", "link", "set", "tap0", "up")
            call("ip", "route", "add", "10.0.0.0/8", "via", GUEST)
            self.authority.parent.mkdir()
            names = f"subjectAltName=IP:127.0.0.1,IP:{HOST},IP:10.96.0.1"
            files = ["-out", self.authority, "-keyout", self.authority.with_suffix(".key")]
            call("openssl", "req", "-x509", "-newkey", "rsa", "-nodes", "-subj", "/CN=api", "-addext", names, *files)
        return ["--bind-address=0.0.0.0", f"--advertise-address={HOST}", "--kubelet-preferred-address-types=InternalIP"]

    def boot(self, guest_root: Path, images: Sequence[Path], scratch: Path) -> None:
        common = [f"--kubeconfig={self.kubeconfig()}", "--leader-elect=false", "--secure-port=0"]
        self.spawn("kube-scheduler", *common)
        # An emulated node can be slow to report.
        options = ["--controllers=*,-statefulset-controller", "--node-monitor-grace-period=10m"]
        self.spawn("kube-controller-manager", *common, *options, f"--root-ca-file={self.authority}")

        [kernel] = guest_root.glob("boot/vmlinuz-*")
        call("depmod", "-b", guest_root, kernel.name.removeprefix("vmlinuz-"))
        shutil.copy(Path(__file__).with_name("guest-init"), guest_root / "init")
        for name, folder, size in [("root", guest_root, "6G"), ("run", self.gather_files(images, scratch), "1G")]:
            call("mkfs.ext4", "-q", "-F", "-d", folder, scratch / f"{name}.disk", size)
            self.cleanup.callback((scratch / f"{name}.disk").unlink)
        # With two emulated cores the guest locks up. The kernel has NVMe and ext4 built in, so it needs no initrd.
        self.guest = self.spawn(
            "qemu-system-x86_64",
            *("-accel", "tcg", "-cpu", "max", "-smp", "1", "-m", "3G", "-display", "none", "-no-reboot"),
            *(
                "-kernel",
                str(kernel),
                "-append",
                "root=/dev/nvme0n1 rw init=/init console=ttyS0 panic=-1 mitigations=off",
            ),
            *("-drive", f"file={scratch}/root.disk,format=raw,cache=unsafe,if=none,id=root"),
            *("-device", "nvme,drive=root,serial=root"),
            *("-drive", f"file={scratch}/run.disk,format=raw,cache=unsafe,if=virtio"),
            *("-serial", "stdio", "-serial", f"unix:{self.folder}/shell,server,nowait"),
            *("-nic", "tap,ifname=tap0,script=no,downscript=no,model=virtio-net-pci"),
        )
        wait_for(self.is_node_ready, "the node", timeout=400, pause=0.5)

    def gather_files(self, images: Sequence[Path], scratch: Path) -> Path:
        folder = scratch / "files"
        folder.mkdir()
        for path in [*images, self.authority, *(Path(str(find_program(name))) for name in ("kubelet", "kube-proxy"))]:
            shutil.copy(path, folder)
        kubeconfig = self.kubeconfig().read_text().replace("127.0.0.1", HOST)
        (folder / "kubeconfig").write_text(kubeconfig.replace(str(self.authority), self.authority.name))
        (folder / "containerd.toml").write_text(CONTAINERD)
        (folder / "bridge.conflist").write_text(json.dumps(NETWORK))
        (folder / "kubelet.json").write_text(json.dumps(KUBELET))
        return folder

    def run_in_guest(self, command: str) -> str:
        """Returns a shell command's output, by way of the second serial port."""
        with socket.socket(socket.AF_UNIX) as shell, shell.makefile() as output:
            shell.settimeout(120)
            shell.connect(str(self.folder / "shell"))
            shell.sendall(f"{command}; echo END\n".encode())
            return "".join(iter(output.readline, "END\n"))

    def is_node_ready(self) -> bool:
        assert self.guest.running(), self.guest.log.split("Kernel panic")[0][-2000:]
        node = self.api.get("Node", "", "node")
        conditions = node["status"].get("conditions", []) if node else []
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)
