{{- range $name, $value := .Values.settings }}
{{- $secret := and (not (kindIs "bool" $value)) (regexMatch "_(password|token|secret)$|^notify$" $name) }}
{{- if and $value (or $secret (regexMatch "://[^/]*@|^(rediss?|unix)://.*(@|password=)" (toString $value))) }}
{{- fail (printf "settings.%s would put a secret in a ConfigMap: name a Secret in secrets.%s instead" $name $name) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "outvote.metadata" (dict "root" .) | nindent 2 }}
data:
  outvote.toml: |
    {{- toToml .Values.settings | nindent 4 }}
