"""A running rollcall, and ways to ask it things."""

import json
import os
import re
import signal
import subprocess
from dataclasses import dataclass

import dns.exception
import dns.message
import dns.query
import dns.rcode

from rig.processes import BUILD, ROOT, Process, wait_for

ROLLCALL = BUILD / "rollcall"
SANITIZED = "ROLLCALL_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
CONFORMANCE = ROOT / "tests" / "conformance"


@dataclass
class Dug:
    """What dig printed. Records are lists of owner, TTL, class, type and data."""

    text: str

    @property
    def status(self):
        return re.search(r"status: (\w+)", self.text)[1]

    @property
    def flags(self):
        return re.search(r";; flags:([a-z ]*);", self.text)[1].split()

    def section(self, name):
        found = re.search(rf";; {name} SECTION:\n(.*?)\n\n", self.text, re.DOTALL)
        return [line.split(None, 4) for line in found[1].splitlines()] if found else []

    @property
    def data(self):
        return [record[4] for record in self.section("ANSWER")]

    @property
    def ttls(self):
        return [int(record[1]) for record in self.section("ANSWER") + self.section("AUTHORITY")]


def dig(port, *arguments, host="127.0.0.1"):
    command = ["dig", "-r", f"@{host}", "-p", str(port), "+tries=1", "+time=8", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return Dug(result.stdout)


def lookup(port, name, kind="A", timeout=8):
    """The answers' data, sorted, or the rcode's name if it is not NOERROR. Much quicker than starting dig."""
    query = dns.message.make_query(name, kind, use_edns=0, payload=1232)
    try:
        reply, _ = dns.query.udp_with_fallback(query, "127.0.0.1", timeout, port)
    except dns.exception.Timeout as error:
        raise TimeoutError(name) from error
    if reply.rcode():
        return dns.rcode.to_text(reply.rcode())
    return sorted(record.to_text() for records in reply.answer for record in records)


def run(*arguments, stdin="", env=None, timeout=60):
    """Runs a command of rollcall's to its end."""
    command = [str(argument) for argument in (ROLLCALL, *arguments)]
    environment = os.environ | (env or {})
    return subprocess.run(command, input=stdin, capture_output=True, text=True, env=environment, timeout=timeout)


def write_objects(path, *items):
    """Saves by rename, as editors do."""
    draft = path.with_suffix(".draft")
    draft.write_text("".join(json.dumps(item, indent=1) + "\n" for item in items))
    draft.rename(path)
    return path


def replace_in_file(path, old, new):
    text = path.read_text()
    assert old in text, f"{old!r} is not in {path}:\n{text}"
    path.write_text(text.replace(old, new))


def has_records(answer):
    """Whether a result of `lookup` is a positive answer, and not an empty one or an error such as SERVFAIL."""
    return isinstance(answer, list) and bool(answer)


class Server(Process):
    def __init__(self, arguments, log, port, env=None):
        super().__init__(arguments, log, env)
        self.port = port
        self.expected_exit_code = 0

    def kill(self):
        if self.running():
            self.expected_exit_code = -signal.SIGKILL
        super().kill()

    def expect_exit(self, code):
        self.expected_exit_code = code
        assert self.child.wait(20) == code

    def __exit__(self, *_):
        try:
            if self.running():
                self.resume()
                self.child.send_signal(signal.SIGINT)
                self.child.wait(30)
        finally:
            super().kill()
            print(self.log[-6000:])
        assert self.child.returncode == self.expected_exit_code and "Sanitizer" not in self.log
        assert "runtime error:" not in self.log

    def edit(self, old, new):
        """Replaces text in the Corefile, without asking the server to reload it."""
        replace_in_file(self.corefile, old, new)

    def reload(self, old, new):
        """Edits the Corefile, and waits until the server has reloaded it."""
        done = self.log.count("reloaded")
        self.edit(old, new)
        self.child.send_signal(signal.SIGUSR1)
        self.wait_for_log("reloaded", done + 1)

    def dig(self, *arguments, **options):
        return dig(self.port, *arguments, **options)

    def lookup(self, name, kind="A"):
        return lookup(self.port, name, kind)

    def expect(self, name, expected, kind="A", timeout=20):
        """Waits until `name` has this answer."""
        wait_for(lambda: lookup(self.port, name, kind, 1) == expected, f"{name} to be {expected}", timeout)


def check_conformance(server, *dig_options):
    rows = json.loads((CONFORMANCE / "answers.json").read_text())
    assert len(rows) == 88
    for row in rows:
        reply = server.dig("-q", row["name"], "-t", row["type"], *dig_options)
        records = []
        for owner, _, _, kind, data in reply.section("ANSWER"):
            shown = {"SOA": "", "SRV": re.sub(r"^(\d+) \d+", r"\1 *", data)}.get(kind, data)
            records.append(f"{owner.lower()} {kind} {shown}".strip())
        assert (reply.status, sorted(records)) == (row["rcode"], row["answer"]), row
        assert "aa" in reply.flags, row
        assert records or [record[3] for record in reply.section("AUTHORITY")] == ["SOA"], row
