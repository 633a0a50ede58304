{{- $dns := dict "root" . "name" .Release.Name "corefile" .Values.corefile "podLabels" .Values.podLabels }}
{{- $_ := set $dns "options" (deepCopy .Values.options) }}
{{- if eq .Values.controller.placement "embedded" }}
{{- $_ := set $dns.options "controllers" (include "rollcall.controllers" .) }}
{{- end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-read
rules:
  - {apiGroups: [""], resources: [namespaces, pods, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
{{ include "rollcall.server" $dns }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "rollcall.metadata" $dns | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "rollcall.selector" $dns | nindent 6 }}
{{- if .Values.service.create }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "rollcall.metadata" $dns | nindent 2 }}
spec:
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector:
    {{- include "rollcall.selector" $dns | nindent 4 }}
  ports:
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
    - {name: metrics, port: 9153}
{{- end }}
