"""What the caches of the largest supported cluster cost one central replica, and how soon they hear of a change."""

import resource
import statistics
import subprocess
import time
from argparse import Namespace
from collections.abc import Iterator

from bench import servers, workload
from bench.changes import p99_of
from bench.measure import Figures
from rig import objects
from rig.control_plane import ControlPlane
from rig.processes import BUILD

SUBSCRIBERS = 5000
NAMES = 1000
CHANGES_PER_SECOND = 100
SECONDS = 10
CASES: dict[str, list[str]] = {"only told": [], "asking again": ["asks_again"]}


def open_watches(plane: ControlPlane) -> float:
    lines = plane.kubectl("get", "--raw", "/metrics").splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith("apiserver_longrunning_requests{"))


def change_services(plane: ControlPlane, services: list[workload.Service], spare: bool) -> dict[int, float]:
    """Adds or removes an endpoint. Returns when the API server accepted each change, by the Service's number."""
    start, accepted = time.monotonic(), {}

    def change(turn: int) -> None:
        time.sleep(max(0.0, start + turn / CHANGES_PER_SECOND - time.monotonic()))
        service = services[turn]
        endpoints = service.endpoints() + [objects.endpoint(f"10.253.{turn >> 8}.{turn & 255}")] * spare
        plane.api.patch("EndpointSlice", service.ns, service.name, {"endpoints": endpoints})
        accepted[service.number] = time.monotonic()

    workload.in_parallel(change, range(len(services)))
    return accepted


def run(_: Namespace, cluster: workload.Cluster) -> Iterator[Figures]:
    plane = cluster.plane
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    rows = ([service.domain, "A", "NOERROR", *service.addresses()] for service in cluster.services)
    questions = workload.write_questions(plane.folder / "services.tsv", rows)
    changing = [service for service in cluster.services if service.headless][: SECONDS * CHANGES_PER_SECOND]

    title = f"{SUBSCRIBERS:,} subscribers of {NAMES:,} names"
    cores, memory = Figures(f"{title}: the replica's CPU", "cores"), Figures(f"{title}: its added memory", "MiB")
    own_delay = Figures("The replica's own delay, from a change in its records to sending the invalidation, p99", "ms")
    delay = Figures("From a change's acceptance to the subscriber, with the load generator's queue, p99", "ms")
    watches = Figures("Added watches of the API server", "in all")
    changes, notices = Figures("Changes", "a second"), Figures("Invalidations", "a second")
    for case, options in CASES.items():
        with servers.start_for_cluster("Rollcall", plane) as replica, servers.off_the_server_core(plane):
            replica.wait_until_answering(cluster.probe)
            memory_before, watches_before = replica.memory_mib("VmRSS"), open_watches(plane)
            command = [str(BUILD / "rollcall-load"), f"server=127.0.0.1:{replica.port}", f"workload={questions}"]
            command += [f"subscribers={SUBSCRIBERS}", f"names={min(NAMES, len(cluster.services))}"]
            command += [f"key={servers.key_file(plane.folder)}", f"duration={2 * SECONDS}s", *options]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as fleet:
                assert fleet.stdout and fleet.stdout.readline() == "filled\n"
                start, cpu_before = time.monotonic(), replica.cpu_seconds()
                accepted = change_services(plane, changing, spare=True)
                took = time.monotonic() - start
                cores.add(case, (replica.cpu_seconds() - cpu_before) / took)
                memory.add(case, replica.memory_mib("VmRSS") - memory_before)
                watches.add(case, open_watches(plane) - watches_before)
                delays = [float(when) - accepted[int(number)] for number, when in map(str.split, fleet.stdout)]
            assert fleet.returncode == 0
            own_delay.add(case, p99_of(replica, "rollcall_invalidation_delay_seconds"))
        change_services(plane, changing, spare=False)
        delay.add(case, statistics.quantiles(delays, n=100)[-1] * 1000)
        changes.add(case, len(accepted) / took)
        notices.add(case, len(delays) / took)
    yield from (cores, memory, own_delay, delay, changes, notices, watches)
