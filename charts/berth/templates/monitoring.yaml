{{- $service := printf "%s-metrics" (include "berth.name" .) }}
apiVersion: v1
kind: Service
{{ include "berth.metadata" (dict "root" . "suffix" "-metrics" "labels" (dict "app.kubernetes.io/component" "metrics")) }}
spec:
  clusterIP: None
  {{- /* A replica with a stale view is not ready, and that is when its metrics matter. */}}
  publishNotReadyAddresses: true
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}

{{- if .Values.monitoring.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "berth.metadata" (dict "root" . "suffix" "" "labels" .Values.monitoring.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "berth.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      interval: {{ .Values.monitoring.serviceMonitor.interval }}
      {{- /* Keeps a pool's namespace label from being replaced by Berth's. */}}
      honorLabels: true
{{- end }}

{{- if .Values.monitoring.rules.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "berth.metadata" (dict "root" . "suffix" "" "labels" .Values.monitoring.labels) }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "berth-metrics" $service | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "berth.metadata" (dict "root" . "suffix" "-grafana" "labels" .Values.monitoring.dashboard.labels) }}
data:
  berth.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
