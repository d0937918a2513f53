# Needs the KubeRay operator. Ray Train keeps its state on the head, so workers need no sidecar.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray
spec:
  rayVersion: 2.54.0
  headGroupSpec:
    rayStartParams: {}
    template: {} # from pod.yaml
