# Adds the sidecar to every workload that is labelled `rollcall: enabled`.
#
# A kustomize patch overrides what it finds, but the workload's own settings for the sidecar must
# win. So the workload's pod is set aside, sidecar.yaml is applied in its place, and the sidecar is
# then moved in underneath the workload's settings. Fields go under YAML's merge key `<<`, which
# kustomize resolves when the next JSON patch reads the workload. List items go before the
# workload's own.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: entry.yaml
    target: &workloads
      kind: Job|StatefulSet|Deployment
      labelSelector: rollcall=enabled

  - target: *workloads
    patch: |
      - {op: move, from: /spec/template/spec/initContainers/0, path: /ownSidecar}
      - {op: move, from: /spec/template, path: /ownPod}
      - {op: add, path: /ownSidecar/<<, value: {env: [], volumeMounts: [], securityContext: {}}}
      - {op: add, path: /ownPod/spec/<<, value: {volumes: []}}

  - path: sidecar.yaml
    target: *workloads

  # Each variable, mount and volume of sidecar.yaml needs a line here.
  - target: *workloads
    patch: |
      - {op: move, from: /spec/template/spec/initContainers/0, path: /sidecar}
      - {op: move, from: /sidecar/env/0, path: /ownSidecar/env/0}
      - {op: move, from: /sidecar/env/0, path: /ownSidecar/env/1}
      - {op: move, from: /sidecar/env/0, path: /ownSidecar/env/2}
      - {op: move, from: /sidecar/env/0, path: /ownSidecar/env/3}
      - {op: move, from: /sidecar/env/0, path: /ownSidecar/env/4}
      - {op: move, from: /sidecar/env/0, path: /ownSidecar/env/5}
      - {op: move, from: /sidecar/env/0, path: /ownSidecar/env/6}
      - {op: move, from: /sidecar/env/0, path: /ownSidecar/env/7}
      - {op: move, from: /sidecar/volumeMounts/0, path: /ownSidecar/volumeMounts/0}
      - {op: move, from: /sidecar/volumeMounts/0, path: /ownSidecar/volumeMounts/1}
      - {op: move, from: /sidecar/volumeMounts/0, path: /ownSidecar/volumeMounts/2}
      - {op: move, from: /spec/template/spec/volumes/0, path: /ownPod/spec/volumes/0}
      - {op: move, from: /spec/template/spec/volumes/0, path: /ownPod/spec/volumes/1}
      - {op: move, from: /spec/template/spec/volumes/0, path: /ownPod/spec/volumes/2}
      - {op: move, from: /sidecar/securityContext, path: /ownSidecar/securityContext/<<}
      - {op: move, from: /sidecar, path: /ownSidecar/<<}
      - {op: move, from: /ownSidecar, path: /ownPod/spec/initContainers/0}
      - {op: move, from: /ownPod, path: /spec/template}

  # This stops the build if the merge keys were not resolved.
  - target: *workloads
    patch: |
      - {op: test, path: /spec/template/spec/initContainers/0/restartPolicy, value: Always}

  - path: entry.yaml
    target: *workloads
