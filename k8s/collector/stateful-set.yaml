# Needs the Secret rollcall-collector-tokens, with the keys token and read. A key push, for
# one token that all teams share, is optional.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rollcall-collector
  labels:
    app.kubernetes.io/name: rollcall-collector
spec:
  # Replicas would not share their runs. Jobs catch up by themselves after a restart.
  replicas: 1
  serviceName: rollcall-collector
  selector:
    matchLabels:
      app.kubernetes.io/name: rollcall-collector
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rollcall-collector
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: rollcall
          image: localhost/rollcall:0.3.0
          args:
            - serve
            - --listen=:7655
            - --chief=none
            - --state-dir=/var/lib/rollcall/state
            - --read-token-file=/etc/rollcall/read
            # kubectl exec and port-forward need no token.
            - --trust-loopback
            - --max-runs=25000
            - --max-state=768Mi
            - --max-age=90d
          env:
            - name: ROLLCALL_TOKEN
              valueFrom:
                secretKeyRef: {name: rollcall-collector-tokens, key: token, optional: true}
            - name: ROLLCALL_PUSH_TOKEN
              valueFrom:
                secretKeyRef: {name: rollcall-collector-tokens, key: push, optional: true}
          ports:
            - name: http
              containerPort: 7655
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 15
          livenessProbe:
            httpGet:
              path: /livez
              port: http
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
            # Enough to export a full state. Raise it along with --max-state.
            limits:
              memory: 1536Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: state
              mountPath: /var/lib/rollcall
            - name: tokens
              mountPath: /etc/rollcall
              readOnly: true
      volumes:
        - name: tokens
          secret:
            secretName: rollcall-collector-tokens
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 2Gi
