"""Input past a limit is refused with that limit, and without first filling the memory."""

import json
import subprocess

import pytest

from rig.objects import stateful_set
from support.server import ROLLCALL, SANITIZED

# The sanitizers reserve terabytes.
CAP = [] if SANITIZED else ["prlimit", f"--data={256 << 20}"]
MANIFESTS = ["serve", "--manifests"]
COREFILE = ["-validate", "-conf"]
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 20))
# Each snippet imports the one before it ten times.
IMPORTS = f"(s0) {{\n{'debug ' * 100}\n}}\n" + "".join(
    f"(s{i + 1}) {{\n" + f"import s{i}\n" * 10 + "}\n" for i in range(12)
)

CASES = {
    "large manifest": (MANIFESTS, 257 << 20, "larger than the limit of 256 MiB"),
    "large kubeconfig": (["serve", "--kubeconfig"], 17 << 20, "larger than the limit of 16 MiB"),
    "large Corefile": (COREFILE, 9 << 20, "larger than the limit of 8 MiB"),
    "deep YAML": (MANIFESTS, "a: " + "[" * 100_000 + "]" * 100_000, "nested deeper than the limit"),
    "deep JSON": (MANIFESTS, '{"a":' * 100_000 + "1" + "}" * 100_000, "nested deeper than the limit"),
    "aliases": (MANIFESTS, LAUGHS, "aliases expand to more than the limit"),
    "replicas": (MANIFESTS, json.dumps(stateful_set("a", "db", 2**31 - 1)), "more than the local limit of 20000"),
    "deep braces": (COREFILE, ". {\n" + "a {\n" * 100_000, "nested deeper than the limit"),
    "deep imports": (COREFILE, "import input\n", "does a file import itself?"),
    "wide imports": (COREFILE, IMPORTS + ". {\nimport s12\n}\n", "imports add up to more than the limit"),
}


@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused(tmp_path, case):
    arguments, content, complaint = CASES[case]
    with (tmp_path / "input").open("w") as file:
        file.write(content) if isinstance(content, str) else file.truncate(content)
    result = subprocess.run([*CAP, ROLLCALL, *arguments, file.name], capture_output=True, text=True, timeout=100)
    assert result.returncode == 2 and complaint in result.stderr and file.name in result.stderr, result.stderr
