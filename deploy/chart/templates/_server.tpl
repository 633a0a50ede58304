{{- /* Defaults stand here, and not in values.yaml, where `helm upgrade --reuse-values` would not see them. */}}

{{- define "rollcall.tolerations" -}}
- {key: CriticalAddonsOnly, operator: Exists}
- {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
{{- end }}

{{- /* What the servers' pods have in common with those that validate their Corefiles. */}}
{{- define "rollcall.podSettings" -}}
{{- $values := .Values -}}
# The node's resolv.conf names the upstreams.
dnsPolicy: Default
{{- if not $values.controller.namespaced }}
priorityClassName: {{ $values.priorityClassName }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
nodeSelector: {{ toJson ($values.nodeSelector | default (dict "kubernetes.io/os" "linux")) }}
tolerations:{{ with $values.tolerations }} {{ toJson . }}{{ else }}
  {{- include "rollcall.tolerations" . | nindent 2 }}
{{- end }}
securityContext:{{ with $values.podSecurityContext }} {{ toJson . }}{{ else }}
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- end }}
{{- end }}

{{- define "rollcall.containerSettings" -}}
{{- $values := .Values -}}
image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .Chart.AppVersion | toString) | quote }}
{{- with $values.image.pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
securityContext:{{ with $values.securityContext }} {{ toJson . }}{{ else }}
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
{{- end }}
{{- end }}

{{- /* The DNS pods' Corefile. `autopath` finds a client's namespace from its address, so it needs `pods verified`. */}}
{{- define "rollcall.dnsCorefile" -}}
{{- $corefile := .Values.corefile }}
{{- if (.Values.autopath).enabled }}
{{- $kubernetes := `(?m)^([ \t]*)(kubernetes\s)` }}
{{- $pods := `(?m)^([ \t]*)pods[ \t]+(insecure|verified)\b` }}
{{- $count := len (regexFindAll $kubernetes $corefile -1) }}
{{- if or (eq $count 0) (ne $count (len (regexFindAll $pods $corefile -1))) }}
{{- fail "autopath.enabled needs a line `pods insecure` or `pods verified` in each `kubernetes` directive of `corefile`" }}
{{- end }}
{{- if regexMatch `(?m)^[ \t]*autopath\s` $corefile }}
{{- fail "autopath.enabled adds `autopath` to `corefile`, which already has that line; remove one of the two" }}
{{- end }}
{{- $corefile = regexReplaceAll $pods $corefile "${1}pods verified" }}
{{- $corefile = regexReplaceAll $kubernetes $corefile "${1}autopath @kubernetes\n${1}${2}" }}
{{- end }}
{{- $corefile }}
{{- end }}

{{- define "rollcall.serverFiles" -}}
Corefile: |
  {{- .corefile | replace "CLUSTER_DOMAIN" .root.Values.clusterDomain | trim | nindent 2 }}
{{- range ternary .root.Values.zoneFiles list (hasKey . "isDns") }}
{{ quote .filename }}: {{ quote .contents }}
{{- end }}
{{- end }}

{{- /* A ServiceAccount, a Corefile and the Deployment that runs it. Takes root, name, replicas, corefile, options and
     podLabels, and for the DNS pods also isDns. */}}
{{- define "rollcall.server" -}}
{{- $values := .root.Values -}}
{{- $own := ternary $values dict (hasKey . "isDns") -}}
{{- $selector := dict "matchLabels" (include "rollcall.selector" . | fromYaml) -}}
{{- $env := list -}}
{{- range $option, $value := .options -}}
{{- $env = append $env (dict "name" (print "ROLLCALL_" (upper $option)) "value" (include "rollcall.optionValue" $value)) -}}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
{{- if not $values.controller.namespaced }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .name }}-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .root.Release.Name }}-read}
subjects:
  - {kind: ServiceAccount, name: {{ .name }}, namespace: {{ .root.Release.Namespace }}}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rollcall.metadata" . | nindent 2 }}
