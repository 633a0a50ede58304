"""The chart and the plain manifests, against a real API server."""

import json
import shutil
import subprocess

import pytest
import yaml

from rig.objects import make, service, workload
from rig.processes import ROOT
from support.pods import helm, render_chart

CHART = ROOT / "deploy/chart"
SEPARATE = ["controller.placement=separate", "controller.mode=statefulset"]


def pod_template(plane, ns, name="dns"):
    return plane.api.get("Deployment", ns, name)["spec"]["template"]


@pytest.fixture
def install(plane, ns, tmp_path):
    def run_helm(values, *options, chart=CHART):
        (tmp_path / "values.json").write_text(json.dumps(values))
        helm(plane, "upgrade", "--install", "dns", chart, "-n", ns, "-f", tmp_path / "values.json", *options)

    yield run_helm
    helm(plane, "uninstall", "dns", "-n", ns, "--no-hooks")


@pytest.mark.parametrize(
    "setting",
    ["replicaCount=5", "service.type=NodePort", "controller.placement=both", "node.spread=20m", "options.isolat=x"],
)
def test_a_value_that_does_nothing_is_an_error(setting, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        render_chart(setting)
    assert setting.split("=")[0].split(".")[-1] in capfd.readouterr().err


def test_autopath_changes_two_lines_of_the_corefile():
    usual, changed = (set(map(str.strip, render_chart(*each).splitlines())) for each in ([], ["autopath.enabled=true"]))
    assert (usual - changed, changed - usual) == ({"pods insecure"}, {"pods verified", "autopath @kubernetes"})


@pytest.mark.parametrize("lines", ["whoami", "kubernetes", "autopath @kubernetes\nkubernetes {\npods verified\n}"])
def test_autopath_refuses_a_corefile_that_it_cannot_change(lines, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        render_chart("autopath.enabled=true", f"corefile=.:53 {{\n{lines}\n}}")
    assert "autopath.enabled" in capfd.readouterr().err


def test_nodes_get_no_rights_and_share_a_key_that_outlives_upgrades(plane, ns, install):
    def key():
        return plane.api.get("Secret", ns, "dns-cache-key")["data"]["key"]

    def node_spec():
        return json.loads(plane.kubectl("-n", ns, "get", "daemonset", "dns-node", "-o=json"))["spec"]

    def mounted_secrets():
        pods = [pod_template(plane, ns)["spec"], node_spec()["template"]["spec"]]
        return [volume["secret"]["secretName"] for pod in pods for volume in pod["volumes"] if "secret" in volume]

    install({"node": {"enabled": True}})
    first, pod = key(), node_spec()["template"]["spec"]
    assert mounted_secrets() == ["dns-cache-key"] * 2 and len(first) > 40
    assert pod["automountServiceAccountToken"] is False and pod["serviceAccountName"] == "default"
    assert node_spec()["updateStrategy"]["rollingUpdate"] == {"maxSurge": "10%", "maxUnavailable": 0}

    tolerations, strategy = [{"key": "gpu", "operator": "Exists"}], {"type": "OnDelete"}
    install({"node": {"enabled": True, "tolerations": tolerations, "updateStrategy": strategy}})
    assert key() == first and node_spec()["template"]["spec"]["tolerations"] == tolerations
    assert node_spec()["updateStrategy"]["type"] == "OnDelete"

    install({"node": {"enabled": True, "existingSecret": "ours"}})
    assert mounted_secrets() == ["ours"] * 2 and not plane.api.get("Secret", ns, "dns-cache-key")


def test_the_whole_deploy_folder_applies(plane):
    assert "deployment.apps/rollcall created" in plane.kubectl("apply", "--dry-run=server", "-f", ROOT / "deploy")


def test_values_reach_the_objects(plane, ns, install):
    node_term = {"matchExpressions": [{"key": "pool", "operator": "Exists"}]}
    pod = {
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [node_term]}}
        },
    }
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
    families = {"ipFamilies": ["IPv6", "IPv4"], "ipFamilyPolicy": "RequireDualStack"}
    install(
        pod
        | {
            "image": {"pullPolicy": "Never", "pullSecrets": [{"name": "key"}]},
            "env": [{"name": "UPSTREAM", "value": "192.0.2.1"}],
            "podAnnotations": {"team": "a: b"},
            "podSecurityContext": {"runAsUser": 7},
            "securityContext": {"runAsGroup": 8},
            "livenessProbe": {"tcpSocket": {"port": 53}},
            "readinessProbe": {"tcpSocket": {"port": 54}},
            "topologySpreadConstraints": [spread],
            "extraVolumes": [{"name": "more", "emptyDir": {}}],
            "extraVolumeMounts": [{"name": "more", "mountPath": "/more"}],
            "zoneFiles": [{"filename": "office.zone", "contents": '  a TXT "b"\n'}],
            "state": {"enabled": True},
            "autoscaling": {"enabled": True, "maxReplicas": 7},
            "service": {"name": "kube-dns", "annotations": {"a": "b"}} | families,
        }
    )
    template = pod_template(plane, ns)
    spec, [container] = template["spec"], template["spec"]["containers"]
    assert pod.items() <= spec.items() and template["metadata"]["annotations"]["team"] == "a: b"
    assert (spec["imagePullSecrets"], container["imagePullPolicy"]) == ([{"name": "key"}], "Never")
    assert (spec["securityContext"], container["securityContext"]) == ({"runAsUser": 7}, {"runAsGroup": 8})
    assert [container[f"{probe}Probe"]["tcpSocket"]["port"] for probe in ("liveness", "readiness")] == [53, 54]
    selector = {"matchLabels": template["metadata"]["labels"]}
    assert spec["topologySpreadConstraints"] == [spread | {"labelSelector": selector}]
    variables = {each["name"]: each["value"] for each in container["env"]}
    mounts = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
    assert mounts == {"config": "/etc/coredns", "state": variables["ROLLCALL_STATE_DIR"], "more": "/more"}
    assert variables["UPSTREAM"] == "192.0.2.1"
    assert plane.api.get("ConfigMap", ns, "dns")["data"]["office.zone"] == '  a TXT "b"\n'
    service = plane.api.get("Service", ns, "kube-dns")
    assert families.items() <= service["spec"].items() and service["metadata"]["annotations"]["a"] == "b"
    assert plane.kubectl("-n", ns, "get", "hpa", "dns", "-o=jsonpath={.spec.minReplicas} {.spec.maxReplicas}") == "2 7"


