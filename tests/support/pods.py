"""Standing in for a kubelet that runs one of our own Deployments. Only for use under tests/support/isolate."""

import shutil
import subprocess
from pathlib import Path

from rig.processes import ROOT, find_program
from support.needs import need
from support.server import ROLLCALL


def helm(plane, *arguments):
    need("helm")
    command = [find_program("helm"), f"--kubeconfig={plane.kubeconfig()}", *map(str, arguments)]
    return subprocess.check_output(command, text=True)


def render_chart(*settings):
    need("helm")
    command = [find_program("helm"), "template", "rollcall", ROOT / "deploy/chart", "--namespace=kube-system"]
    return subprocess.check_output(command + [f"--set={setting}" for setting in settings], text=True)


def mount_service_account(plane, namespace, account):
    """Returns the variables that go with it."""
    folder = Path("/var/run/secrets/kubernetes.io/serviceaccount")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "token").write_text(plane.token_for(namespace, account))
    (folder / "namespace").write_text(namespace)
    shutil.copy(plane.authority, folder / "ca.crt")
    return {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(plane.port)}


def become_pod(plane, deployment, account=None):
    """Lays out the files of the Deployment's pod, and returns its command line, port and environment."""
    spec = plane.api.get("Deployment", "kube-system", deployment)["spec"]["template"]["spec"]
    [container] = spec["containers"]
    folder = Path(container["volumeMounts"][0]["mountPath"])
    folder.mkdir(exist_ok=True)
    for name, text in plane.api.get("ConfigMap", "kube-system", spec["volumes"][0]["configMap"]["name"])[
        "data"
    ].items():
        (folder / name).write_text(text)
    variables = mount_service_account(plane, "kube-system", account or spec["serviceAccountName"])
    return [ROLLCALL, *container["args"]], 53, variables | {each["name"]: each["value"] for each in container["env"]}
