# Three etcd members.
# Peers must resolve before they are ready, and start together. Clients have a Service that lists only the ready.
apiVersion: v1
kind: Service
metadata: {name: etcd-peers}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: etcd}
  ports:
    - {name: etcd-server-ssl, port: 2380}
---
apiVersion: v1
kind: Service
metadata: {name: etcd}
spec:
  selector: {app: etcd}
  ports:
    - {name: client, port: 2379}
---
# The pods ask for no password, so only this namespace may connect to them. Add a rule for any other clients.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: etcd}
spec:
  podSelector:
    matchLabels: {app: etcd}
  ingress:
    - from: [{podSelector: {}}]
    # Assist's probes. If assist runs in another namespace, name that one.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 2379}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: etcd
  # Assist rolls the leader last, and keeps drains to one member. Without assist, remove these and updateStrategy.
  annotations:
    rollcall.dev/rollout: "true"
    rollcall.dev/leader-probe: http://:2379/metrics ^etcd_server_is_leader 1$
    # It makes a read that needs the quorum, and that a member which is behind cannot serve.
    rollcall.dev/settled-probe: http://:2379/health
spec:
  replicas: 3
  updateStrategy: {type: OnDelete}
  serviceName: etcd-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: etcd}
  template:
    metadata:
      labels: {app: etcd}
    spec:
      # There is no preStop hook, because a leader that gets SIGTERM hands over by itself.
      automountServiceAccountToken: false
      initContainers:
        # Without data, etcd asks its peers whether it was a member before, so all three must resolve. With data, it must
        # not wait for one that is Pending.
        - name: wait-for-peers
          image: rollcall:0.4.0
          args: [peers, etcd-peers, --wait-self, --min=3, --bootstrapped-if=/data/member/wal]
          securityContext: {runAsUser: 0} # The same user as etcd, whose folders nobody else may look into.
          volumeMounts:
            - {name: data, mountPath: /data}
      containers:
        - name: etcd
          image: etcd:3.5 # Any image that has etcd in its PATH.
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          command:
            - etcd
            - --name=$(POD)
            - --data-dir=/data
            - --peer-auto-tls # Encrypts, but does not authenticate. Use certificates of your own in production.
            # Not --discovery-srv: a member that has lost its volume founds a cluster of one if DNS lists only itself.
            - "--initial-cluster=\
              etcd-0=https://etcd-0.etcd-peers.$(NAMESPACE).svc.cluster.local:2380,\
              etcd-1=https://etcd-1.etcd-peers.$(NAMESPACE).svc.cluster.local:2380,\
              etcd-2=https://etcd-2.etcd-peers.$(NAMESPACE).svc.cluster.local:2380"
            - --listen-peer-urls=https://$(POD_IP):2380
            - --listen-client-urls=http://$(POD_IP):2379
            - --initial-advertise-peer-urls=https://$(POD).etcd-peers.$(NAMESPACE).svc.cluster.local:2380
            - --advertise-client-urls=http://$(POD).etcd-peers.$(NAMESPACE).svc.cluster.local:2379
          ports:
            - {name: client, containerPort: 2379}
          readinessProbe:
            httpGet: {path: /health, port: 2379}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
