{{- if .Values.networkPolicy.enabled }}
{{- /* Ingress only: where GitHub, registries and the API server are differs from cluster to cluster. */}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "berth.metadata" (dict "root" . "suffix" "") }}
spec:
  podSelector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8081}]
    - ports: [{port: 8080}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if include "berth.servesJobWebhook" . }}
    - ports: [{port: 8082}]
    {{- end }}
    {{- if include "berth.servesAdmission" . }}
    {{- /* No selector matches the API server on every network, so the key in the path is what keeps others out. */}}
    - ports: [{port: 8443}]
      {{- with .Values.networkPolicy.webhookFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
