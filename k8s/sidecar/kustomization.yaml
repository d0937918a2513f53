# Adds the sidecar to every workload that is labelled `rollcall: enabled`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: sidecar.yaml
    target:
      kind: Job|StatefulSet|Deployment
      labelSelector: rollcall=enabled
