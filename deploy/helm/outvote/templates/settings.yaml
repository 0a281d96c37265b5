{{- range $name, $value := .Values.settings }}
{{- if and (kindIs "string" $value) (or (regexMatch "_(password|token|secret)$" $name) (and (eq $name "redis") (regexMatch "@|password=" $value))) }}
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
