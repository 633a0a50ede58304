"""Members' names straight from their Pods."""

import itertools
import secrets

from rig.kubelet import pod_status
from rig.objects import endpoint, endpoint_slice, indexed_job, make, member, rank, service
from rig.processes import free_port, wait_for


def test_at_rest_they_equal_the_slice_controllers(plane, ns, serve):
    from_pods = serve("--kubeconfig", plane.kubeconfig())
    from_slices = serve("--kubeconfig", plane.kubeconfig(), env={"ROLLCALL_POD_RECORDS": "off"})
    plane.api.create(make("Node", "", "node"))
    ports = [
        {"name": "a", "port": 1, "targetPort": "sql"},
        {"name": "b", "port": 2, "targetPort": "absent"},
        {"name": "c", "port": 3},
    ]
    questions = []
    for number, (name, spec) in enumerate(
        {"strict": {}, "eager": {"publishNotReadyAddresses": True}, "vip": {"clusterIP": ""}}.items()
    ):
        plane.api.create(service(ns, name, ports=ports, selector={"app": name}, **spec))
        for i, state in enumerate(["ready", "unready", "terminating", "failed", "unselected"]):
            pod = member(ns, name, i)
            pod["spec"]["containers"][0]["ports"] = [{"name": "sql", "containerPort": 5000 + i}]
            pod["metadata"]["labels"]["app"] = "other" if state == "unselected" else name
            plane.api.create(pod)
            status = pod_status(f"10.5.{number}.{i}", state != "unready")
            status["status"]["phase"] = "Failed" if state == "failed" else "Running"
            plane.api.patch("Pod", ns, f"{name}-{i}/status", status)
            if state == "terminating":
                plane.api.delete("Pod", ns, f"{name}-{i}")
            questions += itertools.product(
                [f"{name}-{i}.{name}.{ns}.svc.cluster.local", f"{name}.{ns}.svc.cluster.local"], ["A", "SRV"]
            )
            questions.append((f"{i}.{number}.5.10.in-addr.arpa", "PTR"))

    from_pods.expect(f"eager.{ns}.svc.cluster.local", ["10.5.1.0", "10.5.1.1", "10.5.1.2"])
    assert from_slices.lookup(f"eager.{ns}.svc.cluster.local") == "NXDOMAIN"
    with plane.start_controllers("endpointslice"):
        wait_for(
            lambda: all(from_pods.lookup(*each) == from_slices.lookup(*each) for each in questions),
            timeout=60,
            pause=0.2,
        )


def test_a_lagging_slice_never_brings_a_member_back(plane, ns, serve):
    server, name = serve("--kubeconfig", plane.kubeconfig()), f"db.{ns}.svc.cluster.local"
    plane.api.create(service(ns, "db", selector={"app": "db"}))
    endpoints = [endpoint("10.6.0.9", "by-hand")]
    for i in range(3):
        uid = plane.api.create(member(ns, "db", i))["metadata"]["uid"]
        plane.api.patch("Pod", ns, f"db-{i}/status", pod_status(f"10.6.0.{i}", True))
        endpoints.append(endpoint(f"10.6.0.{i}", f"db-{i}", targetRef={"kind": "Pod", "name": f"db-{i}", "uid": uid}))
    plane.api.create(endpoint_slice(ns, "db", endpoints))
    server.expect(name, ["10.6.0.0", "10.6.0.1", "10.6.0.2", "10.6.0.9"])

    # The first is no longer watched, but lives on, so its slice speaks for it again.
    plane.api.patch("Pod", ns, "db-0", {"metadata": {"labels": {"statefulset.kubernetes.io/pod-name": None}}})
    plane.api.patch("Pod", ns, "db-1/status", pod_status("10.6.0.1", False))
    plane.api.delete("Pod", ns, "db-2", gracePeriodSeconds=0)
    plane.api.patch("EndpointSlice", ns, "db", {"endpoints": [*endpoints, endpoint("10.6.0.8")]})
    server.expect(name, ["10.6.0.0", "10.6.0.8", "10.6.0.9"])


def test_a_ready_member_whose_node_is_deleted_loses_its_name_when_the_slices_drop_it(plane, ns, serve):
    server, name = serve("--kubeconfig", plane.kubeconfig()), f"db.{ns}.svc.cluster.local"
    nodes = [make("Node", "", f"{ns}-{i}") for i in range(2)]
    plane.api.create(service(ns, "db", selector={"app": "db"}))
    for i, node in enumerate(nodes):
        pod = member(ns, "db", i)
        pod["spec"]["nodeName"] = plane.api.create(node)["metadata"]["name"]
        plane.api.create(pod)
        plane.api.patch("Pod", ns, f"db-{i}/status", pod_status(f"10.6.1.{i}", True))

    def slices_list(count):
        # A change to a Node does not make the controller look at the Service again.
        plane.api.patch("Service", ns, "db", {"metadata": {"annotations": {"changed": secrets.token_hex(4)}}})
        return sum(len(each["endpoints"] or []) for each in plane.api.items("EndpointSlice", ns)) == count

    with plane.start_controllers("endpointslice"):
        wait_for(lambda: slices_list(2), timeout=60, pause=0.2)
        for i, left in enumerate([["10.6.1.1"], "NXDOMAIN"]):
            plane.api.delete("Node", "", f"{ns}-{i}")
            wait_for(lambda i=i: slices_list(1 - i), timeout=60, pause=0.2)
            server.expect(name, left)
            assert server.lookup(f"db-{i}.{name}") == "NXDOMAIN"
        plane.api.create(nodes[0])
        wait_for(lambda: slices_list(1), timeout=60, pause=0.2)
        server.expect(name, ["10.6.1.0"])


