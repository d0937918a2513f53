# kustomize can merge into a Job but not into a custom resource. So the pod is written in this Job,
# which is never applied, and kustomization.yaml copies it over with the sidecar in it.
apiVersion: batch/v1
kind: Job
metadata:
  name: pod
  labels:
    rollcall: enabled
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # Two Jobs of two pods. JobSet's labels count the Jobs alone.
        - name: rollcall
          args: [serve, --num-nodes=4]
        - name: install-rollcall
          image: localhost/rollcall:0.1.0
          args: [install, /opt/rollcall]
          volumeMounts:
            - name: rollcall-bin
              mountPath: /opt/rollcall
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
      containers:
        - name: trainer
          image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
          command: [/opt/rollcall/rollcall, run, "--url=http://127.0.0.1:7655", --]
          args: [torchrun, train.py]
          volumeMounts:
            - name: rollcall-bin
              mountPath: /opt/rollcall
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
      volumes:
        - name: rollcall-bin
          emptyDir: {}
