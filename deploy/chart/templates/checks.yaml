{{- /* This template makes no object. It refuses values that would be ignored, or would do harm. */}}
{{- $values := .Values }}
{{- $controller := $values.controller }}
{{- $node := ternary $values.node dict (not (empty ($values.node).enabled)) }}
{{- $options := include "rollcall.options" . | fromJson }}

{{- if not (has $controller.placement (list "none" "embedded" "separate")) }}
{{- fail "controller.placement must be none, embedded or separate" }}
{{- end }}
{{- if and (ne $controller.placement "none") (not $controller.mode) }}
{{- fail (print "controller.placement needs controller.mode. Choose assist, which runs beside the built-in StatefulSet "
  "controller, or statefulset, which replaces it and may create pods in every namespace. A controller that was "
  "installed before 0.4.0 without a mode is running as statefulset.") }}
{{- end }}
{{- /* The defaults of earlier charts have `controller.mode: statefulset` and no `node.mode`. */}}
{{- $hasEarlierDefaults := and .Release.IsUpgrade (not ($values.node).mode) }}
{{- if and $hasEarlierDefaults (ne $controller.placement "none") (eq $controller.mode "statefulset") }}
{{- if not (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (print .Release.Name "-controller")) }}
{{- fail (print "controller.mode=statefulset may be only the default that --reuse-values carries from an earlier chart. "
  "Use --reset-then-reuse-values instead, and set controller.mode.") }}
{{- end }}
{{- end }}
{{- if and $controller.namespaced (or (ne $controller.mode "assist") (ne $controller.placement "separate")) }}
{{- fail "controller.namespaced needs controller.mode=assist and controller.placement=separate" }}
{{- end }}
{{- if and $controller.leaderLabel (eq $controller.placement "none") }}
{{- fail "controller.leaderLabel needs controller.placement=embedded or separate" }}
{{- end }}

{{- if and ($values.autoscaling).enabled (not (or $values.autoscaling.minReplicas (int $values.replicas))) }}
{{- fail "autoscaling needs replicas or autoscaling.minReplicas to be at least 1" }}
{{- end }}
{{- if not (or (include "rollcall.hasDnsPods" .) $controller.namespaced) }}
{{- if eq $controller.placement "embedded" }}
{{- fail "with replicas: 0 there is no DNS pod to run the controller; set controller.placement=separate" }}
{{- end }}
{{- if and $values.service.create (or $values.service.clusterIP $values.service.clusterIPs) }}
{{- fail "with replicas: 0 there is no Service, so its address would be given up; unset service.clusterIP if you mean that" }}
{{- end }}
{{- if ($values.autopath).enabled }}
{{- fail "with replicas: 0 no pod would get autopath.enabled; add `autopath` to the Corefile of the cluster's DNS Deployment" }}
{{- end }}
{{- range $option := list "isolate" "shared_namespaces" "unrestricted" }}
{{- if get $options $option }}
{{- fail (printf "with replicas: 0 no pod would get options.%s; set ROLLCALL_%s on the cluster's DNS Deployment" $option (upper $option)) }}
{{- end }}
{{- end }}
{{- end }}

{{- if $node }}
{{- if $controller.namespaced }}
{{- fail "node.enabled needs the DNS pods' namespace, and controller.namespaced is for a team's" }}
{{- end }}
{{- if include "rollcall.isRedirected" . }}
{{- if without ($node.addresses | default list) "169.254.20.10" }}
{{- fail "with node.mode=redirect the node cache holds no address; unset node.addresses, and name the Service in node.redirectService" }}
{{- end }}
{{- else if ne ($node.redirectService | default "kube-dns") "kube-dns" }}
{{- fail "node.redirectService needs node.mode=redirect" }}
{{- end }}
{{- if not (or (include "rollcall.hasDnsPods" .) $node.upstreamSelector) }}
{{- fail "with replicas: 0 the node cache needs node.upstreamSelector, which has the labels of the cluster's DNS pods" }}
{{- end }}
{{- $isolates := or (not (has (toString ($options.isolate | default "off")) (list "off" "false"))) (regexMatch "(?m)^\\s*isolate\\s" (regexReplaceAll "isolate\\s+off\\b" $values.corefile "")) }}
{{- if include "rollcall.seesCluster" . }}
{{- include "rollcall.checkUpstream" . }}
{{- else if and $isolates (not $node.existingSecret) }}
{{- fail (print "with isolate, the node cache needs node.existingSecret here. Helm cannot read the cluster, as under "
  "`helm template` or Argo CD, so each render would make a new shared secret.") }}
{{- end }}
{{- end }}