def test_without_the_right_to_watch_pods_slices_serve(plane, ns, serve):
    plane.kubectl("create", "serviceaccount", "dns", "-n", ns)
    plane.kubectl("create", "clusterrole", ns, "--verb=list,watch", "--resource=services,namespaces,endpointslices")
    plane.kubectl("create", "clusterrolebinding", ns, f"--clusterrole={ns}", f"--serviceaccount={ns}:dns")
    plane.api.create(service(ns, "db", selector={"app": "db"}))
    plane.api.create(endpoint_slice(ns, "db", [endpoint("10.7.0.1", "db-0")]))
    server = serve("--kubeconfig", plane.kubeconfig({"token": plane.token_for(ns, "dns")}))
    assert server.lookup(f"db-0.db.{ns}.svc.cluster.local") == ["10.7.0.1"]
    assert server.log.count("follow EndpointSlices") == 1


def test_the_ranks_of_a_real_job_resolve_before_any_slice_exists(plane, ns, serve):
    server = serve("--kubeconfig", plane.kubeconfig())
    from_slices = serve("--kubeconfig", plane.kubeconfig(), env={"ROLLCALL_POD_RECORDS": "off"})
    domain = f"ranks.{ns}.svc.cluster.local"
    if not plane.api.get("Node", "", "node"):
        plane.api.create(make("Node", "", "node"))
    plane.api.create(service(ns, "ranks", selector={"job-name": "train"}, publishNotReadyAddresses=True))
    plane.api.create(indexed_job(ns, "train", 2))
    with plane.start_controllers("job"):
        wait_for(lambda: len(plane.api.items("Pod", ns)) == 2, timeout=60, pause=0.2)
    first, second = plane.api.items("Pod", ns)
    replacement = make("Pod", ns, "train-0-again", first["metadata"]["labels"], spec=first["spec"])
    plane.api.create(replacement)
    for i, pod in enumerate([first, second, replacement]):
        plane.api.patch("Pod", ns, f"{pod['metadata']['name']}/status", pod_status(f"10.8.0.{i}", True))
    server.expect(f"train-0.{domain}", ["10.8.0.0", "10.8.0.2"])
    plane.api.patch("Pod", ns, f"{first['metadata']['name']}/status", {"status": {"phase": "Failed"}})
    server.expect(f"train-0.{domain}", ["10.8.0.2"])
    assert from_slices.lookup(domain) == "NXDOMAIN"

    questions = [*itertools.product([domain, f"train-0.{domain}", f"train-1.{domain}"], ["A", "SRV"])]
    questions += [(f"{i}.0.8.10.in-addr.arpa", "PTR") for i in range(3)]
    with plane.start_controllers("endpointslice"):
        wait_for(lambda: all(server.lookup(*q) == from_slices.lookup(*q) for q in questions), timeout=60, pause=0.2)


def test_all_covers_any_pod_with_a_hostname_and_a_subdomain(plane, ns, serve):
    plane.api.create(service(ns, "mpi", selector={"app": "mpi"}))
    plane.api.create(make("Pod", ns, "worker", {"app": "mpi"}, spec=rank(ns, "mpi", 0)["spec"]))
    plane.api.patch("Pod", ns, "worker/status", pod_status("10.9.0.1", True))
    for choice, expected in [("on", "NXDOMAIN"), ("all", ["10.9.0.1"])]:
        server = serve("--kubeconfig", plane.kubeconfig(), env={"ROLLCALL_POD_RECORDS": choice})
        server.expect(f"mpi-0.mpi.{ns}.svc.cluster.local", expected)


def test_a_sidecar_answers_for_ranks_and_so_does_saved_state(plane, ns, serve, run_corefile, tmp_path):
    name = f"train-0.train.{ns}.svc.cluster.local"
    plane.api.create(service(ns, "train", selector={"job-name": "train"}))
    plane.api.create(rank(ns, "train", 0))
    plane.api.patch("Pod", ns, "train-0-bcdfg/status", pod_status("10.9.1.1", True))
    kubeconfig = plane.kubeconfig()
    block = f"kubernetes cluster.local {{\nkubeconfig {kubeconfig}\nwatch_namespaces {ns}\n}}"
    sidecar = run_corefile(f". {{\nbind 127.0.0.1\n{block}\nforward . 127.0.0.1:{free_port()}\n}}")
    sidecar.expect(name, ["10.9.1.1"])

    saving = {"ROLLCALL_STATE_DIR": str(tmp_path / "state")}
    serve("--kubeconfig", kubeconfig, env=saving).expect(name, ["10.9.1.1"])
    wait_for((tmp_path / "state/objects.state").exists)
    plane.api_server.pause()
    try:
        restarted = serve("--kubeconfig", kubeconfig, env=saving)
        assert restarted.lookup(name) == ["10.9.1.1"] and "synced: " not in restarted.log
    finally:
        plane.api_server.resume()
