{{- if not .Values.existingTokenSecret }}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace (include "jobmeter.name" .) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "jobmeter.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "jobmeter.labels" (list . "root") | nindent 4 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 48 | b64enc) $earlier | quote }}
{{- end }}
