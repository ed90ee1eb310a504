{{- define "berth.clientConfig" -}}
clientConfig:
  service:
    name: {{ include "berth.name" .root }}-webhook
    namespace: {{ .root.Release.Namespace | quote }}
    {{- if .root.Values.webhook.certificateSecret }}
    path: {{ .path }}/{{ .root.Values.webhook.callerKey | default (randAlphaNum 40 | lower) }}
    {{- end }}
  {{- /* With a certificate that it issues, Berth sets the caBundle, and the path with its key. */}}
  {{- with .root.Values.webhook.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
{{- end }}

{{- if include "berth.servesAdmission" . }}
{{- if and .Values.webhook.caBundle (not .Values.webhook.certificateSecret) }}
{{- fail "webhook.caBundle needs webhook.certificateSecret" }}
{{- end }}
{{- if and .Values.webhook.certificateSecret (not (or .Values.webhook.caBundle .Values.webhook.annotations)) }}
{{- fail "webhook.certificateSecret needs webhook.caBundle, or webhook.annotations that have one injected" }}
{{- end }}
apiVersion: v1
kind: Service
{{ include "berth.metadata" (dict "root" . "suffix" "-webhook") }}
spec:
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: admission}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- /* Berth finds it by this name. */}}
  name: berth-arch
  labels: {{- include "berth.labels" . | nindent 4 }}
  {{- with .Values.webhook.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  {{- if include "berth.mutates" . }}
  - name: arch.berth.dev
    {{- include "berth.clientConfig" (dict "root" . "path" "/mutate") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
      - {apiGroups: [apps], apiVersions: [v1], resources: [daemonsets], operations: [CREATE, UPDATE], scope: Namespaced}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ concat (list "kube-system" .Release.Namespace) (.Values.arch.excludeNamespaces | default list) | toJson }}
        {{- with .Values.namespaces }}
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
        {{- end }}
    objectSelector:
      matchExpressions:
        - {key: berth.dev/pool, operator: DoesNotExist}
        - {key: berth.dev/ignore-arch, operator: DoesNotExist}
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    reinvocationPolicy: IfNeeded
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
  {{- end }}
  {{- if include "berth.guardsEvictions" . }}
  - name: evictions.berth.dev
    {{- include "berth.clientConfig" (dict "root" . "path" "/evictions") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
    {{- with .Values.namespaces }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
    matchConditions:
      - name: job-pods
        expression: request.name.matches('-runner-[a-z0-9]{5}($|-workflow$|-step-)')
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 10
  {{- end }}
{{- end }}
