{{/* What each role runs. No text of the user's goes in here, only numbers and sizes. */}}

{{- define "daskweak.protocol" -}}
{{ if .Values.tlsSecret }}tls{{ else }}tcp{{ end }}
{{- end }}

{{- define "daskweak.address" -}}
{{ include "daskweak.protocol" . }}://{{ .Release.Name }}-scheduler:8786
{{- end }}

{{- define "daskweak.scheduler" -}}
dask scheduler --protocol {{ include "daskweak.protocol" . }} --port 8786 --dashboard-address :8787
{{- end }}

{{- define "daskweak.worker" -}}
dask worker {{ include "daskweak.address" . }} --no-dashboard
{{- with .Values.worker }} --nthreads {{ int .threads }} --memory-limit {{ .memory }}{{ end }}
{{- /* The operator removes a retired worker by this name. */}}
{{- if eq .Values.mode "operator" }} --name $(DASK_WORKER_NAME){{ end }}
{{- end }}

{{- define "daskweak.runner" -}}
{{- $address := include "daskweak.address" . }}
{{- /* Not every network lets a Pod reach itself through its Service. */}}
{{- if eq .Values.mode "job" }}
{{- $address = printf "%s://127.0.0.1:8786" (include "daskweak.protocol" .) }}
{{- end -}}
daskweak run /etc/daskweak/job/job.yaml --scheduler {{ $address }}
{{- with .Values }} --workers {{ int .worker.replicas }} --wait {{ int .waitSeconds }}{{ end }}
{{- if .Values.overwrite }} --overwrite{{ end }}
{{- end }}
