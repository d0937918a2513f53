apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service-monitor.yaml
  - ../../monitoring
# Grafana's Helm chart can load each ConfigMap that has this label.
configMapGenerator:
  - name: rollcall-dashboard
    files: [rollcall.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
