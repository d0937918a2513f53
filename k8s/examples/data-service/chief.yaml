# the-algorithm-ml's layout. The chief starts once the dispatcher and every reader listen.
apiVersion: batch/v1
kind: Job
metadata:
  name: recsys-chief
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
                name: recsys
          env:
            - name: SPEC_TYPE
              value: chief
            - name: MY_POD_NAME
              value: recsys-chief-0
      containers:
        - name: chief
          image: busybox:1.37
          command:
            - sh
            - -ec
            - |
              ask() { wget -qO- "http://127.0.0.1:7655/v1/$1"; }
              ask 'wait?for=dispatcher,readers&timeout=10m'
              url=$(ask task/data_service/url)
              readers=$(ask task/data_service/flight_server_addresses)
              # Stands in for the training script.
              echo "reading from $url and" $readers
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
