{{/* Lays the second mapping over the first, in place. Unlike mergeOverwrite it lets null unset. */}}
{{- define "berth-pools.merge" }}
{{- $base := first . }}
{{- range $key, $value := last . }}
{{- if kindIs "invalid" $value }}
{{- $_ := unset $base $key }}
{{- else if and (kindIs "map" $value) (kindIs "map" (get $base $key)) }}
{{- include "berth-pools.merge" (list (get $base $key) $value) }}
{{- else }}
{{- $_ := set $base $key (deepCopy $value) }}
{{- end }}
{{- end }}
{{- end }}

{{/* Lays .resources over those of the container .name in the template .field of .spec, in place. */}}
{{- define "berth-pools.resize" }}
{{- if .resources }}
{{- $containers := list }}
{{- $sized := dict "name" .name }}
{{- $isListed := false }}
{{- range dig .field "spec" "containers" list .spec }}
{{- if eq (toString .name) $.name }}{{ $sized = . }}{{ $isListed = true }}{{ end }}
{{- $containers = append $containers . }}
{{- end }}
{{- include "berth-pools.merge" (list $sized (dict "resources" .resources)) }}
{{- if not $isListed }}{{ $containers = prepend $containers $sized }}{{ end }}
{{- include "berth-pools.merge" (list .spec (dict .field (dict "spec" (dict "containers" $containers)))) }}
{{- end }}
{{- end }}
