# Five web servers that roll without losing a request. docs/manifests.md walks through it.
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  clusterIP: None
  selector: {app: web}
  ports:
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 5
  strategy:
    rollingUpdate: {maxSurge: 2, maxUnavailable: 0}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web:1
          readinessProbe:
            httpGet: {path: /ready, port: 8080}
          lifecycle:
            # Clients that resolved the name a moment ago can still connect.
            preStop:
              sleep: {seconds: 2}
