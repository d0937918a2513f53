apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pod.yaml
  - kuberay.yaml
components:
  - ../../sidecar
replacements:
  - source:
      kind: Job
      name: pod
      fieldPath: spec.template
    targets:
      - select:
          kind: RayCluster
        fieldPaths:
          - spec.headGroupSpec.template
