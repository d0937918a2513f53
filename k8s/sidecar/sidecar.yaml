# The one definition of the sidecar. The kustomize component applies it, and `rollcall inject` has
# it built in. It sets variables and no arguments, so that a workload's own `- name: rollcall` entry
# can give any flag, and a flag wins. A new variable, mount or volume also needs a line in
# kustomization.yaml.
apiVersion: batch/v1
kind: Job
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: rollcall
          image: localhost/rollcall:0.3.0
          restartPolicy: Always
          env:
            - name: ROLLCALL_LISTEN
              value: ":7655"
            - name: ROLLCALL_TOKEN_FILE
              value: /etc/rollcall/token
            - name: ROLLCALL_TRUST_LOOPBACK
              value: "true"
            - name: ROLLCALL_STATE_DIR
              value: /var/lib/rollcall
            # Keeps a full sidecar within its memory limit.
            - name: ROLLCALL_MAX_STATE
              value: 32Mi
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: POD_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.uid
          ports:
            - name: rollcall
              containerPort: 7655
          startupProbe:
            httpGet:
              path: /livez
              port: rollcall
            periodSeconds: 1
            timeoutSeconds: 30
            failureThreshold: 300
          # Neither probe depends on the job or on the disk, so no fault of theirs can fail it.
          readinessProbe:
            httpGet:
              path: /readyz
              port: rollcall
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          livenessProbe:
            httpGet:
              path: /livez
              port: rollcall
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            requests:
              cpu: 10m
              memory: 16Mi
            limits:
              memory: 256Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: rollcall-podinfo
              mountPath: /etc/podinfo
              readOnly: true
            - name: rollcall-token
              mountPath: /etc/rollcall
              readOnly: true
            - name: rollcall-state
              mountPath: /var/lib/rollcall
      volumes:
        - name: rollcall-podinfo
          downwardAPI:
            items:
              - path: labels
                fieldRef:
                  fieldPath: metadata.labels
              - path: annotations
                fieldRef:
                  fieldPath: metadata.annotations
        - name: rollcall-token
          secret:
            secretName: rollcall-token
        # No sizeLimit: the kubelet enforces one by evicting the whole pod.
        - name: rollcall-state
          emptyDir: {}
