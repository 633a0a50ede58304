"""What tools/release refuses, before it builds anything."""

import re
import shutil
import subprocess

import pytest

from rig.processes import ROOT

FILES = ["tools/release", "CMakeLists.txt", "CHANGELOG.md", "deploy/chart/Chart.yaml"]


@pytest.fixture
def checkout(tmp_path):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def refusal(checkout):
    result = subprocess.run([checkout / "tools/release", "--output", checkout], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


def test_the_versions_agree_and_an_existing_folder_is_left_alone(checkout):
    assert "already exists" in refusal(checkout)


@pytest.mark.parametrize(
    ("name", "before", "cause"),
    [
        ("CMakeLists.txt", r"project\(rollcall VERSION ", "the version in CMakeLists.txt is 9.9.9"),
        ("deploy/chart/Chart.yaml", "\nversion: ", ": version in deploy/chart/Chart.yaml is 9.9.9"),
        ("deploy/chart/Chart.yaml", "\nappVersion: ", "appVersion in deploy/chart/Chart.yaml is 9.9.9"),
        ("CHANGELOG.md", "\n## ", "the first release in CHANGELOG.md is 9.9.9"),
    ],
)
def test_a_version_that_disagrees_is_refused(checkout, name, before, cause):
    path = checkout / name
    path.write_text(re.sub(rf"({before})[\d.]+", r"\g<1>9.9.9", path.read_text(), count=1))
    assert cause in refusal(checkout)
