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
