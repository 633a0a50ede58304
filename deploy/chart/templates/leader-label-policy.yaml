{{- /* Permission to patch pods is also permission to change their images. This policy leaves assist only its label.
     The whole StatefulSet controller patches pods anyway, and a namespaced release may not create a policy. */}}
{{- $controller := .Values.controller }}
{{- if and $controller.leaderLabel (eq (toString $controller.mode) "assist") (not $controller.namespaced) }}
{{- $name := printf "%s.%s.leader-label" .Release.Name .Release.Namespace }}
{{- $account := ternary (printf "%s-controller" .Release.Name) .Release.Name (eq $controller.placement "separate") }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: is-assist
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ $account }}"
  variables:
    - {name: before, expression: "oldObject.metadata.?labels.orValue({})"}
    - {name: after, expression: "object.metadata.?labels.orValue({})"}
  validations:
    - message: assist may change only the label rollcall.dev/leader
      expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?generateName == oldObject.metadata.?generateName &&
        variables.before.all(key, key == "rollcall.dev/leader" || key in variables.after) &&
        variables.after.all(key, key == "rollcall.dev/leader" ||
          (key in variables.before && variables.before[key] == variables.after[key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
