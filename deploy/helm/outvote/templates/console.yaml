{{- if .Values.console.enabled }}
{{- $settings := .Values.settings }}
{{- if and $settings.console_user_header (not $settings.console_proxies) }}
{{- fail "settings.console_user_header needs settings.console_proxies: the addresses of the login proxy's pods" }}
{{- end }}
{{ include "outvote.server" (dict "root" . "component" "console" "command" "console" "port" 8001 "ready" "/healthz") }}
{{- end }}
