{{/* Short enough for the longest suffix, and fit for a Service: no dots, and a letter first. */}}
{{- define "berth.name" -}}
{{- $name := ternary .Release.Name (printf "%s-berth" .Release.Name) (contains "berth" .Release.Name) | replace "." "-" -}}
{{ regexReplaceAll "-+$" (ternary $name (printf "berth-%s" $name) (regexMatch "^[a-z]" $name) | trunc 50) "" }}
{{- end }}

{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes the root, a suffix for the name, and perhaps more labels and annotations. */}}
{{- define "berth.metadata" -}}
metadata:
  name: {{ include "berth.name" .root }}{{ .suffix }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- merge (include "berth.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "berth.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "berth.name" .) }}
{{- end }}

{{/* These give "true" or nothing. */}}
{{- define "berth.mutates" -}}
{{ if and .Values.arch.enabled .Values.arch.webhook }}true{{ end }}
{{- end }}

{{- define "berth.guardsEvictions" -}}
{{ if and .Values.arch.enabled .Values.pools.enabled .Values.pools.guardEvictions }}true{{ end }}
{{- end }}

{{- define "berth.servesAdmission" -}}
{{ or (include "berth.mutates" .) (include "berth.guardsEvictions" .) }}
{{- end }}

{{- define "berth.servesJobWebhook" -}}
{{ if and .Values.pools.enabled .Values.jobWebhook.enabled }}true{{ end }}
{{- end }}

{{- define "berth.keepsHistory" -}}
{{ if and .Values.pools.enabled (.Values.history | default dict).enabled }}true{{ end }}
{{- end }}

{{/* A claim that no class serves would keep helm --wait from ending. Without a cluster to ask, one is assumed. */}}
{{- define "berth.lacksStorage" -}}
{{- $name := printf "%s-history" (include "berth.name" .) }}
{{- if not (or .Values.history.postgresSecret .Values.history.storage.className) }}
{{- $found := or (not (lookup "v1" "Namespace" "" "kube-system")) (lookup "v1" "PersistentVolumeClaim" .Release.Namespace $name) }}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items }}
{{- $found = or $found (eq (dig "metadata" "annotations" "storageclass.kubernetes.io/is-default-class" "" .) "true") }}
{{- end }}
{{- if not $found }}true{{ end }}
{{- end }}
{{- end }}

{{- define "berth.image" -}}
{{- with .Values.image -}}
image: {{ printf "%s%s" .repository (ternary (printf ":%s" (.tag | default $.Chart.AppVersion)) (printf "@%s" .digest) (empty .digest)) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{/* Berth's webhook leaves its own namespace alone, so it chooses no architecture for these pods. */}}
{{- define "berth.scheduling" -}}
{{- $system := dict "kubernetes.io/os" "linux" }}
{{- with .Values.image.architecture }}{{ $_ := set $system "kubernetes.io/arch" . }}{{ end -}}
nodeSelector: {{- merge dict (.Values.placement.eligibility | default dict) $system | toYaml | nindent 2 }}
affinity: {{- include "berth.affinity" . | nindent 2 }}
{{- range $key := list "imagePullSecrets" "tolerations" "priorityClassName" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The user's affinity, with burst nodes ruled out of every required term. */}}
{{- define "berth.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) }}
{{- with .Values.placement.burst }}
{{- if .nodeLabelKey }}
{{- $off := dict "key" .nodeLabelKey "operator" "DoesNotExist" }}
{{- if .nodeLabelValues }}
{{- $off = dict "key" .nodeLabelKey "operator" "NotIn" "values" .nodeLabelValues }}
{{- end }}
{{- $terms := dig "nodeAffinity" "requiredDuringSchedulingIgnoredDuringExecution" "nodeSelectorTerms" (list dict) $affinity }}
{{- range $terms }}
{{- $_ := set . "matchExpressions" (append (.matchExpressions | default list) $off) }}
{{- end }}
{{- $required := dict "requiredDuringSchedulingIgnoredDuringExecution" (dict "nodeSelectorTerms" $terms) }}
{{- $affinity = mergeOverwrite $affinity (dict "nodeAffinity" $required) }}
{{- end }}
{{- end }}
{{- toYaml $affinity }}
{{- end }}

{{/* A role and its binding, in each of .namespaces, or cluster-wide without any. */}}
{{- define "berth.grant" }}
{{- $name := printf "%s-%s" (include "berth.name" .root) .role }}
{{- $rules := concat (get (.root.Files.Get "files/rules.yaml" | fromYaml) .role) (.more | default list) }}
{{- range $namespace := .namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $name "labels" (include "berth.labels" $.root | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "berth.serviceAccount" $.root | quote }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}
