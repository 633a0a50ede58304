"""Pod templates of DNS servers, and helpers that read the reports of `status --all`."""

WEB = "web.shop.svc.cluster.local"


def template(labels, *containers, image="registry.example/dns:1", **spec):
    return {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": name, "image": image} for name in containers], **spec},
    }


COREDNS = template({"k8s-app": "kube-dns", "pod-template-hash": "abc"}, "injected", "coredns")
NODE_LOCAL_DNS = template({"k8s-app": "node-local-dns"}, "node-cache", hostNetwork=True)


def names_of(items):
    return [each["pod"].split("/")[1] for each in items]


def oddities(report):
    return {
        name: [odd["kind"] for odd in each["odd"]]
        for name, each in zip(names_of(report["servers"]), report["servers"], strict=True)
    }
