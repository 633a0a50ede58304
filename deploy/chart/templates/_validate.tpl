{{- /* Whether some node would run a pod now. On a new cluster none may, until its network is installed. */}}
{{- define "rollcall.hasUsableNode" -}}
{{- $tolerations := .Values.tolerations | default (include "rollcall.tolerations" . | fromYamlArray) }}
{{- range $node := (lookup "v1" "Node" "" "").items }}
{{- $isUsable := false }}
{{- range ($node.status).conditions }}
{{- if and (eq .type "Ready") (eq .status "True") }}{{ $isUsable = not ($node.spec).unschedulable }}{{ end }}
{{- end }}
{{- range $key, $value := $.Values.nodeSelector | default (dict "kubernetes.io/os" "linux") }}
{{- $isUsable = and $isUsable (eq (get ($node.metadata.labels | default dict) $key) (toString $value)) }}
{{- end }}
{{- range $taint := ($node.spec).taints }}
{{- $isTolerated := eq $taint.effect "PreferNoSchedule" }}
{{- range $tolerations }}
{{- $hasValue := or (eq (toString .operator) "Exists") (eq (.value | default "" | toString) ($taint.value | default "")) }}
{{- if and $hasValue (eq (.key | default $taint.key) $taint.key) (eq (.effect | default $taint.effect) $taint.effect) }}
{{- $isTolerated = true }}
{{- end }}
{{- end }}
{{- $isUsable = and $isUsable $isTolerated }}
{{- end }}
{{- if $isUsable }}yes{{ end }}
{{- end }}
{{- end }}

{{- /* yes, no, or `cannot` if no node would run the hooks. The answer is kept, since a list of nodes may be large. */}}
{{- define "rollcall.validates" -}}
{{- if not (hasKey . "validates") }}
{{- $mode := .Values.validate | default "auto" }}
{{- $runsHooks := not (empty (include "rollcall.runsHooks" .)) }}
{{- $answer := ternary "yes" "no" (or (eq $mode "always") (and (eq $mode "auto") $runsHooks)) }}
{{- if and (eq $mode "auto") $runsHooks (not .Values.controller.namespaced) }}
{{- if and (include "rollcall.seesCluster" .) (not (include "rollcall.hasUsableNode" .)) }}{{ $answer = "cannot" }}{{ end }}
{{- end }}
{{- $_ := set . "validates" $answer }}
{{- end }}
{{- .validates }}
{{- end }}

{{- /* Its labels are not the servers', so that no Service, budget or monitor selects it. */}}
{{- define "rollcall.hookMetadata" -}}
name: {{ .name }}-validate
namespace: {{ .root.Release.Namespace }}
labels: {app.kubernetes.io/name: rollcall-validate, sidecar.istio.io/inject: "false"}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: {{ quote .weight }}
  # `helm uninstall` removes no hook, so a failed one must not stay. Helm prints its log first.
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
  helm.sh/hook-output-log-policy: hook-failed
  linkerd.io/inject: disabled
{{- end }}

{{- /* Hooks that run the release's image over a copy of a ConfigMap, before Helm changes anything. They need no cluster
     DNS and no rights. Takes root, name, data, args, env and resources, and may take volumes, mounts and hostNetwork. */}}
{{- define "rollcall.validation" -}}
{{- $values := .root.Values }}
{{- if eq (include "rollcall.validates" .root) "yes" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rollcall.hookMetadata" (dict "root" .root "name" .name "weight" -1) | nindent 2 }}
data:
  {{- .data | nindent 2 }}
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "rollcall.hookMetadata" (dict "root" .root "name" .name "weight" 0) | nindent 2 }}
spec:
  restartPolicy: Never
  # Helm does not always wait for an earlier hook's pod to be gone before it creates this one.
  terminationGracePeriodSeconds: 0
  automountServiceAccountToken: false
  {{- if .hostNetwork }}
  # For `bind` with the name of an interface. Nothing is bound.
  hostNetwork: true
  {{- end }}
  {{- include "rollcall.podSettings" .root | nindent 2 }}
  {{- with ($values.affinity).nodeAffinity }}
  affinity: {nodeAffinity: {{ toJson . }}}
  {{- end }}
  containers:
    - name: validate
      {{- include "rollcall.containerSettings" .root | nindent 6 }}
      {{- /* What fills an extra volume may itself be waiting for this hook. */}}
      args: {{ toJson (concat .args (list "-validate") (ternary (list "-requirefiles") list (empty .mounts))) }}
      env:
        {{- range include "rollcall.env" (dict "root" .root "own" .env) | fromJsonArray }}
        {{- range $source := list (.valueFrom).secretKeyRef (.valueFrom).configMapKeyRef | compact }}
        {{- $_ := set $source "optional" true }}
        {{- end }}
        - {{ toJson . }}
        {{- end }}
      resources: {{ toJson (.resources | default dict) }}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - {name: config, mountPath: /etc/coredns, readOnly: true}
        {{- range .mounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - {name: config, configMap: {name: {{ .name }}-validate}}
    {{- range .volumes | default list | deepCopy }}
    {{- $sources := list .secret .configMap }}
    {{- range (.projected).sources }}{{ $sources = concat $sources (list .secret .configMap) }}{{ end }}
    {{- range $source := compact $sources }}{{ $_ := set $source "optional" true }}{{ end }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
