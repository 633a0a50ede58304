{{- /* It has the central Corefile's kubernetes block, so that both give the same answers. */}}
{{- define "rollcall.nodeCorefile" -}}
{{- $kubernetes := regexFind `(?m)^[ \t]*kubernetes\b[^\n{]*(\{([^{}]|\{\$[^}]*\})*\})?` .Values.corefile | trim }}
{{- if not $kubernetes }}
{{- fail "node.enabled needs a kubernetes block in corefile, or else node.corefile" }}
{{- end }}
{{- if regexMatch `(?m)^\s*(rewrite|hosts|template|file|import)\b` .Values.corefile }}
{{- /* These may add names to the cluster's zone, so a node asks the centre for those that it lacks. */}}
{{- $opened := ternary (trimSuffix "}" $kubernetes | trim) (print $kubernetes " {") (hasSuffix "}" $kubernetes) }}
{{- $kubernetes = print $opened "\n        fallthrough\n    }" }}
{{- end }}
.:53 {
    errors
    bind __PILLAR__LOCAL__DNS__
    health __PILLAR__LOCAL__DNS__:8080
    prometheus :9253
    autopath @kubernetes
    {{ $kubernetes }}
    cache 30 {
        disable success CLUSTER_DOMAIN
        disable denial CLUSTER_DOMAIN
    }
    forward CLUSTER_DOMAIN __PILLAR__CLUSTER__DNS__ {
        force_tcp
        health_check 0.5s domain CLUSTER_DOMAIN
        failfast_all_unhealthy_upstreams
    }
    forward . __PILLAR__CLUSTER__DNS__ {
        force_tcp
    }
    reload
    loadbalance
}
{{- with .Values.node.centralZones }}
{{ join " " . }} {
    errors
    bind __PILLAR__LOCAL__DNS__
    prometheus :9253
    forward . __PILLAR__CLUSTER__DNS__ {
        force_tcp
    }
}
{{- end }}
{{- end }}
