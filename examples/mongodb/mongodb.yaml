# A MongoDB replica set of three, and a Job that founds it once. Add authentication before real use.
# The Job is safe to run again: rs.initiate() fails unless every member is reachable and belongs to no set.
apiVersion: v1
kind: Service
metadata: {name: mongodb-peers}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: mongodb}
  ports:
    - {name: mongodb, port: 27017}
---
# Without this, drains could take two of the three pods at once.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: mongodb}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: mongodb}
---
# The pods ask for no password, so only this namespace may connect to them. Add a rule for any other clients.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: mongodb}
spec:
  podSelector:
    matchLabels: {app: mongodb}
  ingress:
    - from: [{podSelector: {}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: mongodb}
spec:
  replicas: 3
  serviceName: mongodb-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: mongodb}
  template:
    metadata:
      labels: {app: mongodb}
    spec:
      # There is no preStop hook, because a primary that gets SIGTERM steps down by itself. Waiting for a secondary and
      # for running operations can take more than the default 30 s.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      containers:
        - name: mongodb
          image: mongo:8
          command: [mongod, --replSet=mongodb, --dbpath=/data, --bind_ip=$(POD_IP), --nounixsocket]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          readinessProbe:
            tcpSocket: {port: 27017}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: mongodb-initiate}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      restartPolicy: OnFailure
      initContainers:
        - name: members
          image: rollcall:0.4.0
          args: [peers, mongodb-peers, --replicas=3, --min=3, --format=mongodb, --output=/shared/members.json]
          volumeMounts:
            - {name: shared, mountPath: /shared}
      containers:
        - name: initiate
          image: mongo:8
          command:
            - mongosh
            - --host=mongodb-0.mongodb-peers
            - --eval=rs.initiate(JSON.parse(fs.readFileSync("/shared/members.json")))
          volumeMounts:
            - {name: shared, mountPath: /shared}
      volumes:
        - {name: shared, emptyDir: {}}
