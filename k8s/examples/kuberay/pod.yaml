# kustomize can merge into a Job but not into a custom resource. So the pod is written in this Job,
# which is never applied, and kustomization.yaml copies it over with the sidecar in it.
apiVersion: batch/v1
kind: Job
metadata:
  name: pod
  labels:
    rollcall: enabled
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  template:
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: rollcall
          args:
            - serve
            - --chief=none
            - --follow=/tmp/ray/session_latest/logs/export_events/event_EXPORT_TRAIN_STATE.log
          # At the same path as in Ray's container, since session_latest is an absolute link.
          volumeMounts:
            - name: ray-logs
              mountPath: /tmp/ray
              readOnly: true
      containers:
        - name: ray-head
          image: rayproject/ray:2.54.0
          env:
            - name: RAY_TRAIN_ENABLE_STATE_TRACKING
              value: "1"
            - name: RAY_enable_export_api_write_config
              value: EXPORT_TRAIN_RUN,EXPORT_TRAIN_RUN_ATTEMPT
          resources:
            limits:
              cpu: "2"
              memory: 8Gi
          volumeMounts:
            - name: ray-logs
              mountPath: /tmp/ray
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
      volumes:
        - name: ray-logs
          emptyDir: {}
