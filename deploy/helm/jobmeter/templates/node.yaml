{{- $node := list . "node" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "jobmeter.metadata" $node | nindent 2 }}
data:
  jobmeter.yaml: | {{- include "jobmeter.nodeConfig" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "jobmeter.metadata" $node | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "jobmeter.labels" $node | nindent 4 }}
  ports:
    - {name: http, port: 1337, targetPort: http}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "jobmeter.metadata" $node | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "jobmeter.labels" $node | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{- include "jobmeter.labels" $node | nindent 8 }}
      annotations:
        checksum/config: {{ include "jobmeter.nodeConfig" . | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would set JOBMETER_* variables.
      hostPID: true # To tell whose processes are on the GPUs.
      {{- with .Values.node.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.node.nodeSelector }}
      tolerations: {{ toJson .Values.node.tolerations }}
      securityContext:
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: open-runtime-folder
          {{- include "jobmeter.image" . | nindent 10 }}
          command: [chmod, "1777", /run/jobmeter]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: runtime, mountPath: /run/jobmeter}
      containers:
        - name: jobmeter
          {{- include "jobmeter.image" . | nindent 10 }}
          args: [serve, --config, /etc/jobmeter/jobmeter.yaml, --name, $(NODE_NAME)]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: JOBMETER_RUNTIME_DIR, value: /run/jobmeter}
            # NVIDIA's runtime then shows it every GPU, and none is reserved.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          {{- include "jobmeter.serving" . | nindent 10 }}
          resources: {{ toJson .Values.node.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # To read and remove any user's segments, and to read which GPUs a process was given.
            capabilities: {drop: [ALL], add: [DAC_OVERRIDE, FOWNER, SYS_PTRACE]}
          volumeMounts:
            - {name: config, mountPath: /etc/jobmeter, readOnly: true}
            - {name: token, mountPath: /etc/jobmeter-token, readOnly: true}
            - {name: state, mountPath: /var/lib/jobmeter}
            - {name: runtime, mountPath: /run/jobmeter}
            - {name: cgroups, mountPath: /host/sys/fs/cgroup, readOnly: true}
            - {name: names, mountPath: /host/var/log/containers, readOnly: true}
            - {name: devices, mountPath: /host/var/lib/kubelet/device-plugins, readOnly: true}
      volumes:
        {{- include "jobmeter.volumes" $node | nindent 8 }}
        - name: state
          hostPath: {path: {{ quote .Values.node.stateDir }}, type: DirectoryOrCreate}
        - name: runtime
          hostPath: {path: {{ quote .Values.node.runtimeDir }}, type: DirectoryOrCreate}
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup}
        - name: names
          hostPath: {path: /var/log/containers}
        - name: devices
          hostPath: {path: "{{ .Values.node.kubeletDir }}/device-plugins"}
