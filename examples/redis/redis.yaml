# Redis with Sentinel: one primary, and two or more replicas. docs/databases.md explains it.
#
#     kubectl create secret generic redis --from-literal=password="$(openssl rand -hex 24)"
#     kubectl create configmap redis --from-file=examples/redis
#     kubectl apply -f examples/redis/redis.yaml
apiVersion: v1
kind: Service
metadata: {name: redis-peers}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: redis}
  ports:
    - {name: redis, port: 6379}
    - {name: sentinel, port: 26379}
---
# Applications connect here. Assist keeps this label on the pod that passes the leader-probe.
apiVersion: v1
kind: Service
metadata: {name: redis-primary}
spec:
  selector: {app: redis, rollcall.dev/leader: "true"}
  ports:
    - {name: redis, port: 6379}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
  annotations:
    rollcall.dev/rollout: "true"
    rollcall.dev/leader-probe: http://:8081/leader
    rollcall.dev/settled-probe: http://:8081/settled
spec:
  replicas: 3 # At least 3, because the first three pods run the Sentinels.
  updateStrategy: {type: OnDelete}
  serviceName: redis-peers
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      automountServiceAccountToken: false # Nothing here calls the API server, so there is no Role.
      terminationGracePeriodSeconds: 60
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999, runAsNonRoot: true}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app: redis}
      initContainers:
        - name: install
          image: rollcall:0.4.0
          args: [install, /tools]
          volumeMounts:
            - {name: tools, mountPath: /tools}
      containers:
        - name: redis
          image: &image redis:7.0
          command: [bash, /recipe/start-redis.sh]
          env: &env
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: REDISCLI_AUTH, valueFrom: {secretKeyRef: {name: redis, key: password}}}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            httpGet: {path: /ready, port: 8081}
            periodSeconds: 2
            timeoutSeconds: 3
          lifecycle:
            preStop:
              exec: {command: [bash, /recipe/hand-over.sh]}
          volumeMounts:
            - {name: recipe, mountPath: /recipe}
            - {name: data, mountPath: /data}
        - name: sentinel
          image: *image
          command: [bash, /recipe/start-sentinel.sh]
          env: *env
          ports:
            - {name: sentinel, containerPort: 26379}
          lifecycle:
            # The handover may need this Sentinel, so it stays until Redis has stopped.
            preStop:
              exec: {command: [bash, -c, "while redis-cli ping &>/dev/null; do sleep 0.2; done"]}
          volumeMounts:
            - {name: recipe, mountPath: /recipe}
            - {name: data, mountPath: /data}
        - name: probes
          image: *image
          command:
            - /tools/rollcall
            - probe-server
            - --listen=:8081
            - --probe=ready=redis-cli ping
            - --match=ready=^PONG$
            - --probe=leader=bash /recipe/probe.sh leader
            - --probe=settled=bash /recipe/probe.sh settled
          env: *env
          ports:
            - {name: probes, containerPort: 8081}
          volumeMounts:
            - {name: tools, mountPath: /tools}
            - {name: recipe, mountPath: /recipe}
      volumes:
        - {name: tools, emptyDir: {}}
        - {name: recipe, configMap: {name: redis}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
