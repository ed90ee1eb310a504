{{- $seen := dict }}
{{- range .Values.sizes }}
{{- $size := deepCopy ($.Values.defaults | default dict) }}
{{- include "berth-pools.merge" (list $size .) }}
{{- $namespace := $size.namespace | default $.Release.Namespace }}
{{- $key := printf "%s/%s" $namespace $size.name }}
{{- if hasKey $seen $key }}{{ fail (printf "sizes: %s is there twice" $key) }}{{ end }}
{{- $_ := set $seen $key true }}
{{- $spec := $size.spec | default dict }}
{{- if not (dig "github" "url" "" $spec) }}{{ fail (printf "%s: set spec.github.url, in defaults or in the size" $key) }}{{ end }}
{{- if not (or $spec.github.secretName $spec.github.vault) }}{{ fail (printf "%s: set spec.github.secretName or vault" $key) }}{{ end }}
{{- include "berth-pools.resize" (dict "spec" $spec "field" "template" "name" "runner" "resources" $size.resources) }}
{{- include "berth-pools.resize" (dict "spec" $spec "field" "workflowTemplate" "name" "job" "resources" $size.jobResources) }}
---
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {{- merge (dict "namespace" $namespace) (pick $size "name" "labels" "annotations") | toYaml | nindent 2 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- with $size.extraRules }}
{{- $own := printf "%s-berth-runner" $size.name }}
{{- $account := dig "template" "spec" "serviceAccountName" (dig "resourceMeta" "serviceAccount" "name" $own $spec) $spec }}
{{- if and (eq $account $own) (gt (len $own) 63) }}
{{- fail (printf "%s: with so long a name, extraRules needs spec.resourceMeta.serviceAccount.name" $key) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ printf "%s-extra" $own | quote }}, namespace: {{ quote $namespace }}}
rules: {{- toYaml . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ printf "%s-extra" $own | quote }}, namespace: {{ quote $namespace }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ printf "%s-extra" $own | quote }}}
subjects: [{kind: ServiceAccount, name: {{ quote $account }}, namespace: {{ quote $namespace }}}]
{{- end }}
{{- end }}
{{- range .Values.extraObjects }}
---
{{ toYaml . }}
{{- end }}
