apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: rollcall-collector
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rollcall-collector
  endpoints:
    - port: http
      path: /metrics
      interval: 30s
      authorization:
        credentials:
          name: rollcall-collector-tokens
          key: read
