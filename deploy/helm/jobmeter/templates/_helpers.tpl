{{- define "jobmeter.name" -}}
{{- ternary .Release.Name (printf "%s-jobmeter" .Release.Name) (contains "jobmeter" .Release.Name) | trunc 46 | trimSuffix "-" -}}
{{- end }}

{{- define "jobmeter.service" -}}
{{- .Values.service.name | default (include "jobmeter.name" .) -}}
{{- end }}

{{- define "jobmeter.secret" -}}
{{- .Values.existingTokenSecret | default (include "jobmeter.name" .) -}}
{{- end }}

{{/* Takes a list of the chart's context and a component. */}}
{{- define "jobmeter.labels" -}}
app.kubernetes.io/name: jobmeter
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "jobmeter.metadata" -}}
name: {{ include "jobmeter.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "jobmeter.labels" . | nindent 2 }}
{{- end }}

{{- define "jobmeter.image" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "jobmeter.serving" -}}
ports:
  - {name: http, containerPort: 1337}
startupProbe:
  httpGet: {path: /-/healthy, port: http}
  periodSeconds: 2
  failureThreshold: 150
livenessProbe:
  httpGet: {path: /-/healthy, port: http}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /-/ready, port: http}
  timeoutSeconds: 5
{{- end }}

{{- define "jobmeter.volumes" -}}
- name: config
  configMap: {name: {{ include "jobmeter.name" (first .) }}-{{ last . }}}
- name: token
  secret: {secretName: {{ include "jobmeter.secret" (first .) | quote }}, defaultMode: 0440}
{{- end }}

{{- define "jobmeter.rootConfig" -}}
{{- $fixed := dict "listen" ":1337" "name" "root" "state-dir" "/var/lib/jobmeter" "token-file" "/etc/jobmeter-token/token" "kubernetes" true "kubernetes-lease" (include "jobmeter.name" .) -}}
{{- with .Values.root.anonymous }}{{ $_ := set $fixed "anonymous" . }}{{ end -}}
{{- merge $fixed .Values.root.config | toYaml -}}
{{- end }}

{{- define "jobmeter.nodeConfig" -}}
{{- $root := printf "%s.%s.svc:%d" (include "jobmeter.service" .) .Release.Namespace (int .Values.service.port) -}}
{{- merge (dict "listen" ":1337" "join" $root "state-dir" "/var/lib/jobmeter" "token-file" "/etc/jobmeter-token/token" "anonymous" (list "metrics") "cgroup-root" "/host/sys/fs/cgroup" "host-root" "/host" "pod-series" .Values.node.podSeries) .Values.node.config | toYaml -}}
{{- end }}
