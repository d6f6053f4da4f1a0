{{- if .Values.serviceMonitor.enabled }}
{{- range $component := list "root" "node" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "jobmeter.metadata" (list $ $component) | nindent 2 }}
    {{- with $.Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "jobmeter.labels" (list $ $component) | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ $.Values.serviceMonitor.interval }}
      honorLabels: true
      {{- if and (eq $component "root") (not (has "metrics" $.Values.root.anonymous)) }}
      authorization:
        credentials: {name: {{ include "jobmeter.secret" $ | quote }}, key: token}
      {{- end }}
      {{- if eq $component "node" }}
      # The root has every job, so a node gives only what is its own.
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: __param_node}
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
      {{- end }}
{{- end }}
{{- end }}
