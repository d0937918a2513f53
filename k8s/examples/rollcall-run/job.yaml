# Three pods. `rollcall run` waits for all of them, sets the launch variables, reports how the
# command ended, and leaves the job's first failure in the pod's termination message.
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
          image: busybox:1.37
          command: [/opt/rollcall/rollcall, run, "--url=http://127.0.0.1:7655", --]
          # Stands in for: [torchrun, train.py]
          args: [sh, -c, 'echo "node $PET_NODE_RANK of $PET_NNODES, led by $PET_MASTER_ADDR:$PET_MASTER_PORT"']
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
