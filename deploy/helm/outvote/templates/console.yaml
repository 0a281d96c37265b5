{{- if .Values.console.enabled }}
{{ include "outvote.server" (dict "root" . "component" "console" "command" "console" "port" 8001 "ready" "/healthz") }}
{{- end }}
