# A headless Service gives each ready member a name, and lists them all under its own.
apiVersion: v1
kind: Service
metadata:
  name: mariadb-headless
  namespace: database
spec:
  clusterIP: None
  selector: {app: mariadb}
  ports:
    - {name: mysql, port: 3306}
---
# While it is served, change `replicas` to scale, or `image` to roll. The pods are simulated: no containers run.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: mariadb
  namespace: database
spec:
  replicas: 3
  serviceName: mariadb-headless
  selector:
    matchLabels: {app: mariadb}
  template:
    metadata:
      labels: {app: mariadb}
    spec:
      containers:
        - name: mariadb
          image: mariadb:11.4
          ports:
            - {name: mysql, containerPort: 3306}
          readinessProbe:
            tcpSocket: {port: mysql}
          volumeMounts:
            - {name: data, mountPath: /var/lib/mysql}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
