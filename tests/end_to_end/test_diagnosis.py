"""Denials that explain themselves, rollcall explain, and rollcall check."""

import json
import re
import subprocess

import pytest

from rig.objects import service, stateful_set, workload
from rig.processes import ROOT
from support.server import CONFORMANCE, ROLLCALL, run, write_objects

GOOD = service("data", "db", selector={"app": "db"})


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("mariadb-2.mariadb-headless.database", "not ready"),
        ("mariadb-3.mariadb-headless.database", "terminating"),
        ("mariadb-9.mariadb-headless.database", "no such member"),
        ("cold.shop", "no ready endpoints"),
        ("x.api.shop", None),
    ],
)
def test_denials(serve, name, phrase):
    def reason(env):
        found = re.search(
            r"EDE: .*\((.*)\)",
            serve("--manifests", CONFORMANCE / "cluster.yaml", env=env).dig(f"{name}.svc.cluster.local").text,
        )
        return found and found[1]

    assert (reason({}), reason({"ROLLCALL_EXPLAIN_DENIALS": "off"})) == (phrase, None)


@pytest.mark.parametrize(
    ("name", "governor", "code", "fix"),
    [
        ("db-1.db", GOOD, None, ""),
        ("_db._tcp.db.data", GOOD, None, ""),
        ("db-1.db", service("data", "other"), "missing-service", "create a Service"),
        ("db-1.dc.data", GOOD, "missing-service", "did you mean db?"),
        ("db-1.db.default", GOOD, "missing-service", "there is one in namespace data"),
        ("db-1.db.date", GOOD, "wrong-namespace", "did you mean data?"),
        ("db-1.db.data.svc.cluster.lokal", GOOD, "wrong-zone", "db-1.db.data.svc.cluster.local"),
        ("db-1.other", service("data", "other", selector={"app": "db"}), "wrong-service-name", "serviceName: other"),
        ("db-1.db", service("data", "db", selector={"app": "web"}), "selector-misses", "app=db"),
        ("db-2.db", GOOD, "outside-range", "scale"),
        ("dd-1.db", GOOD, "no-such-member", "did you mean db-1?"),
    ],
)
def test_explain_from_manifests(tmp_path, name, governor, code, fix):
    path = write_objects(tmp_path / "db.json", governor, stateful_set("data", "db", 2))
    result = run("explain", name, "-n", "data", "--json", "--manifests", path)
    fault = json.loads(result.stdout)["fault"] or {"code": None, "fix": ""}
    assert (result.returncode, fault["code"]) == (1 if code else 0, code) and fix in fault["fix"]


def test_explain_from_the_running_server(serve, tmp_path):
    stale = serve("--manifests", write_objects(tmp_path / "old.json", GOOD))
    server = serve(
        "--manifests", write_objects(tmp_path / "db.json", GOOD, stateful_set("data", "db", 2)), "--pod-startup=1h"
    )
    server.wait_for_log("it has no readiness probe")

    def explain(name, *more):
        return run("explain", name, "-n", "data", *more).stdout

    assert "Pod data/db-0: it is not ready" in explain("db-0.db")
    assert "ordinal 1 is waiting behind db-0" in explain("db-1.db")
    run("pod", "ready", "db-0")
    server.expect("db.data.svc.cluster.local", ["127.1.0.1"])
    shown = explain("db-0.db", "--tcp", *(f"--server=127.0.0.1:{each.port}" for each in (server, stale)))
    assert f"{server.port} agrees: A 127.1.0.1" in shown and f"{stale.port} is stale: NXDOMAIN" in shown
    run("pod", "lose", "db-0")
    assert re.search("stuck terminating.*\n.*make sure that its node is off.*--force", explain("db-0.db"))


@pytest.mark.parametrize(
    ("objects", "errors", "warnings"),
    [
        ([GOOD, stateful_set("data", "db", 2)], set(), {"no-readiness-probe"}),
        (
            [GOOD, stateful_set("data", "db", 2, podManagementPolicy="Parallel")],
            set(),
            {"peers-unready", "no-readiness-probe"},
        ),
        ([stateful_set("data", "db", 0)], {"missing-service"}, set()),
        (
            [service("data", "db", "", selector={"app": "x"}), stateful_set("data", "db", 0)],
            {"not-headless", "selector-misses"},
            set(),
        ),
        (
            [
                workload("Deployment", "a", "web", 0),
                workload("Deployment", "a", "web", 0) | {"metadata": {"name": "b", "namespace": "a"}},
            ],
            {"overlapping-selectors"},
            set(),
        ),
        ([stateful_set("data", "d" * 53, 0, serviceName="")], {"name-too-long"}, {"no-service-name"}),
        ([service("data", "d" * 64), service("data", "db", ports=[{"port": 1}])], {"invalid"}, {"no-srv-record"}),
    ],
)
def test_check(objects, errors, warnings):
    result = run("check", "-", "--json", stdin="\n".join(json.dumps(item, indent=1) for item in objects))
    findings = json.loads(result.stdout)["findings"]
    found = [{each["code"] for each in findings if each["severity"] == severity} for severity in ("error", "warning")]
    assert (result.returncode, found) == (1 if errors else 0, [errors, warnings])
    assert all(each["file"] == "<stdin>" and each["line"] > 0 and each["fix"] for each in findings)


def test_our_own_manifests_are_sound_and_a_fault_has_its_line(tmp_path):
    for path in [*(ROOT / "examples").iterdir(), ROOT / "deploy/rollcall.yaml", ROOT / "deploy/sidecar/sidecar.yaml"]:
        assert run("check", path).returncode == 0, path
    assert run("check", "--strict", ROOT / "examples/quickstart").returncode == 0
    text = (
        (ROOT / "examples/quickstart/database.yaml")
        .read_text()
        .replace("serviceName: mariadb-headless", "serviceName: mariadb")
    )
    (tmp_path / "db.yaml").write_text(text)
    line = text[: text.index("serviceName")].count("\n") + 1
    assert re.search(rf"db.yaml:{line}: error: .*\n  fix: did you mean mariadb-headless", run("check", tmp_path).stdout)


def test_every_command_has_an_example_and_completes():
    script = f"source <({ROLLCALL} completion bash); "
    script += "COMP_WORDS=(rollcall $1); COMP_CWORD=$2; _rollcall; echo ${COMPREPLY[@]}"

    def complete(words, position):
        return subprocess.check_output(["bash", "-c", script, "-", words, str(position)], text=True).split()

    assert complete("peers --wa", 2) == ["--wait-self", "--watch"]
    commands = [word for word in complete("", 1) if not word.startswith("-")]
    assert len(commands) == 14 and all("Example:" in run(command, "--help").stdout for command in commands)
