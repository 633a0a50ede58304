{{- $controller := .Values.controller }}
{{- $isFull := ne (toString $controller.mode) "assist" }}
{{- if ne $controller.placement "none" }}
{{- $name := printf "%s-controller" .Release.Name }}
{{- $account := ternary $name .Release.Name (eq $controller.placement "separate") }}
{{- $subject := dict "kind" "ServiceAccount" "name" $account "namespace" .Release.Namespace }}
{{- $role := ternary "Role" "ClusterRole" (not (empty $controller.namespaced)) }}
{{- $roleName := ternary (printf "%s-assist" .Release.Name) $name (eq $role "Role") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ $roleName }}
  {{- if $controller.namespaced }}
  namespace: {{ .Release.Namespace }}
  {{- end }}
rules:
  {{- if $controller.namespaced }}
  - {apiGroups: [""], resources: [pods, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  {{- end }}
  - {apiGroups: [apps], resources: [statefulsets, controllerrevisions], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  {{- if not $controller.observe }}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, patch, delete]}
  # A right to create cannot be limited to a name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [rollcall-assist-namespace], verbs: [get, patch]}
  - {apiGroups: [""], resources: [events, pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [patch]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [patch]}
  {{- if and $controller.leaderLabel (not $isFull) }}
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  {{- end }}
  {{- if $isFull }}
  - {apiGroups: [apps], resources: [statefulsets/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [create, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create]}
  # Under OwnerReferencesPermissionEnforcement, setting an owner takes these.
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [delete]}
  - {apiGroups: [apps, ""], resources: [statefulsets/finalizers, pods/finalizers], verbs: [update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kube-controller-manager], verbs: [get]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ $roleName }}
  {{- if $controller.namespaced }}
  namespace: {{ .Release.Namespace }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ $roleName }}}
subjects: [{{ toJson $subject }}]
{{- if not $controller.observe }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "rollcall.metadata" (dict "root" . "name" $name) | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [rollcall-assist], verbs: [get, patch]}
  {{- if $isFull }}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [rollcall-controller], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [create]}
  - {apiGroups: [apps], resources: [statefulsets], resourceNames: [rollcall-canary], verbs: [patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "rollcall.metadata" (dict "root" . "name" $name) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{{ toJson $subject }}]
{{- end }}
{{- if eq $controller.placement "separate" }}
---
{{- $options := include "rollcall.ttls" . | fromYaml }}
{{- $_ := set $options "assist_ttls" (printf "%v %v" $options.member_ttl $options.member_negative_ttl) }}
{{- $_ := set $options "controllers" (include "rollcall.controllers" .) }}
{{- if $controller.namespaced }}
{{- $_ := set $options "watch_namespaces" .Release.Namespace }}
{{- end }}
{{- $replicas := $controller.replicas }}
{{- if kindIs "invalid" $replicas }}{{ $replicas = int .Values.replicas | default 2 }}{{ end }}
{{ include "rollcall.server" (dict "root" . "name" $name "replicas" $replicas "corefile" $controller.corefile "options" $options) }}
{{- end }}
{{- end }}
