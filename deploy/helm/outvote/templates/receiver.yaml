{{- if .Values.receiver.enabled }}
{{ include "outvote.server" (dict "root" . "component" "receiver" "command" "receive" "port" 9201 "ready" "/readyz") }}
{{- end }}