def deployments(rendered):
    items = filter(None, yaml.safe_load_all(rendered))
    return {item["metadata"]["name"]: item["spec"] for item in items if item["kind"] == "Deployment"}


def options_of(deployment):
    variables = deployment["template"]["spec"]["containers"][0]["env"]
    return {each["name"].removeprefix("ROLLCALL_").lower(): each["value"] for each in variables}


def separate_waits(rendered):
    options = options_of(deployments(rendered)["rollcall-controller"])
    assert options["assist_ttls"] == "{member_ttl} {member_negative_ttl}".format(**options)
    return options["assist_ttls"]


@pytest.mark.parametrize(
    ("settings", "waits"),
    [
        ([], "30 30"),
        (["service.clusterIP=10.96.0.10"], "30 30"),
        (["options.member_ttl=null", "options.member_negative_ttl=40", "corefile=kubernetes {\nttl 50\n}"], "50 40"),
        (["corefile=kubernetes {\nmember_ttl 90\n}"], "90 30"),
        (["controller.ttls.member_ttl=60"], "60 30"),
        (["controller.ttls.member_ttl=2", "controller.ttls.member_negative_ttl=0"], "2 0"),
    ],
)
def test_assist_waits_as_for_coredns_when_helm_sees_no_cluster(settings, waits):
    assert separate_waits(render_chart(*SEPARATE, *settings)) == waits
    plain = options_of(deployments(render_chart(*settings))["rollcall"])
    embedded = options_of(deployments(render_chart(*SEPARATE, "controller.placement=embedded", *settings))["rollcall"])
    assert embedded == plain | {"controllers": "statefulset", "assist_ttls": waits}


