# A plain Job of three pods, with nothing of rollcall's in it.
#
#   rollcall inject job.yaml | kubectl apply -f -
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # Unlike backoffLimit, this lets the other pods end by themselves and keeps them to be read.
  backoffLimitPerIndex: 0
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
          image: busybox:1.37
          # Stands in for: [torchrun, train.py]
          command: [sh, -c]
          args:
            - echo "node $PET_NODE_RANK of $PET_NNODES, led by $PET_MASTER_ADDR:$PET_MASTER_PORT"
          env:
            - {name: ROLLCALL_ENV, value: torchrun}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
