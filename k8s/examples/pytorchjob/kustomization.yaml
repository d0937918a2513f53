apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pod.yaml
  - pytorchjob.yaml
components:
  - ../../sidecar
replacements:
  - source:
      kind: Job
      name: pod
      fieldPath: spec.template
    targets:
      - select:
          kind: PyTorchJob
        fieldPaths:
          - spec.pytorchReplicaSpecs.Master.template
          - spec.pytorchReplicaSpecs.Worker.template
