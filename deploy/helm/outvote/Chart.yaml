apiVersion: v2
name: outvote
description: Streaming anomaly detection for metrics, on your own Kafka and Redis
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
