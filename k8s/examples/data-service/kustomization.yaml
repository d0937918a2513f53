apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - services.yaml
  - chief.yaml
  - dispatcher.yaml
  - readers.yaml
components:
  - ../../sidecar
configMapGenerator:
  - name: recsys
    literals:
      - JOB_NAME=recsys
      - 'MACHINES_CONFIG={"chief": {}, "dataset_dispatcher": {}, "dataset_worker": {}, "num_dataset_workers": 2}'
