# Rollcall as a native sidecar (Kubernetes 1.29 and later). It answers this database's names from its own watch and forwards
# all others. Fill in the image, the namespace (here `database`) and the cluster's DNS address (here 10.96.0.10).
apiVersion: v1
kind: ServiceAccount
metadata: {name: db, namespace: database}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: rollcall-sidecar, namespace: database}
rules:
  - {apiGroups: [""], resources: [pods, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: rollcall-sidecar, namespace: database}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rollcall-sidecar}
subjects:
  - {kind: ServiceAccount, name: db, namespace: database}
---
apiVersion: v1
kind: Service
# The sidecar's selector must match the Service as well as the pods.
metadata: {name: db-peers, namespace: database, labels: {app: db}}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: db}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: database}
spec:
  replicas: 3
  serviceName: db-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      serviceAccountName: db
      dnsPolicy: None
      dnsConfig:
        # Cluster DNS comes second, for the moments when the sidecar is down.
        nameservers: [127.0.0.1, 10.96.0.10]
        searches: [database.svc.cluster.local, svc.cluster.local, cluster.local]
        options:
          - {name: ndots, value: "5"}
      initContainers:
        - name: dns
          image: rollcall:0.4.0
          restartPolicy: Always
          args:
            - serve
            - --namespace=database
            - --selector=app=db
            - --upstream=10.96.0.10
            - --listen=127.0.0.1:53
            - --health=:8053
            - --metrics=:9153
          ports:
            - {name: dns-metrics, containerPort: 9153}
          # /health does not wait for the API server, so neither does the database.
          startupProbe:
            httpGet: {path: /health, port: 8053}
            periodSeconds: 1
            failureThreshold: 30
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 48Mi}
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
      containers:
        - name: db
          image: your-database
          readinessProbe:
            tcpSocket: {port: 5432}
