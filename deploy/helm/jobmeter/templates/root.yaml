{{- $root := list . "root" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "jobmeter.metadata" $root | nindent 2 }}
data:
  jobmeter.yaml: | {{- include "jobmeter.rootConfig" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "jobmeter.service" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "jobmeter.labels" $root | nindent 4 }}
spec:
  selector: {{- include "jobmeter.labels" $root | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "jobmeter.metadata" $root | nindent 2 }}
spec:
  replicas: 1 # A tree has one root.
  serviceName: {{ include "jobmeter.name" . }} # It can never change, and service.name may.
  selector:
    matchLabels: {{- include "jobmeter.labels" $root | nindent 6 }}
  template:
    metadata:
      labels: {{- include "jobmeter.labels" $root | nindent 8 }}
      annotations:
        checksum/config: {{ include "jobmeter.rootConfig" . | sha256sum | quote }}
    spec:
      serviceAccountName: {{ include "jobmeter.name" . }}-root
      enableServiceLinks: false # They would set JOBMETER_* variables.
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.root.nodeSelector }}
      tolerations: {{ toJson .Values.root.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: jobmeter
          {{- include "jobmeter.image" . | nindent 10 }}
          args: [serve, --config, /etc/jobmeter/jobmeter.yaml]
          env:
            # Its node has a daemon of its own, and must count once.
            - {name: JOBMETER_EXCLUDE, value: "*"}
          {{- include "jobmeter.serving" . | nindent 10 }}
          resources: {{ toJson .Values.root.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/jobmeter, readOnly: true}
            - {name: token, mountPath: /etc/jobmeter-token, readOnly: true}
            - {name: state, mountPath: /var/lib/jobmeter}
            - {name: scratch, mountPath: /tmp}
      volumes:
        {{- include "jobmeter.volumes" $root | nindent 8 }}
        - {name: scratch, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.root.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.root.storage.size }}}
