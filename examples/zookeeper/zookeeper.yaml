# A ZooKeeper ensemble of three.
#
#     kubectl create configmap zookeeper --from-file=examples/zookeeper/start.sh
#     kubectl apply -f examples/zookeeper/zookeeper.yaml
apiVersion: v1
kind: Service
metadata: {name: zookeeper-peers}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: zookeeper}
  ports:
    - {name: client, port: 2181}
---
# The pods ask for no password, so only this namespace may connect to them. Add a rule for any other clients.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: zookeeper}
spec:
  podSelector:
    matchLabels: {app: zookeeper}
  ingress:
    - from: [{podSelector: {}}]
    # Assist's probes. If assist runs in another namespace, name that one.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 8080}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zookeeper
  # Assist rolls the leader last, and keeps drains to one member. Without assist, remove these and updateStrategy.
  annotations:
    rollcall.dev/rollout: "true"
    rollcall.dev/leader-probe: 'http://:8080/commands/leader "is_leader" : true'
    # A server reports its state only once it has caught up with a leader.
    rollcall.dev/settled-probe: 'http://:8080/commands/monitor "server_state" : "(leader|follower)"'
spec:
  replicas: 3
  updateStrategy: {type: OnDelete}
  serviceName: zookeeper-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: zookeeper}
  template:
    metadata:
      labels: {app: zookeeper}
    spec:
      # There is no preStop hook. ZooKeeper cannot hand over, and a majority has every acknowledged write.
      automountServiceAccountToken: false
      initContainers:
        - name: install
          image: rollcall:0.4.0
          args: [install, /tools]
          volumeMounts:
            - {name: tools, mountPath: /tools}
      containers:
        - name: zookeeper
          image: zookeeper:3.8
          command: [bash, /recipe/start.sh]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          ports:
            - {name: client, containerPort: 2181}
            - {name: admin, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: 2181}
          volumeMounts:
            - {name: tools, mountPath: /tools}
            - {name: recipe, mountPath: /recipe}
            - {name: data, mountPath: /data}
      volumes:
        - {name: tools, emptyDir: {}}
        - {name: recipe, configMap: {name: zookeeper}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
