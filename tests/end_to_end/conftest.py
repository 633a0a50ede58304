import pytest

from rig.processes import free_port
from support.monitoring import metric
from support.server import CONFORMANCE
from support.upstreams import ScriptedUpstream


@pytest.fixture
def forward(run_corefile):
    """Starts a server that has the conformance cluster, and forwards the rest."""

    def start(targets, *options, more=""):
        port = free_port()
        cluster = f"kubernetes cluster.local {{\nmanifests {CONFORMANCE}/cluster.yaml\n}}"
        body = f"bind 127.0.0.1\nerrors\nprometheus 127.0.0.1:{port}\n{cluster}\nforward . {targets} {{\n"
        server = run_corefile(". {\n" + body + "\n".join(options) + f"\n}}\n{more}\n}}")
        server.metric = lambda name, **labels: metric(port, name, **labels)
        return server

    return start


@pytest.fixture
def upstream(cleanup):
    return lambda *script, **options: cleanup.enter_context(ScriptedUpstream(*script, **options))
