# docs/kubernetes.md explains these.

image:
  # Build it from deploy/Dockerfile, and push it to your own registry.
  repository: outvote
  tag: ""  # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# outvote.toml, for every component: any key of docs/settings.md that is no secret.
settings:
  kafka: kafka:9092
  redis: redis://redis:6379/0

# Settings that come from your own Secrets, for every component. Each component may add its own.
secrets: {}
  # redis: {name: outvote, key: redis-url}
  # kafka_password: {name: outvote, key: kafka-password}

# For every component, as in a pod's spec. Volumes bring files such as kafka_ca_file.
env: []
volumes: []
volumeMounts: []

clusterDomain: cluster.local

serviceAccount:
  name: ""  # of one that exists; otherwise the chart makes one
  annotations: {}  # such as eks.amazonaws.com/role-arn, for MSK

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}

# Each component also takes podAnnotations, podLabels, nodeSelector, tolerations, affinity,
# topologySpreadConstraints and priorityClassName.

worker:
  replicas: 2  # useful up to `shards`
  maxUnavailable: 1  # the disruption budget
  strategy: {type: RollingUpdate}  # Recreate, for a release that changes a stored format
  secrets: {}
    # notify: {name: outvote, key: notify}
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 2Gi}

trainer:
  enabled: true
  schedule: "17 */6 * * *"
  deadlineSeconds: 21600
  # Of `outvote train`. From Prometheus: [http://prometheus:9090, --query, '{job="node"}', --since, 4w, --jobs, "2"]
  args: ["kafka:metrics", --since, 4w, --jobs, "2"]
  secrets: {}
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 4Gi}

receiver:
  enabled: true
  # A pair of Prometheus replicas counts once only if both write to the same receiver. Senders retry while it restarts.
  replicas: 1
  maxUnavailable: 1
  service: {type: ClusterIP, annotations: {}}
  secrets:
    # To go without, make this null and set settings.receive_without_token.
    receive_token: {name: outvote, key: receive-token}
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 1Gi}

console:
  enabled: true
  replicas: 1
  maxUnavailable: 1
  service: {type: ClusterIP, annotations: {}}
  secrets:
    # Behind a login proxy, set console_user_header, console_proxies and console_url. This may then be null.
    console_token: {name: outvote, key: console-token}
  resources:
    # The storage is for the journal in /tmp: keep it above console_journal_megabytes.
    requests: {cpu: 100m, memory: 1Gi, ephemeral-storage: 3Gi}
    limits: {memory: 1Gi}

# These need the Prometheus Operator.
monitoring:
  serviceMonitor: false
  prometheusRule: false
  labels: {}  # by which your Prometheus selects them, such as release: kube-prometheus-stack
  job: outvote  # the workers' job label, which the dashboard expects
  interval: 15s
