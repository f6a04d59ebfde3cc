{{- if .Values.networkPolicy.enabled }}
# Without TLS, whoever reaches a scheduler or a worker can run code there.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "daskweak.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "daskweak.selector" . | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "daskweak.selector" . | nindent 14 }}
    {{- if eq .Values.mode "operator" }}
    - ports: [{port: 8787}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ quote .Values.operatorNamespace }}}
          podSelector:
            matchLabels: {app.kubernetes.io/name: dask-kubernetes-operator}
    {{- end }}
    {{- with .Values.networkPolicy.dashboardFrom }}
    - ports: [{port: 8787}]
      from: {{ toJson . }}
    {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    - to:
        - podSelector:
            matchLabels: {{- include "daskweak.selector" $ | nindent 14 }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range . }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
