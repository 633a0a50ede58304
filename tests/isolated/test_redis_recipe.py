"""examples/redis, with the real Redis and Sentinel."""

import contextlib

import pytest
import redis

from rig.processes import wait_for
from rig.recipes import PATIENCE, Redis
from support.recipe_proofs import RecipeProofs, writing


class TestRedis(RecipeProofs):
    recipe = Redis
    programs = ("redis-server", "redis-cli")

    @contextlib.contextmanager
    def lagging(self, database, primary, replicas):
        """A paused replica stays connected and ready, but applies nothing."""
        for pod in replicas:
            database.connect(pod.address).execute_command("client", "pause", PATIENCE * 1000, "write")
        database.connect(primary.address).set("bulk", "x" * (2 << 20))
        yield
        for pod in replicas:
            wait_for(lambda pod=pod: self.unpause(database, pod), f"{pod.name} to resume", PATIENCE, 0.2)

    def unpause(self, database, pod):
        """Returns None if it failed. Sentinel disconnects a replica's clients when it gives it a new primary."""
        with contextlib.suppress(redis.ConnectionError, redis.TimeoutError):
            return database.connect(pod.address).execute_command("client", "unpause")

    def promote(self, database, pod):
        """The primary is deleted while every other replica lags, so the handover must choose this one."""
        with writing(database, failovers=1):
            primary = database.wait_until_settled()
            with self.lagging(database, primary, [other for other in database.pods() if other not in (primary, pod)]):
                database.api.delete("Pod", database.ns, primary.name)
                assert wait_for(lambda: (now := database.primary()) is not primary and now, "", PATIENCE, 0.5) is pod
            database.wait_until_settled(gone=[primary])

    def crash(self, database, primary):
        """Redis replicates asynchronously, so a crash may lose the very last writes. This one waits for them."""
        connection = database.connect(primary.address)
        connection.execute_command("client", "pause", PATIENCE * 1000, "write")
        offset = connection.info("replication")["master_repl_offset"]
        replicas = [database.connect(pod.address) for pod in database.pods() if pod is not primary]
        wait_for(lambda: all(each.info("replication")["slave_repl_offset"] >= offset for each in replicas))
        primary.crash()

    def test_the_first_pod_founds_nothing_when_all_restart_and_its_volume_is_lost(self, database):
        with writing(database):
            before = database.pods()
            self.crash(database, database.wait_until_settled())
            for pod in before:
                pod.crash()
            database.api.delete("PersistentVolumeClaim", database.ns, "data-redis-0")
            database.api.delete("Pod", database.ns, "")
            database.wait_until_settled(gone=before)

    @pytest.mark.parametrize("port", [6379, 26379])
    def test_a_password_is_required(self, database, port):
        with pytest.raises(redis.AuthenticationError):
            redis.Redis(database.wait_until_settled().address, port).ping()
