# helm template rollcall deploy/chart --namespace kube-system
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rollcall
  namespace: kube-system
  labels:
    app.kubernetes.io/name: rollcall
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: rollcall
      app.kubernetes.io/instance: rollcall
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollcall
  namespace: kube-system
  labels:
    app.kubernetes.io/name: rollcall
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: rollcall
  namespace: kube-system
  labels:
    app.kubernetes.io/name: rollcall
data:
  Corefile: |
    .:53 {
        errors
        health {
            lameduck 5s
        }
        ready
        kubernetes cluster.local in-addr.arpa ip6.arpa {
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-read
rules:
  - {apiGroups: [""], resources: [namespaces, pods, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rollcall-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollcall-read}
subjects:
  - {kind: ServiceAccount, name: rollcall, namespace: kube-system}
---
apiVersion: v1
kind: Service
metadata:
  name: rollcall
  namespace: kube-system
  labels:
    app.kubernetes.io/name: rollcall
spec:
  selector:
    app.kubernetes.io/name: rollcall
    app.kubernetes.io/instance: rollcall
  ports:
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
    - {name: metrics, port: 9153}

---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollcall
  namespace: kube-system
  labels:
    app.kubernetes.io/name: rollcall
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: rollcall
      app.kubernetes.io/instance: rollcall
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rollcall
        app.kubernetes.io/instance: rollcall
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9153"
    spec:
      serviceAccountName: rollcall
      priorityClassName: system-cluster-critical
      # The node's resolv.conf names the upstreams.
      dnsPolicy: Default
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: rollcall
                    app.kubernetes.io/instance: rollcall
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rollcall
          image: "rollcall:0.4.0"
          args: [-conf, /etc/coredns/Corefile]
          env:
            - {name: ROLLCALL_MEMBER_TTL, value: "5"}
          ports:
            - {name: dns, containerPort: 53, protocol: UDP}
            - {name: dns-tcp, containerPort: 53, protocol: TCP}
            - {name: metrics, containerPort: 9153}
          livenessProbe:
            httpGet: {path: /health, port: 8080}
            timeoutSeconds: 5
            failureThreshold: 5
          readinessProbe:
            httpGet: {path: /ready, port: 8181}
            periodSeconds: 2
          resources:
            limits:
              memory: 170Mi
            requests:
              cpu: 100m
              memory: 70Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
      volumes:
        - name: config
          configMap: {name: rollcall}
