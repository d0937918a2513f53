# Labels the pod, and makes the workload's own `rollcall` entry its first init container, or adds an
# empty one. Like every strategic merge, it keeps only the last of the list items that share a key.
apiVersion: batch/v1
kind: Job
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        rollcall: enabled
    spec:
      initContainers:
        - name: rollcall
