# In this layout a pod's bare name must resolve, so each pod that listens has a Service.
apiVersion: v1
kind: Service
metadata:
  name: recsys-datasetdispatcher-0
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: recsys-datasetdispatcher-0
---
apiVersion: v1
kind: Service
metadata:
  name: recsys-datasetworker-0
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: recsys-datasetworker-0
---
apiVersion: v1
kind: Service
metadata:
  name: recsys-datasetworker-1
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: recsys-datasetworker-1
