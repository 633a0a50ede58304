image:
  # Build it with tools/image, push it, and name it here.
  repository: rollcall
  # Defaults to the chart's appVersion, which is the tag that tools/image gives.
  tag: ""
  pullPolicy: ""
  # As [{name: SECRET}].
  pullSecrets: []

# With 0 the chart installs no DNS pods, for a release that has only the node cache or the controller.
replicas: 2
clusterDomain: cluster.local
priorityClassName: system-cluster-critical
resources:
  requests: {cpu: 100m, memory: 70Mi}
  limits: {memory: 170Mi}
# Add the labels that another DNS Service selects, such as k8s-app: kube-dns, to take a share of its traffic.
# Overriding app.kubernetes.io/name or app.kubernetes.io/instance changes the Deployment's selector, which is immutable.
# So Helm then replaces the Deployment with one named RELEASE-guest.
podLabels: {}
podAnnotations: {}
# Variables for every container. An entry replaces a variable of the same name that the chart sets.
env: []

# Each of these, if set, replaces a default that deploy/rollcall.yaml shows.
nodeSelector: {}
tolerations: []
affinity: {}
podSecurityContext: {}
securityContext: {}
livenessProbe: {}
readinessProbe: {}

# The rest, down to `controller`, is for the DNS pods alone.
# A constraint without a labelSelector selects these pods.
topologySpreadConstraints: []
extraVolumes: []
extraVolumeMounts: []
# As [{filename: NAME, contents: TEXT}]. They lie beside the Corefile, in /etc/coredns, for `file`, `hosts` or `import`.
zoneFiles: []

# Saves the cluster's objects, so that a container that restarts during an API server outage still answers. Its emptyDir
# makes `kubectl drain` refuse unless you pass --delete-emptydir-data, which is why it is off by default.
state:
  enabled: false
  # A volume's source. The default is an emptyDir. Each pod needs its own.
  volume: {}

# Turning this on keeps the present number of replicas. Under `helm template` or Argo CD the chart cannot read that number,
# so first run `kubectl apply edit-last-applied deployment/RELEASE` and remove `replicas`.
autoscaling:
  enabled: false
  # 0 stands for `replicas`.
  minReplicas: 0
  maxReplicas: 10
  # As in a HorizontalPodAutoscaler, whose default is 80% of the CPU requested.
  metrics: []
  behavior: {}

# It is left out if Helm finds another budget that selects these pods, since a pod with two cannot be evicted.
podDisruptionBudget:
  create: true
  maxUnavailable: 1

service:
  create: true
  # The address that kubelets hand to pods, if this Service is to be the cluster's DNS.
  clusterIP: ""
  clusterIPs: []
  ipFamilies: []
  ipFamilyPolicy: ""
  # Defaults to the release's name.
  name: ""
  labels: {}
  annotations: {}

# Rollcall's own options. They reach it through the environment, so that CoreDNS can always read the Corefile.
options:
  member_ttl: 5

# Whether hooks check each Corefile with the image before an install or upgrade: always, never, or auto. That leaves
# them out of a bare `helm template`, and while no node can run a pod. See docs/installing.md.
validate: auto

# The server walks each pod's search list, so that an external name takes 2 queries instead of 8. This adds `autopath` to
# the Corefile and sets `pods verified`, which watches every pod. See docs/autopath.md.
autopath:
  enabled: false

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

# See docs/statefulsets.md.
controller:
  # Required unless `placement` is none. assist runs beside the built-in StatefulSet controller. statefulset replaces
  # that controller, includes assist, and may create pods in every namespace.
  mode: ""
  # Installs assist alone, for the release's namespace, with no DNS pods and no cluster rights.
  namespaced: false
  # Lets assist put rollcall.dev/leader on each database's primary. It grants permission to patch pods, and installs an
  # admission policy that allows only that label. With `namespaced`, an administrator installs the policy: see
  # docs/assist.md. The mode statefulset has the permission anyway.
  leaderLabel: false
  # member_ttl and member_negative_ttl for assist to wait out. They default to the DNS pods' own, but to at least
  # CoreDNS's usual 30 unless Helm can see that this release is the cluster's only DNS: service.clusterIP is set,
  # kube-system has no other Service on port 53, and no other node-local-dns runs.
  ttls: {}
  # none; embedded, in the DNS pods; or separate, as a Deployment with its own ServiceAccount.
  placement: none
  # Of the separate Deployment. Defaults to `replicas`, or to 2 if that is 0.
  replicas: null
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

# A cache on every node, in place of node-local-dns. See docs/node.md.
node:
  enabled: false
  # host: the node cache is on the host's network and holds `addresses`. redirect: it is an ordinary pod, and a
  # CiliumLocalRedirectPolicy sends it the traffic of `redirectService`.
  mode: host
  # For host. Add the address that kubelets hand to pods, unless kube-proxy uses IPVS.
  addresses: [169.254.20.10]
  # For redirect. The cluster's DNS Service, which must be in this namespace.
  redirectService: kube-dns
  # The labels of the cluster's DNS pods, in this namespace, if they are not this release's.
  upstreamSelector: {}
  # A Secret in this namespace whose `key` has the shared secrets, one on each line. Without it the chart makes one, which
  # Helm keeps across upgrades. `helm template` cannot keep it, so there `isolate` needs this value.
  existingSecret: ""
  # Replaces a surge of 10% of the nodes at a time.
  updateStrategy: {}
  # Replaces a toleration of every taint.
  tolerations: []
  nodeSelector: {}
  # Each of these, if set, replaces the default probe.
  livenessProbe: {}
  readinessProbe: {}
  resources:
    requests: {cpu: 25m, memory: 30Mi}
  # Replaces the one that sends every name to the cluster's DNS.
  corefile: ""

monitoring:
  # For the Prometheus operator: a PodMonitor for each Deployment, the alerts, and the labels by which it selects both.
  podMonitor: false
  prometheusRule: false
  labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
