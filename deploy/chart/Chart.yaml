apiVersion: v2
name: rollcall
description: Kubernetes cluster DNS for stateful workloads
version: 0.1.0
appVersion: 0.1.0
