{{- if .Values.trainer.enabled }}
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
