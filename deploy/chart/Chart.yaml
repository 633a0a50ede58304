apiVersion: v2
name: rollcall
description: Kubernetes cluster DNS for stateful workloads
version: 0.4.0
appVersion: 0.4.0
