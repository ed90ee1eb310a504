{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "berth.serviceAccount" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $listed := .Values.namespaces }}
{{- $own := list .Release.Namespace }}

{{- if .Values.pools.enabled }}
{{- include "berth.grant" (dict "root" . "role" "nodes") }}
{{- include "berth.grant" (dict "root" . "role" "admission") }}
{{- include "berth.grant" (dict "root" . "role" "budgets") }}
{{- include "berth.grant" (dict "root" . "role" "pools" "namespaces" $listed) }}
{{- include "berth.grant" (dict "root" . "role" "leader-election" "namespaces" $own) }}
{{- include "berth.grant" (dict "root" . "role" "access-reviews") }}
{{- if include "berth.keepsHistory" . }}
{{- include "berth.grant" (dict "root" . "role" "history-key" "namespaces" $own "more" (list (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (printf "%s-history" (include "berth.name" .))) "verbs" (list "get")))) }}
{{- end }}
{{- if $listed }}
{{- include "berth.grant" (dict "root" . "role" "credentials" "namespaces" (concat $own .Values.secretNamespaces | uniq)) }}
{{- end }}
{{- if .Values.pools.containerHooks }}
{{- include "berth.grant" (dict "root" . "role" "container-hooks" "namespaces" $listed) }}
{{- end }}
{{- if and .Values.nodeGroups.enabled (not $listed) }}
{{- include "berth.grant" (dict "root" . "role" "node-groups" "more" .Values.nodeGroups.extraRules) }}
{{- end }}
{{- end }}

{{- if .Values.arch.enabled }}
{{- include "berth.grant" (dict "root" . "role" "arch" "namespaces" $listed) }}
{{- if .Values.arch.evictIncompatiblePods }}
{{- include "berth.grant" (dict "root" . "role" "arch-eviction" "namespaces" $listed) }}
{{- include "berth.grant" (dict "root" . "role" "arch-nodes") }}
{{- end }}
{{- end }}

{{- if include "berth.servesAdmission" . }}
{{- include "berth.grant" (dict "root" . "role" "webhook-callers") }}
{{- end }}
{{- if and (include "berth.servesAdmission" .) (not .Values.webhook.certificateSecret) }}
{{- include "berth.grant" (dict "root" . "role" "arch-registration") }}
{{- include "berth.grant" (dict "root" . "role" "arch-certificate" "namespaces" $own) }}
{{- end }}
{{- end }}
