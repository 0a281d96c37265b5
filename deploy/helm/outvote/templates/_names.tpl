{{/* Short enough for a component's name to follow within a CronJob's 52 characters. */}}
{{- define "outvote.name" -}}
{{- ternary .Release.Name (printf "%s-outvote" .Release.Name) (contains "outvote" .Release.Name) | trunc 43 | trimSuffix "-" -}}
{{- end }}

{{- define "outvote.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "outvote.name" .) -}}
{{- end }}

{{/* The rest take the chart's context as `root`, and a `component` if the object belongs to one. */}}

{{- define "outvote.selector" -}}
app.kubernetes.io/name: outvote
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "outvote.metadata" -}}
name: {{ include "outvote.name" .root }}{{ with .component }}-{{ . }}{{ end }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "outvote.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  {{- with .labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
