{{- define "daskweak.selector" -}}
app.kubernetes.io/name: daskweak
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "daskweak.labels" -}}
{{ merge (include "daskweak.selector" . | fromYaml) .Values.podLabels | toYaml }}
{{- end }}

{{- define "daskweak.ports" -}}
- {name: tcp-comm, port: 8786}
- {name: http-dashboard, port: 8787}
{{- end }}

{{/* dask's settings, which the user's `env` overrides. */}}
{{- define "daskweak.settings" -}}
DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT: {{ int .Values.waitSeconds }}s
# The nanny shares the container. dask should restart a worker before the kernel kills the Pod.
DASK_DISTRIBUTED__WORKER__MEMORY__TERMINATE: "0.85"
{{- if eq .Values.mode "operator" }}
# The operator scales and removes the cluster through the API.
DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: >-
  ["distributed.http.scheduler.api", "distributed.http.scheduler.info",
  "distributed.http.scheduler.json", "distributed.http.scheduler.prometheus",
  "distributed.http.health", "distributed.http.statics"]
{{- end }}
{{- if .Values.tlsSecret }}
DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /etc/daskweak/tls/ca.crt
{{- range list "SCHEDULER" "WORKER" "CLIENT" }}
DASK_DISTRIBUTED__COMM__TLS__{{ . }}__CERT: /etc/daskweak/tls/tls.crt
DASK_DISTRIBUTED__COMM__TLS__{{ . }}__KEY: /etc/daskweak/tls/tls.key
{{- end }}
{{- end }}
{{- end }}

{{/* A Pod's spec, from the chart (root), the values of its role (size), its name and its args. */}}
{{- define "daskweak.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- with $values.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- with $values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
nodeSelector: {{ toJson .size.nodeSelector }}
tolerations: {{ toJson .size.tolerations }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- with $values.user }}
  runAsUser: {{ int . }}
  runAsGroup: {{ int . }}
  fsGroup: {{ int . }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
containers:
  - name: {{ .name }}
    image: {{ quote $values.image }}
    imagePullPolicy: {{ $values.imagePullPolicy }}
    command: [python, -m, daskweak._cli.pod]
    args: {{ toJson .args }}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    resources:
      {{- range list "requests" "limits" }}
      {{ . }}:
        cpu: "{{ int $.size.threads }}"
        memory: {{ $.size.memory }}
        ephemeral-storage: {{ $values.scratch }}
      {{- end }}
    {{- if eq .name "scheduler" }}
    ports:
      - {name: tcp-comm, containerPort: 8786}
      - {name: http-dashboard, containerPort: 8787}
    readinessProbe:
      # A busy scheduler is slow to answer HTTP, and would drop out of its Service.
      tcpSocket: {port: tcp-comm}
    {{- else }}
    envFrom:
      {{- range $values.secrets }}
      - secretRef: {name: {{ quote . }}}
      {{- else }} []
      {{- end }}
    {{- end }}
    env:
      {{- $settings := include "daskweak.settings" .root | fromYaml }}
      {{- range $name, $value := mergeOverwrite $settings $values.env }}
      {{- /* Kubernetes would expand $(NAME). */}}
      - {name: {{ quote $name }}, value: {{ replace "$" "$$" $value | quote }}}
      {{- end }}
    volumeMounts:
      - {name: scratch, mountPath: /tmp}
      - {name: job, mountPath: /etc/daskweak/job, readOnly: true}
      {{- if $values.tlsSecret }}
      - {name: tls, mountPath: /etc/daskweak/tls, readOnly: true}
      {{- end }}
      {{- range $values.volumeMounts }}
      - {{ toJson . }}
      {{- end }}
volumes:
  - {name: scratch, emptyDir: {sizeLimit: {{ $values.scratch }}}}
  - {name: job, configMap: {name: {{ .root.Release.Name }}-job}}
  {{- with $values.tlsSecret }}
  - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 0444}}
  {{- end }}
  {{- range $values.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end }}
