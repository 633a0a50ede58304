{{- define "rollcall.metadata" -}}
name: {{ .name }}
namespace: {{ .root.Release.Namespace }}
labels:
  app.kubernetes.io/name: rollcall
  {{- with .labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- /* Whether podLabels takes over a label that we select by, as joining the Service of CoreDNS's chart needs. */}}
{{- define "rollcall.isGuest" -}}
{{- $own := dict "app.kubernetes.io/name" "rollcall" "app.kubernetes.io/instance" .name }}
{{- range $key, $value := .podLabels }}
{{- if and (hasKey $own $key) (ne (toString $value) (get $own $key)) }}yes{{ end }}
{{- end }}
{{- end }}

{{- define "rollcall.selector" -}}
{{- if include "rollcall.isGuest" . -}}
rollcall.dev/instance: {{ .name }}
{{- else -}}
app.kubernetes.io/name: rollcall
app.kubernetes.io/instance: {{ .name }}
{{- end }}
{{- end }}

{{- /* A Deployment's selector cannot change, so another selector takes another name. */}}
{{- define "rollcall.deployment" -}}
{{ .name }}{{ if include "rollcall.isGuest" . }}-guest{{ end }}
{{- end }}

{{- define "rollcall.podLabels" -}}
{{- toYaml (merge (include "rollcall.selector" . | fromYaml) (.podLabels | default dict)) }}
{{- end }}

{{- /* Whether another disruption budget selects these pods. The API server refuses to evict a pod that has two. */}}
{{- define "rollcall.hasOtherBudget" -}}
{{- $labels := include "rollcall.podLabels" . | fromYaml }}
{{- $name := .name }}
{{- if .podLabels }}
{{- range (lookup "policy/v1" "PodDisruptionBudget" .root.Release.Namespace "").items }}
{{- $matches := and (ne .metadata.name $name) (hasKey .spec "selector") }}
{{- range $key, $value := (.spec.selector).matchLabels }}
{{- $matches = and $matches (eq (get $labels $key) $value) }}
{{- end }}
{{- range (.spec.selector).matchExpressions }}
{{- $found := and (hasKey $labels .key) (or (not .values) (has (get $labels .key) .values)) }}
{{- $matches = and $matches (eq $found (has .operator (list "In" "Exists"))) }}
{{- end }}
{{- if $matches }}yes{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "rollcall.controllers" -}}
{{ .Values.controller.mode | default "statefulset" }}{{ if .Values.controller.observe }} observe{{ end }}
{{- end }}

{{- /* The two TTLs that the DNS pods give, for a controller that runs apart from them. The Corefile wins, as it does there. */}}
{{- define "rollcall.ttls" -}}
{{- $given := dict "ttl" 5 "member_negative_ttl" 1 }}
{{- if .Values.controller.namespaced }}
{{- $given = dict "ttl" 30 "member_negative_ttl" 30 }}
{{- else }}
{{- $_ := mergeOverwrite $given (.Values.options | default dict) }}
{{- range $option := list "ttl" "member_ttl" "member_negative_ttl" }}
{{- $longest := -1 }}
{{- range regexFindAll (printf "(?m)^\\s*%s\\s+\\d+" $option) $.Values.corefile -1 }}
{{- $longest = max $longest (regexFind "\\d+" . | atoi) }}
{{- $_ := set $given $option $longest }}
{{- end }}
{{- end }}
{{- end }}
{{- $own := .Values.controller.ttls | default dict }}
member_ttl: {{ dig "member_ttl" (dig "member_ttl" $given.ttl $given) $own }}
member_negative_ttl: {{ dig "member_negative_ttl" $given.member_negative_ttl $own }}
{{- end }}
