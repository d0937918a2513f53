# Selecting a pod closes every port of it that no policy opens, not only the sidecar's. So pods
# with a sidecar may reach each other on all ports, which collectives need. Open anything else,
# such as a dashboard or Ray workers without a sidecar, in a policy of your own.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rollcall
spec:
  podSelector:
    matchLabels:
      rollcall: enabled
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              rollcall: enabled
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 7655
