# Stands in for the trainer release. Its name is the one that Miles's chart gives it, shortened
# by a digest; `rollcall addresses trainer_controllers/actor` prints it.
apiVersion: v1
kind: Service
metadata:
  name: miles-ru-68021d793a43-trainer-controller-actor
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: miles-run-demo-trainer
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: miles-ru-68021d793a43-trainer-controller-actor
  labels:
    rollcall: enabled
spec:
  replicas: 1
  serviceName: miles-ru-68021d793a43-trainer-controller-actor
  selector:
    matchLabels:
      app: miles-run-demo-trainer
  template:
    metadata:
      labels:
        app: miles-run-demo-trainer
    spec:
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
        - name: trainer
          image: busybox:1.37
          command:
            - sh
            - -ec
            - |
              ask() { wget -qO- "http://127.0.0.1:7655/v1/$1"; }
              ask 'wait?for=object_store&timeout=10m'
              args=$(ask addresses/args/trainer)
              eval "set -- $args"
              # Stands in for: exec python train.py "$@"
              printf '%s\n' "$@"
              exec httpd -f -p 8000
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
