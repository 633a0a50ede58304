{{- if not (has .Values.controller.placement (list "none" "embedded" "separate")) }}
{{- fail "controller.placement must be none, embedded or separate" }}
{{- end }}
{{- if ne .Values.controller.placement "none" }}
{{- $name := printf "%s-controller" .Release.Name }}
{{- $account := ternary $name .Release.Name (eq .Values.controller.placement "separate") }}
{{- $subject := dict "kind" "ServiceAccount" "name" $account "namespace" .Release.Namespace }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
  - {apiGroups: [apps], resources: [statefulsets, controllerrevisions], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch]}
  {{- if not .Values.controller.observe }}
  - {apiGroups: [apps], resources: [statefulsets/status], verbs: [patch]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [create, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # Under OwnerReferencesPermissionEnforcement, setting an owner takes these.
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [delete]}
  - {apiGroups: [apps, ""], resources: [statefulsets/finalizers, pods/finalizers], verbs: [update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kube-controller-manager], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{{ toJson $subject }}]
{{- if not .Values.controller.observe }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "rollcall.metadata" (dict "root" . "name" $name) | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [rollcall-controller], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [create]}
  - {apiGroups: [apps], resources: [statefulsets], resourceNames: [rollcall-canary], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "rollcall.metadata" (dict "root" . "name" $name) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{{ toJson $subject }}]
{{- end }}
{{- if eq .Values.controller.placement "separate" }}
---
{{- $options := dict "controllers" (include "rollcall.controllers" .) }}
{{ include "rollcall.server" (dict "root" . "name" $name "corefile" .Values.controller.corefile "options" $options) }}
{{- end }}
{{- end }}
