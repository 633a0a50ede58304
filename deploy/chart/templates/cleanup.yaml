{{- define "rollcall.cleanupMetadata" -}}
name: {{ .root.Release.Name }}-cleanup
{{- if not .isClusterScoped }}
namespace: {{ .root.Release.Namespace }}
{{- end }}
labels: {app.kubernetes.io/name: rollcall-cleanup, sidecar.istio.io/inject: "false"}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote .weight }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
  helm.sh/hook-output-log-policy: hook-failed
  linkerd.io/inject: disabled
{{- end }}

{{- /* Removes assist's drain guards and leader labels. It runs after the release is deleted, when assist has lost the
     permission to put them back, so it brings its own ServiceAccount. */}}
{{- $controller := .Values.controller }}
{{- if and (ne $controller.placement "none") (not $controller.observe) (include "rollcall.runsHooks" .) }}
{{- $name := printf "%s-cleanup" .Release.Name }}
{{- $role := ternary "Role" "ClusterRole" (not (empty $controller.namespaced)) }}
{{- $roleMetadata := include "rollcall.cleanupMetadata" (dict "root" . "weight" -1 "isClusterScoped" (not $controller.namespaced)) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rollcall.cleanupMetadata" (dict "root" . "weight" -1) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  {{- $roleMetadata | nindent 2 }}
rules:
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [rollcall-assist-namespace], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  {{- if or $controller.leaderLabel (ne (toString $controller.mode) "assist") }}
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  {{- $roleMetadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}]
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "rollcall.cleanupMetadata" (dict "root" . "weight" 0) | nindent 2 }}
spec:
  restartPolicy: Never
  serviceAccountName: {{ $name }}
  {{- include "rollcall.podSettings" . | nindent 2 }}
  {{- with (.Values.affinity).nodeAffinity }}
  affinity: {nodeAffinity: {{ toJson . }}}
  {{- end }}
  containers:
    - name: cleanup
      {{- include "rollcall.containerSettings" . | nindent 6 }}
      args:
        - cleanup
        - --installation={{ .Release.Namespace }}
        {{- if $controller.namespaced }}
        - --namespace={{ .Release.Namespace }}
        {{- end }}
      env: {{ toJson (.Values.env | default list) }}
      resources: {{ toJson (.Values.resources | default dict) }}
      terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
