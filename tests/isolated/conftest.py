"""These tests take port 53 and rewrite /etc, so they run only under tests/support/isolate."""

import os
import socket
from pathlib import Path

import pytest

from support.needs import skip
from support.upstreams import start_unbound


@pytest.fixture(scope="session", autouse=True)
def isolated():
    if not os.environ.get("ISOLATED"):
        skip("needs private network and mount namespaces; run it through tests/support/isolate")
    assert "eth0" not in [name for _, name in socket.if_nameindex()]


@pytest.fixture
def node_resolver(tmp_path, cleanup):
    """An upstream where /etc/resolv.conf says that it is."""
    Path("/etc/resolv.conf").write_text("# From DHCP\nnameserver 127.0.0.54\noptions edns0\n")
    return cleanup.enter_context(start_unbound(tmp_path, 53, "127.0.0.54"))
