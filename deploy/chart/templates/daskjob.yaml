{{- define "daskweak.cluster" -}}
worker:
  replicas: {{ int .root.Values.worker.replicas }}
  spec: {{- .pod.worker | nindent 4 }}
scheduler:
  spec: {{- .pod.scheduler | nindent 4 }}
  service:
    type: ClusterIP
    selector:
      dask.org/cluster-name: {{ quote .root.Release.Name }}
      dask.org/component: scheduler
    ports: {{- include "daskweak.ports" . | nindent 6 }}
{{- end }}

{{- if eq .Values.mode "operator" }}
{{- $pod := dict }}
{{- range list "scheduler" "runner" "worker" }}
{{- /* The operator has no retries, and the kubelet's know no limit and no exit codes. */}}
{{- $retries := ternary (int $.Values.retries) 0 (eq . "runner") }}
{{- $args := printf "run --retries %d -- %s" $retries (include (print "daskweak." .) $) }}
{{- $role := dict "root" $ "size" (get $.Values .) "name" . "args" (splitList " " $args) }}
{{- $_ := set $pod . (include "daskweak.pod" $role) }}
{{- end }}
# The operator would make this from the DaskJob, but without its idleTimeout. That is all that
# removes the cluster of a runner whose Pod was deleted. A runner that lives keeps it from idling.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "daskweak.labels" . | nindent 4 }}
spec:
  idleTimeout: {{ max .Values.waitSeconds 120 }}
  {{- include "daskweak.cluster" (dict "root" . "pod" $pod) | nindent 2 }}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: {{ quote .Release.Name }}
  # The operator puts these on every Pod.
  labels: {{- include "daskweak.labels" . | nindent 4 }}
spec:
  job:
    spec:
      restartPolicy: Never
      activeDeadlineSeconds: {{ int .Values.deadlineSeconds }}
      {{- $pod.runner | nindent 6 }}
  cluster:
    spec:
      {{- include "daskweak.cluster" (dict "root" . "pod" $pod) | nindent 6 }}
{{- with .Values.autoscaling.maximum }}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: {{ quote $.Release.Name }}
  labels: {{- include "daskweak.labels" $ | nindent 4 }}
spec:
  cluster: {{ quote $.Release.Name }}
  minimum: {{ int $.Values.worker.replicas }}
  maximum: {{ int . }}
{{- end }}
{{- end }}
