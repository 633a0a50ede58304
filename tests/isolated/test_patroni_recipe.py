"""examples/patroni, with the real Patroni and PostgreSQL, and with only the rights of the recipe's Role."""

import base64
import contextlib
import http.client
import json

import psycopg2
import pytest

from rig.process_kubelet import passes
from rig.processes import wait_for
from rig.recipes import PASSWORD, PATIENCE, Patroni
from support.recipe_proofs import RecipeProofs


def call(pod, method, path, body, password=PASSWORD):
    credentials = base64.b64encode(f"patroni:{password}".encode()).decode()
    with contextlib.closing(http.client.HTTPConnection(pod.address, 8008, timeout=60)) as connection:
        connection.request(method, path, json.dumps(body), {"Authorization": f"Basic {credentials}"})
        return connection.getresponse().status


def fetch(database, pod, statement):
    with contextlib.closing(database.connect(pod.address)) as connection:
        cursor = connection.cursor()
        cursor.execute(statement)
        return cursor.fetchone()[0]


def standbys(database):
    return [pod for pod in database.pods() if passes(pod.address, 8008, "/synchronous")]


class TestPatroni(RecipeProofs):
    recipe = Patroni
    programs = ("patroni", "/usr/lib/postgresql/15/bin/postgres", "curl", "jq")

    @contextlib.contextmanager
    def lagging(self, database, primary, replicas):
        """The replicas stay connected and ready, but apply no commit."""

        def delay(value):
            change = {"postgresql": {"recovery_conf": {"recovery_min_apply_delay": value}}}
            assert call(primary, "PATCH", "/config", change) == 200

        delay("1h")
        wait_for(
            lambda: all(fetch(database, pod, "show recovery_min_apply_delay") == "1h" for pod in replicas), "", 60, 1
        )
        for size in (1, 20_000_000):
            fetch(database, primary, f"select pg_logical_emit_message(true, 'bulk', repeat('x', {size}))")
        yield
        delay(0)

    def promote(self, database, pod):
        """Only a synchronous standby may take over, so every replica is made one for a moment."""
        primary = database.wait_until_settled()
        assert call(primary, "PATCH", "/config", {"synchronous_node_count": 4}) == 200
        switchover = {"leader": primary.name, "candidate": pod.name}
        wait_for(lambda: call(primary, "POST", "/switchover", switchover) < 300, "a switchover", PATIENCE, 1)
        assert call(pod, "PATCH", "/config", {"synchronous_node_count": 1}) == 200

    def crash(self, database, primary):
        wait_for(lambda: standbys(database), "a synchronous standby", PATIENCE, 1)
        primary.crash()

    def test_passwords_are_required(self, database):
        primary = database.wait_until_settled()
        assert call(primary, "PATCH", "/config", {"ttl": 21}, password="wrong") == 401
        with pytest.raises(psycopg2.OperationalError, match="password authentication failed"):
            psycopg2.connect(host=primary.address, user="postgres", password="wrong")
