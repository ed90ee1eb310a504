{{- if include "berth.servesJobWebhook" . }}
apiVersion: v1
kind: Service
{{ include "berth.metadata" (dict "root" . "suffix" "-github" "annotations" .Values.jobWebhook.service.annotations) }}
spec:
  type: {{ .Values.jobWebhook.service.type }}
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: job-webhook}
{{- with .Values.jobWebhook.ingress }}
{{- if .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "berth.metadata" (dict "root" $ "suffix" "-github" "annotations" .annotations) }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /webhooks/github
            pathType: Exact
            backend:
              service: {name: {{ include "berth.name" $ }}-github, port: {name: http}}
{{- end }}
{{- end }}
{{- end }}
