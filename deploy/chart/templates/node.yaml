{{- if (.Values.node).enabled }}
{{- $values := .Values }}
{{- $node := dict "root" . "name" (print .Release.Name "-node") }}
{{- $isRedirected := not (empty (include "rollcall.isRedirected" .)) }}
{{- $upstream := print .Release.Name "-upstream" }}
{{- $serviceVariable := include "rollcall.serviceVariable" (include "rollcall.redirectService" .) }}
{{- $args := list "-localip" (join "," ($values.node.addresses | default (list "169.254.20.10"))) }}
{{- if $isRedirected }}
{{- $args = list "-localip" (printf "$(%s)" $serviceVariable) "-setupinterface=false" "-setupiptables=false" }}
{{- end }}
{{- $args = concat $args (list "-upstreamsvc" $upstream "-conf" "/tmp/Corefile") }}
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
  {{- include "rollcall.metadata" (dict "root" . "name" $upstream) | nindent 2 }}
spec:
  selector: {{ include "rollcall.upstreamSelector" . }}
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
  # On the host's network the pods declare no port to select.
  podMetricsEndpoints:
    - relabelings:
        {{- if $isRedirected }}
        - {sourceLabels: [__meta_kubernetes_pod_container_port_name], regex: metrics, action: keep}
        {{- end }}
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
      hostNetwork: {{ not $isRedirected }}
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
        - name: rollcall
          image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .Chart.AppVersion | toString) | quote }}
          {{- with $values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args: {{ toJson $args }}
          env:
            {{- range include "rollcall.env" (dict "root" . "own" (list (include "rollcall.keyVariable" . | fromYaml))) | fromJsonArray }}
            - {{ toJson . }}
            {{- end }}
          {{- /* On the host's network, declared ports would keep a new pod from starting beside the old one. */}}
          {{- if $isRedirected }}
          ports:
            - {name: dns, containerPort: 53, protocol: UDP}
            - {name: dns-tcp, containerPort: 53, protocol: TCP}
            - {name: metrics, containerPort: 9253}
          {{- end }}
          {{- range $name, $probe := include "rollcall.nodeProbes" . | fromYaml }}
          {{ $name }}: {{ toJson (get $values.node $name | default $probe) }}
          {{- end }}
          resources: {{ toJson ($values.node.resources | default dict) }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [{{ if not $isRedirected }}NET_ADMIN, {{ end }}NET_BIND_SERVICE]}
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
            - {name: scratch, mountPath: /tmp}
            - {name: key, mountPath: /etc/rollcall, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ $node.name }}}}
        - {name: scratch, emptyDir: {}}
        - {name: key, secret: {secretName: {{ include "rollcall.keySecret" . }}}}
{{- if $isRedirected }}
{{- $service := include "rollcall.redirectService" . }}
---
apiVersion: cilium.io/v2
kind: CiliumLocalRedirectPolicy
metadata:
  {{- /* Cilium does not support changing a policy, so another Service takes another name. */}}
  {{- include "rollcall.metadata" (dict "root" . "name" (print $node.name "-" $service)) | nindent 2 }}
spec:
  # The node cache asks the Service itself, to learn whether pods would be better off without it.
  skipRedirectFromBackend: true
  redirectFrontend:
    serviceMatcher: {serviceName: {{ quote $service }}, namespace: {{ quote .Release.Namespace }}}
  redirectBackend:
    localEndpointSelector:
      matchLabels: {rollcall.dev/instance: {{ $node.name }}}
    toPorts:
      - {name: dns, port: "53", protocol: UDP}
      - {name: dns-tcp, port: "53", protocol: TCP}
{{- end }}
{{- /* The Services may not exist yet, so addresses from RFC 5737 stand in for them. Nothing is sent there. */}}
{{- $env := list (dict "name" (include "rollcall.serviceVariable" $upstream) "value" "192.0.2.1") }}
{{- if $isRedirected }}{{ $env = append $env (dict "name" $serviceVariable "value" "192.0.2.2") }}{{ end }}
{{- $hook := dict "data" (include "rollcall.nodeFiles" .) "args" $args "env" $env "hostNetwork" (not $isRedirected) }}
{{- $_ := set $hook "root" . }}
{{- $_ := set $hook "name" $node.name }}
{{- $_ := set $hook "resources" $values.node.resources }}
{{- include "rollcall.validation" $hook }}
{{- end }}
