# Every option of the chart, as a user might set them.
image: {repository: registry.example.com/outvote, tag: 7, pullSecrets: [{name: registry}]}
settings:
  kafka: b-1.example.com:9098,b-2.example.com:9098
  kafka_msk_region: eu-west-1
  kafka_ca_file: /etc/authorities/ca.pem
  shards: 16
  max_series: 2000000
  exclude: ['*_bucket{*', 'go_gc_*{quantile="0"}']
  inputs: [{topic: metrics}, {topic: otlp, format: otlp}]
  rules: [{match: "up{*", below: 1, for: 5m}]
  receive_without_token: true
  route_by: [team]
  console_url: https://outvote.example.com
  console_user_header: X-Forwarded-User
  console_proxies: [10.8.3.0/28]
  console_hosts: [outvote.internal]
secrets:
  redis: {name: outvote, key: redis-url}
env: [{name: AWS_STS_REGIONAL_ENDPOINTS, value: regional}]
volumes: [{name: authorities, secret: {secretName: authorities}}]
volumeMounts: [{name: authorities, mountPath: /etc/authorities, readOnly: true}]
serviceAccount:
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/outvote"}
worker:
  secrets:
    notify: {name: outvote, key: notify}
  maxUnavailable: 25%
  strategy: {type: Recreate}
  podLabels: {team: oncall}
  podAnnotations: {note: "a: b"}
  nodeSelector: {pool: monitoring}
  tolerations: [{key: monitoring, operator: Exists}]
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
      labelSelector: {matchLabels: {team: oncall}}
trainer:
  args: [http://prometheus:9090, --query, '{job="node"}', --since, 4w, --jobs, 2]
  secrets:
    prometheus_token: {name: outvote, key: prometheus-token}
receiver:
  service: {type: NodePort, annotations: {note: internal}}
  secrets: {receive_token: null}
monitoring: {serviceMonitor: true, prometheusRule: true, job: anomalies, labels: {release: kube-prometheus-stack}}
