{{- define "rollcall.isRedirected" -}}
{{- if eq (toString .Values.node.mode) "redirect" }}yes{{ end }}
{{- end }}

{{- define "rollcall.redirectService" -}}
{{ .Values.node.redirectService | default "kube-dns" }}
{{- end }}

{{- /* The variable in which the kubelet gives a Service's address. */}}
{{- define "rollcall.serviceVariable" -}}
{{ . | upper | replace "-" "_" }}_SERVICE_HOST
{{- end }}

{{- /* Every name goes to the cluster DNS server, which alone decides answers. The limits of the cache add no rule of their
     own, and the rest is for a server that takes no subscriptions. */}}
{{- define "rollcall.nodeCorefile" -}}
.:53 {
    errors
    {{- if include "rollcall.isRedirected" . }}
    health {
        lameduck 10s
    }
    ready
    {{- else }}
    bind __PILLAR__LOCAL__DNS__
    health __PILLAR__LOCAL__DNS__:8080
    {{- end }}
    prometheus :9253
    cache {
        success 9984 86400 0
        denial 9984 86400 0
        serve_stale 24h verify
    }
    forward . __PILLAR__CLUSTER__DNS__ {
        force_tcp
    }
    reload
    loadbalance
}
{{- end }}

{{- define "rollcall.nodeFiles" -}}
Corefile.base: |
  {{- $corefile := .Values.node.corefile | default (include "rollcall.nodeCorefile" .) }}
  {{- $corefile | replace "CLUSTER_DOMAIN" .Values.clusterDomain | trim | nindent 2 }}
{{- end }}

{{- /* The Secret whose `key` the DNS pods and the nodes share. */}}
{{- define "rollcall.keySecret" -}}
{{ .Values.node.existingSecret | default (print .Release.Name "-cache-key") }}
{{- end }}

{{- define "rollcall.keyVariable" -}}
{name: ROLLCALL_CACHE_KEY_FILE, value: /etc/rollcall/key}
{{- end }}

{{- define "rollcall.nodeProbes" -}}
{{- if include "rollcall.isRedirected" . }}
livenessProbe: {httpGet: {path: /health, port: 8080}, timeoutSeconds: 5}
# Cilium redirects only to a pod that is ready, so this decides how soon pods go back to the Service.
readinessProbe: {httpGet: {path: /ready, port: 8181}, periodSeconds: 1, timeoutSeconds: 1, failureThreshold: 2}
{{- else }}
# Old and new pods share their ports, so only a command is sure to reach this pod's own process.
livenessProbe: {exec: {command: [rollcall, status, --check, live]}, timeoutSeconds: 5, failureThreshold: 5}
readinessProbe: {exec: {command: [rollcall, status, --check, ready]}, timeoutSeconds: 5}
{{- end }}
{{- end }}
