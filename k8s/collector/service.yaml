apiVersion: v1
kind: Service
metadata:
  name: rollcall-collector
  labels:
    app.kubernetes.io/name: rollcall-collector
spec:
  selector:
    app.kubernetes.io/name: rollcall-collector
  ports:
    - name: http
      port: 7655
      targetPort: http
