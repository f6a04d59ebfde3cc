{{- /* What the schema cannot check, or could not explain. */}}
{{- if not .Values.job }}
{{- fail "There is no job. Pass --set-file job=job.yaml." }}
{{- end }}
{{- if not .Values.image }}
{{- fail "There is no image. Build deploy/Dockerfile, push it, and pass --set image=NAME:TAG." }}
{{- end }}
{{- if not (regexMatch "^[a-z][-a-z0-9]*$" .Release.Name) }}
{{- fail "The release names a Service, so it must start with a letter and have no dots." }}
{{- end }}
{{- with .Values.autoscaling.maximum }}
{{- if ne $.Values.mode "operator" }}
{{- fail "autoscaling needs mode=operator." }}
{{- end }}
{{- if lt (int .) (int $.Values.worker.replicas) }}
{{- fail "autoscaling.maximum is below worker.replicas, which is the minimum." }}
{{- end }}
{{- end }}
{{- range $name, $_ := .Values.env }}
{{- if regexMatch "(?i)SECRET(_ACCESS)?(_KEY)?$|PASSWORD$|TOKEN$" $name }}
{{- fail (printf "env.%s would be readable in every Pod's spec. Put it in a Secret, and name that in `secrets`." $name) }}
{{- end }}
{{- end }}
