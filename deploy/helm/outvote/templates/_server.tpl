{{/* The Deployment, Service and disruption budget of a component that runs `command` on `port`. */}}
{{- define "outvote.server" -}}
{{- $own := get .root.Values .component }}
{{- $args := list .command "--host" "0.0.0.0" "--port" .port -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "outvote.metadata" . | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  {{- with $own.strategy }}
  strategy: {{ toJson . }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "outvote.selector" . | nindent 6 }}
  template:
    {{- include "outvote.pod" (set . "args" $args) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "outvote.metadata" . | nindent 2 }}
  {{- with ($own.service).annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with $own.service }}
  type: {{ .type }}
  {{- else }}
  {{- /* Only for scraping, which matters most when a pod is not ready. */}}
  clusterIP: None
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    {{- include "outvote.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .port }}, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "outvote.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "outvote.selector" . | nindent 6 }}
{{- end }}
