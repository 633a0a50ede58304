{{- $hasSeparateController := and (eq .Values.controller.placement "separate") (not .Values.controller.namespaced) }}
{{- if or (include "rollcall.hasDnsPods" .) $hasSeparateController -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-read
rules:
  - {apiGroups: [""], resources: [namespaces, pods, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  {{- if regexMatch "(?m)^\\s*multicluster\\s" .Values.corefile }}
  - {apiGroups: [multicluster.x-k8s.io], resources: [serviceimports], verbs: [list, watch]}
  {{- end }}
{{- end }}
{{- if include "rollcall.hasDnsPods" . }}
{{- $dns := dict "root" . "name" .Release.Name "corefile" (include "rollcall.dnsCorefile" .) "podLabels" .Values.podLabels "isDns" true }}
{{- $_ := set $dns "replicas" .Values.replicas }}
{{- $_ := set $dns "options" (deepCopy (.Values.options | default dict)) }}
{{- if (.Values.state).enabled }}
{{- $_ := merge $dns.options (dict "state_dir" "/var/lib/rollcall") }}
{{- end }}
{{- if eq .Values.controller.placement "embedded" }}
{{- $_ := set $dns.options "controllers" (include "rollcall.controllers" .) }}
{{- $ttls := include "rollcall.ttls" . | fromYaml }}
{{- $_ := merge $dns.options (dict "assist_ttls" (printf "%v %v" $ttls.member_ttl $ttls.member_negative_ttl)) }}
{{- end }}
---
{{ include "rollcall.server" $dns }}
{{- $budget := .Values.podDisruptionBudget | default dict }}
{{- if and (dig "create" true $budget) (not (include "rollcall.hasOtherBudget" $dns)) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "rollcall.metadata" $dns | nindent 2 }}
spec:
  maxUnavailable: {{ dig "maxUnavailable" 1 $budget }}
  selector:
    matchLabels:
      {{- include "rollcall.selector" $dns | nindent 6 }}
{{- end }}
{{- with .Values.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "rollcall.metadata" $dns | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "rollcall.deployment" $dns }}}
  minReplicas: {{ .minReplicas | default $.Values.replicas }}
  maxReplicas: {{ .maxReplicas | default 10 }}
  {{- with .metrics }}
  metrics: {{ toJson . }}
  {{- end }}
  {{- with .behavior }}
  behavior: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
{{- if .Values.service.create }}
{{- $service := .Values.service }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "rollcall.metadata" (dict "root" . "name" ($service.name | default .Release.Name) "labels" $service.labels) | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- range $field := list "clusterIPs" "ipFamilies" "ipFamilyPolicy" }}
  {{- with get $service $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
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
{{- end }}
