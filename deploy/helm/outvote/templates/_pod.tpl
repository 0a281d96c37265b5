{{/* A pod that runs `outvote` with `args`. One with a `port` is a server, and is probed at /healthz and `ready`. */}}
{{- define "outvote.pod" -}}
{{- $values := .root.Values }}
{{- $own := get $values .component -}}
metadata:
  labels:
    {{- include "outvote.selector" . | nindent 4 }}
    {{- with $own.podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  annotations:
    {{- /* Settings are read only at the start, so a change must replace the pods. */}}
    checksum/settings: {{ toJson $values.settings | sha256sum | quote }}
    {{- with $own.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  serviceAccountName: {{ include "outvote.serviceAccount" .root }}
  automountServiceAccountToken: false
  enableServiceLinks: false
  restartPolicy: {{ if .port }}Always{{ else }}Never{{ end }}
  terminationGracePeriodSeconds: 60
  securityContext: {{ toJson $values.podSecurityContext }}
  imagePullSecrets: {{ toJson $values.image.pullSecrets }}
  {{- with pick $own "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  containers:
    - name: {{ .component }}
      image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion | toString) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: {{ toStrings .args | toJson }}
      env:
        - {name: OUTVOTE_CONFIG, value: /etc/outvote/outvote.toml}
        {{- range $setting, $reference := merge (dict) (deepCopy ($own.secrets | default dict)) ($values.secrets | default dict) }}
        {{- if $reference }}
        - name: OUTVOTE_{{ upper $setting }}
          valueFrom:
            secretKeyRef: {{ toJson $reference }}
        {{- end }}
        {{- end }}
        {{- with $values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- if .port }}
      ports:
        - {name: http, containerPort: {{ .port }}}
      {{- /* A new pod first compiles its kernels. */}}
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
        failureThreshold: 60
      readinessProbe:
        httpGet: {path: {{ .ready }}, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 15
        timeoutSeconds: 10
        failureThreshold: 4
      {{- end }}
      resources: {{ toJson $own.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: settings, mountPath: /etc/outvote, readOnly: true}
        - {name: scratch, mountPath: /var/cache/outvote, subPath: cache}
        - {name: scratch, mountPath: /home/outvote, subPath: home}
        - {name: scratch, mountPath: /tmp, subPath: tmp}
        {{- with $values.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: settings
      configMap: {name: {{ include "outvote.name" .root }}}
    - name: scratch
      emptyDir: {}
    {{- with $values.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
