"""What both the Redis recipe and the Patroni recipe must survive, while a client keeps writing."""

import contextlib

import pytest

from rig.control_plane import PROGRAMS
from rig.processes import wait_for
from rig.recipes import PATIENCE, Writer, cluster
from support.needs import need


@contextlib.contextmanager
def writing(database, failovers=None):
    """Checks that no acknowledged write is lost, and that every pod ends up with all of them."""
    database.wait_until_settled()
    before = database.failovers()
    with Writer(database) as writer:
        yield writer
    lost, promoted = writer.lost(), database.failovers() - before
    print(f"lost {lost} of {len(writer.acknowledged)}, {promoted} failovers, paused {writer.longest_pause():.1f} s")
    assert lost == 0, f"{lost} acknowledged writes were lost"
    assert failovers in (None, promoted), f"there were {promoted} failovers"
    written = set(writer.acknowledged)
    wait_for(lambda: all(written <= database.stored_on(pod) for pod in database.pods()), "replication", PATIENCE, 1)
    assert sum(database.passes(pod, "leader-probe") for pod in database.pods()) == 1, "there must be one primary"


class RecipeProofs:
    """A subclass gives `recipe`, `programs`, `lagging()` and `promote()`. Its tests share one installation."""

    @pytest.fixture(scope="class")
    def installed(self):
        need(*PROGRAMS, *self.programs)
        with cluster() as kubelet:
            yield self.recipe(kubelet, "data")

    @pytest.fixture
    def database(self, installed):
        yield installed
        for log in sorted(installed.kubelet.folder.glob("*.log")):
            print(f"==== {log.name}", *log.read_text().splitlines()[-60:], sep="\n")

    def test_a_rollout_has_one_failover(self, database):
        with writing(database, failovers=1):
            database.roll()

    def test_a_drain_of_the_primary_is_refused_while_both_replicas_lag_and_then_has_one_failover(self, database):
        with writing(database, failovers=1):
            primary = database.wait_until_settled()
            replicas = [pod for pod in database.pods() if pod is not primary]
            with self.lagging(database, primary, replicas):
                wait_for(lambda: not any(database.passes(pod, "settled-probe") for pod in replicas), "lag", PATIENCE, 1)
                # Every pod is ready, so a plain budget would allow this.
                status = database.api.get("StatefulSet", database.ns, database.name)["status"]
                assert status["readyReplicas"] == 3, status
                wait_for(lambda: not database.evict(primary, dryRun=["All"]), "assist to notice", PATIENCE, 0.5)
                assert not database.evict(primary), "the primary was evicted"
            database.drain(primary)

    def test_a_scale_down_that_removes_the_primary_has_one_failover_and_leaves_a_majority(self, database):
        database.change(replicas=5)
        database.wait_until_settled()
        last = database.pods()[4]
        self.promote(database, last)
        wait_for(lambda: database.wait_until_settled() is last, "the last pod to be the primary", PATIENCE)
        with writing(database, failovers=1):
            database.change(replicas=3)
            primary = database.wait_until_settled()

        with writing(database, failovers=1) as writer:
            self.crash(database, primary)
            wait_for(database.primary, "a new primary", PATIENCE, 0.5)
            writer.wait_for_writes()
            database.api.delete("Pod", database.ns, primary.name)
            database.wait_until_settled(gone=[primary])

    def test_all_pods_deleted_at_once_form_one_cluster_with_its_data(self, database):
        with writing(database):
            before = database.pods()
            database.api.delete("Pod", database.ns, "")
            database.wait_until_settled(gone=before)

    def test_a_primary_that_returns_without_its_volume_copies_the_data(self, database):
        with writing(database, failovers=1):
            primary = database.wait_until_settled()
            database.api.delete("PersistentVolumeClaim", database.ns, f"data-{primary.name}")
            self.crash(database, primary)
            database.api.delete("Pod", database.ns, primary.name)
            database.wait_until_settled(gone=[primary])
