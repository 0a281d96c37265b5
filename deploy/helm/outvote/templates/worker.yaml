{{ include "outvote.server" (dict "root" . "component" "worker" "command" "serve" "port" 8000 "ready" "/readyz") }}
