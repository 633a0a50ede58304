"""CoreDNS as kubeadm installs it."""

import json
import subprocess

from rig.processes import find_program


def run_kubeadm(plane, folder, *arguments):
    kind = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    node = {"localAPIEndpoint": {"advertiseAddress": "192.0.2.1"}, "nodeRegistration": {"criSocket": "unix:///none"}}
    documents = [
        kind | {"kind": "InitConfiguration"} | node,
        kind | {"kind": "ClusterConfiguration", "kubernetesVersion": "v1.34.3"},
    ]
    (folder / "kubeadm.yaml").write_text("\n---\n".join(map(json.dumps, documents)))
    config = [f"--config={folder}/kubeadm.yaml"] if arguments[0] == "init" else []
    command = [find_program("kubeadm"), *arguments, *config, f"--kubeconfig={plane.kubeconfig()}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return result.stdout
