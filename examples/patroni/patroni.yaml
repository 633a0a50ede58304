# PostgreSQL under Patroni: one primary, and two or more replicas. docs/databases.md explains it.
#
#     docker build -t patroni:15 examples/patroni    # and push it to your registry
#     kubectl create secret generic patroni --from-literal=superuser="$(openssl rand -hex 24)" \
#       --from-literal=replication="$(openssl rand -hex 24)" --from-literal=api="$(openssl rand -hex 24)"
#     kubectl create configmap patroni --from-file=examples/patroni
#     kubectl apply -f examples/patroni/patroni.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: patroni}
---
# Patroni keeps its leader lock in ConfigMaps, and each member's state on its pod.
# Kubernetes cannot limit `create`, or a `list` by label, to given names.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: patroni}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [patroni-config, patroni-leader, patroni-sync, patroni-failover]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [patroni-0, patroni-1, patroni-2, patroni-3, patroni-4] # Add names before you scale beyond five.
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: patroni}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: patroni}
subjects:
  - {kind: ServiceAccount, name: patroni}
---
apiVersion: v1
kind: Service
metadata: {name: patroni-peers}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: patroni}
  ports:
    - {name: postgres, port: 5432}
---
# Applications connect here. Assist keeps this label on the pod that passes the leader-probe.
apiVersion: v1
kind: Service
metadata: {name: patroni-primary}
spec:
  selector: {app: patroni, rollcall.dev/leader: "true"}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: patroni
  annotations:
    rollcall.dev/rollout: "true"
    rollcall.dev/leader-probe: http://:8008/primary
    # This passes on the primary and on a replica that has caught up. Patroni 3.0's /readiness ignores `lag`.
    rollcall.dev/settled-probe: http://:8008/read-only?lag=16MB
spec:
  replicas: 3
  updateStrategy: {type: OnDelete}
  serviceName: patroni-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: patroni}
  template:
    metadata:
      labels: {app: patroni, cluster-name: patroni} # Patroni finds its members by both labels.
    spec:
      serviceAccountName: patroni
      terminationGracePeriodSeconds: 90
      securityContext:
        {runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch, runAsNonRoot: true}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: patroni}
      containers:
        - name: patroni
          image: patroni:15
          command: [patroni, /recipe/patroni.conf]
          env:
            - {name: PATRONI_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: PATRONI_KUBERNETES_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            # Members publish their addresses through the API server, so no DNS cache can delay a failover.
            # For IPv6, put $(POD_IP) in square brackets.
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: PATRONI_POSTGRESQL_CONNECT_ADDRESS, value: "$(POD_IP):5432"}
            - {name: PATRONI_RESTAPI_CONNECT_ADDRESS, value: "$(POD_IP):8008"}
            - {name: PATRONI_SUPERUSER_PASSWORD, valueFrom: {secretKeyRef: {name: patroni, key: superuser}}}
            - {name: PATRONI_REPLICATION_PASSWORD, valueFrom: {secretKeyRef: {name: patroni, key: replication}}}
            - {name: PATRONI_RESTAPI_USERNAME, value: patroni}
            - {name: PATRONI_RESTAPI_PASSWORD, valueFrom: {secretKeyRef: {name: patroni, key: api}}}
          ports:
            - {name: postgres, containerPort: 5432}
            - {name: patroni, containerPort: 8008}
          readinessProbe:
            httpGet: {path: /readiness, port: 8008}
            periodSeconds: 2
            timeoutSeconds: 3
          lifecycle:
            preStop:
              exec: {command: [bash, /recipe/hand-over.sh]}
          volumeMounts:
            - {name: recipe, mountPath: /recipe}
            - {name: data, mountPath: /data}
      volumes:
        - {name: recipe, configMap: {name: patroni}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
