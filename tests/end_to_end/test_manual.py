"""The tutorial does what it says, and the manual's links lead somewhere."""

import json
import os
import re
import shlex
import subprocess

from rig.processes import ROOT, wait_for
from support.server import ROLLCALL, run

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def pattern_of(lines):
    """A regular expression for these lines of output, where a line of three dots stands for any lines."""
    return "".join("(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in lines)


def refusal_of_the_guard():
    objects = json.loads(run("status", "--json").stdout)["objects"]
    [guard] = [item for item in objects if item["kind"] == "PodDisruptionBudget"]
    return guard["metadata"]["annotations"].get("rollcall.dev/waiting-for", "")


class Reader:
    """Follows the tutorial. Where a person would pause, it waits for a condition instead."""

    def __init__(self, serve, folder):
        self.serve = serve
        self.folder = folder
        self.commands = []

    def follow(self, language, text):
        if language == "yaml":
            (self.folder / "db.yaml").write_text(text)
        elif language == "text":
            self.expect_log(text.splitlines())
        else:
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, *output = step.splitlines()
                self.type_in(command, output)

    def expect_log(self, lines):
        """Other threads may log between the lines."""
        pattern = ".*".join(re.escape(line) for line in lines if line != "...")
        wait_for(lambda: re.search(pattern, self.server.log, re.DOTALL), f"the log to have {lines}", 120, 0.1)

    def type_in(self, command, output):
        self.commands.append(command)
        if command.startswith("rollcall serve"):
            # The shorter TTL only makes the rollout quicker.
            self.server = self.serve(*shlex.split(command)[2:], env={"ROLLCALL_MEMBER_TTL": "1"})
            self.expect_log(output)
            return
        if command.startswith("rollcall pod evict"):
            cause = output[0].partition("is waiting for ")[2]
            wait_for(lambda: refusal_of_the_guard() == cause, "assist to notice", 60, 0.1)
        printed = subprocess.run(
            ["sh", "-c", command.replace("1053", str(self.server.port))],
            cwd=self.folder,
            env=os.environ | {"PATH": f"{ROLLCALL.parent}:{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        ).stdout
        assert re.fullmatch(pattern_of(output), printed), f"{command} printed:\n{printed}"
        if command.startswith("rollcall pod ready"):
            self.server.expect("db-1.db.default.svc.cluster.local", ["127.1.0.2"])


def test_the_tutorial_prints_what_it_shows(serve, tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text()
    reader = Reader(serve, tmp_path)
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        reader.follow(language, text)
    assert reader.commands and len(reader.commands) == page.count("\n$ ")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text())]
    broken = []
    for page, path, anchor in links:
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{page.name}: {path}#{anchor}")
    assert links and not broken, "\n".join(broken)
