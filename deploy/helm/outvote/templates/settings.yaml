{{- range $name, $value := .Values.settings }}
{{- $secret := and (not (kindIs "bool" $value)) (regexMatch "_(password|token|secret)$|^notify$" $name) }}
{{- if and $value (or $secret (regexMatch "://[^/]*@|^(rediss?|unix)://.*(@|password=)" (toString $value))) }}
{{- fail (printf "settings.%s would put a secret in a ConfigMap: name a Secret in secrets.%s instead" $name $name) }}
{{- end }}
{{- end }}
{{- $settings := deepCopy .Values.settings }}
{{- if and .Values.console.enabled $settings.console_user_header }}
{{- /* The console then answers only to names that it knows, and proxies and programs call it by its Service's. */}}
{{- $hosts := $settings.console_hosts | default list }}
{{- $host := list }}
{{- range list (printf "%s-console" (include "outvote.name" .)) .Release.Namespace "svc" .Values.clusterDomain }}
{{- $host = append $host . }}
{{- $hosts = append $hosts (join "." $host) }}
{{- end }}
{{- $_ := set $settings "console_hosts" $hosts }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "outvote.metadata" (dict "root" .) | nindent 2 }}
data:
  outvote.toml: |
    {{- toToml $settings | nindent 4 }}