data:
  {{- include "rollcall.serverFiles" . | nindent 2 }}
{{- if ($values.monitoring).podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "rollcall.metadata" (dict "root" .root "name" .name "labels" $values.monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
  podMetricsEndpoints: [{port: metrics}]
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rollcall.metadata" (dict "root" .root "name" (include "rollcall.deployment" .)) | nindent 2 }}
spec:
  {{- if not ($own.autoscaling).enabled }}
  replicas: {{ .replicas }}
  {{- else if include "rollcall.seesCluster" .root }}
  {{- /* Leaving the field out would reset it to 1, so the autoscaler's present count is repeated. */}}
  {{- $live := lookup "apps/v1" "Deployment" .root.Release.Namespace (include "rollcall.deployment" .) }}
  replicas: {{ ($live.spec).replicas | default $own.autoscaling.minReplicas | default .replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rollcall.podLabels" . | nindent 8 }}
      annotations:
        {{- $scraping := dict "prometheus.io/scrape" "true" "prometheus.io/port" "9153" }}
        {{- toYaml (mergeOverwrite $scraping ($values.podAnnotations | default dict)) | nindent 8 }}
    spec:
      serviceAccountName: {{ .name }}
      {{- include "rollcall.podSettings" .root | nindent 6 }}
      {{- with $own.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ toJson (merge (deepCopy .) (ternary dict (dict "labelSelector" $selector) (hasKey . "labelSelector"))) }}
        {{- end }}
      {{- end }}
      affinity:{{ with $values.affinity }} {{ toJson . }}{{ else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "rollcall.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - name: rollcall
          {{- include "rollcall.containerSettings" .root | nindent 10 }}
          args: [-conf, /etc/coredns/Corefile]
          env:
            {{- $key := ternary (list (include "rollcall.keyVariable" . | fromYaml)) list (not (empty ($own.node).enabled)) }}
            {{- range include "rollcall.env" (dict "root" .root "own" (concat $env $key)) | fromJsonArray }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: dns, containerPort: 53, protocol: UDP}
            - {name: dns-tcp, containerPort: 53, protocol: TCP}
            - {name: metrics, containerPort: 9153}
          livenessProbe:{{ with $values.livenessProbe }} {{ toJson . }}{{ else }}
            httpGet: {path: /health, port: 8080}
            timeoutSeconds: 5
            failureThreshold: 5
          {{- end }}
          readinessProbe:{{ with $values.readinessProbe }} {{ toJson . }}{{ else }}
            httpGet: {path: /ready, port: 8181}
            periodSeconds: 2
          {{- end }}
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
            {{- if ($own.state).enabled }}
            - {name: state, mountPath: {{ quote .options.state_dir }}}
            {{- end }}
            {{- if ($own.node).enabled }}
            - {name: key, mountPath: /etc/rollcall, readOnly: true}
            {{- end }}
            {{- range $own.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ .name }}}
        {{- if ($own.state).enabled }}
        - {{ toJson (merge (dict "name" "state") ($own.state.volume | default (dict "emptyDir" dict))) }}
        {{- end }}
        {{- if ($own.node).enabled }}
        - {name: key, secret: {secretName: {{ include "rollcall.keySecret" .root }}}}
        {{- end }}
        {{- range $own.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- $hook := dict "root" .root "name" .name "data" (include "rollcall.serverFiles" .) "env" $env "resources" $values.resources }}
{{- $_ := set $hook "args" (list "-conf" "/etc/coredns/Corefile") }}
{{- $_ := set $hook "mounts" $own.extraVolumeMounts }}
{{- $_ := set $hook "volumes" $own.extraVolumes }}
{{- include "rollcall.validation" $hook }}
{{- end }}

{{- /* An option's arguments, which may be given as a list. */}}
{{- define "rollcall.optionValue" }}
{{- if kindIs "slice" . }}{{ join " " . }}{{ else if not (kindIs "invalid" .) }}{{ toString . }}{{ end }}
{{- end }}
