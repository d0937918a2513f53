apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: recsys-datasetdispatcher
  labels:
    rollcall: enabled
spec:
  replicas: 1
  selector:
    matchLabels:
      app: recsys-dispatcher
  template:
    metadata:
      labels:
        app: recsys-dispatcher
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
              value: datasetdispatcher
            - name: MY_POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
      containers:
        - name: dispatcher
          image: busybox:1.37
          command:
            - sh
            - -ec
            - |
              port=$(wget -qO- http://127.0.0.1:7655/v1/task/data_service/port)
              # Stands in for tf.data's DispatchServer.
              exec httpd -f -p "$port"
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
