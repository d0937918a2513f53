# Three pods. An init container waits for all of them and fetches torchrun's variables.
#
# The Service gives each pod a name. It must publish unready pods, or those that wait for each
# other would never be found.
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: train
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels:
    rollcall: enabled
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  # Unlike backoffLimit, this lets the other pods end by themselves and keeps them to be read.
  backoffLimitPerIndex: 0
  template:
    spec:
      subdomain: train
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: rollcall
          args: [serve, --num-nodes=3, --subdomain=train]
        - name: wait
          image: curlimages/curl:8.11.1
          command:
            - sh
            - -ec
            - |
              # Each try that runs out prints who is missing.
              curl -sS --fail-with-body --retry 100 --retry-delay 1 --retry-connrefused \
                'http://127.0.0.1:7655/v1/wait?for=roster&timeout=5s'
              curl -sS --fail-with-body -o /launch/env.sh http://127.0.0.1:7655/v1/env/torchrun ||
                { cat /launch/env.sh; exit 1; }
          volumeMounts:
            - name: launch
              mountPath: /launch
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
      containers:
        - name: trainer
          image: busybox:1.37
          command:
            - sh
            - -c
            - |
              . /launch/env.sh
              # Stands in for: torchrun train.py
              echo "node $PET_NODE_RANK of $PET_NNODES, led by $PET_MASTER_ADDR:$PET_MASTER_PORT"
              code=$?
              wget -qO /dev/null --post-data "{\"code\": $code}" http://127.0.0.1:7655/v1/task/exit
              exit $code
          volumeMounts:
            - name: launch
              mountPath: /launch
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
      volumes:
        - name: launch
          emptyDir: {}
