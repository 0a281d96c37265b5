{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor }}
{{- $jobs := dict "worker" $monitoring.job }}
{{- if .Values.receiver.enabled }}
{{- $_ := set $jobs "receiver" (printf "%s-receiver" $monitoring.job) }}
{{- end }}
{{- range $component, $job := $jobs }}
{{- $own := dict "root" $ "component" $component "labels" $monitoring.labels }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "outvote.metadata" $own | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "outvote.selector" $own | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ $monitoring.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ quote $job }}}
{{- end }}
{{- end }}
{{- if $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "outvote.metadata" (dict "root" . "labels" $monitoring.labels) | nindent 2 }}
spec:
  {{- /* A link to deploy/prometheus/rules.yml, which `helm package` replaces with the file. */}}
  {{- .Files.Get "files/rules.yml" | replace "job=\"outvote\"" (printf "job=%q" $monitoring.job) | nindent 2 }}
{{- end }}
