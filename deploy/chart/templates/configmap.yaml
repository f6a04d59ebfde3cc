apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-job
  labels: {{- include "daskweak.labels" . | nindent 4 }}
# A retry must run the job that the first attempt ran.
immutable: true
# As base64, since Helm and YAML each alter some text.
binaryData:
  job.yaml: {{ b64enc .Values.job | quote }}
