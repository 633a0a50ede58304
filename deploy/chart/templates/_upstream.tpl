{{- /* A node cache answers for a Service's address with what its upstream says. If the upstream is some other server,
     the settings of the one behind that Service, tenant isolation among them, silently stop applying. */}}

{{- define "rollcall.upstreamSelector" -}}
{{- $own := include "rollcall.selector" (dict "name" .Release.Name "podLabels" .Values.podLabels) | fromYaml }}
{{- $selector := dict }}
{{- range $key, $value := .Values.node.upstreamSelector | default $own }}{{ $_ := set $selector $key (toString $value) }}{{ end }}
{{- toJson $selector }}
{{- end }}

{{- define "rollcall.selects" -}}
{{- $matches := true }}
{{- range $key, $value := .selector }}
{{- $matches = and $matches (hasKey $.labels $key) (eq (toString (get $.labels $key)) $value) }}
{{- end }}
{{- if $matches }}yes{{ end }}
{{- end }}

{{- /* The labels of a namespace's pods once this release is applied, by name. "this release" stands for its DNS pods. */}}
{{- define "rollcall.futurePods" -}}
{{- $name := .root.Release.Name }}
{{- $isHome := eq .namespace .root.Release.Namespace }}
{{- $pods := dict }}
{{- range (lookup "v1" "Pod" .namespace "").items }}
{{- $labels := .metadata.labels | default dict }}
{{- $isOwn := and $isHome (eq (get $labels "rollcall.dev/instance" | default (get $labels "app.kubernetes.io/instance")) $name) }}
{{- if not (or $isOwn .metadata.deletionTimestamp (has (.status).phase (list "Succeeded" "Failed"))) }}
{{- $_ := set $pods .metadata.name $labels }}
{{- end }}
{{- end }}
{{- if and $isHome (include "rollcall.hasDnsPods" .root) }}
{{- $_ := set $pods "this release" (include "rollcall.podLabels" (dict "name" $name "podLabels" .root.Values.podLabels) | fromYaml) }}
{{- end }}
{{- toJson $pods }}
{{- end }}

{{- /* The names of those `pods` that `selector` matches, as a JSON list. */}}
{{- define "rollcall.selectedPods" -}}
{{- $names := list }}
{{- range $name, $labels := .pods }}
{{- if include "rollcall.selects" (dict "selector" $.selector "labels" $labels) }}{{ $names = append $names $name }}{{ end }}
{{- end }}
{{- toJson $names }}
{{- end }}

{{- /* The Services whose traffic the node cache takes, as a JSON list, without this release's own. */}}
{{- define "rollcall.takenServices" -}}
{{- $values := .Values }}
{{- $own := ternary ($values.service.name | default .Release.Name) "" (not (empty $values.service.create)) }}
{{- $taken := list }}
{{- range $namespace := list .Release.Namespace "kube-system" | uniq }}
{{- $isHome := eq $namespace $.Release.Namespace }}
{{- range (lookup "v1" "Service" $namespace "").items }}
{{- $isTaken := false }}
{{- if include "rollcall.isRedirected" $ }}
{{- $isTaken = and $isHome (eq .metadata.name (include "rollcall.redirectService" $)) }}
{{- else }}
{{- range .spec.clusterIPs }}{{ $isTaken = or $isTaken (has . ($values.node.addresses | default list)) }}{{ end }}
{{- end }}
{{- if and $isTaken .spec.selector (not (and $isHome (eq .metadata.name $own))) }}{{ $taken = append $taken . }}{{ end }}
{{- end }}
{{- end }}
{{- toJson $taken }}
{{- end }}

{{- define "rollcall.checkUpstream" -}}
{{- $home := .Release.Namespace }}
{{- $selector := include "rollcall.upstreamSelector" . | fromJson }}
{{- $pods := include "rollcall.futurePods" (dict "root" . "namespace" $home) | fromJson }}
{{- $upstream := include "rollcall.selectedPods" (dict "pods" $pods "selector" $selector) | fromJsonArray }}
{{- if not $upstream }}
{{- fail (printf "node.upstreamSelector is %s, which matches no pod in the namespace %s" (toJson $selector) $home) }}
{{- end }}

{{- if include "rollcall.isRedirected" . }}
{{- $name := include "rollcall.redirectService" . }}
{{- $isOwn := and (include "rollcall.hasDnsPods" .) .Values.service.create (eq $name (.Values.service.name | default .Release.Name)) }}
{{- if not (or $isOwn (lookup "v1" "Service" $home $name)) }}
{{- fail (printf "node.redirectService is %s, and the namespace %s has no such Service" $name $home) }}
{{- end }}
{{- end }}

{{- range include "rollcall.takenServices" . | fromJsonArray }}
{{- $isHome := eq .metadata.namespace $home }}
{{- $candidates := $pods }}
{{- if not $isHome }}{{ $candidates = include "rollcall.futurePods" (dict "root" $ "namespace" .metadata.namespace) | fromJson }}{{ end }}
{{- $serving := include "rollcall.selectedPods" (dict "pods" $candidates "selector" .spec.selector) | fromJsonArray }}
{{- $isOwnUpstream := deepEqual $upstream (list "this release") }}
{{- $isSame := and $isHome (deepEqual $upstream $serving) }}
{{- /* Naming this release's pods in node.upstreamSelector says that the difference is meant. */}}
{{- if not (or $isSame (and $isOwnUpstream $.Values.node.upstreamSelector)) }}
{{- $lines := list (printf "the node cache would take the address of the Service %s/%s, which is served by: %s. But it would ask: %s. Choose its upstream:"
  .metadata.namespace .metadata.name ($serving | join ", " | default "no pod") ($upstream | join ", ")) }}
{{- if $isHome }}
{{- $lines = append $lines (printf "  the pods of that Service:  --set-json 'node.upstreamSelector=%s'" (toJson .spec.selector)) }}
{{- else }}
{{- $lines = append $lines (printf "  the pods of that Service:  install this chart in the namespace %s, with --set-json 'node.upstreamSelector=%s'" .metadata.namespace (toJson .spec.selector)) }}
{{- end }}
{{- if include "rollcall.hasDnsPods" $ }}
{{- $own := include "rollcall.selector" (dict "name" $.Release.Name "podLabels" $.Values.podLabels) | fromYaml }}
{{- $lines = append $lines (printf "  this release's pods:       --set-json 'node.upstreamSelector=%s'" (toJson $own)) }}
{{- $lines = append $lines "With this release's pods, the Service's own pods answer only while a node cache is down, so give both the same settings." }}
{{- end }}
{{- if has "this release" $serving }}
{{- $lines = append $lines "Or stop the other pods first, and then no selector is needed." }}
{{- end }}
{{- fail (join "\n" $lines) }}
{{- end }}
{{- end }}
{{- end }}
