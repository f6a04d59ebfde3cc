{{- if eq .Values.mode "job" }}
{{- $pods := add .Values.worker.replicas 1 }}
{{- $args := list "indexed" }}
{{- range list "scheduler" "runner" "worker" }}
{{- $args = concat $args (list (print "--" .) (include (print "daskweak." .) $)) }}
{{- end }}
# The runner and the workers are one Job, so that Kubernetes itself stops them all when the runner
# succeeds, fails for good, or meets the deadline.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "daskweak.labels" . | nindent 4 }}
spec:
  completionMode: Indexed
  completions: {{ $pods }}
  parallelism: {{ $pods }}
  activeDeadlineSeconds: {{ int .Values.deadlineSeconds }}
  backoffLimitPerIndex: {{ int .Values.retries }}
  maxFailedIndexes: 0
  successPolicy:
    rules:
      - succeededIndexes: "0"
  podFailurePolicy:
    rules:
      # A drained, preempted or vanished node uses up no retry.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      - action: FailJob
        onExitCodes: {operator: In, values: [2]}
  template:
    metadata:
      labels: {{- include "daskweak.labels" . | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "daskweak.pod" (dict "root" . "size" .Values.worker "name" "daskweak" "args" $args) | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-scheduler
  labels: {{- include "daskweak.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "daskweak.selector" . | nindent 4 }}
    batch.kubernetes.io/job-completion-index: "0"
  ports: {{- include "daskweak.ports" . | nindent 4 }}
{{- end }}
