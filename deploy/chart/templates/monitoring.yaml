{{- with .Values.monitoring }}
{{- if .prometheusRule }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "rollcall.metadata" (dict "root" $ "name" $.Release.Name "labels" .labels) | nindent 2 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $name := printf "%s-dashboard" $.Release.Name }}
  {{- include "rollcall.metadata" (dict "root" $ "name" $name "labels" (dict "grafana_dashboard" "1")) | nindent 2 }}
data:
  rollcall.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
