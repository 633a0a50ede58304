{{- /* Copy this into a chart's templates/. It makes Helm wait for a StatefulSet that assist rolls. See docs/delivery.md. */}}
{{- $wait := .Values.rolloutWait | default dict }}
{{- $set := $wait.statefulSet | default .Release.Name }}
{{- $name := printf "%s-rollout" $set }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
rules:
  - {apiGroups: [apps], resources: [statefulsets], resourceNames: [{{ quote $set }}], verbs: [get]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [rollcall-assist-namespace], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    # A failed Job stays for a day, since its log says what the rollout was waiting for.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  ttlSecondsAfterFinished: 86400
  # The command's verdict is final, but a drain that takes its pod is no verdict.
  backoffLimit: 0
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: status
          image: {{ required "rolloutWait.image must name Rollcall's image" $wait.image | quote }}
          args:
            - rollout
            - status
            - {{ quote $set }}
            - --namespace={{ .Release.Namespace }}
            - --timeout={{ $wait.timeout | default "30m" }}
            {{- if dig "untilPaused" true $wait }}
            - --until-paused
            {{- end }}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
