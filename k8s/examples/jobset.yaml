# Two Jobs of two pods, which are ranked 0 to 3. Needs the JobSet controller.
#
#   rollcall inject jobset.yaml | kubectl apply -f -
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: llama
spec:
  replicatedJobs:
    - name: workers
      replicas: 2
      template:
        spec:
          completions: 2
          parallelism: 2
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              automountServiceAccountToken: false
              securityContext:
                runAsNonRoot: true
                runAsUser: 1000
                seccompProfile:
                  type: RuntimeDefault
              containers:
                - name: trainer
                  image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
                  command: [torchrun, train.py]
                  env:
                    - {name: ROLLCALL_ENV, value: torchrun}
                  securityContext:
                    allowPrivilegeEscalation: false
                    capabilities:
                      drop: [ALL]
