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
{{- $live := lookup $class.apiVersion $class.kind "" $class.metadata.name }}
{{- if and $live (ne $live.preemptionPolicy $class.preemptionPolicy) }}
{{- /* A class cannot be edited, so a hook deletes it and makes it again, as this release's own. */}}
{{- $_ := set $class.metadata "annotations" (dict "helm.sh/hook" "pre-upgrade" "meta.helm.sh/release-name" $.Release.Name "meta.helm.sh/release-namespace" $.Release.Namespace) }}
---
{{ toYaml $class }}
{{- end }}
{{- end }}
{{- end }}
{{- if and .Values.pools.enabled .Values.evictionPolicy.install }}
{{- $name := printf "%s-eviction" (include "berth.name" .) }}
{{- range .Files.Get "files/eviction-policy.yaml" | replace "berth-starting-pods" $name | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "labels" $labels }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
