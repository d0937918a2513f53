apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - primary.yaml
  - trainer.yaml
  - object-store.yaml
components:
  - ../../sidecar
# What every release of the run must agree on. The namespace is each pod's own.
configMapGenerator:
  - name: miles-run-demo
    literals:
      - ROLLCALL_RUN_ID=demo
      - ROLLCALL_RUN_UUID=0123456789abcdef
      - ROLLCALL_CELLS=2
