# Scrapes every sidecar in its namespace, where the Secret must also be.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rollcall
spec:
  selector:
    matchLabels:
      rollcall: enabled
  podMetricsEndpoints:
    - port: rollcall
      path: /metrics
      # No longer than --linger: a failed job's pods do not stay to be asked.
      interval: 10s
      authorization:
        credentials:
          name: rollcall-token
          key: token
