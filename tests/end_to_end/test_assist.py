"""Rehearsing an assisted rollout on the embedded cluster."""

import json

from rig.objects import assisted, service, stateful_set
from rig.processes import wait_for
from support.server import run, write_objects
from support.workloads import local_items


def test_a_canary_is_resumed_and_claims_grow(serve, tmp_path):
    def save(image, **annotations):
        db = assisted(stateful_set("n", "db", 2, image), **annotations)
        return write_objects(tmp_path / "db.yaml", service("n", "db", selector={"app": "db"}), db)

    serve("--manifests", save("one"), env={"ROLLCALL_MEMBER_TTL": "0", "ROLLCALL_MEMBER_NEGATIVE_TTL": "0"})
    assert run("rollout", "status", "statefulset/db").stdout == "complete: 2 of 2 updated\n"
    save("two", pause_after="1", claim_sizes="data=3Gi")
    wait_for(lambda: run("rollout", "status", "db", "--until-paused").stdout == "paused: 1 of 2 updated\n")
    assert run("rollout", "resume", "db", "-n", "n").returncode == 0
    assert run("rollout", "status", "db").returncode == 0
    assert [pod["spec"]["containers"][0]["image"] for pod in local_items("Pod")] == ["two", "two"]
    assert [claim["status"]["capacity"]["storage"] for claim in local_items("PersistentVolumeClaim")] == ["3Gi", "3Gi"]


def test_check_reports_annotations_that_would_not_work():
    db = assisted(stateful_set("n", "db", 1), pause_aftr="1", max_unavailable="half")
    db["metadata"]["annotations"]["rolcall.dev/claim-sizes"] = "data=2Gi"
    db["metadata"]["labels"] = {"rollcall.dev/rollout-group": "all"}
    del db["spec"]["updateStrategy"]
    findings = json.loads(run("check", "-", "--json", stdin=json.dumps(db)).stdout)["findings"]
    causes = [each["cause"] for each in findings if each["code"] == "bad-annotation"]
    expected = ["rollcall.dev/pause-after?", '"half"', "OnDelete", "rollcall.dev/claim-sizes?", "metadata.labels"]
    assert [sum(text in cause for cause in causes) for text in expected] == [1] * 5
