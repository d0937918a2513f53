# The primary release of a split Miles run. No address is written here: it asks for them.
apiVersion: batch/v1
kind: Job
metadata:
  name: miles-run-demo-primary
  labels:
    rollcall: enabled
spec:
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
      initContainers:
        - name: rollcall
          args: [serve, --chief=none]
          envFrom:
            - configMapRef:
                name: miles-run-demo
      containers:
        - name: primary
          image: busybox:1.37
          command:
            - sh
            - -ec
            - |
              ask() { wget -qO- "http://127.0.0.1:7655/v1/$1"; }
              ask 'wait?for=object_store,trainer_controllers&timeout=10m'
              args=$(ask addresses/args/primary)
              eval "set -- $args"
              # Stands in for: exec python train.py "$@"
              printf '%s\n' "$@"
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
