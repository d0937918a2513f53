# Stands in for the Mooncake master of the primary release. It needs no sidecar.
apiVersion: v1
kind: Service
metadata:
  name: miles-run-demo-primary-mooncake-master
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: miles-run-demo-object-store
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: miles-run-demo-primary-mooncake-master
spec:
  replicas: 1
  serviceName: miles-run-demo-primary-mooncake-master
  selector:
    matchLabels:
      app: miles-run-demo-object-store
  template:
    metadata:
      labels:
        app: miles-run-demo-object-store
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: mooncake-master
          image: busybox:1.37
          command: [httpd, -f, -p, "50051"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
