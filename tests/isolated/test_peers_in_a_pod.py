"""`rollcall peers` with a pod's resolv.conf and hosts file, when nobody is ready."""

import subprocess
from pathlib import Path

import pytest

from rig.objects import endpoint, endpoint_slice, service
from support.server import ROLLCALL, run, write_objects

DB = "db.data.svc.cluster.local"


@pytest.mark.parametrize("explain_denials", ["on", "off"])
@pytest.mark.usefixtures("node_resolver")
def test_the_first_pod_gets_the_ordinals_of_its_own_service_alone(launch, tmp_path, cleanup, explain_denials):
    hosts = Path("/etc/hosts")
    cleanup.callback(hosts.write_text, hosts.read_text())
    hosts.write_text(f"127.0.0.1\tlocalhost\n10.1.0.1\tdb-0.{DB}\tdb-0\n")
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\nsearch data.svc.cluster.local svc.cluster.local\n")
    manifests = write_objects(tmp_path / "db.json", service("data", "db"))
    arguments = [ROLLCALL, "serve", "--manifests", manifests, "--listen=127.0.0.1:53", "--upstream=127.0.0.54"]
    launch(arguments, 53, {"ROLLCALL_EXPLAIN_DENIALS": explain_denials})

    for name, expected in [("db", f"db-0.{DB}\ndb-1.{DB}\n"), ("db.data", f"db-0.{DB}\ndb-1.{DB}\n"), ("bd", "")]:
        result = run("peers", name, "--replicas=2", "--self=db-0")
        assert (result.returncode, result.stdout) == (0 if expected else 1, expected)


@pytest.mark.parametrize("size", [3, 900])
def test_a_pod_finds_itself_under_hostname_override(serve, tmp_path, cleanup, size):
    hosts = Path("/etc/hosts")
    cleanup.callback(hosts.write_text, hosts.read_text())
    hosts.write_text("# Kubernetes-managed hosts file.\n127.0.0.1\tlocalhost\n10.1.0.2\tlegacy-7\n")
    subprocess.run(["ip", "address", "add", "10.1.0.2/32", "dev", "lo"], check=True)
    cleanup.callback(subprocess.run, ["ip", "address", "delete", "10.1.0.2/32", "dev", "lo"], check=True)
    members = endpoint_slice("data", "db", [endpoint(f"10.1.{i // 250}.{i % 250}", f"db-{i}") for i in range(size)])
    server = serve("--manifests", write_objects(tmp_path / "db.json", service("data", "db"), members))
    common = ["peers", DB, f"--server=127.0.0.1:{server.port}", f"--replicas={size}", "--set=db", "--timeout=0"]
    assert run(*common, "--wait-self", "--self-id", env={"HOSTNAME": "legacy-7"}).stdout == "2\n"

    # Pods on the host network share their addresses, so an address does not tell which one this is.
    hosts.write_text("# Kubernetes-managed hosts file (host network).\n127.0.0.1\tlocalhost\n")
    result = run(*common, "--self-id", env={"HOSTNAME": "node-1"})
    assert (result.returncode, result.stdout) == (1, "") and "cannot tell which peer" in result.stderr
    assert run(*common, "--self-id", env={"HOSTNAME": "node-1", "JOB_COMPLETION_INDEX": "1"}).stdout == "1\n"
