# A headless Service gives each ready member a name, and lists them all under its own.
apiVersion: v1
kind: Service
metadata:
  name: mariadb-headless
  namespace: database
spec:
  clusterIP: None
  ports:
    - {name: mysql, port: 3306}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: mariadb
  namespace: database
  labels: {kubernetes.io/service-name: mariadb-headless}
addressType: IPv4
ports:
  - {name: mysql, port: 3306}
endpoints:
  - {hostname: mariadb-0, addresses: [10.244.1.10]}
  - {hostname: mariadb-1, addresses: [10.244.2.11]}
  - {hostname: mariadb-2, addresses: [10.244.3.12], conditions: {ready: false}}
