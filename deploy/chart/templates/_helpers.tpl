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
{{ .Values.controller.mode }}{{ if .Values.controller.observe }} observe{{ end }}
{{- end }}

{{- /* Whether some DaemonSet is a node-local-dns that is not Rollcall. It keeps names for its own TTL. */}}
{{- define "rollcall.hasOtherCache" -}}
{{- range (lookup "apps/v1" "DaemonSet" "" "").items }}
{{- $images := "" }}
{{- range .spec.template.spec.containers }}{{ $images = print $images " " .image }}{{ end }}
{{- $isCache := regexMatch "node-?local-?dns|dns-node-cache" (print .metadata.name $images) }}
{{- $isOurs := or (contains "rollcall" $images) (contains (print " " $.Values.image.repository ":") $images) }}
{{- if and $isCache (not $isOurs) }}yes{{ end }}
{{- end }}
{{- end }}

{{- /* Whether lookups work. Under `helm template` and Argo CD they find nothing. */}}
{{- define "rollcall.seesCluster" -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}yes{{ end }}
{{- end }}

{{- define "rollcall.hasDnsPods" -}}
{{- if and (not .Values.controller.namespaced) (or (int .Values.replicas) (.Values.autoscaling).enabled) }}yes{{ end }}
{{- end }}

{{- /* Whether pods are known to get every answer from this release. A node cache that holds another Service's address
     does not count, since pods reach that Service when the cache is down, and always under an eBPF data plane. */}}
{{- define "rollcall.isClusterDns" -}}
{{- $service := .Values.service }}
{{- $node := ternary .Values.node dict (not (empty (.Values.node).enabled)) }}
{{- $hasAddress := and (include "rollcall.hasDnsPods" .) $service.create (or $service.clusterIP $service.clusterIPs) }}
{{- if and $hasAddress (not (or $node.upstreamSelector $node.corefile)) (include "rollcall.seesCluster" .) }}
{{- $own := list ($service.name | default .Release.Name) (print .Release.Name "-upstream") }}
{{- $hasRival := false }}
{{- range $other := (lookup "v1" "Service" "kube-system" "").items }}
{{- $isOwn := and (eq $.Release.Namespace "kube-system") (has $other.metadata.name $own) }}
{{- range $other.spec.ports }}
{{- if and (eq (int .port) 53) (not $isOwn) }}{{ $hasRival = true }}{{ end }}
{{- end }}
{{- end }}
{{- if not (or $hasRival (include "rollcall.hasOtherCache" .)) }}yes{{ end }}
{{- end }}
{{- end }}

{{- /* `options`, as the DNS pods get them: an entry of `env` for the same variable wins. */}}
{{- define "rollcall.options" -}}
{{- $options := deepCopy (.Values.options | default dict) }}
{{- range .Values.env }}
{{- if and (hasPrefix "ROLLCALL_" .name) (hasKey . "value") }}
{{- $_ := set $options (.name | trimPrefix "ROLLCALL_" | lower) .value }}
{{- end }}
{{- end }}
{{- toJson $options }}
{{- end }}

{{- /* A container's variables, as a JSON list: the chart's `own`, and then `env`. Only the last of each name is kept,
     as the kubelet would keep it, because a server-side apply refuses a name that is repeated. */}}
{{- define "rollcall.env" -}}
{{- $kept := list }}
{{- $seen := dict }}
{{- range reverse (concat .own (.root.Values.env | default list)) }}
{{- if not (hasKey $seen .name) }}{{ $kept = prepend $kept . }}{{ end }}
{{- $_ := set $seen .name true }}
{{- end }}
{{- toJson $kept }}
{{- end }}

{{- /* The two TTLs that assist waits out: the DNS pods', where the Corefile wins, and at least CoreDNS's usual 30 unless
     no other server answers. */}}
{{- define "rollcall.ttls" -}}
{{- $given := dict "ttl" 5 "member_negative_ttl" 1 }}
{{- if not .Values.controller.namespaced }}
{{- $_ := mergeOverwrite $given (include "rollcall.options" . | fromJson) }}
{{- range $option := list "ttl" "member_ttl" "member_negative_ttl" }}
{{- $longest := -1 }}
{{- range regexFindAll (printf "(?m)^\\s*%s\\s+\\d+" $option) $.Values.corefile -1 }}
{{- $longest = max $longest (regexFind "\\d+" . | atoi) }}
{{- $_ := set $given $option $longest }}
{{- end }}
{{- end }}
{{- end }}
{{- $own := .Values.controller.ttls | default dict }}
{{- /* With both given, Helm needs no right to look around. */}}
{{- $least := 30 }}
{{- if and (lt (len $own) 2) (include "rollcall.isClusterDns" .) }}{{ $least = 0 }}{{ end }}
member_ttl: {{ dig "member_ttl" (max $least (dig "member_ttl" $given.ttl $given)) $own }}
member_negative_ttl: {{ dig "member_negative_ttl" (max $least $given.member_negative_ttl) $own }}
{{- end }}

{{- /* Helm and Argo CD know a cluster's kinds. A bare `helm template` does not, and what applies its output knows no hooks. */}}
{{- define "rollcall.runsHooks" -}}
{{- if .Capabilities.APIVersions.Has "apps/v1/Deployment" }}yes{{ end }}
{{- end }}