def test_assist_waits_less_only_where_this_release_is_the_only_dns(plane, cleanup):
    def waits(*settings):
        options = [f"--set={each}" for each in (*SEPARATE, *settings)]
        options += ["--namespace=kube-system", "--dry-run=server", "--take-ownership"]
        return separate_waits(helm(plane, "template", "rollcall", CHART, *options))

    def add(item):
        plane.api.create(item)
        cleanup.callback(plane.api.delete, item["kind"], "kube-system", item["metadata"]["name"])

    def run_cache(image):
        cache = workload("Deployment", "kube-system", "node-local-dns", 1, image) | {"kind": "DaemonSet"}
        del cache["spec"]["replicas"]
        plane.kubectl("apply", "-f", "-", stdin=json.dumps(cache))

    address, own = "service.clusterIP=10.96.0.53", ["service.name=kube-dns", "service.clusterIP=10.96.0.10"]
    node = ["node.enabled=true", "node.addresses={10.96.0.10}"]
    assert waits() == waits(*node) == "30 30"
    assert waits(address) == "5 1"
    assert waits(address, "controller.ttls.member_ttl=9") == "9 1"
    assert waits(address, "controller.mode=assist", "controller.namespaced=true") == "30 30"

    add(service("kube-system", "kube-dns", "10.96.0.10", ports=[{"port": 53}]))
    assert waits(address) == waits("node.enabled=true") == "30 30"
    # Under an eBPF data plane, pods would bypass this node cache and ask the other Service.
    assert waits(*node) == "30 30"
    assert waits(*own) == waits(*own, *node) == "5 1"
    assert waits(*own, *node, "node.corefile=. {\n}") == "30 30"

    run_cache("rollcall:1")
    cleanup.callback(plane.kubectl, "-nkube-system", "delete", "daemonset", "node-local-dns")
    assert waits(*own) == "5 1"
    run_cache("k8s-dns-node-cache:1")
    assert waits(*own) == "30 30"


@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        (["replicas=3"], [3, 3]),
        (["replicas=0"], [None, 2]),
        (["controller.replicas=1"], [2, 1]),
        (["controller.replicas=0"], [2, 0]),
    ],
)
def test_a_separate_controller_has_its_own_replicas(settings, counts):
    found = deployments(render_chart(*SEPARATE, *settings))
    assert [found.get(name, {}).get("replicas") for name in ("rollcall", "rollcall-controller")] == counts


def test_it_renders_with_only_the_values_that_the_first_release_had(tmp_path, plane, ns, install, capfd):
    """`helm upgrade --reuse-values` does not see the defaults that have been added since."""
    old = shutil.copytree(CHART, tmp_path / "chart")
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    first = ["replicas", "clusterDomain", "priorityClassName", "resources", "podLabels", "options", "corefile"]
    values = {key: values[key] for key in first} | {
        "image": {"repository": "rollcall", "tag": ""},
        "service": {"create": True, "clusterIP": ""},
        "controller": {"placement": "separate", "observe": False, "corefile": values["controller"]["corefile"]},
    }
    (old / "values.yaml").write_text(json.dumps(values))
    with pytest.raises(subprocess.CalledProcessError):
        install({}, chart=old)
    assert "needs controller.mode" in capfd.readouterr().err
    stated = {"controller": {"placement": "separate", "mode": "statefulset"}}
    install(stated, chart=old)
    before = pod_template(plane, ns)
    install(stated, "--reset-values")
    assert pod_template(plane, ns) == before


def test_a_mode_that_an_earlier_chart_defaulted_starts_no_controller_and_stops_none(
    tmp_path, plane, ns, install, capfd
):
    old = shutil.copytree(CHART, tmp_path / "chart")
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    del values["node"]["mode"]
    values["controller"]["mode"] = "statefulset"
    (old / "values.yaml").write_text(json.dumps(values))
    placed = {"controller": {"placement": "separate"}}

    install({}, chart=old)
    with pytest.raises(subprocess.CalledProcessError):
        install(placed, "--reuse-values")
    assert "--reset-then-reuse-values" in capfd.readouterr().err

    helm(plane, "uninstall", "dns", "-n", ns, "--no-hooks")
    install(placed, chart=old)
    before = pod_template(plane, ns, "dns-controller")
    with pytest.raises(subprocess.CalledProcessError):
        install({}, "--reset-then-reuse-values")
    install({}, "--reuse-values")
    assert pod_template(plane, ns, "dns-controller") == before


def test_turning_autoscaling_on_keeps_the_number_of_replicas(plane, ns, install):
    def replicas():
        return plane.api.get("Deployment", ns, "dns")["spec"]["replicas"]

    install({"replicas": 5})
    scaling = {"autoscaling": {"enabled": True, "minReplicas": 2}}
    install(scaling)
    assert replicas() == 5
    plane.kubectl("-n", ns, "scale", "deployment/dns", "--replicas=7")
    install(scaling | {"podAnnotations": {"a": "b"}})
    assert replicas() == 7


