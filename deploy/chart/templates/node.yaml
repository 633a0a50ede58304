{{- if (.Values.node).enabled }}
{{- if .Values.controller.namespaced }}
{{- fail "node.enabled needs the DNS pods' namespace, and controller.namespaced is for a team's" }}
{{- end }}
{{- $values := .Values }}
{{- $node := dict "root" . "name" (print .Release.Name "-node") }}
{{- $addresses := $values.node.addresses | default (list "169.254.20.10") }}
{{- $args := list "-localip" (join "," $addresses) "-upstreamsvc" (print .Release.Name "-upstream") "-conf" "/tmp/Corefile" }}
{{- if not $values.node.existingSecret }}
{{- $name := include "rollcall.keySecret" . }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "rollcall.metadata" (dict "root" . "name" $name) | nindent 2 }}
data:
  key: {{ dig "data" "key" (randAlphaNum 43 | b64enc) (lookup "v1" "Secret" .Release.Namespace $name) }}
{{- end }}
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
  {{- include "rollcall.nodeFiles" . | nindent 2 }}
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
  # Ten waves, of about a minute each, whatever the number of nodes.
  updateStrategy: {{ toJson ($values.node.updateStrategy | default (dict "rollingUpdate" (dict "maxSurge" "10%" "maxUnavailable" 0))) }}
  selector:
    matchLabels: {rollcall.dev/instance: {{ $node.name }}}
  template:
    metadata:
      labels: {rollcall.dev/instance: {{ $node.name }}}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9253"}
    spec:
      # It is named, since the API server keeps an earlier account if the field is only left out.
      serviceAccountName: default
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      hostNetwork: true
      dnsPolicy: Default
      {{- with $values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      nodeSelector: {{ toJson ($values.node.nodeSelector | default (dict "kubernetes.io/os" "linux")) }}
      tolerations: {{ toJson ($values.node.tolerations | default (list (dict "operator" "Exists"))) }}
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
          args: {{ toJson $args }}
          env:
            - {name: ROLLCALL_CACHE_KEY_FILE, value: /etc/rollcall/key}
            {{- range $values.env }}
            - {{ toJson . }}
            {{- end }}
          # Old and new pods share their ports, so only a command is sure to reach this pod's own process.
          {{- range $probe, $check := dict "livenessProbe" "live" "readinessProbe" "ready" }}
          {{ $probe }}:
            exec: {command: [rollcall, status, --check, {{ $check }}]}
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
            - {name: key, mountPath: /etc/rollcall, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ $node.name }}}}
        - {name: scratch, emptyDir: {}}
        - {name: key, secret: {secretName: {{ include "rollcall.keySecret" . }}}}
{{- /* The Service may not exist yet, so an address from RFC 5737 stands in for it. Nothing is sent there. */}}
{{- $upstream := dict "name" (print (.Release.Name | upper | replace "-" "_") "_UPSTREAM_SERVICE_HOST") "value" "192.0.2.1" }}
{{- $hook := dict "data" (include "rollcall.nodeFiles" .) "args" $args "env" (list $upstream) "hostNetwork" true }}
{{- $_ := set $hook "root" . }}
{{- $_ := set $hook "name" $node.name }}
{{- $_ := set $hook "resources" $values.node.resources }}
{{- include "rollcall.validation" $hook }}
{{- end }}
