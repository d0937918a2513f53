apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: recsys-datasetworker
  labels:
    rollcall: enabled
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: recsys-reader
  template:
    metadata:
      labels:
        app: recsys-reader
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
                name: recsys
          env:
            - name: SPEC_TYPE
              value: datasetworker
            - name: MY_POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
      containers:
        - name: reader
          image: busybox:1.37
          command:
            - sh
            - -ec
            - |
              ask() { wget -qO- "http://127.0.0.1:7655/v1/$1"; }
              ask 'wait?for=dispatcher&timeout=10m'
              dispatcher=$(ask task/data_service/dispatcher_address)
              address=$(ask task/data_service/worker_address)
              # Stands in for tf.data's WorkerServer.
              echo "serving at $address for $dispatcher"
              exec httpd -f -p "${address##*:}"
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
