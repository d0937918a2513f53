apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pod.yaml
  - jobset.yaml
components:
  - ../../sidecar
replacements:
  - source:
      kind: Job
      name: pod
      fieldPath: spec.template
    targets:
      - select:
          kind: JobSet
        fieldPaths:
          - spec.replicatedJobs.0.template.spec.template
