{{- if .Values.trainer.enabled }}
{{- if regexMatch "://[^/ ]*@" (join " " .Values.trainer.args) }}
{{- fail "trainer.args would put a password in the CronJob: name a Secret in trainer.secrets.prometheus_password instead" }}
{{- end }}
{{- $trainer := dict "root" . "component" "trainer" "args" (prepend .Values.trainer.args "train") }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "outvote.metadata" $trainer | nindent 2 }}
spec:
  schedule: {{ .Values.trainer.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: {{ int .Values.trainer.deadlineSeconds }}
      template:
        {{- include "outvote.pod" $trainer | nindent 8 }}
{{- end }}
