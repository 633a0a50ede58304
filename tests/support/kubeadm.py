"""CoreDNS as kubeadm installs it."""

import json
import subprocess

from rig.processes import find_program


def run_kubeadm(plane, folder, *arguments, **settings):
    kind = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    node = {"localAPIEndpoint": {"advertiseAddress": "192.0.2.1"}, "nodeRegistration": {"criSocket": "unix:///none"}}
    documents = [
        kind | {"kind": "InitConfiguration"} | node | settings,
        kind | {"kind": "ClusterConfiguration", "kubernetesVersion": "v1.34.3"},
    ]
    (folder / "kubeadm.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
    command = [
        find_program("kubeadm"),
        *arguments,
        f"--config={folder}/kubeadm.yaml",
        f"--kubeconfig={plane.kubeconfig()}",
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return result.stdout
