# Three MariaDB Galera nodes. Add passwords and a state-transfer user before real use.
#
#     kubectl create configmap galera --from-file=examples/galera/start.sh
#     kubectl apply -f examples/galera/galera.yaml
#     kubectl rollout status statefulset/galera
apiVersion: v1
kind: Service
metadata: {name: galera-peers}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: galera}
  ports:
    - {name: galera, port: 4567}
---
apiVersion: v1
kind: Service
metadata: {name: galera}
spec:
  selector: {app: galera}
  ports:
    - {name: mysql, port: 3306}
---
# Without this, drains could take two of the three pods at once.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: galera}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: galera}
---
# The pods ask for no password, so only this namespace may connect to them. Add a rule for any other clients.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: galera}
spec:
  podSelector:
    matchLabels: {app: galera}
  ingress:
    - from: [{podSelector: {}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: galera}
spec:
  replicas: 3
  serviceName: galera-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: galera}
  template:
    metadata:
      labels: {app: galera}
    spec:
      # There is no preStop hook, because there is no primary. A node that is killed before it has shut down does not
      # record its position, so it gets more time than the default.
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      securityContext: {runAsUser: 999, fsGroup: 999}
      initContainers:
        - name: install
          image: rollcall:0.4.0
          args: [install, /tools]
          volumeMounts:
            - {name: tools, mountPath: /tools}
      containers:
        - name: mariadb
          image: mariadb:10.11
          command: [bash, /recipe/start.sh]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          # MariaDB opens this port only once it is part of the primary component.
          readinessProbe:
            tcpSocket: {port: 3306}
          volumeMounts:
            - {name: tools, mountPath: /tools}
            - {name: recipe, mountPath: /recipe}
            - {name: data, mountPath: /data}
      volumes:
        - {name: tools, emptyDir: {}}
        - {name: recipe, configMap: {name: galera}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
