image:
  # Build the Dockerfile, push it, and name it here.
  repository: rollcall
  # Defaults to the chart's appVersion.
  tag: ""

replicas: 2
clusterDomain: cluster.local
priorityClassName: system-cluster-critical
resources:
  requests: {cpu: 100m, memory: 70Mi}
  limits: {memory: 170Mi}
# Add k8s-app: kube-dns to take a share of the kube-dns Service's traffic.
podLabels: {}

service:
  create: true
  # The address that kubelets hand to pods, if this Service is to be the cluster's DNS.
  clusterIP: ""

# Rollcall's own options. They reach it through the environment, so that CoreDNS can always read the Corefile.
options:
  member_ttl: 5

# CLUSTER_DOMAIN stands for clusterDomain.
corefile: |
  .:53 {
      errors
      health {
          lameduck 5s
      }
      ready
      kubernetes CLUSTER_DOMAIN in-addr.arpa ip6.arpa {
          pods insecure
          fallthrough in-addr.arpa ip6.arpa
          ttl 30
      }
      prometheus :9153
      forward . /etc/resolv.conf {
          max_concurrent 1000
      }
      cache 30
      loop
      reload
      loadbalance
  }

# The StatefulSet controller. The stock one must be turned off first; see docs/statefulsets.md.
controller:
  # none; embedded, in the DNS pods; or separate, as a Deployment with its own ServiceAccount.
  placement: none
  # Only log the writes that it would make, with read-only rights.
  observe: false
  # For the separate Deployment. It answers on loopback only, so no packet reaches a process that may create pods.
  corefile: |
    CLUSTER_DOMAIN:53 {
        bind 127.0.0.1
        health
        ready
        prometheus :9153
        kubernetes
    }
