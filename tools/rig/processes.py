"""Starting, watching and ending the programs that a test or a benchmark needs."""

import contextlib
import fcntl
import functools
import os
import random
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, Self, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD_FOLDER", ROOT / "build")).resolve()


def find_program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('KUBEBUILDER_ASSETS', '')}:{os.environ['PATH']}:/usr/sbin:/sbin")


@functools.cache
def port_pool() -> tuple[Iterator[int], BinaryIO]:
    """The ports that this process has not tried yet, and a file in which processes lock one byte for each port."""
    # These are below the range from which the kernel picks source ports.
    ports = list(range(10000, 32000))
    random.SystemRandom().shuffle(ports)
    return iter(ports), (BUILD / "ports.lock").open("wb")


def free_port() -> int:
    """A port that is free for both UDP and TCP, and that no other call returns while this process lives.

    Being unbound is not enough. A test may bind its port much later, or keep it closed on purpose, and two servers that
    set SO_REUSEPORT would share a port without any error.
    """
    ports, locks = port_pool()
    for port in ports:
        with contextlib.suppress(OSError), socket.socket() as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
            fcntl.lockf(locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            tcp.bind(("", port))
            udp.bind(("", port))
            return port
    raise RuntimeError("no free port")


class NotYet(AssertionError):
    """Fails a test, except inside wait_for."""


def wait_for(condition: Callable[[], T | None], what: str = "", timeout: float = 20, pause: float = 0.01) -> T:
    """Returns the first true value of `condition`. A refused connection counts as not yet."""
    deadline = time.monotonic() + timeout
    while True:
        obstacle = None
        try:
            if result := condition():
                return result
        except (ConnectionError, TimeoutError, NotYet) as error:
            obstacle = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s in vain for {what or 'a condition'}") from obstacle
        time.sleep(pause)


class Process:
    """A child in a process group of its own, with its output in a file."""

    def __init__(self, arguments: Sequence[object], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.log_path = log
        with log.open("ab") as output:
            self.child = subprocess.Popen(
                [str(argument) for argument in arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=log.parent,
                env=os.environ | dict(env or {}),
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def running(self) -> bool:
        return self.child.poll() is None

    def wait_for_log(self, text: str, count: int = 1, timeout: float = 20) -> None:
        wait_for(lambda: self.log.count(text) >= count or not self.running(), repr(text), timeout)
        assert self.log.count(text) >= count, f"ended without logging {text!r}:\n{self.log}"

    def kill(self) -> None:
        if self.running():
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()

    def pause(self) -> None:
        self.child.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.child.send_signal(signal.SIGCONT)

    def terminate(self, timeout: float = 30) -> int:
        self.child.terminate()
        return self.child.wait(timeout)

    def pids(self) -> list[int]:
        """Its own and its descendants', since some servers fork their workers."""
        found = [self.child.pid]
        for pid in found:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                with contextlib.suppress(OSError):
                    found.extend(int(child) for child in children.read_text().split())
        return found

    def cpu_seconds(self, thread_prefix: str = "") -> float:
        total = 0
        for task in (task for pid in self.pids() for task in Path(f"/proc/{pid}/task").glob("*")):
            with contextlib.suppress(OSError):
                if (task / "comm").read_text().startswith(thread_prefix):
                    total += int((task / "schedstat").read_text().split()[0])
        return total / 1e9

    def memory_mib(self, field: str = "VmRSS") -> float:
        """`VmHWM` is the peak."""
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024
