"""`rollcall probe-server`, with real commands."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rig.processes import Process, free_port, wait_for
from support.monitoring import get
from support.server import ROLLCALL, run


@pytest.fixture
def probes(tmp_path, cleanup):
    """Starts a server, and returns it with a function that fetches a path."""

    def start(*arguments):
        port = free_port()
        command = [ROLLCALL, "probe-server", f"--listen=127.0.0.1:{port}", *arguments]
        server = cleanup.enter_context(Process(command, tmp_path / "log", {"PASSWORD": "hunter2"}))
        server.wait_for_log("serving probes")
        return server, lambda path: get(port, path)

    return start


def test_a_probe_passes_if_its_command_succeeds_and_a_line_matches(probes):
    cases = {
        "plain": ("true", None, 200),
        "failing": ("false", None, 503),
        "missing": ("no-such-program", None, 503),
        "second-line": (r"printf '# Replication\r\nrole:master\r\n'", "^role:master$", 200),
        "other-text": ("echo role:slave", "^role:master$", 503),
        "matching-but-failing": ("sh -c 'echo yes; exit 1'", "yes", 503),
        "environment": ("printenv PASSWORD", "^hunter2$", 200),
        "no-shell": ("echo $PASSWORD; false", r"^\$PASSWORD; false$", 200),
    }
    arguments = [f"--probe={name}={command}" for name, (command, _, _) in cases.items()]
    arguments += [f"--match={name}={pattern}" for name, (_, pattern, _) in cases.items() if pattern]
    server, fetch = probes(*arguments)
    for name, (_, _, status) in cases.items():
        assert fetch(f"/{name}") == (status, "passed\n" if status == 200 else "failed\n"), name
    assert fetch("/")[0] == fetch("/plain/more")[0] == 404
    assert server.terminate() == 0
    assert 'probe missing fails: cannot run "no-such-program"' in server.log
    assert "hunter2" not in server.log


def test_callers_share_a_run_and_nothing_of_a_request_reaches_the_command(probes, tmp_path):
    _, fetch = probes("""--probe=p=sh -c 'echo "run $# $(cat)" >>runs; sleep 0.2; test ! -e broken'""")
    started = time.monotonic()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(fetch, [f"/p?word={number}" for number in range(200)])) == {(200, "passed\n")}
    (tmp_path / "broken").touch()
    wait_for(lambda: fetch("/p")[0] == 503)
    runs = (tmp_path / "runs").read_text().splitlines()
    assert set(runs) == {"run 0 "}
    assert 2 <= len(runs) <= 1 + time.monotonic() - started


def test_a_slow_command_delays_no_other_and_is_killed_with_its_children(probes, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    # The first command can only finish while the second is running.
    _, fetch = probes(
        "--probe=reads=sh -c 'touch reading; cat pipe'",
        "--probe=writes=sh -c 'echo >pipe'",
        "--probe=hangs=sh -c 'sleep 60 & echo $! >child; wait'",
    )
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(fetch, "/reads")
        wait_for((tmp_path / "reading").exists)
        assert fetch("/writes")[0] == reading.result()[0] == 200

    assert fetch("/hangs") == (504, "timed out\n")
    child = Path("/proc", (tmp_path / "child").read_text().strip())
    wait_for(lambda: not (child / "cwd").exists(), "the command's child to end")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "--probe is required"),
        (["--probe=true"], "must start with a name"),
        (["--probe=a/b=true"], "must start with a name"),
        (["--probe=a= "], "nothing follows a="),
        (["--probe=a=true", "--probe=a=false"], "a is given twice"),
        (["--probe=a=echo 'x"], "never closed"),
        (["--probe=a=true", "--match=b=x"], "no --probe named b"),
        (["--probe=a=true", "--match=a=("], "not a regular expression"),
    ],
)
def test_bad_arguments_are_refused(arguments, complaint):
    result = run("probe-server", f"--listen=127.0.0.1:{free_port()}", *arguments)
    assert result.returncode == 2 and complaint in result.stderr


def test_the_address_needs_a_port():
    result = run("probe-server", "--listen=127.0.0.1", "--probe=a=true")
    assert result.returncode == 2 and "is not ADDR:PORT" in result.stderr