def test_an_env_entry_replaces_the_variable_that_the_chart_sets(plane, ns, install):
    env = [{"name": "ROLLCALL_MEMBER_TTL", "value": "90"}, {"name": "ROLLCALL_CACHE_KEY_FILE", "value": "/key"}]
    install({"env": env, "node": {"enabled": True}, "controller": {"placement": "embedded", "mode": "assist"}})
    options = options_of(plane.api.get("Deployment", ns, "dns")["spec"])
    assert options == {"member_ttl": "90", "cache_key_file": "/key", "controllers": "assist", "assist_ttls": "90 30"}


def kinds(*settings):
    return sorted(item["kind"] for item in yaml.safe_load_all(render_chart(*settings)) if item)


def test_with_no_replicas_only_what_was_asked_for_is_made():
    assert kinds("replicas=0") == []
    node = ["node.enabled=true", "node.upstreamSelector.k8s-app=kube-dns", "node.existingSecret=key"]
    assert kinds("replicas=0", *node) == ["ConfigMap", "DaemonSet", "Service"]
    assert not {"Service", "PodDisruptionBudget"} & set(kinds("replicas=0", *SEPARATE))


def test_the_node_caches_probes_can_be_set():
    rendered = yaml.safe_load_all(render_chart("node.enabled=true", "node.livenessProbe.tcpSocket.port=53"))
    [[container]] = [item["spec"]["template"]["spec"]["containers"] for item in rendered if item["kind"] == "DaemonSet"]
    assert container["livenessProbe"] == {"tcpSocket": {"port": 53}} and "exec" in container["readinessProbe"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("controller.placement=separate", "needs controller.mode"),
        ("node.enabled=true,options.isolate=tenant", "node.existingSecret"),
        ("node.enabled=true,corefile=kubernetes {\nisolate tenant\n}", "node.existingSecret"),
        ("node.enabled=true,env[0].name=ROLLCALL_ISOLATE,env[0].value=tenant", "node.existingSecret"),
        ("replicas=0,node.enabled=true", "needs node.upstreamSelector"),
        ("replicas=0,options.isolate=tenant", "set ROLLCALL_ISOLATE"),
        ("replicas=0,autopath.enabled=true", "autopath.enabled"),
        ("replicas=0,service.clusterIP=10.96.0.10", "its address would be given up"),
        ("replicas=0,controller.placement=embedded,controller.mode=assist", "no DNS pod"),
        ("replicas=0,autoscaling.enabled=true", "at least 1"),
        ("node.enabled=true,node.mode=redirect,node.addresses={10.96.0.10}", "unset node.addresses"),
        ("node.enabled=true,node.redirectService=dns", "needs node.mode=redirect"),
    ],
)
def test_values_that_would_be_ignored_or_do_harm_are_refused(settings, cause, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        render_chart(settings)
    assert cause in capfd.readouterr().err


@pytest.mark.parametrize("settings", ["options.isolate=off", "options.isolate=tenant,node.existingSecret=key"])
def test_a_render_needs_no_secret_unless_it_isolates(settings):
    assert "DaemonSet" in kinds("node.enabled=true", settings)


@pytest.mark.parametrize(
    "theirs",
    [
        {"k8s-app": "kube-dns"},
        {"k8s-app": "coredns", "app.kubernetes.io/name": "coredns", "app.kubernetes.io/instance": "coredns"},
    ],
)
def test_the_trial_joins_another_service_and_leaves_its_pods_one_budget(plane, ns, install, theirs):
    def budgets():
        return plane.kubectl("-n", ns, "get", "pdb", "-o=jsonpath={.items[*].metadata.name}").split()

    budget = make("PodDisruptionBudget", ns, "coredns", spec={"maxUnavailable": 1, "selector": {"matchLabels": theirs}})
    plane.api.create(budget)
    install({})
    assert budgets() == ["coredns", "dns"]
    install({"podLabels": theirs})
    [deployment] = plane.api.items("Deployment", ns)
    labels = deployment["spec"]["template"]["metadata"]["labels"].items()
    assert theirs.items() <= labels and plane.api.get("Service", ns, "dns")["spec"]["selector"].items() <= labels
    assert budgets() == ["coredns"]
