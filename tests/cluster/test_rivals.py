"""Never two controllers at once."""

from rig.objects import namespace, stateful_set
from support.workloads import LiveSet


def test_it_yields_to_the_stock_controller_and_to_another_installation(plane, ns, serve):
    def start(home):
        return serve("--kubeconfig", plane.kubeconfig(namespace=home), "--controllers=statefulset")

    with plane.start_controllers("statefulset"):
        plane.api.create(stateful_set(ns, "db", 0))
        LiveSet(plane, ns).settle()
        first = start("")
        first.wait_for_log("controller: blocked")
        assert "--controllers=*,-statefulset-controller" in first.log and "controller: active" not in first.log
        assert plane.api.get("Lease", "default", "rollcall-controller")
    first.wait_for_log("controller: active", timeout=75)

    plane.api.create(namespace("second"))
    second = start("second")
    second.wait_for_log("controller: blocked")
    assert "controller: active" not in second.log and first.log.count("controller: blocked") == 1

    with plane.start_controllers("statefulset"):
        first.wait_for_log("controller: blocked", 2, timeout=30)
