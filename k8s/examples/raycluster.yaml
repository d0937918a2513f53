# A Ray head, whose sidecar will follow Ray Train's export log. Needs KubeRay, 1.1 or later.
#
#   rollcall inject raycluster.yaml | kubectl apply -f -
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray
spec:
  rayVersion: 2.54.0
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        automountServiceAccountToken: false
        securityContext:
          runAsNonRoot: true
          runAsUser: 1000
          seccompProfile:
            type: RuntimeDefault
        containers:
          - name: ray-head
            image: rayproject/ray:2.54.0
            resources:
              requests:
                cpu: "2"
              limits:
                memory: 8Gi
            securityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop: [ALL]
