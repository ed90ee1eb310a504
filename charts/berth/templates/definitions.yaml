{{- /* The files that `berth install` applies. As templates, because Helm never upgrades what is in crds/. */}}
{{- $labels := include "berth.labels" . | fromYaml }}

{{- if and .Values.pools.enabled .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $file := $.Files.Get $path | fromYaml }}
{{- range $file.items | default (list $file) }}
{{- $_ := set .metadata "labels" $labels }}
{{- if $.Values.crds.keep }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false") }}
{{- end }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}

{{- if and .Values.pools.enabled .Values.priorityClasses.install }}
{{- range .Files.Get "files/priority-classes.yaml" | splitList "\n---\n" }}
{{- $class := fromYaml . }}
{{- $_ := set $class.metadata "labels" $labels }}
---
{{ toYaml $class }}
{{- end }}
{{- end }}
