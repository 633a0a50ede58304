{{- if (.Values.node).enabled }}
{{- if .Values.controller.namespaced }}
{{- fail "node.enabled needs cluster rights, which controller.namespaced leaves out" }}
{{- end }}
{{- $values := .Values }}
{{- $node := dict "root" . "name" (print .Release.Name "-node") }}
{{- $addresses := $values.node.addresses | default (list "169.254.20.10") }}
{{- $options := omit ($values.options | default dict) "controllers" "pod_records" "state_dir" }}
{{- $_ := set $options "spread" ($values.node.spread | default "30s") }}
{{- if ($values.state).enabled }}
{{- $_ := set $options "state_dir" "/var/lib/rollcall" }}
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rollcall.metadata" $node | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $node.name }}-read
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}-read}
subjects:
  - {kind: ServiceAccount, name: {{ $node.name }}, namespace: {{ .Release.Namespace }}}
---
# A second address for the cluster's DNS, since nodes may have taken the first.
apiVersion: v1
kind: Service
metadata:
  {{- include "rollcall.metadata" (dict "root" . "name" (print .Release.Name "-upstream")) | nindent 2 }}
spec:
  {{- $own := include "rollcall.selector" (dict "name" .Release.Name "podLabels" $values.podLabels) | fromYaml }}
  selector: {{ toJson ($values.node.upstreamSelector | default $own) }}
  ports:
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53, protocol: TCP}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rollcall.metadata" $node | nindent 2 }}
data:
  Corefile.base: |
    {{- $corefile := $values.node.corefile }}
    {{- if not $corefile }}{{ $corefile = include "rollcall.nodeCorefile" . }}{{ end }}
    {{- $corefile | replace "CLUSTER_DOMAIN" $values.clusterDomain | trim | nindent 4 }}
{{- if ($values.monitoring).podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "rollcall.metadata" (dict "root" . "name" $node.name "labels" $values.monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {rollcall.dev/instance: {{ $node.name }}}
  # The pods declare no port to select.
  podMetricsEndpoints:
    - relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_ip], regex: "([^:]*)", targetLabel: __address__, replacement: "$1:9253"}
        - {sourceLabels: [__meta_kubernetes_pod_ip], regex: "(.*:.*)", targetLabel: __address__, replacement: "[$1]:9253"}
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "rollcall.metadata" $node | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # The old pod may answer the new one's probes, so the new one must also stay up this long.
  minReadySeconds: 10
  selector:
    matchLabels: {rollcall.dev/instance: {{ $node.name }}}
  template:
    metadata:
      labels: {rollcall.dev/instance: {{ $node.name }}}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9253"}
    spec:
      serviceAccountName: {{ $node.name }}
      priorityClassName: system-node-critical
      hostNetwork: true
      dnsPolicy: Default
      {{- with $values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      nodeSelector: {{ toJson ($values.node.nodeSelector | default (dict "kubernetes.io/os" "linux")) }}
      tolerations: [{operator: Exists}]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        # It declares no ports: on the host's network they would keep a new pod from starting beside the old.
        - name: rollcall
          image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .Chart.AppVersion | toString) | quote }}
          {{- with $values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args: [-localip, {{ join "," $addresses | quote }}, -upstreamsvc, {{ .Release.Name }}-upstream, -conf, /tmp/Corefile]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            {{- range $option, $value := $options }}
            - {name: ROLLCALL_{{ upper $option }}, value: {{ quote $value }}}
            {{- end }}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          {{- range $probe := list "livenessProbe" "readinessProbe" }}
          {{ $probe }}:
            httpGet: {host: {{ first $addresses | quote }}, path: /health, port: 8080}
            timeoutSeconds: 5
          {{- end }}
          resources: {{ toJson ($values.node.resources | default dict) }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_ADMIN, NET_BIND_SERVICE]}
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: state, mountPath: /var/lib/rollcall}
      volumes:
        - {name: config, configMap: {name: {{ $node.name }}}}
        - {name: scratch, emptyDir: {}}
        - {name: state, emptyDir: {}}
{{- end }}
